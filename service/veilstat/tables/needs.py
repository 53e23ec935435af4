"""Which stored columns a request needs, through its stack, its derived columns and its filter."""

from collections.abc import Iterable, Iterator, Sequence

from veilstat.errors import InputError
from veilstat.tables.design_groups import refuse_merged_groups
from veilstat.tables.names import Names, quoted
from veilstat_schemas.analysis import Input
from veilstat_schemas.base import json_pointer


def needed_by(input: Input, tables: Sequence[Names]) -> list[list[str]]:
    """For each of `input.datasets()`, the columns to load. Refuses a name that means none."""
    data, names = input.data, all_names(input, tables)
    refuse_merged_groups(input, names)
    for name in data.derive:
        names.resolve(operands(input, name))
    used, named = list(columns_used(input, names)), list(_coded(input))
    # Where a table has both "a" and "A", the coding of one must not be taken for the other's.
    used += Names.alike(names.resolve(named), used) if named else []
    needed = [list(dict.fromkeys(filter(None, map(table.find, used)))) for table in tables]
    for pointer, part, table in zip(input.datasets(), data.stack or [], tables, strict=False):
        table.resolve(_keys(pointer, "mapping_by_column", part.mapping_by_column))
    # One column tells how many rows a table has.
    return [own or list(table.places)[:1] for own, table in zip(needed, tables, strict=True)]


def all_names(input: Input, tables: Sequence[Names]) -> Names:
    """The columns of all the tables, and those that the request adds."""
    data, names = input.data, tables[0]
    for table in tables[1:]:
        names = Names([*names.places, *(x for x in table.places if names.find(x) is None)])
    added = [(input.pointer + "/stack_column", data.stack_column)] if data.stack else []
    added += _keys(input.pointer, "derive", data.derive)
    for place, (pointer, name) in enumerate(added):
        if names.find(name) or Names.alike([name], [other for _, other in added[:place]]):
            raise InputError(
                "column_exists",
                f"The data already has a column {quoted([name])}.",
                "Give the new column another name.",
                pointer,
            )
    return Names([*names.places, *(name for _, name in added)]) if added else names


def operands(input: Input, derived: str) -> list[tuple[str, str]]:
    """The pointer and the name of each column that a derived one is made from."""
    at = input.pointer + json_pointer("derive", derived)
    return [(at + field, name) for field, name in input.data.derive[derived].columns().items()]


def columns_used(input: Input, names: Names) -> dict[str, str]:
    """Each column that the analysis reads, with the pointer of the first field that names it."""
    named = [
        *input.columns.items(),
        *((pointer, name) for pointer, name in input.optional.items() if names.find(name)),
        *_keys(input.pointer, "where", input.data.where),
    ]
    used: dict[str, str] = {}
    for (pointer, _), column in zip(named, names.resolve(named), strict=True):
        used.setdefault(column, pointer)

    def follow(derived: str, path: tuple[str, ...]) -> None:
        own = operands(input, derived)
        for (pointer, _), column in zip(own, names.resolve(own), strict=True):
            used.setdefault(column, pointer)
            if column in path:
                detail = "This column is derived from itself, directly or through others."
                raise InputError("derived_from_itself", detail, "Use other columns.", pointer)
            if column in input.data.derive and column not in followed:
                follow(column, (*path, column))
        followed.add(derived)

    followed: set[str] = set()
    for column in [each for each in used if each in input.data.derive]:
        follow(column, (column,))
    return used


def _keys(pointer: str, field: str, names: Iterable[str]) -> list[tuple[str, str]]:
    return [(pointer + json_pointer(field, name), name) for name in names]


def _coded(input: Input) -> Iterator[tuple[str, str]]:
    for field in ("missing_by_column", "mapping_by_column"):
        yield from _keys(input.pointer, field, getattr(input.data, field))
    for field in ("categorical", "numeric"):
        for place, name in enumerate(getattr(input.data, field)):
            yield input.pointer + json_pointer(field, place), name

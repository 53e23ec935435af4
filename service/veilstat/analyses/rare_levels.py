"""The rule for levels that few people share: no result names one, or estimates one alone.

It holds for every column whose levels a result names: `by`, categorical predictors and covariates.
"""

from dataclasses import dataclass

import numpy as np

from veilstat.errors import InputError
from veilstat.notices.sampling import RARE_LEVELS
from veilstat.numerics.arrays import Categorical, Floats, Ints
from veilstat.tables.description import LEAST_PEOPLE
from veilstat.tables.names import counted, quoted
from veilstat_schemas.base import Notice


@dataclass(frozen=True)
class Pooled:
    categories: Categorical
    """Each of its levels is shared by `LEAST_PEOPLE` or more."""
    warnings: list[Notice]
    renamed: dict[str, str]
    """The new name of a level that the pool was joined to, for requests that name that level."""


def pool_rare_levels(
    categories: Categorical,
    column: str,
    pointer: str,
    frequencies: Floats | Ints | None = None,
    person: Ints | None = None,
) -> Pooled:
    """Pool the rare levels, and join a pool that is still rare to the smallest other level.

    Pass only the rows that are used. A row stands for one person, or for `frequencies` (rows,).
    Rows with the same `person` (rows,), from 0, are the same people. Missing rows stay missing.
    Raises InputError if most people have a rare level.
    """
    categories = categories[:]
    codes, levels = categories.codes, categories.levels
    sizes = _count_people(codes, len(levels), frequencies, person)
    rare = sizes < LEAST_PEOPLE
    if not rare.any():
        return Pooled(categories, [], {})

    is_pooled = _recode(codes, rare.astype(np.intp))
    in_common, in_pool = _count_people(is_pooled, 2, frequencies, person)
    if in_pool > in_common or rare.all():
        raise InputError(
            "identifying_column",
            f"Most people have a value of {quoted([column])} that fewer than {LEAST_PEOPLE} "
            "share, so a result by its values would single them out.",
            "Leave the column out, use it as a number, or group its values with "
            "`mapping_by_column`.",
            pointer,
        )

    names = [level for level, is_rare in zip(levels, rare, strict=True) if not is_rare]
    renamed = {}
    if in_pool >= LEAST_PEOPLE:
        pool = len(names)
        names.append(_unused("other", levels))
    else:
        pool = int(sizes[~rare].argmin())
        joined = names[pool]
        names[pool] = renamed[joined] = _unused(f"{joined} or other", levels)
    places = np.where(rare, pool, np.cumsum(~rare) - 1)
    warning = RARE_LEVELS(
        column=quoted([column]),
        values=counted(int(rare.sum()), "value"),
        least=LEAST_PEOPLE,
        pool=quoted([names[pool]]),
    )
    return Pooled(Categorical(_recode(codes, places), tuple(names)), [warning], renamed)


def _count_people(
    codes: Ints, levels: int, frequencies: Floats | Ints | None, person: Ints | None
) -> Floats | Ints:
    """(levels,): a person counts once in each level that any of their rows has."""
    if person is not None:
        _, first_rows = np.unique(person.astype(np.int64) * (levels + 1) + codes, return_index=True)
        codes = codes[first_rows]
        frequencies = None if frequencies is None else frequencies[first_rows]
    return np.bincount(codes + 1, frequencies, minlength=levels + 1)[1:]


def _recode(codes: Ints, places: Ints) -> Ints:
    return np.append(places, -1)[codes]


def _unused(name: str, levels: tuple[str, ...]) -> str:
    """A survey may have an answer "Other" of its own."""
    taken = {level.casefold() for level in levels}
    while name.casefold() in taken:
        name += " (pooled)"
    return name

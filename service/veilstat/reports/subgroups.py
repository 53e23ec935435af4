"""The comparisons in the report of a prevalence: items by methods, differences and their tests."""

from collections.abc import Iterable
from dataclasses import dataclass

from veilstat.reports.document import Column, Row, Section, Table, estimate_columns, record
from veilstat.reports.figures import Axis, Figure, Forest, Interval
from veilstat.reports.wording import (
    Cell,
    Style,
    capitalised,
    counted,
    excludes,
    fixed,
    listed,
    named,
    number,
    p_is,
    p_value,
    percent,
    points,
    sentences,
    short_percent,
    with_interval,
)
from veilstat_schemas.prevalence import PrevalenceResult
from veilstat_schemas.subgroups import Homogeneity, SubgroupEstimate

_MOST_LEVELS = 6
"""Side by side, each in a colour of its own."""


def style_of(result: PrevalenceResult) -> Style:
    return number if result.estimand == "mean" else percent


def axis_of(result: PrevalenceResult) -> Axis:
    is_share = result.estimand == "prevalence"
    return Axis(capitalised(result.estimand), percent=is_share, covers=[0] * is_share)


def is_crossed(result: PrevalenceResult) -> bool:
    """Whether the compared levels recur, for several items or within other columns."""
    return any(result.items or len(each.levels) > 1 for each in result.subgroups)


def part_columns(result: PrevalenceResult) -> list[Column]:
    """For downloads, the parts of the names in a table of `keyed_record`."""
    by = result.subgroups[0].levels if is_crossed(result) else {}
    return [Column("question")] * bool(result.items) + [Column(f"by_{name}") for name in by]


def keyed_record(estimate: SubgroupEstimate, **more: Cell) -> dict[str, Cell]:
    return record(estimate, **more) | {f"by_{name}": x for name, x in estimate.levels.items()}


def _row_of(result: PrevalenceResult, each: SubgroupEstimate | Homogeneity) -> tuple[str, ...]:
    """Everything that it is of, but for its level of the compared column."""
    levels = each.within if isinstance(each, Homogeneity) else each.levels
    others = [level for name, level in levels.items() if name != result.compared]
    return tuple(filter(None, [each.question if result.items else None, *others, each.category]))


@dataclass(frozen=True)
class Grid:
    """Items, or the other columns' cells, by the levels of the compared column."""

    result: PrevalenceResult
    levels: list[str]
    rows: dict[tuple[str, ...], dict[str, SubgroupEstimate]]

    @classmethod
    def of(cls, result: PrevalenceResult) -> "Grid | None":
        """None where the subgroups are a plain list, or too many to stand side by side."""
        if result.compared is None or not is_crossed(result):
            return None
        found = dict.fromkeys(each.levels[result.compared] for each in result.subgroups)
        rows: dict[tuple[str, ...], dict[str, SubgroupEstimate]] = {}
        for each in result.prevalence:
            if each.levels:
                rows.setdefault(_row_of(result, each), {})[each.levels[result.compared]] = each
        levels = sorted(found, key=lambda level: level != result.reference)
        return cls(result, levels, rows) if len(levels) <= _MOST_LEVELS else None

    @property
    def _title(self) -> str:
        return f"{capitalised(self.result.estimand)} by {named(self.result.compared or '')}"

    def figure(self) -> Figure:
        rows = [
            (", ".join(row), [Interval.of(cells[x]) if x in cells else None for x in self.levels])
            for row, cells in self.rows.items()
        ]
        caption = f"{self._title}, with {short_percent(self.result.level)} intervals."
        return Figure(caption, [Forest(axis_of(self.result), rows)], self.levels)

    def table(self) -> Table:
        result, is_share = self.result, self.result.estimand == "prevalence"
        style = points if is_share else number
        keys = {level: f"level_{level}" for level in self.levels}
        lines: dict[tuple[str, ...], dict[str, dict[str, Cell]]] = {
            row: {"Estimate": {keys[x]: with_interval(each, style) for x, each in cells.items()}}
            for row, cells in self.rows.items()
        }
        for each in result.differences if result.reference is not None else []:
            own, key = lines[_row_of(result, each)], keys[each.levels[result.compared or ""]]
            own.setdefault(f"Less {each.reference_level}", {})[key] = with_interval(each, style)
            own.setdefault("Holm’s p", {})[key] = (
                None if each.p_holm is None else p_value(each.p_holm)
            )
        return Table(
            "comparison",
            self._title + ", in percent" * is_share,
            [
                Column("name", "Item" if result.items else "Group"),
                Column("figure", "Figure"),
                *(Column(key, level) for level, key in keys.items()),
            ],
            [
                {"name": ", ".join(row), "figure": figure, **cells}
                for row, own in lines.items()
                for figure, cells in own.items()
            ],
            note=f"In brackets are {short_percent(result.level)} intervals, which make no "
            "allowance for multiple comparisons.",
            nulls="one of the two estimates has no interval",
        )


def differences_found(result: PrevalenceResult) -> str:
    """Of crossed subgroups."""
    tested = [each for each in result.differences if each.p_value is not None]
    if not tested:
        return ""
    alpha, column = 1 - result.level, named(result.compared or "")
    clear = [each for each in tested if each.p_holm is not None and each.p_holm < alpha]
    style, unit = (number, "") if result.estimand == "mean" else (points, " in percentage points")
    between = f"between levels of {column}"
    if result.reference is not None:
        between = f"from the level {named(result.reference)} of {column}"
    excluding = sum(map(excludes, tested))
    return sentences(
        f"Of {counted(len(tested), 'difference')} {between}, {excluding or 'none'} "
        f"{'have' if excluding > 1 else 'has'} a {short_percent(result.level)} interval that "
        f"excludes 0, and {len(clear) or 'none'} {'are' if len(clear) > 1 else 'is'} significant "
        f"at {short_percent(alpha)} after Holm’s adjustment.",
        bool(clear)
        and f"The differences{unit} that are significant after Holm’s adjustment are "
        f"{listed((f'{with_interval(x, style)} for {named(x.name)}' for x in clear), 5)}.",
    )


def homogeneity_found(result: PrevalenceResult) -> str:
    """Of a plain list of more than two subgroups."""
    return sentences(
        *(
            f"The test that the {result.estimand} is the same at every level of "
            f"{named(result.compared or '')} gives {p_is(each.p_value)}."
            for each in result.homogeneity
            if each.df > 1
        )
    )


def differences_section(result: PrevalenceResult) -> Section:
    style = number if result.estimand == "mean" else points
    differences = Table(
        "differences",
        "Differences" + ", in percentage points" * (style is points),
        [
            Column("name", "Groups"),
            *estimate_columns(result.level, style, "Difference"),
            Column("p_value", "p", p_value, optional=True),
            Column("p_holm", "Holm’s p", p_value, optional=True),
            *part_columns(result),
            *[Column("reference_level")] * is_crossed(result),
        ],
        [keyed_record(each) for each in result.differences],
        note="The intervals and the plain p-values make no allowance for multiple comparisons.",
        nulls="one of the two estimates has no standard error, or does not exist",
    )
    rows: Iterable[Row] = (
        record(each, name=", ".join(_row_of(result, each)) or "all") for each in result.homogeneity
    )
    tests = Table(
        "homogeneity",
        f"Tests that the levels of {named(result.compared or '')} do not differ",
        [
            Column("name", "Within"),
            Column("statistic", "Statistic", fixed(2)),
            Column("df", "df"),
            Column("p_value", "p", p_value),
        ],
        list(rows),
    )
    return Section("Differences between subgroups", [differences, tests])

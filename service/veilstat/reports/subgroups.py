"""The comparisons in the report of a prevalence: items by methods, differences and their tests."""

from collections.abc import Iterable
from dataclasses import dataclass

from veilstat.randomized.prevalence.differences import references
from veilstat.reports.document import Column, Row, Section, Table, estimate_columns, record
from veilstat.reports.figures import Axis, Figure, Forest, Interval
from veilstat.reports.wording import (
    IN_POINTS,
    Cell,
    Style,
    capitalised,
    estimates_in_words,
    excludes,
    excluding_zero,
    fixed,
    has_interval,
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
from veilstat_schemas.subgroups import Difference, Homogeneity, SubgroupEstimate

_MOST_NAMED = 4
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


def differences_found(result: PrevalenceResult, quantity: str, column: str) -> str:
    """Between the levels of `column`, in the `quantity`, such as "the prevalence of “a”"."""
    differences, level = result.differences, result.level
    if not any(map(has_interval, differences)):
        return ""
    style, unit = (number, "") if result.estimand == "mean" else (points, IN_POINTS)
    start = f"By {named(column)}, the difference in {quantity}"
    if len(differences) == 1:
        pair = [(differences[0], _pair(result, differences[0]))]
        return f"{start} is {estimates_in_words(pair, style, level, unit=unit)}."
    alpha = 1 - level
    adjusted = sorted((x for x in differences if x.p_holm is not None), key=lambda x: x.p_holm or 0)
    clear = [(each, _pair(result, each)) for each in adjusted if (each.p_holm or 0) < alpha]
    holm = f"significant at {short_percent(alpha)} after Holm’s adjustment"
    between, unseen = _compared(result, column)
    return sentences(
        excluding_zero(differences, "difference", level, f"in {quantity} {between}")
        + f", and {len(clear) or 'none'} {'are' if len(clear) > 1 else 'is'} {holm}"
        * (bool(adjusted) and any(map(excludes, differences)))
        + f"{unseen}.",
        bool(clear)
        and f"{start}, where {holm}, is "
        f"{estimates_in_words(clear, style, level, _MOST_NAMED, unit=unit)}.",
    )


def _pair(result: PrevalenceResult, each: Difference) -> str:
    """Results of 0.2.0 have the name alone."""
    if result.compared is None or each.reference_level is None:
        return f"for {named(each.name)}"
    within = ", ".join(map(named, _row_of(result, each)))
    pair = f"for {named(each.levels[result.compared])} less {named(each.reference_level)}"
    return sentences(pair, within and f"in {within}")


def _compared(result: PrevalenceResult, column: str) -> tuple[str, str]:
    """Which levels the differences are between, and what that leaves out."""
    levels = list(dict.fromkeys(each.levels.get(column, each.name) for each in result.subgroups))
    bases = [*dict.fromkeys(filter(None, (each.reference_level for each in result.differences)))]
    bases = bases or levels[: references(len(levels))]
    if len(bases) >= len(levels) - 1:
        return f"between levels of {named(column)}", ""
    sizes = [each.n for each in result.subgroups if [each.name] == bases]
    size = f" (n = {sizes[0]:,})" if len(sizes) == 1 else ""
    return (
        f"between {' or '.join(map(named, bases))}{size} and the other levels of {named(column)}",
        "; those other levels are not compared with each other",
    )


def homogeneity_found(result: PrevalenceResult, quantity: str) -> str:
    """Of a plain list of more than two subgroups."""
    tests = [each for each in result.homogeneity if each.df > 1 and each.p_value is not None]
    if len(result.homogeneity) > 1 or not tests:
        return ""
    [test], alpha = tests, 1 - result.level
    verdict = "differs" if (test.p_value or 0) < alpha else "does not differ"
    return (
        f"Over the {test.df + 1} levels of {named(result.compared or '')}"
        f"{' that can be tested' * (test.df + 1 < len(result.subgroups))}, "
        f"{quantity} {verdict} significantly at {short_percent(alpha)} ({p_is(test.p_value)})."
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
        note="Each is the first group less the second. The intervals and the plain p-values make "
        "no allowance for multiple comparisons.",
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

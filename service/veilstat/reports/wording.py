"""Numbers and lists as a reader sees them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from veilstat.tables.names import counted as counted
from veilstat_schemas.base import Estimate

Cell = str | int | float | bool | None
Style = Callable[[float], str]

NULL = "n/a"
IN_POINTS = " percentage points"
_MOST_EXTRA_DIGITS = 7

# Control characters, which a terminal would obey, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
QUOTED = "“(?:[^“”]|“[^“”]*”)*”"
"""A label in a sentence, which may hold a quotation of its own."""
_QUOTE_OR_BREAK = re.compile(rf"{QUOTED}|(?<=\.) ")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


@dataclass(frozen=True)
class Digits:
    """A style that can give more digits where an interval needs them. See `for_interval`."""

    decimals: Callable[[float], int]
    scale: int = 1
    sign: str = ""

    def __call__(self, value: float) -> str:
        return self.written(value, self.decimals(value))

    def written(self, value: float, decimals: int) -> str:
        scaled = self.scale * value
        text = f"{scaled:z,.{max(decimals, 0)}f}"
        if self.scale == 1 and round(scaled, decimals) and (decimals < 0 or abs(scaled) < 1e-5):
            text = f"{scaled:.{max(decimals + _magnitude(scaled), 1)}e}"
        return text.replace("-", "−") + self.sign


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _three_digits(value: float) -> int:
    size = abs(value)
    if isinstance(value, int) or value == 0:
        return 0
    if not 0.00995 <= size < 1e9:
        return 1 - _magnitude(size)
    return 3 if size < 10 else 2 if size < 100 else 1 if size < 1e4 else 0


def _share_digits(value: float) -> int:
    margin = min(abs(value), 10 * abs(1 - value))
    return 1 if margin < 5e-6 or margin >= 0.00495 else 2 if margin >= 5e-5 else 3


def fixed(decimals: int) -> Style:
    return Digits(lambda _: decimals)


number: Style = Digits(_three_digits)
"""For a figure of any size, with about three digits that count."""
points: Style = Digits(_share_digits, 100)
"""In percentage points, with more decimals for a share that is all but 0 or 1."""
percent: Style = Digits(_share_digits, 100, "%")


def for_interval(style: Style, lower: Cell, upper: Cell) -> Style:
    """With the digits that tell the ends from each other, and each end from 0 and from 1."""
    if not isinstance(style, Digits):
        return style
    ends = [end for end in (lower, upper) if isinstance(end, float)]
    has_width = len(ends) == 2 and not math.isclose(*ends, rel_tol=1e-12)
    least = -_magnitude(style.scale * (ends[1] - ends[0]) / 2) if has_width else -math.inf

    def written(value: float) -> str:
        usual, scaled = style.decimals(value), style.scale * value
        marks = {0, style.scale} - {scaled} if value in ends else set()
        enough = (
            decimals
            for decimals in range(usual, usual + _MOST_EXTRA_DIGITS + 1)
            if decimals >= least and round(scaled, decimals) not in marks
        )
        return style.written(value, next(enough, usual))

    return written


def short(value: float) -> str:
    """For a setting, such as a design's probability: no trailing zeros."""
    return (f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:z,.4g}").replace("-", "−")


def short_percent(value: float) -> str:
    return short(100 * value) + "%"


def p_value(value: float) -> str:
    """With a further digit where three would hide on which side of a usual level it lies."""
    is_close = round(value, 3) in (0.01, 0.05, 0.1) and round(value, 4) != round(value, 3)
    return "< 0.001" if value < 0.001 else f"{value:.{3 + is_close}f}"


def p_is(value: float | None) -> str:
    if value is None:
        return "no p-value"
    return f"p {'= ' * (value >= 0.001)}{p_value(value)}"


def shown(cell: Cell, style: Style = number) -> str:
    if cell is None:
        return NULL
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return cell if isinstance(cell, str) else style(cell)


def with_interval(
    estimate: Estimate, style: Style = number, level: float | None = None, *, unit: str = ""
) -> str:
    """Such as "12.1% (9.0% to 15.3%)". With `level` it says what the range is."""
    lower, upper = estimate.lower, estimate.upper
    style = for_interval(style, lower, upper)
    value = "not estimable" if estimate.estimate is None else style(estimate.estimate) + unit
    if lower is None and upper is None:
        return value + " (no interval)" * (estimate.estimate is not None)
    name = f"{short_percent(level)} interval " if level else ""
    if lower is None or upper is None:
        ends = f"up to {shown(upper, style)}" if lower is None else f"from {style(lower)}"
        return f"{value} ({name}{ends}, with no other end)"
    return f"{value} ({name}{style(lower)} to {style(upper)})"


def estimates_in_words(
    estimates: Sequence[tuple[Estimate, str]],
    style: Style,
    level: float | None,
    most: int = 8,
    *,
    unit: str = "",
    words: Callable[..., str] = with_interval,
) -> str:
    """Each before its own words, such as "for “north”". The first names the level and the unit."""
    said = [
        sentences(words(each, style, None if n else level, unit="" if n else unit), own)
        for n, (each, own) in enumerate(estimates[:most])
    ]
    rest = len(estimates) - len(said)
    return listed(said, most) + f", with {rest:,} more in the tables" * bool(rest)


def by_name(estimates: Iterable[Estimate]) -> list[tuple[Estimate, str]]:
    return [(each, f"for {named(each.name)}") for each in estimates]


def has_interval(estimate: Estimate) -> bool:
    return (estimate.lower, estimate.upper) != (None, None)


def excluding_zero(estimates: Sequence[Estimate], noun: str, level: float, of: str = "") -> str:
    """Such as "Of 6 differences, 2 have a 95% interval that excludes 0", with no full stop."""
    clear, lacking = sum(map(excludes, estimates)), sum(not has_interval(x) for x in estimates)
    return (
        f"Of {sentences(counted(len(estimates), noun), of)}, "
        + f"{lacking:,} {'has' if lacking == 1 else 'have'} no interval and " * bool(lacking)
        + f"{f'{clear:,}' if clear else 'none'} {'have' if clear > 1 else 'has'} a "
        f"{short_percent(level)} interval that excludes 0"
        + ", with no allowance for multiple comparisons"
        * (clear > 0 and len(estimates) > 1)
    )


def excludes(estimate: Estimate, value: float = 0) -> bool:
    above = estimate.lower is not None and estimate.lower > value
    return above or (estimate.upper is not None and estimate.upper < value)


def named(label: str) -> str:
    """A user's label inside a sentence."""
    return f"“{label}”"


def listed(items: Iterable[str], most: int = 8) -> str:
    parts = list(items)
    if len(parts) > most:
        parts = [*parts[: most - 1], f"{len(parts) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def plain(identifier: str) -> str:
    """One of our own field names or codes, as words."""
    return identifier.replace("_", " ")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentences(*parts: object) -> str:
    """Those of the parts that are text, so that each may stand behind its condition."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def sentences_in(text: str) -> list[str]:
    """A full stop within a label ends no sentence."""
    breaks = [each.start() for each in _QUOTE_OR_BREAK.finditer(text) if each[0] == " "]
    return [text[a + 1 : b] for a, b in zip([-1, *breaks], [*breaks, len(text)], strict=True)]

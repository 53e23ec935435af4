"""Numbers and lists as a reader sees them."""

import math
import re
from collections.abc import Callable, Iterable

from veilstat.tables.names import counted as counted
from veilstat_schemas.base import Estimate

Cell = str | int | float | bool | None
Style = Callable[[float], str]

NULL = "n/a"

# Control characters, which a terminal would obey, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def fixed(decimals: int) -> Style:
    return lambda value: f"{value:z,.{decimals}f}".replace("-", "−")


def number(value: float) -> str:
    """For a figure of any size, with about three digits that count."""
    size = abs(value)
    if isinstance(value, int) or value == 0:
        return fixed(0)(value)
    if not 1e-5 <= size < 1e9:
        return f"{value:.1e}".replace("-", "−")
    if size < 0.00995:
        return fixed(1 - math.floor(math.log10(size)))(value)
    return fixed(3 if size < 10 else 2 if size < 100 else 1 if size < 1e4 else 0)(value)


def short(value: float) -> str:
    """For a setting, such as a design's probability: no trailing zeros."""
    return (f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:z,.4g}").replace("-", "−")


def points(value: float) -> str:
    """In percentage points, with more decimals for a share that is all but 0 or 1."""
    margin = min(abs(value), 10 * abs(1 - value))
    decimals = 1 if margin < 5e-6 or margin >= 0.00495 else 2 if margin >= 5e-5 else 3
    return fixed(decimals)(100 * value)


def percent(value: float) -> str:
    return points(value) + "%"


def short_percent(value: float) -> str:
    return short(100 * value) + "%"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def p_is(value: float | None) -> str:
    if value is None:
        return "no p-value"
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def shown(cell: Cell, style: Style = number) -> str:
    if cell is None:
        return NULL
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return cell if isinstance(cell, str) else style(cell)


def with_interval(estimate: Estimate, style: Style = number, level: float | None = None) -> str:
    """Such as "12.1% (9.0% to 15.3%)". With `level` it says what the range is."""
    value = "not estimable" if estimate.estimate is None else style(estimate.estimate)
    if estimate.lower is None and estimate.upper is None:
        return value + " (no interval)" * (estimate.estimate is not None)
    name = f"{short_percent(level)} interval " if level else ""
    return f"{value} ({name}{shown(estimate.lower, style)} to {shown(estimate.upper, style)})"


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

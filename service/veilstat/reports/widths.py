"""Whether a table fits a phone. One that does not is stacked there, so that no column is hidden."""

from veilstat.reports.document import Excerpt

# In pixels, as report.css sets them on a screen 375 wide. Digits are the widest usual characters.
_ROOM = 346
_CHARACTER = 7.7
_PADDING = 10
_WRAPPED = 136

LENGTHY = 20
"""Text of more characters wraps."""


def is_wide(excerpt: Excerpt) -> bool:
    width = 0.0
    for heading, *cells in zip(excerpt.headings, *excerpt.rows, strict=True):
        longest = max(map(len, [*heading.split(), *cells]), default=0)
        width += _WRAPPED if longest > LENGTHY else longest * _CHARACTER + _PADDING
    return width > _ROOM


def naming_columns(excerpt: Excerpt) -> range:
    """The first run of text columns, which heads a stacked row."""
    first = [*excerpt.is_text, True].index(True)
    return range(first, [*excerpt.is_text, False].index(False, first))

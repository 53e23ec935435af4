"""Cells of text to a column. Each distinct text is looked at once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilstat.numerics.arrays import Bools, Floats
from veilstat.tables import arrow
from veilstat.tables.column import Column
from veilstat.tables.values import YES_NO
from veilstat_schemas.datasets import DecimalMark

_SAMPLE = 4096
_GROUP = "' ’\u00a0\u2009\u202f"
_SIGN = "[-+−]?"
# A longer run of digits is an identifier, which a float would round.
_DIGITS = r"\d{1,15}"
_NO_VALUE = r"(?i:na|n/a|nan|null|<na>|#n/a|#null!|#div/0!|#value!|#ref!|#num!)"
_NO_NUMBER = r"[-–—.?]|--|n\.a\."


def _number(point: str, group: str) -> str:
    whole = rf"(?:{_DIGITS}|[1-9]\d{{0,2}}(?:[{group}{_GROUP}]\d{{3}}){{1,4}})"
    return rf"{_SIGN}(?:{whole}|(?:{whole}|\d+)?[{point}]\d+)(?:[eE](?:[-+]\d{{1,3}}|\d{{1,2}}))?"


_WITH_POINT, _WITH_COMMA = _number(".", ","), _number(",", ".")
_TWO_WAYS = rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}"
_PADDED = r"0\d+"
_FULL_WIDTH_NUMBER = "^[-－＋]?[０-９.,．，]+$"


@dataclass(frozen=True)
class Notation:
    """What is known of a file's decimal mark."""

    stated: DecimalMark | None = None
    commas_likely: bool = False
    """Whether the file's delimiter is one that countries with decimal commas use."""


def from_text(cells: pa.Array | pa.ChunkedArray, notation: Notation) -> Column:
    """The column of Arrow strings, none of them null."""
    codes = None
    texts = arrow.whole(cells)
    if len(pc.unique(texts[:_SAMPLE])) < _SAMPLE // 2:
        encoded = pc.dictionary_encode(texts)
        texts, codes = encoded.dictionary, arrow.to_ints(encoded.indices)
    texts = arrow.trimmed(texts)
    if arrow.octets(texts).max(initial=0) > 127:
        texts = pc.utf8_normalize(texts, "NFC")
        is_full_width = pc.match_substring_regex(texts, _FULL_WIDTH_NUMBER)
        texts = pc.if_else(is_full_width, pc.utf8_normalize(texts, "NFKC"), texts)
    numbers, padded, ambiguous = _read_numbers(texts, notation)
    worded = np.isnan(numbers) & (arrow.lengths(texts) > 0)
    if worded.any():
        worded[worded] = ~_missing_markers(arrow.where(texts, worded))
    worded |= padded
    lengths = np.where(worded, arrow.lengths(texts), 0)
    text = arrow.joined(arrow.where(texts, worded))
    return Column(codes, numbers, lengths, text, ambiguous=ambiguous)


def _read_numbers(texts: pa.Array, notation: Notation) -> tuple[Floats, Bools, bool]:
    """Each text's number or NaN, which have leading zeros, and whether any was left ambiguous."""
    if notation.stated != "comma" and (plain := _plain_decimals(texts)) is not None:
        return plain, np.zeros(len(texts), bool), False
    point = arrow.matches(texts, _WITH_POINT)
    comma = arrow.matches_among(texts, ~point, _WITH_COMMA)
    # A pattern is slow beside a look at one byte, so it is tried only where it can match.
    fourth_last = arrow.byte_at(texts, -4)
    is_mark = (fourth_last == ord(".")) | (fourth_last == ord(","))
    two_ways = arrow.matches_among(texts, point & is_mark, _TWO_WAYS)
    padded = arrow.matches_among(texts, point & (arrow.byte_at(texts, 0) == ord("0")), _PADDED)
    mark = notation.stated
    if two_ways.any():
        point &= ~two_ways
        mark = mark or _decimal_mark(texts, point, comma, two_ways, notation)
        point |= two_ways & (mark == "point")
        comma |= two_ways & (mark == "comma")
    numbers = np.full(len(texts), np.nan)
    for written, decimal, group in [(point, ".", ","), (comma, ",", ".")]:
        if written.any():
            numbers[written] = _parse(arrow.where(texts, written), decimal, group)
    numbers[np.isinf(numbers)] = np.nan
    return numbers, padded, mark is None and bool(two_ways.any())


def _plain_decimals(texts: pa.Array) -> Floats | None:
    """A shortcut past the patterns, for a column like -0.25 that can be read in one way only."""
    written, lengths = arrow.joined(texts), arrow.lengths(texts)
    if b"." not in written or written.translate(None, b"0123456789.-") or lengths.max() > 15:
        return None
    filled, zero, point = lengths > 0, ord("0"), ord(".")
    padded = (lengths > 1) & (arrow.byte_at(texts, 0) == zero) & (arrow.byte_at(texts, 1) != point)
    unfinished = filled & (arrow.byte_at(texts, -1) < zero)
    points = np.count_nonzero(arrow.octets(texts) == point)
    may_group = np.count_nonzero(arrow.byte_at(texts, -4) == point) >= points
    if may_group or padded.any() or unfinished.any():
        return None
    numbers = np.full(len(texts), np.nan)
    try:
        numbers[filled] = arrow.to_floats(arrow.where(texts, filled))
    except pa.ArrowInvalid:
        return None
    return numbers


def _decimal_mark(
    texts: pa.Array, point: Bools, comma: Bools, two_ways: Bools, notation: Notation
) -> DecimalMark | None:
    """The mark that the column's other numbers show. One file's columns may differ in it."""
    others = arrow.joined(arrow.where(texts, point))
    shows_point, shows_comma = b"." in others or b"," in others, comma.any()
    if shows_point != shows_comma:
        return "point" if shows_point else "comma"
    # Where points are the custom, a column that is all like 1.234 has three decimals.
    if not others and not shows_comma and not notation.commas_likely:
        return None if b"," in arrow.joined(arrow.where(texts, two_ways)) else "point"
    return None


def _parse(texts: pa.Array, decimal: str, group: str) -> Floats:
    written = arrow.joined(texts)
    for old, new in [*((mark, "") for mark in group + _GROUP), (decimal, "."), ("−", "-")]:
        if old != new and old.encode()[0] in written:
            texts = pc.replace_substring(texts, old, new)
    return arrow.to_floats(texts)


def _missing_markers(words: pa.Array) -> Bools:
    """Which of a column's words are what programs and people write for an empty cell."""
    short = arrow.lengths(words) <= len("#value!")
    markers = arrow.matches_among(words, short, _NO_VALUE)
    if not markers.all() and markers.any() and arrow.matches(words, "[A-Z]{2}").all():
        others = arrow.where(words, ~markers)
        if not arrow.matches(others, "NO").all():
            return np.zeros_like(markers)  # NA among the countries is Namibia.
    # A dash is an answer beside a plus, and a gap only among numbers or yes and no.
    gaps = markers | arrow.matches_among(words, short, _NO_NUMBER)
    if gaps.any() and (gaps | arrow.matches(words, f"(?i:{'|'.join(YES_NO)})")).all():
        return gaps
    return markers

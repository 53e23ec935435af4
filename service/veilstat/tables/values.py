"""What a column's values mean, before and after a request's missing codes and mappings."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints
from veilstat.tables.column import Column, cell_name, number_name
from veilstat_schemas.codes import Cell, MissingRange

YES_NO = {"no": 0, "n": 0, "false": 0, "yes": 1, "y": 1, "true": 1}
FEW_VALUES = 50
"""A column with more distinct values holds measures, identifiers or free text."""
NO_ANSWER = re.compile(
    r"\b(refus\w+|do(n.?t| not) know|dk|no (answer|response)|missing|iap|inapplicable"
    r"|not (applicable|asked|answered|ascertained)|prefer not( to \w+)?)\b"
)
_LIKE_YES = re.compile(r"(yes|true|same|ja|oui|s[iíì]|sim|tak|да)\b")
_LIKE_NO = re.compile(r"(no|false|different|nee|nein|nej|nei|non|não|nie|нет)\b(?!-)")
_BLANKS = np.broadcast_to(np.array("", object), 2**40)
_FIRST_ROWS = 4096
_MOST_ENDS = 12

Code = float | str | MissingRange
Texts = NDArray[np.object_]
Scalar = TypeVar("Scalar", bound=np.generic)
Kind = Literal["empty", "numbers", "yes_no", "categories", "mixed"]


@dataclass(frozen=True)
class Values:
    """A `Column` unpacked. Work is done on the values, and `by_row` then spreads it."""

    codes: Ints | None
    numbers: Floats
    """(values,) NaN where there is none."""
    texts: Texts
    """(values,) empty where there is none."""
    labels: Texts
    """(values,) empty where there is none."""
    ambiguous: bool = False
    """As in `Column`."""
    ordered: bool = False
    """Whether the texts stand in the order of their levels, which is otherwise alphabetical."""

    @classmethod
    def of_numbers(cls, codes: Ints | None, numbers: Floats) -> "Values":
        return cls(codes, numbers, _BLANKS[: len(numbers)], _BLANKS[: len(numbers)])

    @classmethod
    def of_levels(cls, codes: Ints, levels: Sequence[str]) -> "Values":
        """Texts in their own order. The code after the last one's is missing."""
        texts = np.array([*levels, ""], object)
        return cls(codes, np.full(len(texts), np.nan), texts, _BLANKS[: len(texts)], ordered=True)

    @classmethod
    def joined(cls, codes: Ints, parts: Sequence["Values"]) -> "Values":
        """`codes` (rows,) count through the values of all `parts`, and then one that is missing."""
        return cls(
            codes,
            np.concatenate([*(part.numbers for part in parts), [np.nan]]),
            _joined([part.texts for part in parts]),
            _joined([part.labels for part in parts]),
            any(part.ambiguous for part in parts),
            all(part.ordered for part in parts),
        )

    @classmethod
    def of(cls, column: Column) -> "Values":
        blank = _BLANKS[: len(column.numbers)]
        texts = np.array(column.texts(), object) if column.text else blank
        values = cls(column.codes, column.numbers, texts, blank, column.ambiguous)
        if not column.labels:
            return values
        labels = blank.copy()
        labels[values.worded] = [column.labels.get(text, "") for text in texts[values.worded]]
        distinct, places = np.unique(values.numbers[~values.worded], return_inverse=True)
        named = [column.labels.get(number_name(number), "") for number in distinct.tolist()]
        labels[~values.worded] = np.array(named, object)[places]
        return replace(values, labels=labels)

    @cached_property
    def worded(self) -> Bools:
        return _filled(self.texts)

    @cached_property
    def labelled(self) -> Bools:
        return _filled(self.labels)

    @cached_property
    def present(self) -> Bools:
        return self.worded | ~np.isnan(self.numbers)

    @cached_property
    def sizes(self) -> Ints:
        """How many rows hold each value."""
        if self.codes is None:
            return np.ones(len(self.numbers), int)
        return np.bincount(self.codes, minlength=len(self.numbers))

    @cached_property
    def said(self) -> Ints:
        """1 or 0 where the label, or else the text, is a word for yes or no. Otherwise -1."""
        by_label, by_text = _look_up(self.labels, YES_NO), _look_up(self.texts, YES_NO)
        return np.where(self.labelled, by_label, by_text)

    @cached_property
    def labelled_no_answer(self) -> Bools:
        """Such as an age of 99 that the file labels "Refused" and does not declare missing."""
        return self._labelled_like(NO_ANSWER.search)

    @cached_property
    def contradicted(self) -> Bools:
        """Such as a 0 labelled "Yes, once" or a 1 labelled "Nee", which needs a mapping."""
        like_yes, like_no = map(self._labelled_like, (_LIKE_YES.match, _LIKE_NO.match))
        against: Bools = (like_yes & (self.numbers == 0)) | (like_no & (self.numbers == 1))
        return against & (self.said < 0)

    @cached_property
    def kind(self) -> Kind:
        present, numeric = self.present, ~np.isnan(self.numbers)
        if not present.any():
            return "empty"
        if (self.worded | self.labelled).any() and (self.yes_no()[present] >= 0).all():
            return "yes_no" if (self.said >= 0).any() else "categories"
        if (self.labelled | self.worded)[present].all() or (numeric & self.worded).any():
            return "categories"
        return "mixed" if self.worded.any() else "numbers"

    def by_row(self, by_value: NDArray[Scalar]) -> NDArray[Scalar]:
        return by_value.copy() if self.codes is None else by_value.take(self.codes)

    def rows_with(self, marked: Bools) -> Bools:
        """`by_row` for marks, which may give `marked` itself.

        Comparing narrow codes with the ends of a few runs is ten times faster than indexing.
        """
        if self.codes is None:
            return marked
        ends = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
        if len(ends) > _MOST_ENDS:
            return self.by_row(marked)
        rows = np.zeros(len(self.codes), bool)
        for end in ends:
            rows ^= self.codes >= end
        return rows

    def held(self) -> "Values":
        """Without the values that no row holds, which must not decide what kind of column it is."""
        if self.codes is None:
            return self
        unseen = self.present.copy()
        unseen[self.codes[:_FIRST_ROWS]] = False
        if np.count_nonzero(unseen) > 16:
            unseen[self.codes] = False
        else:
            unseen[unseen] = [code not in self.codes for code in np.flatnonzero(unseen).tolist()]
        return self._emptied(unseen)

    def within(self, kept: Bools) -> "Values":
        """Missing outside the rows `kept` (rows,)."""
        if self.codes is None:
            return self._emptied(~kept)
        missing = narrow(len(self.numbers))
        return Values.joined(np.maximum(self.codes, ~kept * missing), [self]).held()

    def yes_no(self) -> Ints:
        """1, 0, or -1 for what is neither. Labels outrank numbers: a file may code No as 1."""
        if (self.said[self.labelled] >= 0).any():
            return self.said
        return np.where(self.numbers == 1, 1, np.where(self.numbers == 0, 0, self.said))

    def same_or_different(self) -> Ints:
        """1 and 0 for those words, which is what a crosswise design calls them. Otherwise -1."""
        return _look_up(self.texts, {"same": 1, "the same": 1, "different": 0})

    def find(self, codes: Iterable[str | float]) -> Ints:
        """Which of the codes each value is, by its text, its number or its label, or else -1."""
        words, numbers = {}, {}
        for place, code in enumerate(codes):
            if isinstance(code, str):
                words[_folded(code)] = place
            if not np.isnan(number := number_of(code)):
                numbers[number] = place
        found = _look_up(self.labels, words)
        for number, place in numbers.items():
            found[self.numbers == number] = place
        by_text = _look_up(self.texts, words)
        return np.where(by_text >= 0, by_text, found)

    def matches(self, codes: Sequence[Code]) -> Bools:
        """Whether each value is one of the codes, or lies in one of their ranges."""
        found = np.zeros(len(self.numbers), bool)
        if single := [code for code in codes if not isinstance(code, MissingRange)]:
            found = self.find(single) >= 0
        for code in codes:
            if isinstance(code, MissingRange):
                inside = self.numbers >= (-np.inf if code.min is None else code.min)
                found |= inside if code.max is None else inside & (self.numbers <= code.max)
        return found

    def without(self, missing: Sequence[Code]) -> "Values":
        return self._emptied(self.matches(missing)) if missing else self

    def mapped(self, mapping: Mapping[str, Cell]) -> "Values":
        if not mapping:
            return self
        found = self.find(mapping)
        numbers = np.array([number_of(meaning) for meaning in mapping.values()])
        texts = np.array([cell_name(meaning).strip() for meaning in mapping.values()], object)
        texts[~np.isnan(numbers)] = ""
        return self._replaced(found >= 0, numbers[found], texts[found])

    def categories(self) -> Categorical:
        """The level of each value (not of each row): numbers in their order, then texts."""
        codes = np.full(len(self.numbers), -1)
        plain = self.present & ~self.worded
        numbers, codes[plain] = np.unique(self.numbers[plain], return_inverse=True)
        names = [number_name(number) for number in numbers.tolist()]
        texts = self._spellings()
        distinct = list(dict.fromkeys(texts[self.worded]))
        if not self.ordered:
            distinct.sort(key=lambda text: (text.casefold(), text))
        places = {text: place for place, text in enumerate(distinct, len(names))}
        codes[self.worded] = [places[text] for text in texts[self.worded]]
        names += distinct
        if self.labelled.any():
            labels = np.array(names, object)
            labels[codes[self.labelled]] = self.labels[self.labelled]
            if len(set(labels)) == len(names):
                names = labels.tolist()
        padded = self.worded & ~np.isnan(self.numbers)
        if padded.any():  # 01 to 09 come before 10.
            by_level = np.append(numbers, np.full(len(distinct), np.inf))
            by_level[codes[padded]] = self.numbers[padded]
            order = np.argsort(by_level, kind="stable")
            codes, names = np.append(np.argsort(order), -1)[codes], [names[old] for old in order]
        return Categorical(codes, tuple(names))

    def _labelled_like(self, matches: Callable[[str], object]) -> Bools:
        labels = map(_folded, set(self.labels[self.labelled]))
        return np.greater(_look_up(self.labels, dict.fromkeys(filter(matches, labels), 1)), 0)

    def _spellings(self) -> Texts:
        """The texts, with "Male" and "male" both spelt the commoner way.

        Identifiers may differ by case alone, so a column of many values is left as it is.
        """
        if self.worded.sum() > FEW_VALUES:
            return self.texts
        texts = self.texts.copy()
        commonest: dict[str | int, str] = {}
        for place in sorted(np.flatnonzero(self.worded), key=lambda p: (-self.sizes[p], texts[p])):
            word = _folded(texts[place])
            meaning = YES_NO.get(word, word) if self.kind == "yes_no" else word
            texts[place] = commonest.setdefault(meaning, texts[place])
        return texts

    def _emptied(self, where: Bools) -> "Values":
        if self.texts.strides == self.labels.strides == (0,) and where.any():
            return replace(self, numbers=np.where(where, np.nan, self.numbers))
        return self._replaced(where, np.nan, "")

    def _replaced(self, where: Bools, numbers: Any, texts: Any) -> "Values":
        if not where.any():
            return self
        return replace(
            self,
            numbers=np.where(where, numbers, self.numbers),
            texts=np.where(where, texts, self.texts),
            labels=np.where(where, "", self.labels),
        )


def narrow(largest: int) -> np.signedinteger[Any]:
    """In the smallest type that holds it. Arithmetic on codes is several times faster in that."""
    number: np.signedinteger[Any] = np.min_scalar_type(-largest - 1).type(largest)
    return number


def may_be_positive(code: Code) -> bool:
    """Whether a missing code can match a number of 0 or more."""
    if isinstance(code, MissingRange):
        return code.max is None or code.max >= 0
    return number_of(code) >= 0


def _joined(parts: Sequence[Texts]) -> Texts:
    if all(part.strides == (0,) for part in parts):
        return _BLANKS[: sum(map(len, parts)) + 1]
    return np.concatenate([*parts, _BLANKS[:1]])


def _filled(texts: Texts) -> Bools:
    # A stride of 0 is the blank that `Values.of` gives a column of numbers.
    return np.zeros(len(texts), bool) if texts.strides == (0,) else texts.astype(bool)


def _folded(text: str) -> str:
    """What is left when case, spacing, full-width letters and a final full stop do not count."""
    folded = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    return folded.removesuffix(".") or folded


def _look_up(texts: Texts, places: Mapping[str, int]) -> Ints:
    found = np.full(len(texts), -1)
    if places:
        filled = _filled(texts)
        found[filled] = [places.get(_folded(text), -1) for text in texts[filled]]
    return found


def number_of(cell: Cell) -> float:
    """The number that a request's code stands for, or NaN."""
    if cell is None or isinstance(cell, bool) or "_" in str(cell):
        return np.nan
    try:
        number = float(cell)
    except (ValueError, OverflowError):
        return np.nan
    return number if np.isfinite(number) else np.nan

"""Stored columns as an analysis needs them, with the request's coding applied."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from veilstat.errors import InputError
from veilstat.notices.shaping import FILTER_ON_OUTCOME, SHARED_UNITS, UNUSED_MISSING_CODES
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.tables.column import Column
from veilstat.tables.derived import derived
from veilstat.tables.filters import Filter
from veilstat.tables.merging import Stack
from veilstat.tables.names import Names, quoted
from veilstat.tables.needs import all_names, columns_used
from veilstat.tables.rows import RowTally
from veilstat.tables.values import Values, may_be_positive, number_of
from veilstat_schemas.analysis import Input
from veilstat_schemas.base import Notice
from veilstat_schemas.codes import MissingRange

_LARGEST_COUNT = 2**53
_DECLARE = "list what means no answer in the data's `missing`"


@dataclass(frozen=True)
class Labelling:
    """How a file labelled a column, for writing it out as it came."""

    label: str
    values: dict[float, str]
    """The value labels by numeric code, unused ones too. Empty if the request recodes it."""
    codes: tuple[float, ...] | None
    """The number behind each level of `Table.categories`, or None if a level is text."""


class Table:
    """Each method takes a column's name and gives (rows,), with NaN or -1 where it is missing.

    Rows that `where` excludes keep their place, and are missing in every column.
    A value that does not fit raises InputError, which points at the field that names the column.
    """

    def __init__(self, input: Input, *stored: Mapping[str, bytes]) -> None:
        """`stored` holds the packed columns of each of `input.datasets()`."""
        self._input, data = input, input.data
        names = all_names(input, [Names(each) for each in stored])
        self._find, self._pointers = names.find, columns_used(input, names)
        tables = [{name: Column.from_bytes(x) for name, x in each.items()} for each in stored]
        self._stack = Stack(input, tables) if data.stack else None
        self._columns = {} if self._stack else tables[0]
        own_rows = next((column.rows for column in self._columns.values()), 0)
        self.rows = self._stack.rows if self._stack else own_rows
        self._common_missing = data.missing
        self._missing = {self._find(name): own for name, own in data.missing_by_column.items()}
        self._mappings = {self._find(name): own for name, own in data.mapping_by_column.items()}
        self._categorical = set(map(self._find, data.categorical))
        self._numeric = set(map(self._find, data.numeric))
        self._kept: Bools | None = None
        self._made: dict[str, Values] = {}
        self._filter = Filter.of(data.where, f"{input.pointer}/where", self._readings)
        if data.where:
            tally = self.tally()
            tally.count()
            self._kept, self._made = tally.kept, {}

    def pointer(self, name: str) -> str:
        """The request's field that names the column."""
        return self._pointers.get(self._find(name) or name, self._input.pointer)

    def warnings(self) -> list[Notice]:
        """Of what the request says about this data to no effect, or to a misleading one."""
        data, warnings = self._input.data, list(self._filter.warnings)
        if unused := [x for x in data.missing_by_column if self._find(x) not in self._pointers]:
            them = "that column" if len(unused) == 1 else "those columns"
            warnings.append(UNUSED_MISSING_CODES(columns=quoted(unused), them=them))
        outcomes = set(map(self._find, self._input.outcomes))
        if chosen := [name for name in data.where if self._find(name) in outcomes]:
            warnings.append(FILTER_ON_OUTCOME(columns=quoted(chosen)))
        fields = {at.rpartition("/")[2]: name for at, name in self._input.columns.items()}
        # Clusters are told apart by their strata.
        units = fields.get("strata") or fields.get("clusters"), fields.get("random_intercept")
        for name in filter(None, dict.fromkeys(units)):
            if self._stack and self._stack.shares(self.of_sampling().categories(name).codes):
                warnings.append(SHARED_UNITS(column=quoted([name])))
        return warnings

    def has(self, name: str) -> bool:
        """Whether the data has this column, which is one of the input's optional ones."""
        return self._find(name) is not None

    def labelling(self, name: str) -> Labelling:
        column, values = self._columns.get(self._find(name) or name), self.values(name)
        own = values.labelled
        labels = dict(zip(values.numbers[own].tolist(), values.labels[own], strict=True))
        if column:
            labels = {number_of(code): label for code, label in column.labels.items()}
        labels = {code: label for code, label in labels.items() if not np.isnan(code)}
        is_recoded = self._find(name) in self._mappings
        codes = tuple(np.unique(values.numbers[values.present]).tolist())
        return Labelling(
            column.label if column else "",
            {} if is_recoded else labels,
            None if values.worded.any() else codes,
        )

    def of_sampling(self) -> "Table":
        """For weights, strata and clusters, where the 99 that means no answer is a real value.

        Of the codes that are common to all columns, only words and negative numbers apply.
        It has the rows that `where` excludes too, which were drawn like the others.
        """
        table = self._unfiltered()
        table._common_missing = [code for code in self._common_missing if not may_be_positive(code)]
        return table

    def tally(self) -> RowTally:
        """It starts without the rows that `where` excludes."""
        tally, counts = RowTally(self.rows, self._input.pointer), self._input.count_column
        if self._filter.matching:
            tally.keep(self._filter, self.frequencies(counts) if counts else None)
        return tally

    def refuse_rows(self, name: str, rows: Bools, code: str, fault: str, remedy: str) -> None:
        """If any of `rows` (rows,) is marked, say that the column has `fault` there."""
        if count := np.count_nonzero(rows):
            first = f"row {rows.argmax() + 1:,}"
            where = first if count == 1 else f"{count:,} rows, first in {first}"
            detail = f"Column {quoted([name])} has {fault} in {where}."
            raise InputError(code, detail, remedy, self.pointer(name))

    def values(self, name: str) -> Values:
        """Not yet by row: without its missing codes, and after its `mapping_by_column`."""
        return self._declared(name).mapped(self._mappings.get(self._find(name), {}))

    def numeric_values(self, name: str) -> Values:
        """`numbers`, not yet by row."""
        values = self.values(name)
        if values.kind == "yes_no" and self._find(name) not in self._numeric:
            answers = np.where(values.present, values.yes_no(), np.nan)
            return Values.of_numbers(values.codes, answers)
        self._require_numbers(name, values)
        return Values.of_numbers(values.codes, values.numbers)

    def numbers(self, name: str) -> Floats:
        """Numbers. A column of yes and no gives 1 and 0."""
        values = self.numeric_values(name)
        return values.by_row(values.numbers)

    def counts(self, name: str) -> Ints:
        """Whole numbers from 0, such as a respondent's number of partners."""
        return self._whole(name, self.values(name))

    def frequencies(self, name: str) -> Ints:
        """The counts of a frequency table, none missing.

        The codes in `missing` are those of answers: 9 people may well share a profile.
        Rows that `where` excludes keep their counts, which a sampling design needs.
        """
        counts = self._whole(name, self._unfiltered()._declared(name, common=False))
        remedy = "Write 0 where nobody gave those answers."
        self.refuse_rows(name, counts < 0, "missing_frequency", "no count", remedy)
        return counts

    def yes_no(self, name: str) -> Ints:
        """1 for yes and 0 for no."""
        values, unmapped = self._answers(name)
        answers = np.where(unmapped | values.contradicted, -1, values.yes_no()).astype(np.int8)
        if self._find(name) in map(self._find, self._input.crosswise_columns):
            answers = np.maximum(
                answers, values.same_or_different(), dtype=np.int8, casting="unsafe"
            )
        self.refuse_values(
            name,
            values,
            values.present & (answers < 0),
            "unmapped_answer",
            "an answer that is not known to be yes or no",
            'Say what every code means in the data\'s `mapping`, such as {"1": "yes", "2": "no"}, '
            f"and {_DECLARE}.",
        )
        return values.by_row(answers)

    def answers(self, name: str, categories: Sequence[str]) -> Ints:
        """The place of each answer among `categories`, such as "0", "1" and "2"."""
        if [category.casefold() for category in categories] in (["0", "1"], ["no", "yes"]):
            return self.yes_no(name)
        values, unmapped = self._answers(name)
        answers = np.where(unmapped, -1, values.find(categories))
        self.refuse_values(
            name,
            values,
            values.present & (answers < 0),
            "unmapped_answer",
            f"an answer other than {quoted(categories)}",
            f"Say which of these every code means in the data's `mapping`, and {_DECLARE}.",
        )
        return values.by_row(answers)

    def categories(self, name: str) -> Categorical:
        """Any column as categories. Levels are labels where there are some."""
        values = self.values(name)
        by_value = values.categories()
        return Categorical(values.by_row(by_value.codes), by_value.levels)

    def places(self, name: str, levels: Sequence[str], code: str, remedy: str) -> Ints:
        """The place of each value among `levels`, by its number, its text or its label."""
        values = self.values(name)
        places = values.find(levels)
        fault = f"a value other than {quoted(levels)}"
        self.refuse_values(name, values, values.present & (places < 0), code, fault, remedy)
        return values.by_row(places)

    def runs_against_mapping(self, name: str) -> bool:
        """Whether the data's `mapping` covers a column of numbers, and makes the lower one yes."""
        stored = self._find(name)
        values = self._declared(name)
        if stored in self._mappings or stored in self._numeric or values.kind == "yes_no":
            return False
        mapping, numbers = self._input.data.mapping, values.numbers
        if not mapping or (values.find(mapping) < 0)[values.present].any():
            return False
        answers = values.mapped(mapping).yes_no()
        lowest_yes = numbers[answers == 1].min(initial=np.inf)
        return bool(lowest_yes < numbers[answers == 0].max(initial=-np.inf))

    def variable(self, name: str) -> Variable:
        """Categories for text, fully labelled and declared columns. Otherwise numbers.

        Those may be the stored ones, which are read-only.
        """
        values, stored = self.values(name), self._find(name)
        if stored not in self._categorical and not (values.worded.any() or values.labelled.any()):
            return values.numbers if values.codes is None else values.by_row(values.numbers)
        as_numbers = stored in self._numeric or values.ambiguous
        if stored in self._categorical or (not as_numbers and values.kind == "categories"):
            return self.categories(name)
        return self.numbers(name)

    def profiles(self, name: str, questions: int | None = None) -> Categorical:
        """Profiles such as "0010", with a digit for each question.

        Spreadsheets turn 0010 into 10, so plain numbers get their zeros back, up to the
        longest profile. "NNYN" and "0 0 1 0" are read too.
        """
        values = self._declared(name, common=False)
        by_value = values.categories()
        digits = [re.sub(r"[\s,;|()\[\]'_]|(?<=\w)-", "", level) for level in by_value.levels]
        digits = [profile.upper().translate(str.maketrans("NY", "01")) for profile in digits]
        longest = max(map(len, digits), default=0)
        width = questions or longest
        # Where some zeros have survived, a short profile is a slip.
        if not (values.worded & ~np.isnan(values.numbers)).any():
            for place in np.unique(by_value.codes[values.present & ~values.worded]):
                digits[place] = digits[place].zfill(longest)
        wrong = [not re.fullmatch(f"[0-9]{{{width}}}", profile) for profile in digits]
        self.refuse_values(
            name,
            values,
            np.array([*wrong, False])[by_value.codes],
            "invalid_profile",
            f"a profile that is not {width} digits",
            "Write one digit for each question, 1 for yes and 0 for no, such as 0010. "
            "In a spreadsheet, format the column as text.",
        )
        levels, places = np.unique(np.array(digits, str), return_inverse=True)
        codes = np.append(places, -1)[by_value.codes]
        return Categorical(values.by_row(codes), tuple(levels.tolist()))

    def _unfiltered(self) -> "Table":
        table = copy(self)
        table._kept, table._made = None, {}
        return table

    def _given(self, name: str) -> Values:
        """A column, by its exact name, before the request's coding of it."""
        if name not in self._made:
            if operation := self._input.data.derive.get(name):
                # What it is made from is filtered already.
                self._made[name] = derived(self, name, operation)
            else:
                values = self._stack.values(name) if self._stack else Values.of(self._columns[name])
                self._made[name] = values if self._kept is None else values.within(self._kept)
        return self._made[name]

    def _declared(self, name: str, common: bool = True) -> Values:
        """Without its own missing codes, and those `common` to all columns that the data has."""
        name = self._find(name) or name
        missing = self._missing.get(name, [])
        if common and name not in self._input.data.derive:
            missing = missing + self._common_missing
        return self._given(name).without(missing)

    def _readings(self, name: str) -> list[Values]:
        """For `where`. A range would leave out a number that is written as text, in silence."""
        forms = [self.values(name)]
        if self._find(name) in self._mappings:
            forms.append(self._declared(name))
        codes = self._input.data.where[name]
        single = [code for code in codes if not isinstance(code, MissingRange)]
        if len(single) < len(codes):
            numeric = next((x for x in forms if not np.isnan(x.numbers).all()), forms[0])
            self._require_numbers(name, numeric.without(single))
        return forms

    def _answers(self, name: str) -> tuple[Values, Bools]:
        """The mapped values, and the numbers that a mapping of other numbers has passed over.

        With {"1": "no", "2": "yes"}, a 0 is a slip and not a second way to say no.
        """
        mapping = self._mappings.get(self._find(name), self._input.data.mapping)
        values = self._declared(name)
        found = values.find(mapping) >= 0
        mapped = values.mapped(mapping)
        numeric = ~np.isnan(values.numbers)
        return mapped, numeric & ~found & (numeric & found & mapped.present).any()

    def _whole(self, name: str, values: Values) -> Ints:
        self._require_numbers(name, values)
        numbers = np.where(values.present, values.numbers, 0)
        self.refuse_values(
            name,
            values,
            (numbers < 0) | (numbers != np.floor(numbers)) | (numbers >= _LARGEST_COUNT),
            "invalid_count",
            "a negative, fractional or impossibly large count",
            f"Correct it, or {_DECLARE}.",
        )
        return values.by_row(np.where(values.present, numbers, -1).astype(np.int64))

    def _require_numbers(self, name: str, values: Values) -> None:
        if not (values.worded.any() or values.labelled.any()):
            return
        words = values.worded & np.isnan(values.numbers)
        if values.ambiguous:
            self.refuse_values(
                name,
                values,
                words,
                "ambiguous_number",
                "a number whose point or comma may mark either decimals or thousands",
                "Upload the file again with `decimal=point` or `decimal=comma`, or send numbers.",
            )
        self.refuse_values(
            name,
            values,
            words,
            "not_a_number",
            "text where a number is needed",
            f"Correct it, {_DECLARE}, or give it a number in `mapping_by_column`. "
            "List a predictor or covariate whose values are categories in `categorical`.",
        )

        self.refuse_values(
            name,
            values,
            values.labelled_no_answer,
            "undeclared_missing",
            "a number whose label says that there was no answer",
            f"See the dataset's labels, and {_DECLARE}. "
            "To use it as a number, map it to itself in `mapping_by_column`.",
        )

    def refuse_values(
        self, name: str, values: Values, wrong: Bools, code: str, fault: str, remedy: str
    ) -> None:
        """Like `refuse_rows`, where `wrong` (values,) marks some of `values`."""
        if wrong.any():
            self.refuse_rows(name, values.by_row(wrong), code, fault, remedy)

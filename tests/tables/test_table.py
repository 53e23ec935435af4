"""Columns as an analysis reads them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.tables.helpers import MARKER, notes, read, refused, statistical, table_of, texts
from veilstat.tables.names import Names
from veilstat.tables.needs import needed_by
from veilstat.tables.packed import pack_columns
from veilstat.tables.table import Labelling, Table
from veilstat_schemas.analysis import Input
from veilstat_schemas.data import Data

NAN = np.nan


def column(cells, **coding):
    return table_of({"a": cells}, **coding)


@pytest.mark.parametrize(
    "cells",
    [
        [1, 0, None],
        [1.0, 0.0, NAN],
        [True, False, None],
        [True, 0, ""],
        ["1", "0.0", "NA"],
        [" YES ", "no.", "n/a"],
        ["Y", "n", "-"],
        ["TRUE", "False", "."],
        ["ｙｅｓ", "NO", "null"],
    ],
)
def test_answers_that_need_no_mapping(cells):
    assert_array_equal(column(cells).yes_no("a"), [1, 0, -1])
    assert_array_equal(column(cells).variable("a"), [1, 0, NAN])


@pytest.mark.parametrize("cells", [[1, 2, 2], ["ja", "nee"], ["yes", MARKER], [0, -99], ["None"]])
def test_other_coding_is_never_guessed(cells):
    with refused("unmapped_answer", '`mapping`, such as {"1": "yes", "2": "no"}') as caught:
        column(cells).yes_no("a")
    assert caught.value.pointer == "/a"


def test_an_error_gives_the_first_row_and_how_many():
    with refused("unmapped_answer", "in 2 rows, first in row 3"):
        column([1, 0, 7, 1, 8]).yes_no("a")


@pytest.mark.parametrize(
    ("cells", "mapping"),
    [
        ([2, 1, 9], {"1": "no", "2": "yes", "9": None}),
        (["01", "02", ""], {"1": 1, "2": 0}),
        (["Red", "BLACK", None], {"red": True, "black": False}),
        (["yes", "no", None], {"1": "no", "2": "yes"}),
        (["no", "yes", None], {"no": "yes", "yes": "no"}),
    ],
)
def test_mappings(cells, mapping):
    assert_array_equal(column(cells, mapping=mapping).yes_no("a"), [1, 0, -1])


def test_a_mapping_of_numbers_must_name_every_number():
    with refused("unmapped_answer", "row 3"):
        column([1, 2, 0], mapping={"1": "no", "2": "yes"}).yes_no("a")


def test_the_common_mapping_is_for_answers_and_a_columns_own_comes_first():
    table = table_of(
        dict.fromkeys("abc", (1, 2)),
        mapping={"1": "yes", "2": "no"},
        mapping_by_column={"b": {"1": "no", "2": "yes"}, "c": {"1": "man", "2": "woman"}},
    )
    assert_array_equal(table.numbers("a"), [1, 2])
    assert_array_equal([table.yes_no("a"), table.yes_no("b")], [[1, 0], [0, 1]])
    assert texts(table.variable("c")) == ["man", "woman"]


def test_answers_in_stated_categories():
    assert_array_equal(column([2, 0, None, "1"]).answers("a", ["0", "1", "2"]), [2, 0, -1, 1])
    table = column(["Never", "x"], mapping={"x": "often"})
    assert_array_equal(table.answers("a", ["often", "never"]), [1, 0])
    with refused("unmapped_answer", 'other than "0", "1", "2" in row 2'):
        column([1, MARKER]).answers("a", ["0", "1", "2"])


def test_missing_codes():
    cells = [3, -99, 989, 999, 1000, "Refused", 7]
    table = table_of(
        {"a": cells, "b": cells},
        missing=["-99", "refused", {"min": 989, "max": 999}],
        missing_by_column={"b": [{"min": 5}]},
    )
    assert_array_equal(table.counts("a"), [3, -1, -1, -1, 1000, -1, 7])
    assert_array_equal(table.variable("b"), [3, *[NAN] * 6])


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        (-1, "invalid_count"),
        (1.5, "invalid_count"),
        (1e300, "invalid_count"),
        (True, "not_a_number"),
        (10**400, "not_a_number"),
        (MARKER, "not_a_number"),
    ],
    ids=range(6),
)
def test_what_is_no_count(cell, code):
    with refused(code, "row 2"):
        column([1, cell]).counts("a")


def test_a_frequency_is_never_missing():
    assert_array_equal(column([9, 0], missing=[9]).frequencies("a"), [9, 0])
    with refused("missing_frequency", "row 2"):
        column([9, None]).frequencies("a")


@pytest.mark.parametrize(
    "cells",
    [["0010", "1001", None], [10, 1001, None], ["NNYN", "y n n y", ""], ["0-0-1-0", "1001", "NA"]],
)
def test_profiles(cells):
    assert texts(column(cells, missing=[10]).profiles("a", 4)) == ["0010", "1001", None]


def test_profiles_of_sixteen_questions_are_not_rounded():
    cells = ["1" * 16, "1" * 15 + "0", "0" * 15 + "1"]
    assert texts(column(cells).profiles("a")) == cells


@pytest.mark.parametrize("cells", [["0010", "101"], [101, 11], ["0010", MARKER], [1.5, 1000]])
def test_a_profile_of_the_wrong_length_is_not_padded(cells):
    with refused("invalid_profile", "4 digits"):
        column(cells).profiles("a", 4)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["b", "None", "A", "NA"], ["b", "None", "A", None]),
        (["NL", "NA", "DE"], ["NL", "NA", "DE"]),
        (["+", "-"], ["+", "-"]),
        (["male", "Male", "Male ", "Male"], ["Male"] * 4),
        (["007", "12"], ["007", "12"]),
        ([2**53 + 1, 2**53], ["9007199254740993", "9007199254740992"]),
    ],
)
def test_text_is_categories(cells, expected):
    assert texts(column(cells).variable("a")) == expected


def test_identifiers_that_differ_by_case_stay_apart():
    cells = [f"{letter}{n}" for n in range(40) for letter in "aA"]
    assert texts(column(cells).categories("a")) == cells


def test_levels_are_in_the_order_of_their_numbers():
    assert column([10, 9, 2.5], categorical=["a"]).variable("a").levels == ("2.5", "9", "10")
    assert column(["10", "b", "09", "A"]).categories("a").levels == ("09", "10", "A", "b")


def test_numbers_with_some_text_are_not_taken_for_categories():
    with refused("not_a_number", "`categorical`"):
        column([31, 45, MARKER]).variable("a")
    assert texts(column([1, "3+"], categorical=["a"]).variable("a")) == ["1", "3+"]
    assert_array_equal(column([1, "3+"], mapping_by_column={"a": {"3+": 3}}).variable("a"), [1, 3])
    assert_array_equal(column(["07", "12"], numeric=["a"]).variable("a"), [7, 12])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n1.234,x\n2.500,x\n", [1.234, 2.5]),
        ("a;b\n1.234;x\n0.5;x\n", [1.234, 0.5]),
        ("a;b\n1.234;x\n0,5;x\n", [1234, 0.5]),
        ("a;b\n1,234;x\n0,125;x\n", [1.234, 0.125]),
        ("a;b\n1,234;x\n1,000,000;x\n", [1234, 1e6]),
        ("a;b\n1 234;x\n−1'000.5;x\n", [1234, -1000.5]),
        ('a,b\n"1,5",2.5\n"+,25",2.5\n', [1.5, 0.25]),
        ("a,b\n#DIV/0!,x\n1e-3,x\n", [NAN, 0.001]),
    ],
)
def test_the_decimal_mark_is_told_from_the_column(content, expected):
    assert_array_equal(table_of(read(content)).numbers("a"), expected)


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [
        ("a;b\n1.234;x\n2.500;x\n", [1.234, 2.5], [1234, 2500]),
        ("a;b\n1,234;0,5\n769;1,5\n", [1234, 769], [1.234, 769]),
        ("a,b\n1.234,x\n769,x\n", [1.234, 769], [1234, 769]),
        ('a,b\n"1,234",x\n"2,500",x\n', [1234, 2500], [1.234, 2.5]),
    ],
)
def test_an_ambiguous_mark_must_be_stated(content, point, comma):
    assert '"a"' in notes(read(content))["ambiguous_numbers"]
    with refused("ambiguous_number", "`decimal=point`"):
        table_of(read(content)).variable("a")
    assert_array_equal(table_of(read(content, decimal="point")).variable("a"), point)
    assert_array_equal(table_of(read(content, decimal="comma")).variable("a"), comma)


def test_a_row_is_dropped_under_its_first_reason():
    table = table_of(
        {"q": [1, None, 0, 1, 1], "age": [30, None, None, 9, 40], "sex": list("mfmf ")}
    )
    age, tally = table.variable("age"), table.tally()
    tally.drop_missing({"q": table.yes_no("q"), "age": age, "sex": table.variable("sex")})
    tally.drop(~(age >= 18), "under age")
    assert_array_equal(tally.kept, [True, False, False, False, False])
    reasons = ["missing q", "missing age", "missing sex", "under age"]
    dropped = [{"reason": reason, "rows": 1} for reason in reasons]
    assert tally.count().model_dump() == {"given": 5, "used": 1, "dropped": dropped}
    tally.drop(tally.kept, "other")
    with refused("no_rows", "missing q: 1"):
        tally.count()


@pytest.mark.parametrize(
    ("used", "coding", "pointer", "saying"),
    [
        ("incme", {}, "/response", 'nearest names are "income"'),
        ("q7", {}, "/response", '"welfare_and_work/q7"'),
        ("zzz", {}, "/response", 'Use one of "income", "age"'),
        ("age", {"categorical": ["age", "agee"]}, "/data/categorical/1", '"age"'),
        ("age", {"missing_by_column": {"a/ge": [9]}}, "/data/missing_by_column/a~1ge", '"age"'),
    ],
)
def test_a_misspelt_column(used, coding, pointer, saying):
    source = Input("/data", Data(dataset_id="any", **coding), {"/response": used})
    with refused("unknown_column", saying) as caught:
        needed_by(source, [Names(["income", "age", "welfare_and_work/q7"])])
    assert caught.value.pointer == pointer


def test_only_the_columns_used_are_loaded_and_case_counts_only_where_it_must():
    stored = pack_columns({"AGE": [9], "q": [9], "Q": [9], "other": [9]}).columns
    data = Data(dataset_id="any", missing_by_column={"Age": [9], "Q": [9], "other": [9]})
    source = Input("/data", data, {"/x": "age", "/y": "q"})
    needed = needed_by(source, [Names(list(stored))])[0]
    assert needed == ["AGE", "q", "Q"]
    table = Table(source, {name: stored[name] for name in needed})
    assert_array_equal([table.numbers("age"), table.numbers("q")], [[NAN], [9]])


def test_an_optional_column_is_loaded_only_where_the_data_has_it():
    optional = {"/keep/0": "AGE", "/keep/1": "income"}
    wanted = Input("/data", Data(dataset_id="any"), {"/count": "visits"}, optional)
    packed = pack_columns({"visits": [1], "age": [30], "town": ["Ede"]}).columns
    assert needed_by(wanted, [Names(list(packed))])[0] == ["visits", "age"]
    table = Table(wanted, packed)
    assert (table.has("AGE"), table.has("income")) == (True, False)
    assert table.pointer("AGE") == "/keep/0"


def test_a_columns_labels_and_codes_are_given_as_they_came():
    labels = {1: "Man", 2: "Woman", 8: "Other", 9: "Unused"}
    columns = {"sex": [8, 1, 2], "town": ["a", "b", "c"]}
    metadata = {"column_labels": ["Sex", None], "variable_value_labels": {"sex": labels}}
    packed = read(statistical("dta", columns, **metadata))
    assert table_of(packed).labelling("sex") == Labelling("Sex", labels, (1, 2, 8))
    assert table_of(packed).labelling("town") == Labelling("", {}, None)
    recoded = table_of(packed, mapping_by_column={"sex": {"8": 2}})
    assert recoded.labelling("sex") == Labelling("Sex", {}, (1, 2))

"""`where`, `derive` and `stack` on a table, against pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.tables.helpers import MARKER, read, refused, statistical, table_of, texts
from veilstat.analyses.parsing import validate
from veilstat.tables.names import Names
from veilstat.tables.needs import needed_by
from veilstat.tables.packed import pack_columns
from veilstat.tables.table import Table
from veilstat_schemas.analysis import Input
from veilstat_schemas.data import Data

RNG, ROWS = np.random.default_rng(1), 6000


def with_gaps(values):
    return np.where(RNG.random(ROWS) < 0.3, np.nan, values)


# The first two are stored as codes and the last by row.
FRAME = pd.DataFrame(
    {
        "few": with_gaps(RNG.integers(1, 5, ROWS)),
        "more": with_gaps(RNG.integers(1, 128, ROWS)),
        "real": with_gaps(RNG.random(ROWS) * 100),
        "arm": RNG.choice(["A", "B", "DQ"], ROWS),
    }
)
PACKED = pack_columns(FRAME)


def derived(operation, columns=PACKED, **coding):
    return table_of(columns, derive={"new": operation}, **coding)


def listed(series):
    return [None if pd.isna(each) else each for each in series]


@pytest.mark.parametrize("names", [["few", "more"], ["more", "few", "more"], ["few", "real"]])
@pytest.mark.parametrize("skip", [False, True])
def test_a_sum(names, skip):
    expected = FRAME[names].sum(axis=1, min_count=1 if skip else len(names))
    assert_array_equal(derived({"sum": names, "skip_missing": skip}).numbers("new"), expected)


@pytest.mark.parametrize("name", ["more", "real"])
def test_bands_hold_their_lower_break_and_keep_their_order(name):
    labels = ["under 9", "9 to under 50.5", "50.5 or more"]
    expected = pd.cut(FRAME[name], [-np.inf, 9, 50.5, np.inf], right=False, labels=labels)
    bands = derived({"cut": name, "breaks": [9, 50.5]}).variable("new")
    assert (texts(bands), list(bands.levels)) == (listed(expected), labels)


@pytest.mark.parametrize("name", ["few", "real"])
def test_an_inverse(name):
    assert_array_equal(derived({"inverse": name}).numbers("new"), 1 / FRAME[name])
    with refused("not_positive", "row 2"):
        derived({"inverse": "p"}, {"p": [0.5, 0]}).numbers("new")


@pytest.mark.parametrize("other", ["more", "real"])
def test_one_of_several_columns(other):
    chosen = derived({"choose": {"a": "few", "B": other}, "by": "arm"}).numbers("new")
    expected = np.select([FRAME.arm == "A", FRAME.arm == "B"], [FRAME.few, FRAME[other]], np.nan)
    assert_array_equal(chosen, expected)
    first = derived({"first_answered": ["few", other]}).numbers("new")
    assert_array_equal(first, FRAME.few.fillna(FRAME[other]))
    which = derived({"which_answered": ["few", other]}).categories("new")
    answered = FRAME[["few", other]].notna()
    assert texts(which) == listed(answered.idxmax(axis=1).where(answered.any(axis=1)))


def test_a_recode_is_a_copy_and_may_be_derived_from_in_any_order():
    table = table_of(
        PACKED,
        derive={
            "is_direct": {"recode": "method", "mapping": {"DQ": 1, "crosswise": 0}},
            "method": {"recode": "arm", "mapping": {"A": "crosswise", "B": "crosswise"}},
        },
    )
    assert_array_equal(table.numbers("is_direct"), FRAME.arm == "DQ")
    assert texts(table.categories("arm")) == list(FRAME.arm)


def test_missing_codes_apply_to_what_is_summed_and_not_to_the_sum():
    table = derived({"sum": ["a", "b"]}, {"a": [4, 9], "b": [5, 1]}, missing=[9])
    assert_array_equal(table.numbers("new"), [9, np.nan])


def test_where_keeps_what_matches_on_every_column_and_counts_the_rest():
    where = {"arm": ["a", "DQ"], "real": [{"min": 18}], "more": [{"max": 60}, 127]}
    table = table_of(PACKED, where=where, missing=[3])
    kept = FRAME.eval("arm != 'B' and real >= 18 and (more <= 60 or more == 127) and more != 3")
    assert_array_equal(table.tally().kept, kept)
    for name in ("more", "real"):
        assert_array_equal(table.numbers(name), FRAME[name].where(kept))
    rows = table.tally().count()
    assert rows.dropped[0].rows == (FRAME.arm == "B").sum()
    assert sum(each.rows for each in rows.dropped) == rows.given - rows.used == (~kept).sum()


def test_rows_that_are_excluded_cannot_spoil_a_column():
    columns = {"item": ["other"] + ["tax"] * 6, "y": [MARKER, 1, 0, 1, 0, 1, 7]}
    table = table_of(columns, where={"item": ["tax"]})
    assert_array_equal(table.variable("y"), [np.nan, 1, 0, 1, 0, 1, 7])
    with refused("unmapped_answer", "in row 7"):
        table.yes_no("y")


def test_a_range_refuses_text_that_the_request_does_not_explain():
    columns, adults = {"age": [20] * 5 + [10, f"about {MARKER}"]}, {"min": 18}
    with refused("not_a_number", "row 7"):
        table_of(columns, where={"age": [adults]})
    word = columns["age"][-1]
    assert table_of(columns, where={"age": [adults, word]}).tally().count().used == 6
    assert table_of(columns, where={"age": [adults]}, missing=[word]).tally().count().used == 5


@pytest.mark.parametrize(("code", "first"), [("man", True), (1, True), (2, False), (3, False)])
def test_where_finds_a_recoded_value_by_its_new_name_or_else_its_old_one(code, first):
    mapping = {"sex": {"1": "man", "2": "woman", "3": 2}}
    table = table_of({"sex": [1, 3] * 5}, where={"sex": [code]}, mapping_by_column=mapping)
    assert table.tally().kept.tolist() == [first, not first] * 5


def stacked(*tables, own=({}, {}), **coding):
    stack = [
        {"dataset_id": x, "name": x, "mapping_by_column": y} for x, y in zip("za", own, strict=True)
    ]
    source = Input("/data", Data(stack=stack, **coding), {})
    return Table(source, *(table.columns for table in tables))


def test_a_stack_matches_columns_by_name_and_says_where_each_row_is_from():
    second = pd.DataFrame({"FEW": [7, 8], "arm": ["C", "A"], "own": [1.5, 2.5]})
    table = stacked(PACKED, pack_columns(second))
    expected = pd.concat([FRAME, second.rename(columns={"FEW": "few"})])
    for name in ("few", "real", "own"):
        assert_array_equal(table.numbers(name), expected[name])
    assert texts(table.categories("arm")) == list(expected.arm)
    assert texts(table.categories("source")) == ["z"] * ROWS + ["a"] * 2
    assert table.categories("source").levels == ("z", "a")


def test_one_code_with_two_labels_is_refused_until_it_is_recoded():
    files = [
        read(statistical("sav", {"sex": [1.0, 2.0]}, variable_value_labels={"sex": labels}))
        for labels in ({1: "Man", 2: "Woman"}, {1: "Woman", 2: "Man"})
    ]
    with refused("conflicting_labels"):
        stacked(*files).categories("sex")
    table = stacked(*files, own=({}, {"sex": {"Man": 1, "Woman": 2}}))
    assert texts(table.categories("sex")) == ["Man", "Woman", "Woman", "Man"]


def needs(**coding):
    data = validate(Data, {"dataset_id": "any"} | coding)
    return needed_by(Input("", data, {"/response": "new"}), [Names(["a", "b", "c", "d"])])


def test_only_what_is_used_is_loaded():
    derive = {"new": {"sum": ["b", "A"]}, "unused": {"inverse": "d"}}
    assert sorted(needs(derive=derive, where={"c": [1]})[0]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("derive", "code", "pointer"),
    [
        ({"new": "a + b"}, "unknown_operation", "/derive/new"),
        ({"new": {"product": ["a", "b"]}}, "unknown_operation", "/derive/new"),
        ({"new": {"recode": "a"}}, "missing", "/derive/new/mapping"),
        ({"new": {"sum": ["a", "e"]}}, "unknown_column", "/derive/new/sum/1"),
        ({"A": {"inverse": "b"}}, "column_exists", "/derive/A"),
        (
            {"new": {"inverse": "x"}, "x": {"inverse": "NEW"}},
            "derived_from_itself",
            "/derive/x/inverse",
        ),
        ({"new": {"cut": "a", "breaks": [2, 2]}}, "invalid_bands", "/derive/new/breaks"),
        (
            {"new": {"cut": "a", "breaks": [2], "labels": ["x"]}},
            "invalid_bands",
            "/derive/new/labels",
        ),
        ({f"n{n}": {"inverse": "a"} for n in range(51)}, "too_long", "/derive"),
    ],
)
def test_what_cannot_be_derived_is_refused_before_a_row_is_read(derive, code, pointer):
    with refused(code) as caught:
        needs(derive=derive)
    assert caught.value.pointer == pointer

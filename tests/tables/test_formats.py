"""Workbooks, SPSS, Stata and JSON."""

import io
import json
from datetime import date, datetime, time

import numpy as np
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from tests.shared import shared
from tests.tables.helpers import cells, notes, read, refused, statistical, table_of, workbook

ROWS = [["a", "b"], [1, "x"], [2, "y"]]
EXPECTED = {"a": ["1", "2"], "b": ["x", "y"]}


def test_a_sheet_away_from_the_corner_with_a_title_and_gaps():
    rows = [["Survey"], [], ROWS[0], ROWS[1], [], ROWS[2], [], ["Source: wave 2"]]
    assert cells(read(workbook(corner=(3, 2), Data=rows))) == EXPECTED


def test_cells_of_a_sheet_keep_their_meaning():
    rows = [
        ["profile", "weight", "when", "late"],
        ["0010", 1.234, date(2002, 3, 4), 1],
        ["1000", 2, date(2002, 3, 5), "refused"],
    ]
    assert cells(read(workbook(Data=rows))) == {
        "profile": ["0010", "1000"],
        "weight": ["1.234", "2"],
        "when": ["2002-03-04", "2002-03-05"],
        "late": ["1", "refused"],
    }
    assert_array_equal(table_of(read(workbook(Data=rows))).numbers("weight"), [1.234, 2])


def test_the_only_sheet_with_a_table_is_read():
    content = workbook(
        Notes=[["Read me"], ["first"]], Empty=[], Data=ROWS, Old=ROWS, hidden=["Old"]
    )
    packed = read(content)
    assert cells(packed) == EXPECTED
    assert 'sheet "Data" and skipped "Notes", "Empty", "Old"' in notes(packed)["other_sheets"]


def test_one_of_several_tables_must_be_chosen():
    content = workbook(First=[["c", "d"], [3, 4]], Second=ROWS)
    with refused("several_sheets", '"First", "Second"'):
        read(content)
    with refused("unknown_sheet", '"First", "Second"'):
        read(content, sheet="Third")
    assert cells(read(content, sheet="Second")) == EXPECTED


@pytest.mark.parametrize("rows", [[], ROWS[:1]])
def test_a_sheet_without_data(rows):
    with refused("empty_file"):
        read(workbook(Data=rows))


def test_spss_labels_and_declared_missing_values():
    packed = read(
        statistical(
            "sav",
            {"sex": [1, 2, 9, 2], "age": [31, 89, 995, np.nan]},
            column_labels=["Your sex?", None],
            variable_value_labels={"sex": {1: "Man", 2: "Woman"}, "age": {89: "89 or older"}},
            missing_ranges={"sex": [9], "age": [{"lo": 989, "hi": 999}]},
        )
    )
    sex, age = packed.description.columns
    assert (sex.type, sex.label, sex.missing) == ("category", "Your sex?", 1)
    assert [(label.value, label.label) for label in sex.labels] == [("1", "Man"), ("2", "Woman")]
    assert (age.type, age.missing) == ("integer", 2)
    table = table_of(packed)
    assert table.variable("sex").levels == ("Man", "Woman")
    assert_array_equal(table.variable("age"), [31, 89, np.nan, np.nan])
    assert_array_equal(table_of(packed, numeric=["sex"]).variable("sex"), [1, 2, np.nan, 2])
    assert table_of(packed, missing=["woman"]).variable("sex").levels == ("Man",)
    recoded = table_of(packed, mapping_by_column={"sex": {"2": "Other"}})
    assert recoded.variable("sex").levels == ("Man", "Other")


def test_a_labelled_refusal_is_no_answer_until_it_is_declared():
    labels = {"q": {0: "Refused", 1: "Yes", 2: "No"}}
    packed = read(statistical("sav", {"q": [1, 2, 0]}, variable_value_labels=labels))
    with refused("unmapped_answer", "row 3"):
        table_of(packed).yes_no("q")
    assert_array_equal(table_of(packed, missing=["refused"]).yes_no("q"), [1, 0, -1])


def test_a_labelled_refusal_is_never_used_as_a_number_unasked():
    labels = {"age": {99: "Don't know"}}
    packed = read(statistical("dta", {"age": [31, 99]}, variable_value_labels=labels))
    with refused("undeclared_missing", "row 2"):
        table_of(packed).variable("age")
    assert_array_equal(table_of(packed, missing=[99]).counts("age"), [31, -1])
    confirmed = table_of(packed, mapping_by_column={"age": {"99": 99}})
    assert_array_equal(confirmed.numbers("age"), [31, 99])


@pytest.mark.parametrize("version", [8, 12, 13, 15])
def test_stata_releases_and_extended_missing_values(version):
    how = {"missing_user_values": {"n": ["a"]}} if version > 8 else {}
    content = statistical("dta", {"n": [1.5, "a" if how else None]}, version=version, **how)
    assert cells(read(content)) == {"n": ["1.5", None]}


RECORDS = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]


@pytest.mark.parametrize(
    "document",
    [
        RECORDS,
        ROWS,
        {"a": [1, 2], "b": ["x", "y"]},
        {"columns": {"a": [1, 2], "b": ["x", "y"]}},
        {"a": {"0": 1, "1": 2}, "b": {"1": "y", "0": "x"}},
        {"columns": ROWS[0], "index": [0, 1], "data": ROWS[1:]},
        {"people": RECORDS},
        {"schema": {"fields": []}, "data": RECORDS},
    ],
    ids=range(8),
)
def test_shapes_of_json(document):
    assert cells(read("\ufeff" + json.dumps(document, indent=1))) == EXPECTED


def test_json_lines_with_nested_and_absent_fields():
    content = '{"g": {"q": true}, "m": ["a", "b"]}\n\n{"g": null, "n": NaN}\n{"n": 1.234}\n'
    assert cells(read(content)) == {
        "g/q": ["true", None, None],
        "m": ["a | b", None, None],
        "n": [None, None, "1.234"],
    }


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ('{"a": [1, 2], "b": [1]}', "unequal_columns"),
        ('{"00": 5, "01": 6, "00": 7}', "repeated_key"),
        ('[{"a": 1},]', "damaged_file"),
        ('// wave 2\n[{"a": 1}]', "damaged_file"),
        ('```json\n[{"a": 1}]\n```', "damaged_file"),
        ('{"error": "not logged in"}', "not_a_table"),
        ("[1, 2, 3]", "not_a_table"),
        ('[["a", "b"], [1]]', "not_a_table"),
        ("[" * 100_000, "not_a_table"),
        ("[]", "empty_file"),
        ("[{}]", "empty_file"),
        ('{"a": []}', "empty_file"),
    ],
    ids=range(12),
)
def test_json_that_is_no_table(content, code):
    with refused(code):
        read(content)


def test_a_name_in_brackets_does_not_make_json():
    assert list(read("[id],a\n1,2\n").columns) == ["[id]", "a"]


def case(name, **options):
    return read(shared(f"cases/files/{name}").read_bytes(), **options)


def test_a_workbook_whose_parts_are_not_under_xl():
    assert case("parts-outside-xl.xlsx").description.rows == 20


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_dates_and_times_are_text(suffix):
    columns = {
        "day": [date(2002, 3, 4), None],
        "moment": [datetime(2002, 3, 4, 5, 6, 7), None],
        "clock": [time(5, 6, 7), None],
    }
    found = cells(read(statistical(suffix, columns)))
    assert found == {name: [str(values[0]), None] for name, values in columns.items()}


def test_a_date_out_of_range_stays_a_number():
    # Stata counts days from 1960.
    assert cells(case("date-code.dta"))["born"] == ["1960-04-10", "1960-07-19", "99999999"]
    assert cells(case("haven-datetime.sav"))["date"] == ["2014-09-22", "2014-09-23"]


@pytest.mark.parametrize("serial", [99999999, -99999999, -1, 1e300])
def test_a_sheets_date_out_of_range_is_no_damage(serial):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["answer", 1, 0])
        sheet.write_column(0, 1, ["born", 37319, serial], book.add_format({"num_format": 14}))
    assert cells(read(content.getvalue()))["born"][0] == "2002-03-04"


def test_text_in_another_encoding_than_the_file_declares():
    for encoding in (None, "no such encoding"):
        with refused("unknown_encoding", "`encoding`"):
            case("one-cp1252-byte.sav", encoding=encoding)
    for encoding in ("latin-1", "latin1", "Windows-1252"):
        assert cells(case("one-cp1252-byte.sav", encoding=encoding))["t"][0] == "caféXXX"
        assert cells(read("t,n\ncafé,1\n".encode("cp1252"), encoding=encoding))["t"] == ["café"]

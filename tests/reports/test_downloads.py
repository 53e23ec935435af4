"""The tables' files, read back by the csv module and by openpyxl."""

import csv
import io

import openpyxl
import pytest

from tests.reports.cases import HOSTILE, LONG, performed, report
from veilstat.analyses.registry import KINDS
from veilstat.reports.downloads import table_files


def csv_rows(case, name):
    text = table_files(report(case))[name].content().decode()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def workbook(case, name="tables.xlsx"):
    return openpyxl.load_workbook(io.BytesIO(table_files(report(case))[name].content()))


def test_a_csv_holds_every_digit_and_nothing_for_a_null():
    result = performed("boundary")[1].result
    rows = csv_rows("boundary", "odds_ratios.csv")
    assert None in [each.upper for each in result.odds_ratios]
    assert list(rows[0]) == ["name", "estimate", "se", "lower", "upper"]
    assert [
        {key: cell if key == "name" else float(cell) if cell else None for key, cell in row.items()}
        for row in rows
    ] == [each.model_dump(include=set(rows[0])) for each in result.odds_ratios]


@pytest.mark.parametrize("kind", KINDS)
def test_the_workbook_holds_each_table_as_its_csv_does(kind):
    book, tables = workbook(kind), report(kind).tables
    assert book.sheetnames == [*(table.name for table in tables), "notes"]
    for table in tables:
        header, *rows = book[table.name].values
        plain = csv_rows(kind, f"{table.name}.csv")
        assert (list(header), len(rows)) == (list(plain[0]), len(plain))
        for cell, text in zip(rows[-1], plain[-1].values(), strict=True):
            if type(cell) is float:
                assert cell == pytest.approx(float(text), rel=1e-14)
    assert ("methods", report(kind).methods) in book["notes"].values


def test_every_column_is_one_that_its_rows_have():
    for case in [*KINDS, "two sexes", "predictors", "subgroups", "unidentified"]:
        for table in report(case).tables:
            needed = {column.name for column in table.columns if not column.optional}
            assert needed <= {key for row in table.rows for key in row}, (case, table.name)


def test_a_label_is_never_a_formula():
    assert csv_rows("hostile loglinear", "prevalence.csv")[0]["name"] == "'=1+1"
    book = workbook("hostile loglinear")
    assert {cell.data_type for sheet in book for row in sheet for cell in row} <= {"s", "n", "b"}
    names = [cell.value for cell in book["prevalence"]["A"]]
    assert [names[1], names[2], names[4]] == [HOSTILE[0], HOSTILE[1], HOSTILE[3]]


def test_a_profile_keeps_its_zeros_and_a_label_its_length():
    assert workbook("loglinear", "profiles.xlsx")["profiles"]["B3"].value == "0001"
    assert csv_rows("long loglinear", "prevalence.csv")[0]["name"] == LONG + "odd jobs"

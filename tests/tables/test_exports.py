"""Each platform's and program's file holds the thesis's table, and nothing else is stored."""

from collections import Counter

import numpy as np
import pytest

from tests.shared import shared
from tests.tables import exports
from tests.tables.exports import COUNTS, EXPORTS
from tests.tables.helpers import MARKER, cells, delimited, notes, read, refused, table_of


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_holds_the_thesis_table(export):
    saved = export()
    packed = read(saved.content)
    description = packed.description
    assert (description.format, description.platform) == (saved.format, saved.platform)
    assert set(notes(packed)) == saved.notes
    assert MARKER not in description.model_dump_json()
    assert MARKER.encode() not in b"".join(packed.columns.values())

    table = table_of(packed, **saved.coding)
    if "profile_column" in saved.fields:
        found = table.profiles("profile", 4)
        profiles = [found.levels[code] for code in found.codes]
    else:
        answers = np.column_stack([table.yes_no(name) for name in saved.questions])
        profiles = ["".join(map(str, row)) for row in answers]
    if count := saved.fields.get("count_column"):
        profiles = np.repeat(profiles, table.frequencies(count)).tolist()
    assert Counter(profiles) == COUNTS


def test_left_out_rows_are_counted():
    assert "3 rows" in notes(read(exports.qualtrics().content))["preview_rows"]
    assert "1 row " in notes(read(exports.odk().content))["rejected_rows"]


def test_question_text_is_a_label():
    column = read(exports.qualtrics().content).description.columns[-1]
    assert (column.name, column.label) == ("D", 'Did you, "D",\nin the last year?')


def test_identity_is_stored_when_asked_for():
    content = exports.qualtrics().content
    assert set(cells(read(content, keep_identity=True))["IPAddress"]) == {MARKER}
    assert list(read(content, keep=["a", "IPAddress"]).columns) == ["IPAddress", "A"]


def test_previews_are_left_out_although_their_column_is_not_kept():
    packed = read(exports.qualtrics().content, keep=["A"])
    assert packed.description.rows == 1760
    assert "9 columns" in notes(packed)["columns_not_kept"]


def test_keeping_a_misspelt_column_gives_the_nearest():
    with refused("unknown_column", '"ResponseId"'):
        read(exports.qualtrics().content, keep=["ResponsId"])


def test_rows_flagged_as_spam_stay():
    packed = read(delimited(exports.qualtrics_rows(2, 1, 0, 8)))
    assert packed.description.rows == 1763
    assert "3 rows" in notes(packed)["suspected_rows"]


def test_an_export_of_previews_alone_says_so():
    with refused("empty_file", "3 rows from previews"):
        read(delimited(exports.qualtrics_rows(2, 1, 0, 1)[:6]))


@pytest.mark.parametrize("removed", [{1}, {2}, {1, 2}])
def test_header_rows_that_were_deleted_cost_no_respondent(removed):
    rows = [row for n, row in enumerate(exports.qualtrics_rows(2, 1, 0, 0)) if n not in removed]
    assert read(delimited(rows)).description.rows == 1763


def test_exports_pasted_one_below_another():
    packed = read(exports.qualtrics().content * 2)
    assert packed.description.rows == 2 * 1760
    assert "3 rows" in notes(packed)["repeated_header"]


def test_a_table_of_no_platform_keeps_all_its_rows_and_columns():
    packed = read("respondent_id,status,email,name\n1,1,daily,An\n2,2,never,Bo\n")
    assert (packed.description.platform, packed.description.rows) == (None, 2)
    assert len(packed.columns) == 4


@pytest.mark.parametrize(
    ("name", "platform", "rows", "column", "first"),
    [  # Read off the files.
        ("qualtrics_3row.csv", "qualtrics", 1, "Q2", "Hello World!"),
        ("qualtrics_legacy_2row.csv", "qualtrics", 1, "ResponseID", "R_000000000000001"),
        ("redcap_raw_checkboxes.csv", "redcap", 4, "check_one___1", "1"),
        ("odk_central_repeat.csv", "odk", 7, "max_height_m", "3"),
        ("surveymonkey_2row_excerpt.csv", "surveymonkey", 10, "RespondentID", "1"),
        ("pyreadstat_sample.sav", None, 5, "mylabl", "Male"),
        ("pyreadstat_sample.dta", None, 5, "mydate", "2018-05-06"),
        ("pyreadstat_sample_missing.sav", None, 7, "myord", "low"),
        ("pyreadstat_missing_test.dta", None, 1, "var1", None),
    ],
)
def test_genuine_exports(name, platform, rows, column, first):
    packed = read(shared(f"data/exports/{name}").read_bytes())
    assert (packed.description.platform, packed.description.rows) == (platform, rows)
    assert cells(packed)[column][0] == first

"""A text file as people save or type it gives the clean file's cells, or names the cause."""

import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.shared import shared
from tests.tables.helpers import MARKER, cells, delimited, notes, read, refused

NAMES = ["id", "region", "weight", "answer"]
ROWS = [
    ["1", "Fryslân", "0.5", "yes"],
    ["2", "Zuid, Holland", "1.25", "no"],
    ["3", "Fryslân", "1250.5", "no"],
    ["4", "Drenthe", "2", "yes"],
]
EXPECTED = {name: [row[place] for row in ROWS] for place, name in enumerate(NAMES)}
CLEAN = delimited([NAMES, *ROWS])
HEADER, *LINES = CLEAN.splitlines(keepends=True)
SEMICOLONS = delimited([NAMES, *ROWS], delimiter=";")


def inserted(line):
    return "".join([HEADER, *LINES[:2], line, *LINES[2:]])


SAVED = {
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "blank lines at both ends": f"\n\n{CLEAN}\n\n",
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("â", unicodedata.normalize("NFD", "â"), 1),
    "semicolons": SEMICOLONS,
    "tabs": delimited([NAMES, *ROWS], delimiter="\t"),
    "bars": delimited([NAMES, *ROWS], delimiter="|"),
    "all quoted": delimited([NAMES, *ROWS], quoting=csv.QUOTE_ALL),
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1250", "1\u00a0250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "full-width digits": CLEAN.replace("1.25", "１．２５"),
    "exponents": CLEAN.replace("1250.5", "1.2505E+03").replace(",2,", ",2.0,"),
    "space after delimiters": CLEAN.replace(",", ", ").replace(",  H", ", H"),
    "spaces round cells": SEMICOLONS.replace(";", " ; "),
    "a nul after a text": CLEAN.replace("Drenthe", "Drenthe\0"),
    "delimiter ends each row": CLEAN.replace("\n", ",\n"),
    "delimiter ends the header": CLEAN.replace("\n", ",\n", 1),
    "delimiter ends the data": HEADER + "".join(LINES).replace("\n", ",\n"),
    "delimiter ends one row": CLEAN.replace("1.25,no", "1.25,no,,"),
    "an empty line": inserted("\n"),
    "a line of spaces": inserted("   \n"),
    "rows of delimiters": inserted(",,,\n") + ",,,\n,,,\n",
    "the header again": inserted("\ufeff" + HEADER),
    "a title": "Welfare survey\n\n" + CLEAN,
    "a title from a spreadsheet": "Welfare survey,,,\n,,,\n" + CLEAN,
    "export details": "Exported:,2002-03-04\nRows:,4\n" + CLEAN,
    "comments": "# Source: wave 2\n# By: the ministry\n" + CLEAN,
    "groups above the names": "Person,,Survey,\n" + CLEAN,
    "units below the names": HEADER + "number,province,factor,stated\n" + "".join(LINES),
    "a total": CLEAN + "Total,,1254.25,\n",
    "a remark": CLEAN + "\nSource: wave 2\n",
    "a code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_the_same_cells_however_it_was_saved(content):
    assert cells(read(content)) == EXPECTED


@pytest.mark.parametrize(
    ("saved", "code"),
    [
        ("a title", "title_rows"),
        ("units below the names", "header_rows"),
        ("an empty line", "empty_rows"),
        ("the header again", "repeated_header"),
        ("a total", "footer_rows"),
    ],
)
def test_a_skipped_row_is_noted(saved, code):
    found = notes(read(SAVED[saved]))
    assert list(found) == [code]
    assert "1 row " in found[code]


@pytest.mark.parametrize(
    "text", ["−x", "Даза", "担搞矩孔", "26 ℃ ✅ 👨‍🔧", "\x1b[32mx\x1b[0m", '5" disk']
)
def test_utf8_stays_utf8(text):
    assert cells(read(f"a,b\n1,{text}\n2,{text}\n"))["b"] == [text, text]


def test_another_encoding_can_be_named():
    content = "город,n\nМосква,1\n".encode("cp1251")
    assert cells(read(content, encoding="windows-1251"))["город"] == ["Москва"]
    for encoding in ("utf-8", "no such encoding", "rot13"):
        with refused("unknown_encoding", encoding):
            read(content, encoding=encoding)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_very_long_header_of_punctuated_questions(delimiter):
    names = [f'Q{n}, last year: did you, or your partner; ever say "no"?' for n in range(300)]
    packed = read(delimited([names, *[["Yes", 3, "a, b"] * 100] * 3], delimiter=delimiter))
    assert list(packed.columns) == names


def test_columns_lined_up_with_spaces():
    packed = read("profile  n\n   00  769\n   01   18 \n", delimiter="space")
    assert cells(packed) == {"profile": ["00", "01"], "n": ["769", "18"]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a\n1\n0\n", {"a": ["1", "0"]}),
        ("a,b\n1,0\n", {"a": ["1"], "b": ["0"]}),
        ("y,n\n1,7\n0,9\n", {"y": ["1", "0"], "n": ["7", "9"]}),
        (",n\n0,7\n1,9\n", {"column_1": ["0", "1"], "n": ["7", "9"]}),
        ("id,2000\n1,7\n2,9\n", {"id": ["1", "2"], "2000": ["7", "9"]}),
        ("a,b\nja,nee\n\nnee,ja\n", {"a": ["ja", "nee"], "b": ["nee", "ja"]}),
        ("By:,An\n\nk,n\n0,7\n1,9\n", {"k": ["0", "1"], "n": ["7", "9"]}),
        ("a,b\nx,refused\ny,1\nz,2\n", {"a": ["x", "y", "z"], "b": ["refused", "1", "2"]}),
        ("To,Age\nx,old\ny,1\nz,2\n", {"To": ["x", "y", "z"], "Age": ["old", "1", "2"]}),
        ("a,b\ntotal,1\ntotal,2\n", {"a": ["total", "total"], "b": ["1", "2"]}),
        ("q,q,q (1)\n1,2,3\n", {"q (2)": ["1"], "q (3)": ["2"], "q (1)": ["3"]}),
    ],
)
def test_small_and_odd_tables_lose_no_row(content, expected):
    assert cells(read(content)) == expected


def test_a_table_above_another_is_no_title():
    packed = read("profile,in 2000\n0,7\n1,9\n\nanswer,in 2002\n0,3\n1,4\n")
    assert cells(packed)["in 2000"][:2] == ["7", "9"]


@pytest.mark.parametrize("first", [f"1,{MARKER},0.5,yes\n", "ja,nee,ja,ja\n"])
def test_a_first_row_of_data_never_becomes_names(first):
    with refused("no_header", "header_row=0"):
        read(first + ("".join(LINES) if MARKER in first else "ja,nee,nee,ja\nja,ja,ja,ja\n"))


def test_the_header_row_can_be_stated():
    assert cells(read("".join(LINES), header_row=0))["column_2"] == EXPECTED["region"]
    assert list(read("1,2\n0,1\n1,1\n", header_row=1).columns) == ["1", "2"]
    assert list(read("Details,Values\n\nk,n\n0,1\n1,1\n", header_row=2).columns) == ["k", "n"]


@pytest.mark.parametrize(
    ("content", "code", "saying"),
    [
        (CLEAN + f"5,{MARKER}", "ragged_row", "Line 6 has 2 cells and the header has 4"),
        (CLEAN + "5", "ragged_row", "cut short"),
        (inserted(f"5,{MARKER},1,5,no\n"), "ragged_row", "Line 4 has 5 cells"),
        (inserted(f"{MARKER} said so\n"), "ragged_row", "Line 4 has 1 cell "),
        ("a,b\n1,0,5\n2,1,5\n3,2,5\n", "ragged_row", "decimal comma"),
        (CLEAN + f'5,x,1,"{MARKER}', "unclosed_quote", "line 6"),
        (CLEAN + "".join(LINES) * 50 + f'5,x,1,"{MARKER}\n6,x,1,no\n', "unclosed_quote", "206"),
        (inserted(f'5,x,1,"{MARKER}\n6,x,1,"no\n'), "unclosed_quote", "line 4"),
        ("", "empty_file", ""),
        (" \n\n", "empty_file", ""),
        (HEADER, "empty_file", ""),
    ],
    ids=range(11),
)
def test_a_broken_file_names_the_cause(content, code, saying):
    with refused(code, saying):
        read(content)


@given(
    st.lists(st.text('ab"\n,;\t|', max_size=6).map("x{}x".format), min_size=3, max_size=8),
    st.sampled_from(["comma", "semicolon", "tab"]),
    st.sampled_from(["", "  \n"]),
)
def test_both_readers_give_back_what_was_written(texts, delimiter, irregular):
    sign = {"comma": ",", "semicolon": ";", "tab": "\t"}[delimiter]
    content = delimited([["id", "text"], *enumerate(texts)], delimiter=sign) + irregular
    found = cells(read(content, delimiter=delimiter))["text"]
    assert [text.split() for text in found] == [text.split() for text in texts]


@pytest.mark.parametrize(
    ("name", "rows", "names"),
    [
        ("qualtrics-tabs-in-question.csv", 3, ["ResponseId", "Q1", "Q2"]),
        ("first-respondent.csv", 41, ["a", "age"]),
        ("units-row.csv", 16, ["profile", "count"]),
        ("two-row-header.csv", 16, ["profile", "count"]),
    ],
)
def test_what_is_header_and_what_is_data(name, rows, names):
    packed = read(shared(f"cases/files/{name}").read_bytes())
    assert (packed.description.rows, list(packed.columns)) == (rows, names)


@pytest.mark.parametrize(
    ("second", "options", "rows"),
    [
        ("years,kg", {}, 3),
        ("(years),", {"header_row": 1}, 3),
        ("How old are you?,What do you weigh?", {}, 3),
        ("Don't know,Prefer not to say", {}, 4),
        ("refused,unknown", {}, 4),
        ("not telling,too much", {"header_row": 1}, 4),
    ],
)
def test_the_row_below_the_names(second, options, rows):
    packed = read(f"Age,Weight\n{second}\n30,70\n41,82\n52,64\n", **options)
    assert (packed.description.rows, list(packed.columns)) == (rows, ["Age", "Weight"])

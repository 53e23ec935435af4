"""Columns that say who answered are not stored, unless they are asked for."""

import json

import pytest

from tests.shared import shared
from tests.tables.helpers import delimited, notes, read, statistical, workbook


@pytest.mark.parametrize(
    ("name", "platform", "kept", "left_out"),
    [
        ("limesurvey-german.csv", "limesurvey", "Haben Sie?", ["tok1", "192.0.2", "example.org"]),
        ("redcap-labels-own-id.csv", "redcap", "Did you?", ["example.org"]),
        ("odk-grouped.csv", "odk", "rr-fraud", ["example.org", "collect:x", "062", "enum"]),
    ],
)
def test_a_platforms_identity_is_left_out(name, platform, kept, left_out):
    packed = read(shared(f"cases/files/{name}").read_bytes())
    assert packed.description.platform == platform
    assert "identity_columns" in notes(packed)
    assert kept in packed.columns
    assert [n for n in packed.columns if "itude" in n or n.startswith("metadata")] == []
    stored = b"".join(packed.columns.values())
    assert [value for value in left_out if value.encode() in stored] == []


def limesurvey(sixth):
    names = ["ID odpowiedzi", "Data", "Strona", "Język", "Ziarno", "Szósta", "IP", "URL", "Pytanie"]
    rows = [
        [n, "2027-01-02 10:00:00", 1, "pl", 1000 + n, sixth(n), f"192.0.2.{n}", "http://a.pl", "Y"]
        for n in range(1, 21)
    ]
    return read(delimited([names, *rows], delimiter=";"))


def test_limesurvey_is_known_in_any_language():
    packed = limesurvey(lambda n: f"Xk{n}uTq7LmPa")
    assert packed.description.platform == "limesurvey"
    assert list(packed.columns)[5:] == ["Pytanie"]


@pytest.mark.parametrize("answer", [lambda n: f"AO0{n % 3}", lambda n: 20 + n])
def test_an_answer_in_the_place_of_an_access_code_stays(answer):
    assert list(limesurvey(answer).columns)[5:] == ["Szósta", "Pytanie"]


def test_kobos_locations_are_left_out_under_any_name():
    names = ["home", "_home_latitude", "_home_longitude", "fraud", "_id", "_uuid"]
    packed = read(delimited([names, ["52.1 4.3 0 5", 52.1, 4.3, "no", 1, "a"]], delimiter=";"))
    assert list(packed.columns) == ["fraud", "_id", "_uuid"]


SAVERS = {
    "csv": lambda columns: delimited([list(columns), *zip(*columns.values(), strict=True)]),
    "xlsx": lambda columns: workbook(Data=[list(columns), *zip(*columns.values(), strict=True)]),
    "sav": lambda columns: statistical("sav", columns),
    "json": json.dumps,
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_addresses_are_left_out_of_any_file(save):
    rows = range(40)
    columns = {
        "answer": [n % 2 for n in rows],
        "contact": [f" P.{n}@example.org" if n > 35 else "no thanks" for n in rows],
        "v4": [f"192.168.100.{100 + n}" for n in rows],
        "v6": [f"2001:db8::{n:x}" for n in rows],
        "time": [f"10:00:{10 + n}" for n in rows],
        "remark": ["write to p@example.org", "none", "@home", "1.2.3"] * 10,
    }
    content = save(columns)
    packed = read(content)
    assert list(packed.columns) == ["answer", "time", "remark"]
    assert '"contact", "v4", "v6"' in notes(packed)["identity_columns"]
    assert list(read(content, keep_identity=True).columns) == list(columns)
    assert list(read(content, keep=["contact"]).columns) == ["contact"]

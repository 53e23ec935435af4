"""Wrong, damaged and oversized files."""

import gzip
import io
import json
import os
import random
import struct
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilstat
from tests.requests import problem
from tests.shared import ROOT
from tests.tables.helpers import MARKER, read, refused, statistical, workbook, zipped
from veilstat.errors import VeilstatError
from veilstat.tables import limits, reading
from veilstat.tables.files import workbook as workbook_reader
from veilstat_schemas.data import MAX_COLUMNS, MAX_ROWS

COLUMNS = {"q": [1, 2] * 40, "text": [MARKER] * 80}
LABELS = {"variable_value_labels": {"q": {1: "No", 2: "Yes"}}}
WHOLE = {
    "xlsx": lambda: workbook(Data=[list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]),
    "sav": lambda: statistical("sav", COLUMNS, **LABELS),
    "packed sav": lambda: statistical("sav", COLUMNS, row_compress=True, **LABELS),
    "zsav": lambda: statistical("sav", COLUMNS, compress=True, **LABELS),
    "dta": lambda: statistical("dta", COLUMNS, **LABELS),
    "json": lambda: json.dumps(COLUMNS).encode(),
    "zip": lambda: zipped({"a.csv": f"q,text\n1,{MARKER}\n"}),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_truncated_file_is_never_read_in_part(kind):
    content = WHOLE[kind]()
    for size in range(20, len(content) - 16, len(content) // 25):
        with refused("damaged_file", "cut short"):
            read(content[:size])


@pytest.mark.parametrize("kind", ["xlsx", "json", "zip"])
def test_a_changed_byte_gives_a_table_or_a_clear_error(kind):
    whole, rng, codes = WHOLE[kind](), random.Random(1), set()
    for _ in range(60):
        content = bytearray(whole)
        content[rng.randrange(len(content))] = rng.randrange(256)
        try:
            read(bytes(content))
        except VeilstatError as error:
            codes.add(error.code)
    assert "damaged_file" in codes


@given(st.binary(max_size=60) | st.text('ab1.,;\t"\n\r \0[{}]:', max_size=60))
def test_any_bytes_give_a_table_or_a_4xx(content):
    try:
        outcome = read(content).description.rows > 0
    except VeilstatError as error:
        outcome = error.status in (413, 415, 422)
    assert outcome


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (b"%PDF-1.7\n", "a PDF"),
        (b"\x89PNG\r\n\x1a\n", "an image"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ".xls"),
        (b"\n<!DOCTYPE html><title>Log in</title>", "a web page"),
        (gzip.compress(b"a,b\n1,2\n"), "a compressed file"),
        (zipped({"word/document.xml": "<w/>"}), ".docx"),
        (zipped({"a.csv": "a\n1", "b.csv": "b\n1"}), "2 data files"),
        (zipped({"a.csv": zipped({"b.csv": "b\n1"})}), "within an archive"),
        ("a,b\n1,2\n".encode("utf-16-le"), "`encoding`"),
        (bytes(1000), "binary"),
    ],
    ids=range(10),
)
def test_the_wrong_kind_of_file_is_named(content, saying):
    with refused("unsupported_format", saying) as caught:
        read(content)
    assert caught.value.status == 415


def test_too_many_bytes(monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1000)
    with refused("file_too_large", "1,000 bytes"):
        read("a\n" + "1\n" * 500)
    with refused("unpacked_too_large", "1,000 bytes"):
        read(zipped({"a.csv": "a\n" + "1\n" * 500}))


def test_too_many_rows_or_columns_of_text():
    with refused("too_many_rows") as caught:
        read("a\n" + "1\n" * (MAX_ROWS + 1))
    assert caught.value.status == 413
    with refused("too_many_columns"):
        read(",".join(f"q{n}" for n in range(MAX_COLUMNS + 1)))
    with refused("row_too_long"):
        read("a," * limits.MAX_LINE_BYTES)


def test_json_records_that_would_spread_to_too_many_cells():
    with refused("too_many_cells"):
        read(json.dumps([{f"q{n % 4000}": 1} for n in range(10_000)]))


def test_an_spss_file_that_declares_too_many_rows():
    content = bytearray(WHOLE["sav"]())
    struct.pack_into("<i", content, 80, 2**28)  # The header's count of cases.
    with refused("too_many_rows"):
        read(bytes(content))


def damaged_sav(after, skip):
    """With a 0 in the place of the byte that stands `skip` past the start of `after`."""
    content = bytearray(WHOLE["sav"]())
    content[content.index(after) + skip] = 0
    return bytes(content)


def crashing_sav():
    """Its value labels are for variable number 0, on which ReadStat has a segmentation fault."""
    return damaged_sav(struct.pack("<3i", 4, 1, 1), 8)


def test_an_spss_variable_without_a_name():
    with refused("damaged_file"):
        read(damaged_sav(b"TEXT    ", 0))


@pytest.mark.parametrize("wrap", [bytes, lambda content: zipped({"a.sav": content})])
def test_a_python_caller_outlives_a_file_that_crashes_its_reader(wrap, tmp_path):
    (tmp_path / "file").write_bytes(wrap(crashing_sav()))
    with refused("damaged_file"):
        veilstat.dataset(tmp_path / "file")


def test_a_python_caller_gets_the_table_or_the_error_of_an_spss_file(tmp_path):
    (tmp_path / "file").write_bytes(content := WHOLE["sav"]())
    assert veilstat.dataset(tmp_path / "file") == read(content)
    with refused("unknown_column"):
        veilstat.dataset(tmp_path / "file", keep=["absent"])


def test_the_service_calls_a_file_that_crashes_its_reader_damaged(api):
    problem(api.post("/v1/datasets", content=crashing_sav()), 422, "damaged_file")
    assert api.upload(WHOLE["sav"]())["rows"] == 80


def with_sheet(xml):
    with zipfile.ZipFile(io.BytesIO(WHOLE["xlsx"]())) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet] = members[sheet].replace(b"</sheetData>", xml + b"</sheetData>")
    return zipped(members)


def test_a_workbook_that_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr(workbook_reader, "MAX_UNPACKED_BYTES", 10**6)
    with refused("unpacked_too_large"):
        read(with_sheet(b" " * 10**6))


def test_a_workbook_that_understates_its_size():
    content = bytearray(with_sheet(b" " * 10**6))
    entry = content.rindex(b"xl/worksheets/sheet1.xml") - 46  # In the central directory.
    struct.pack_into("<I", content, entry + 24, 1000)
    with refused("damaged_file"):
        read(bytes(content))


def test_one_far_cell_is_refused_before_the_sheet_is_laid_out():
    with refused("too_many_cells"):
        read(with_sheet(b'<row r="1000000"><c r="ZZ1000000"><v>1</v></c></row>'))


def test_far_formatting_takes_no_room():
    content = with_sheet(b'<row r="1000000"><c r="ZZ1000000" s="0"/></row>')
    assert read(content).description.rows == 80


def passes_under_cap(content, spare_mb, check):
    """Whether `check` runs in a process that may take only `spare_mb` more memory."""
    script = f"""
import resource, psutil
from tests.tables.helpers import read, refused
content = {content}
cap = psutil.Process().memory_info().data + {spare_mb} * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
{check}
"""
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}  # As in the service.
    return not subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment).returncode


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


@linux_only
def test_running_out_of_memory_is_a_413():
    content = """b'[' + b'{"a": []},' * 2_000_000 + b'{}]'"""
    assert passes_under_cap(content, 100, "with refused('out_of_memory'): read(content)")


@linux_only
def test_a_wide_file_takes_memory_by_its_size():
    content = r"','.join(f'q{n}' for n in range(1000)) + ('\n' + '1,' * 999 + '1') * 3000"
    assert passes_under_cap(content, 400, "assert read(content).description.rows == 3000")

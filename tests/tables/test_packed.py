"""Packing columns, their stored form and their description."""

import pickle
import struct
import subprocess
import sys

import numpy as np
import pandas
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from tests.tables.helpers import MARKER, cells, read, refused, table_of, texts
from veilstat.tables.column import Column
from veilstat.tables.packed import PackedTable, pack_columns
from veilstat_schemas.data import Data

# Version 1, as databases hold it. Never change these bytes: add those of a new version.
HEADER_1 = (
    b'{"values": 3, "arrays": [["codes", "|i1", 4], ["numbers", "<f8", 3], ["lengths", "|i1", 3]],'
    b' "labels": {"2": "Yes"}, "ambiguous": false}'
)
VERSION_1 = (
    b"VCOL\x01\x00\x88\x00\x00\x00"
    + HEADER_1
    + bytes([0, 1, 2, 0])
    + bytes.fromhex("0000000000000040 000000000000f87f 000000000000f87f")
    + bytes([0, 5, 0])
    + b"caf\xc3\xa9"
)


def test_version_1_still_opens():
    table = table_of(PackedTable(None, {"a": VERSION_1}))
    assert texts(table.categories("a")) == ["Yes", "café", None, "Yes"]


def test_a_later_version_is_refused():
    with refused("dataset_version"):
        Column.from_bytes(VERSION_1[:4] + struct.pack("<H", 99) + VERSION_1[6:])


@pytest.mark.parametrize(
    "given",
    [
        [1, None, 3],
        (1.0, np.inf, np.int64(3)),
        ["1", "", "3"],
        np.array([1, np.nan, 3], np.float32),
        np.array(["1", "", "3"]),
        np.ma.masked_equal([1, 2, 3], 2),
        pandas.Series([1, None, 3], index=[7, 8, 9]),
        pandas.Series([1, None, 3], dtype="Int64"),
        pandas.Series([1, None, 3], dtype="category"),
        pandas.Series(["1", None, "3"], dtype="string"),
        pa.array([1, None, 3]),
        pa.chunked_array([[1.0], [np.nan, 3.0]]),
        pa.array(["1", None, "3"]).dictionary_encode(),
    ],
)
def test_any_kind_of_column(given):
    packed = pickle.loads(pickle.dumps(pack_columns({"a": given})))
    assert cells(packed) == {"a": ["1", None, "3"]}
    assert (packed.description.columns[0].type, packed.description.rows) == ("integer", 3)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16])
@pytest.mark.parametrize("given", [[1, 1], [0, 1, 0], [100, 7, 0, 7], [-3, 5, -3], []])
def test_an_array_is_packed_as_the_texts_of_its_cells_are(given, dtype):
    array = np.array(given).astype(dtype)
    written = [str(cell).lower() for cell in array.tolist()]
    ours, as_text = pack_columns({"a": array}), pack_columns({"a": written})
    assert (ours.description, cells(ours)) == (as_text.description, cells(as_text))


@given(st.lists(st.floats(-1e14, 1e14), min_size=1))
def test_numbers_come_back_exactly(numbers):
    table = table_of({"a": numbers, "b": [*numbers[1:], "NA"]})
    assert_array_equal(table.numbers("a"), numbers)
    assert_array_equal(table.numbers("b"), [*numbers[1:], np.nan])


def test_long_columns_of_distinct_values():
    numbers = np.random.default_rng(1).normal(size=5000).round(9)
    names = [f"R_{n}é" for n in range(5000)]
    numbers[7], names[8] = np.nan, ""
    lines = [
        f"{number};{name}".replace(".", ",") for number, name in zip(numbers, names, strict=True)
    ]
    for packed in read("\n".join(["a;b", *lines])), pack_columns({"a": numbers, "b": names}):
        assert_array_equal(table_of(packed).numbers("a"), numbers)
        assert cells(packed)["b"] == [name or None for name in names]
        described = [(c.type, c.missing, c.levels) for c in packed.description.columns]
        assert described == [("number", 1, None), ("text", 1, None)]


def test_answers_take_a_byte_a_row():
    packed = pack_columns({"a": np.arange(10_000) % 2, "b": ["yes", "no"] * 5000})
    assert all(len(stored) < 10_200 for stored in packed.columns.values())


def test_columns_that_cannot_be_packed():
    with refused("unequal_columns", '"b"'):
        pack_columns({"a": [1, 2], "b": [1]})
    with refused("invalid_cell", '"a"'):
        pack_columns({"a": [1, [MARKER]]})


def test_only_levels_that_five_rows_share_are_shown():
    packed = pack_columns(
        {
            "answer": ["Yes", "yes", "Yes", "no"] * 5,
            "job": ["nurse"] * 14 + [MARKER] * 4 + [None] * 2,
            "remark": [f"{MARKER} {n}" for n in range(20)],
            "partners": [1] * 19 + [987654],
            "nothing": [None] * 20,
        }
    )
    assert [(c.type, c.missing, c.levels, c.rare_levels) for c in packed.description.columns] == [
        ("yes_no", 0, ["no", "Yes"], 0),
        ("category", 2, ["nurse"], 1),
        ("text", 0, [], 20),
        ("integer", 0, ["1"], 1),
        ("empty", 20, None, 0),
    ]
    assert MARKER not in repr(packed)


def test_reading_does_not_import_pandas():
    script = """
import sys
from veilstat.tables.packed import pack_columns
pack_columns({"a": [1, None]})
assert "pyarrow" not in sys.modules
from veilstat.tables.reading import ReadOptions, Upload, read_table
read_table(Upload(b"a;b\\nyes;1,5\\n\\nNA;2"), ReadOptions())
pack_columns({"a": ["yes", 1]})
assert "pandas" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("data", "code", "at"),
    [
        ({"columns": {"a": [1, *[[MARKER]] * 1000]}}, "invalid_cell", ("columns", "a", 1)),
        ({"columns": {"a": [1e308, 1e308, np.nan]}}, "invalid_cell", ("columns", "a", 2)),
        ({"columns": {"a": MARKER}}, "invalid_column", ("columns", "a")),
        ({"columns": {"a": [1], "b": []}}, "unequal_columns", ("columns", "b")),
        ({"missing": [{"min": 2, "max": 1}]}, "invalid_missing_code", ("missing", 0)),
        ({"missing": [9, True]}, "invalid_missing_code", ("missing", 1)),
        ({"mapping": {"1": ["yes"]}}, "invalid_cell", ("mapping", "1")),
        ({"numeric": ["a"], "categorical": ["a"]}, "conflicting_types", ("numeric", 0)),
        ({"dataset_id": "any"}, "data_source", ()),
    ],
)
def test_bad_data_gets_one_error(data, code, at):
    with pytest.raises(ValidationError) as caught:
        Data(**{"columns": {"a": []}} | data)
    (error,) = caught.value.errors()
    assert (error["type"], (*error["loc"], *error["ctx"]["at"])) == (code, at)
    assert MARKER not in str(caught.value)

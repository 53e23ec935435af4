import csv
import io
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import xlsxwriter

from veilstat.errors import VeilstatError
from veilstat.tables.packed import PackedTable, pack_columns
from veilstat.tables.reading import read_table
from veilstat.tables.table import Table
from veilstat.tables.upload import Upload
from veilstat_schemas.analysis import Input
from veilstat_schemas.data import Data
from veilstat_schemas.datasets import ReadOptions

MARKER = "zqmarkerzq"


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(Upload(content), ReadOptions(**options))


def table_of(columns, **coding):
    """The table of a `PackedTable` or of lists. The column "a" is named at the pointer "/a"."""
    packed = columns if isinstance(columns, PackedTable) else pack_columns(columns)
    named = {f"/{name}": name for name in packed.columns}
    return Table(Input("/data", Data(dataset_id="any", **coding), named), packed.columns)


def texts(categorical):
    return [None if code < 0 else categorical.levels[code] for code in categorical.codes]


def cells(packed):
    """Every column's cells, as text."""
    table = table_of(packed)
    return {name: texts(table.categories(name)) for name in packed.columns}


def notes(packed):
    return {note.code: note.message for note in packed.description.notes}


@contextmanager
def refused(code, saying=""):
    """Expects that error, with no respondent's value in it or in what a traceback would show."""
    with pytest.raises(VeilstatError) as caught:
        yield caught
    error = caught.value
    assert error.code == code
    assert saying in str(error)
    assert MARKER not in repr(error).lower()
    assert error.__cause__ is None
    assert error.__context__ is None or error.__suppress_context__


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def workbook(hidden=(), corner=(0, 0), **sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(corner[0] + place, corner[1], row)
            if name in hidden:
                sheet.hide()
    return content.getvalue()


def statistical(suffix, columns, **metadata):
    import pandas
    import pyreadstat

    write = pyreadstat.write_sav if suffix == "sav" else pyreadstat.write_dta
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"survey.{suffix}")
        write(pandas.DataFrame(columns), path, **metadata)
        return path.read_bytes()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()

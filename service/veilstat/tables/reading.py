"""An uploaded file to a packed table. The format is told from the content."""

import re
from codecs import BOM_UTF8
from dataclasses import replace

import charset_normalizer
import numpy as np
import pyarrow as pa

from veilstat.errors import InputError, TooLargeError, UnsupportedError
from veilstat.notices import files as noted
from veilstat.numerics.arrays import Bools
from veilstat.tables import arrow
from veilstat.tables.cells import from_numbers
from veilstat.tables.column import Column
from veilstat.tables.description import describe
from veilstat.tables.files import archive, tidy
from veilstat.tables.files.json_table import is_json, read_json
from veilstat.tables.files.platforms import recognise
from veilstat.tables.files.raw import RawColumn, RawTable, no_table
from veilstat.tables.limits import MAX_BYTES
from veilstat.tables.names import quoted
from veilstat.tables.packed import PackedTable
from veilstat.tables.text_cells import Notation, from_text
from veilstat.tables.upload import Upload, out_of_memory
from veilstat_schemas.datasets import ReadOptions, TableDescription

# Before Stata 13 a file began with its version, its byte order and a 1.
_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
_OTHER_FORMATS = {
    rb"%PDF": "a PDF",
    rb"\xd0\xcf\x11\xe0": "an old Office file (.xls, .doc), or a workbook with a password",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "a compressed file",
    rb"PAR1\x15|ARROW1\0": "a Parquet or Arrow file",
    rb"SQLite format 3": "a database",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*": "a SAS file",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": "a web page or XML",
    rb"\{\\rtf": "a text document",
    rb"--[-\w]+\r\n(?i:content-disposition)": "a multipart body sent without its Content-Type",
}
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")


def read_table(upload: Upload, options: ReadOptions) -> PackedTable:
    """Raises only TooLargeError, UnsupportedError and InputError."""
    if len(upload.content) > MAX_BYTES:
        raise TooLargeError(
            "file_too_large",
            f"The file has more than {MAX_BYTES:,} bytes.",
            "Export only the rows and columns that the analysis needs.",
        )
    try:
        return _pack(_read(upload.take(), options), options)
    except MemoryError:
        raise out_of_memory() from None


def is_statistical(content: bytes) -> bool:
    return content.startswith((b"$FL2", b"$FL3")) or bool(_STATA.match(content))


def _read(content: bytes, options: ReadOptions, unzip: bool = True) -> RawTable:
    """Each reader is imported when its format turns up, as its library takes time to load."""
    if archive.is_archive(content):
        opened = archive.open_archive(content)
        if archive.is_workbook(opened):
            from veilstat.tables.files.workbook import read_workbook

            return read_workbook(content, opened, options)
        if not unzip:
            raise _unsupported("an archive within an archive")
        return _read(archive.only_data_file(opened, MAX_BYTES), options, unzip=False)
    if is_statistical(content):
        from veilstat.tables.files.statistical import read_statistical

        return read_statistical(content, "sav" if content.startswith(b"$") else "dta", options)
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, content):
            raise _unsupported(what)
    text = _as_utf8(content, options.encoding)
    if len(_CONTROL.findall(text[:4096])) > len(text[:4096]) / 8:
        raise _unsupported("binary, or text in an encoding that `encoding` must name")
    if is_json(text):
        return read_json(text)
    from veilstat.tables.files.delimited import read_delimited

    return read_delimited(text, options)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    # The library ranks by likeness to prose, which a table lacks. So it only says which encodings
    # fit, and cp1252, which fits nearly anything, comes last.
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=encodings, threshold=np.inf, preemptive_behaviour=False
    )
    match = min(fitting, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise UnsupportedError(
            "unknown_encoding",
            f"The file is not text in {quoted(encodings)}. It may be binary, or cut short.",
            "Save it as CSV in UTF-8, or upload with `encoding` set to a name such as cp1251.",
        )
    text = content if match.encoding == "utf_8" else str(match).encode()
    return text.removeprefix(BOM_UTF8)


def _unsupported(what: str) -> UnsupportedError:
    return UnsupportedError(
        "unsupported_format",
        f"The file is {what}.",
        "Upload a table as CSV, TSV, xlsx, SPSS (.sav), Stata (.dta) or JSON.",
    )


def _pack(raw: RawTable, options: ReadOptions) -> PackedTable:
    if not raw.columns:
        raise no_table()
    header = raw.header
    first, *below = header.records or [header.names]
    export = recognise(first, [*below, header.first_row])
    notes = [*raw.notes, *header.notes]
    names = tidy.kept_columns(raw, export, options, notes)
    rows = tidy.kept_rows(raw, export, notes)
    if not rows.any() or not names:
        left_out = " ".join(note.message for note in notes)
        error = no_table()
        raise InputError(error.code, f"{error.detail} {left_out}".strip(), error.remedy)
    notation = Notation(options.decimal, raw.commas_likely)
    packed, described, ambiguous = {}, [], []
    for name, place in names.items():
        column = _typed(raw.columns[place], rows, notation)
        raw.columns[place] = None
        if column.rows > 100_000:  # Giving the text back takes a third off the peak memory.
            pa.default_memory_pool().release_unused()
        label = header.labels[place] if place < len(header.labels) else ""
        column = replace(column, label=label, labels=raw.value_labels.get(place, {}))
        packed[name] = column.to_bytes()
        described.append(describe(name, column))
        if column.ambiguous:
            ambiguous.append(name)
    if ambiguous:
        notes.append(noted.AMBIGUOUS_NUMBERS(names=quoted(ambiguous)))
    description = TableDescription(
        rows=np.count_nonzero(rows),
        format=raw.format,
        platform=export.platform if export else None,
        columns=described,
        notes=notes,
    )
    return PackedTable(description, packed)


def _typed(cells: RawColumn, rows: Bools, notation: Notation) -> Column:
    if isinstance(cells, np.ndarray):
        return from_numbers(cells[rows])
    return from_text(arrow.where(cells, rows), notation)

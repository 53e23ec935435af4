"""CSV and TSV.

Arrow reads a regular file, many times faster than Python can. It is blind to a quote that is never
closed and takes only rows of one length, so any other file first passes through Python's reader,
which mends it or names the line at fault.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv

from veilstat.errors import InputError, TooLargeError
from veilstat.tables import arrow
from veilstat.tables.files.header import HEAD_ROWS, find_header
from veilstat.tables.files.raw import RawColumn, RawTable, Record, is_blank, no_table
from veilstat.tables.files.tidy import REMARK
from veilstat.tables.limits import MAX_LINE_BYTES, check_shape
from veilstat.tables.names import counted
from veilstat_schemas.datasets import ReadOptions

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_SAMPLE_BYTES, _SAMPLE_LINES = 2**17, 50
_BLOCK_BYTES = 2 * MAX_LINE_BYTES
_MOST_RESERVED_BYTES = 2**29
_EXCEL_HINT = re.compile(rb'"?sep=([,;\t|])"?[\r\n]')
_QUOTED_CELL = re.compile(rb'((?:^|[,;\t|\r\n]) *+)"(?:[^"]++|"")*+(?:"|\Z)')


@dataclass(frozen=True)
class _Position:
    """How far into the text, in bytes and in lines."""

    offset: int = 0
    line: int = 0


def read_delimited(text: bytes, options: ReadOptions) -> RawTable:
    """The table of `text`, which is UTF-8."""
    delimiter = _DELIMITERS[options.delimiter] if options.delimiter else _find_delimiter(text)
    head, ends = _head(text, delimiter)
    header = find_header(head, options.header_row)
    widths = Counter(len(record) for record in head[header.end :] if not is_blank(record))
    if not widths:
        raise no_table()
    named = _extent(header.names) or len(header.names)
    # A delimiter may end each row and not the header, or the header alone.
    width = max(named, widths.most_common(1)[0][0])
    start = ends[header.end - 1] if header.end else _Position()
    body = pa.py_buffer(text)[start.offset : _end_of_data(text)]
    has_quotes = text.find(b'"', start.offset) >= 0
    is_regular = delimiter != " " and (not has_quotes or _quotes_whole_cells(body, delimiter))
    columns = _parse(body, delimiter, width) if is_regular else None
    if columns is None or any(arrow.filled(extra).any() for extra in columns[len(header.names) :]):
        records = _records(text, delimiter, start)
        columns = _parse(_squared(records, named, len(header.names)), ",", len(header.names))
    if columns is None:
        raise _too_long()
    return RawTable(
        "tsv" if delimiter == "\t" else "csv",
        header,
        columns[: len(header.names)],
        commas_likely=delimiter != ",",
        typed_by_hand=True,
    )


def _find_delimiter(text: bytes) -> str:
    if hint := _EXCEL_HINT.match(text):
        return hint[1].decode()
    # Whole rows only, and without the text of quoted cells, which may look like a table itself.
    lines = _QUOTED_CELL.sub(rb'\1"x"', text[:_SAMPLE_BYTES].lstrip()).splitlines(keepends=True)
    whole = lines[:-1] if len(text) > _SAMPLE_BYTES and len(lines) > 1 else lines
    sample = b"".join(whole[:_SAMPLE_LINES]).decode(errors="ignore").replace("\0", "")
    if not re.search(r"[;\t|]", sample):
        return ","
    # It takes longer to load than a small file takes to read.
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _head(text: bytes, delimiter: str) -> tuple[list[Record], list[_Position]]:
    """The first records, and where each ends. A run of empty ones is given as one."""
    head: list[Record] = []
    ends: list[_Position] = []
    filled = 0
    for record, end in _records(text, delimiter, _Position()):
        check_shape(0, len(record))
        if not is_blank(record):
            filled += 1
        elif head and is_blank(head[-1]):
            continue
        head.append(record)
        ends.append(end)
        if filled == HEAD_ROWS:
            break
    return head, ends


def _records(text: bytes, delimiter: str, start: _Position) -> Iterator[tuple[Record, _Position]]:
    stream = io.BytesIO(text)
    stream.seek(start.offset)
    wrapper = io.TextIOWrapper(stream, "utf-8", newline="")
    offset, line = start.offset, start.line

    def lines() -> Iterator[str]:
        nonlocal offset
        while piece := wrapper.readline(MAX_LINE_BYTES):
            if len(piece) == MAX_LINE_BYTES:
                raise _too_long()
            offset += len(piece.encode())
            yield piece

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for rows, record in enumerate(reader, 1):
            line = start.line + reader.line_num
            if rows % 4096 == 1:
                check_shape(rows, 1)
            yield record, _Position(offset, line)
    except csv.Error:
        raise InputError(
            "unclosed_quote",
            f"The row that starts at line {line + 1:,} has a quoted cell that does not end at a "
            "delimiter, or is very long. The file may be cut short.",
            'Export it again. In a quoted cell, a quotation mark is written twice (""). '
            "If the delimiter was misjudged, upload with `delimiter`.",
        ) from None


def _end_of_data(text: bytes) -> int:
    tail = text[-1024:]
    return len(text) - len(tail) + len(tail.rstrip(b"\r\n"))


def _quotes_whole_cells(body: pa.Buffer, delimiter: str) -> bool:
    """Whether every quote opens or closes a whole cell."""
    ends = rf"\{delimiter}\r\n".replace("\\\t", r"\t")
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    return bool(arrow.matches(arrow.from_buffer(body), f"{cell}(?:[{ends}]{cell})*")[0])


def _parse(body: pa.Buffer, delimiter: str, width: int) -> list[RawColumn] | None:
    """The columns as text, or None if some row has another width."""
    # For plain strings Arrow reserves a whole block in each column, which counts against the memory
    # cap until the cells are copied out. Going by way of dictionaries is slower and needs no room.
    is_plain = width * min(body.size, _BLOCK_BYTES) <= _MOST_RESERVED_BYTES
    cell_type = pa.string() if is_plain else pa.dictionary(pa.int32(), pa.string())
    batches, rows = [], 0
    try:
        reader = pyarrow.csv.open_csv(
            body,
            pyarrow.csv.ReadOptions(
                column_names=[str(place) for place in range(width)],
                use_threads=False,
                block_size=_BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(default_column_type=cell_type, check_utf8=False),
        )
        for batch in reader:
            rows += batch.num_rows
            check_shape(rows, width)
            batches.append([pa.concat_arrays([cells.cast(pa.string())]) for cells in batch.columns])
    except pa.ArrowInvalid:
        return None
    return [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]


def _squared(records: Iterator[tuple[Record, _Position]], named: int, width: int) -> pa.Buffer:
    """A regular CSV of `width` columns. The header names the first `named`."""
    written = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(written)
    remark = None
    for rows, (record, end) in enumerate(records, 1):
        if rows % 4096 == 0:
            check_shape(rows, width)
        if len(record) != width or remark:
            extent = _extent(record)
            if extent == 1 and len(record) < named and REMARK.fullmatch(record[0].strip()):
                remark = remark or _ragged(end.line, 1, named)
            elif extent and (remark or len(record) < named or extent > width):
                raise remark or _ragged(end.line, len(record), named)
            record = [*record[:width], *[""] * (width - len(record))]
        writer.writerow(record)
    return pa.py_buffer(written.detach().getbuffer())


def _extent(record: Record) -> int:
    """The number of cells up to the last that is filled."""
    return next((place + 1 for place in reversed(range(len(record))) if record[place].strip()), 0)


def _ragged(line: int, cells: int, named: int) -> InputError:
    cause = (
        "The file may be cut short: export it again, or give that row all its cells."
        if cells < named
        else "Put quotes round a cell that holds the delimiter, such as a decimal comma."
    )
    return InputError(
        "ragged_row",
        f"Line {line:,} has {counted(cells, 'cell')} and the header has {named:,}.",
        f"{cause} If the layout was misjudged, upload with `delimiter` or `header_row`.",
    )


def _too_long() -> TooLargeError:
    return TooLargeError(
        "row_too_long",
        f"A row is longer than {MAX_LINE_BYTES:,} bytes.",
        "Send a table with one respondent on each line.",
    )

"""How large a table may be."""

from veilstat.errors import TooLargeError
from veilstat_schemas.data import MAX_COLUMNS, MAX_ROWS

MAX_BYTES = 512 * 2**20
MAX_UNPACKED_BYTES = 2 * 2**30
"""What a workbook may unpack to. A zipped export may unpack to `MAX_BYTES`."""
MAX_LINE_BYTES = 2 * 2**20
MAX_CELLS = 100_000_000
MAX_OBJECT_CELLS = 25_000_000
"""For workbooks, JSON, SPSS and Stata, whose libraries make an object of every cell."""


def check_shape(rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    """Refuse a table past a limit. Readers call this as soon as they know either size."""
    for what, size, limit in [
        ("columns", columns, MAX_COLUMNS),
        ("rows", rows, MAX_ROWS),
        ("cells", rows * columns, max_cells),
    ]:
        if size > limit:
            raise TooLargeError(
                f"too_many_{what}",
                f"The table has more than {limit:,} {what}.",
                "Export only the rows and columns that the analysis needs.",
            )

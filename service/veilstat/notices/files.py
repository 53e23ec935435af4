"""Notes on what was skipped, renamed or left unread in a file."""

from veilstat.notices import Entry

OTHER_SHEETS = Entry("other_sheets", "Read the sheet {sheet} and skipped {others}.")

TITLE_ROWS = Entry("title_rows", "Skipped {rows} above the column names.")
HEADER_ROWS = Entry(
    "header_rows",
    "Read {rows} below the column names as part of the header. If that is wrong, upload with "
    "`header_row` set to the row that holds the names.",
)
EMPTY_ROWS = Entry("empty_rows", "Left out {rows} with no value.")
REPEATED_HEADER = Entry("repeated_header", "Left out {rows} of repeated headers.")
FOOTER_ROWS = Entry("footer_rows", "Left out {rows} of totals or remarks below the table.")
PREVIEW_ROWS = Entry("preview_rows", "Left out {rows} from previews and tests.")
REJECTED_ROWS = Entry("rejected_rows", "Left out {rows} rejected in review.")
SUSPECTED_ROWS = Entry("suspected_rows", "Kept {rows} that the platform flags as possible spam.")

REPEATED_NAMES = Entry("repeated_names", "Numbered the columns that share a name: {names}.")
COLUMNS_NOT_KEPT = Entry("columns_not_kept", "Left out {columns} that `keep` does not name.")
IDENTITY_COLUMNS = Entry(
    "identity_columns",
    "Did not store the identity columns {names}. To store them, upload with "
    "`keep_identity=true` or name them in `keep`.",
)
AMBIGUOUS_NUMBERS = Entry(
    "ambiguous_numbers",
    "In {names}, a point or comma may mark either decimals or thousands. To use them as numbers, "
    "upload again with `decimal=point` or `decimal=comma`.",
)

"""Warnings about which rows and columns a request made of its data."""

from veilstat.notices import Entry

UNUSED_MISSING_CODES = Entry(
    "unused_missing_codes",
    "The missing codes for {columns} left no row out, because the analysis does not use "
    "{them}. To keep only some rows, use `where`.",
)
FILTER_ON_OUTCOME = Entry(
    "filter_on_outcome",
    "`where` chooses rows by {columns}, which is what the analysis studies. Leaving people out "
    "for their own answers biases the estimates. For what means no answer, use `missing`.",
)
SHARED_UNITS = Entry(
    "shared_units",
    "Values of {column} recur across the stacked datasets, and each was taken as one stratum, "
    "cluster or person. If each dataset has a numbering of its own, the standard errors are wrong: "
    "make the values distinct, or for clusters name the stack's column as `strata`.",
)
UNMATCHED_CODES = Entry(
    "unmatched_codes",
    "No row matches these codes of `where`: {pointers}. Check their spelling against the data.",
)

"""Warnings about crossed subgroups and the comparisons between them."""

from veilstat.notices import Entry

SMALL_CELLS = Entry(
    "small_cells",
    "Some combinations of {columns} have no estimate, so that none rests on fewer than {least} "
    "people or gives so few away by subtraction. Their {people:,} respondents count in the overall "
    "estimate only. Merge levels with `derive`.",
)
NO_REFERENCE = Entry(
    "no_reference",
    "There are no differences for {names}, because no subgroup there has the reference level. "
    "Choose another `reference`, or leave it out to compare all pairs.",
)
NO_HOMOGENEITY_TEST = Entry(
    "no_homogeneity_test",
    "A test in `homogeneity` is null. It needs two subgroups with intervals and some spread, and "
    "under a sampling design no more than {most} subgroups and enough clusters to tell them all "
    "apart. Merge small subgroups.",
)

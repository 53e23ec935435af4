"""Warnings about who is in the sample and how it was drawn."""

from veilstat.notices import Entry

LONE_CLUSTER = Entry(
    "lone_cluster",
    "Strata with a single cluster: {strata}. Each is compared with the mean of the whole sample, "
    "so standard errors err on the large side. To avoid that, merge each with a similar stratum.",
)
FEW_CLUSTERS = Entry(
    "few_clusters",
    "The sampling design has only {degrees} degrees of freedom, so the standard errors are "
    "themselves uncertain. Report the intervals, which allow for that.",
)
RARE_LEVELS = Entry(
    "rare_levels",
    "In {column}, {values} that fewer than {least} people share went into {pool}, to single "
    "nobody out.",
)

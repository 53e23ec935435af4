"""From a request's columns of replicate weights to `Replicates`."""

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.survey.replicates import Replicates
from veilstat.tables.table import Table
from veilstat_schemas.replicates import ReplicatesSummary, ReplicateWeights

MOST_WEIGHTS = 100_000_000
"""Rows times replicates."""
LARGEST_WEIGHT = 1e15


def read_replicates(
    table: Table, request: ReplicateWeights, weights: Floats, used: Ints, pointer: str
) -> Replicates:
    """Of the rows `used`. `weights` (rows,) are the table's, and `pointer` leads to `request`."""
    names, own = request.names, weights[used]
    if len(names) * len(own) > MOST_WEIGHTS:
        raise InputError(
            "too_many_replicate_weights",
            f"The rows times the replicates are over the limit of {MOST_WEIGHTS:,}.",
            "Analyse a part of the rows at a time.",
            pointer,
        )
    weighted: Bools = weights > 0
    rows = slice(None) if weighted.all() else weighted
    matrix, total = np.empty((len(names), len(own))), 0.0
    for name, replicate in zip(names, matrix, strict=True):
        column = table.numbers(name)
        table.refuse_rows(
            name,
            weighted & ~(np.abs(column) <= LARGEST_WEIGHT),
            "invalid_replicate_weight",
            "a replicate weight that is missing, or beyond ±1e15,",
            "Write 0 where a replicate leaves the row out, and check the data's `missing`.",
        )
        if not request.combined:
            column = column * weights
        replicate[:] = column.take(used)
        total += column[rows].sum()
    if not 0.5 < total / len(names) / weights[rows].sum() < 1.5:
        raise InputError(
            "replicate_weights_scale",
            "The replicate weights' mean is far from that of `weights`.",
            "Set `combined` to false if they are factors that multiply `weights`, and to true if "
            "they are whole weights. Check that `weights` names the column that they belong to.",
            pointer,
        )
    scales = np.array(request.scales)
    return Replicates(request.type, matrix, scales, request.mse, request.degrees_of_freedom)


def replicates_summary(replicates: Replicates) -> ReplicatesSummary:
    scales = replicates.scales
    return ReplicatesSummary(
        type=replicates.method,
        count=len(scales),
        scale=None if np.ptp(scales) else scales[0],
        mse=replicates.mse,
    )

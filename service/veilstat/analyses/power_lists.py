"""What a planner says of a list's control items, as the distribution of their count."""

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Floats
from veilstat.randomized.planning.lists import count_distribution, long_list
from veilstat_schemas.design_base import DesignEcho, GroupMatrix, numbered
from veilstat_schemas.power_lists import PlannedList

LONG_LIST = "long list"

_LEAST_EIGENVALUE = 0.01


def control_distribution(design: PlannedList, pointer: str) -> Floats | None:
    """None where only the variance is known. `pointer` leads to the design."""
    if design.control_distribution is not None:
        shares: Floats = np.divide(design.control_distribution, sum(design.control_distribution))
        return shares
    if design.control_prevalences is None:
        return None
    correlations = np.full((design.control_items,) * 2, design.control_correlation or 0.0)
    for (first, second), correlation in design.pairs.items():
        correlations[first, second] = correlations[second, first] = correlation
    np.fill_diagonal(correlations, 1)
    if np.linalg.eigvalsh(correlations)[0] < _LEAST_EIGENVALUE:
        raise InputError(
            "list_controls",
            "The control items cannot have all of these correlations at once.",
            "Make them weaker. Several items cannot each be the opposite of all the others.",
            f"{pointer}/{'pair_correlations' if design.pairs else 'control_correlation'}",
        )
    return count_distribution(np.array(design.control_prevalences), correlations)


def list_echo(design: PlannedList, distribution: Floats | None) -> DesignEcho:
    matrices = [] if distribution is None else long_list(distribution).instructed().tolist()
    return DesignEcho(
        type=design.type,
        answers=list(numbered(design.control_items + 2)),
        classes=list(numbered(2)),
        matrices=[GroupMatrix(group=LONG_LIST, matrix=matrix) for matrix in matrices],
    )

"""A model fitted anew under each set of replicate weights."""

from typing import Protocol, runtime_checkable

import numpy as np

from veilstat.inference.likelihood import Likelihood
from veilstat.numerics.arrays import Floats
from veilstat.numerics.newton import maximise
from veilstat.survey.replicates import Replicated

_LEAST_INFORMATION = 1e-3
"""Of the full sample's, in any direction. With less, a replicate separates or lacks a level."""


@runtime_checkable
class Reweightable(Protocol):
    def reweighted(self, counts: Floats) -> Likelihood:
        """With other weights (units,)."""


def refitted_covariance(
    likelihood: Reweightable, replicated: Replicated, point: Floats, inverse: Floats, people: float
) -> Floats | None:
    """(p, p): of the maxima next to `point`, where the information has this `inverse` (p, p).

    None if some replicate has no such maximum: leaving it out would drop the largest deviations.
    """
    deviations = np.full((len(replicated.by_cell), len(point)), np.nan)
    for deviation, weights in zip(deviations, replicated.by_cell, strict=True):
        if weights.sum() <= 0:
            continue
        found = maximise(likelihood.reweighted(weights * (people / weights.sum())), point[None])
        if not found.converged[0]:
            return None
        if np.linalg.eigvals(inverse @ found.information[0]).real.min() < _LEAST_INFORMATION:
            return None
        deviation[:] = found.parameters[0] - point
    deviations = replicated.replicates.centred(deviations)
    return (deviations.T * replicated.replicates.scales) @ deviations

"""What is concluded from bootstrap replicates. The model draws and refits them."""

import math
from collections.abc import Callable

import numpy as np

from veilstat.errors import FitError
from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats

TIE = 1e-3
"""Statistics are only as precise as the refits, and a tie must count as reaching."""
_ENOUGH = 20


def percentile_estimates(values: Floats, replicates: Floats, level: float) -> Estimates:
    """`values` (Q,) with the standard deviations and percentile intervals of replicates (R, Q)."""
    ends = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return Estimates(values, replicates.std(axis=0, ddof=min(len(replicates) - 1, 1)), *ends)


def monte_carlo_p_value(observed: float, statistics: Floats) -> float:
    """From replicates' `statistics`, which are NaN where a refit failed."""
    failed = np.count_nonzero(np.isnan(statistics))
    if failed > len(statistics) / 10:
        raise FitError(
            "bootstrap_not_converged",
            "Over a tenth of the bootstrap's refits did not converge.",
            "Fit a model with fewer terms or simpler self-protection.",
        )
    return float(
        (np.count_nonzero(statistics >= observed - TIE) + 1) / (len(statistics) - failed + 1)
    )


def sequential_p_value(
    observed: float, draw: Callable[[int], Floats], replicates: int, guess: float
) -> tuple[float, int]:
    """Besag and Clifford's (1991) p-value, which stops once 20 replicates reach the `observed`.

    `draw` gives up to so many statistics, with NaN for a failure. A `guess` at the p-value sizes
    the first batch. Also gives the number of replicates that were used.
    """
    if observed < TIE:
        return 1.0, 0
    drawn, lacking, used = np.empty(0), _ENOUGH, 0
    while used < replicates and len(drawn) < 2 * replicates:
        needed = math.ceil((lacking + 4) / max(guess, 1e-9))
        drawn = np.append(drawn, draw(min(needed, replicates - used)))
        reached = np.flatnonzero(drawn[~np.isnan(drawn)] >= observed - TIE)
        if len(reached) >= _ENOUGH:
            used = int(reached[_ENOUGH - 1]) + 1
            return _ENOUGH / used, used
        used = int(np.count_nonzero(~np.isnan(drawn)))
        guess, lacking = (len(reached) + 1) / len(drawn), _ENOUGH - len(reached)
    return monte_carlo_p_value(observed, drawn), used

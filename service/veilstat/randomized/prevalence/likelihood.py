"""Maximum likelihood for a mixture's shares, and profile intervals of its quantities.

The parameters are the square roots of the shares, so a share of 0 is an ordinary point. They need
not sum to 1: the likelihood is Poisson's, whose maximum makes them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.errors import FitError
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, Maximum, maximise
from veilstat.numerics.profile import profile_intervals
from veilstat.randomized.prevalence.mixture import Mixture, diagonals, gram, solve
from veilstat.randomized.prevalence.moments import Linearised

_MAX_STEP = 0.25
_NOBODY = 1e-5
"""A class that holds less than this part of one respondent is empty."""


@dataclass(frozen=True)
class Likelihood:
    mixture: Mixture
    counts: Floats
    """(D, cells)"""

    @cached_property
    def totals(self) -> Floats:
        totals: Floats = self.counts.sum(axis=1)
        return totals

    def __call__(self, roots: Floats, domains: Ints) -> Derivatives:
        cells, totals, shares = self.mixture.cells, self.totals[domains], roots**2
        if cells.ndim == 3 and len(cells) > 1:
            cells = cells.mT[domains].mT
        counts = self.counts[domains] if len(self.counts) > 1 else self.counts
        chances = np.matvec(cells, shares)
        chances += 1e-150
        ratios = counts / chances
        slope = 2 * (np.vecmat(ratios, cells) - totals[:, None])
        ratios /= chances
        value = np.vecdot(counts, np.log(chances, out=chances)) - totals * (shares.sum(axis=1) - 1)
        information = 4 * roots[:, :, None] * gram(cells, ratios) * roots[:, None]
        diagonals(information)[:] -= slope
        return value, roots * slope, information

    def maximum(self, guess: Floats) -> Maximum:
        """The global maximum in each domain, from a guess (D, latent classes) at the shares."""
        # A class that starts empty is slow to fill, but one group's yes or no never needs that.
        least = 0 if self.mixture.cells.shape[-2:] == (2, 2) else 1e-3
        start = np.where(guess < -1e-12, least, np.abs(guess))
        start /= start.sum(axis=1, keepdims=True)
        excluded = ((np.matvec(self.mixture.cells, start) < 1e-12) & (self.counts > 0)).any(axis=1)
        start[excluded] = 1 / start.shape[1]
        tolerance = 1e-11 + 1e-15 * self.totals.max()
        found = maximise(self, np.sqrt(start), max_step=_MAX_STEP, tolerance=tolerance)
        if not found.converged.all():
            # Groups with nearly the same probabilities leave a ridge that rises by mere rounding.
            found = maximise(self, found.parameters, max_step=_MAX_STEP, tolerance=1e-6)
        if not found.converged.all():
            raise FitError(
                "not_converged",
                "The search for the most likely prevalence did not converge.",
                "Check the design's probabilities, and the weights for extreme values.",
            )
        return found

    def linearised(self, maximum: Maximum) -> Linearised:
        """The estimates, whose squared influences sum to the inverse observed information."""
        cells, shares = self.mixture.cells, maximum.parameters**2
        empty = shares * self.totals[:, None] < _NOBODY
        if empty.any():
            needed = (self.counts > 0) & (np.matvec(cells, shares * ~empty) == 0)
            shares[empty & ~needed.any(axis=1, keepdims=True)] = 0
        shares /= shares.sum(axis=1, keepdims=True)
        values, gradients = self.mixture.quantities(shares)
        chances = np.matvec(cells, shares)
        chances[chances < 1e-100] = np.inf
        directions, spanned = solve(gram(cells, self.counts / chances**2), gradients)
        directions[~spanned | np.isnan(values)] = np.nan
        influence = cells @ directions.mT / chances[..., None]
        return Linearised(shares, values, influence)

    def intervals(
        self, maximum: Maximum, critical: Floats, scales: Floats
    ) -> tuple[Floats, Floats]:
        """The ends (D, Q) of the quantities, given deviances and rough errors (D, Q)."""
        scales = 1 / np.sqrt(scales**-2 + self._pull(maximum) ** 2 / critical)
        # At an empty class every slope is 0, so the search starts one respondent away from it.
        starts = np.sqrt(np.maximum(maximum.parameters**2, 0.1 / self.totals[:, None]))
        # A ratio within a class is free once that class is empty. Its limit must stop a search
        # that overshoots before it is caught there.
        edge = np.where(self.mixture.denominators.all(axis=1), 1e-3 / self.totals[:, None], 1e-4)
        found = profile_intervals(
            self,
            maximum,
            self.mixture.of_roots,
            len(self.mixture.numerators),
            critical,
            limits=(edge, 1 - edge),
            starts=starts[:, None],
            scales=scales,
            max_step=_MAX_STEP,
        )
        # An end that was not found may be anywhere.
        return np.fmax(found.lower, 0), np.fmin(found.upper, 1)

    def _pull(self, maximum: Maximum) -> Floats:
        """(D, Q): how steeply the likelihood falls as a quantity leaves 0 or 1, and else 0."""
        cells, shares = self.mixture.cells, maximum.parameters**2
        ratios = self.counts / (np.matvec(cells, shares) + 1e-150)
        costs = np.maximum(self.totals[:, None] - np.vecmat(ratios, cells), 0)[:, None]
        moves = np.abs(self.mixture.quantities(shares)[1])
        return np.asarray(((costs + 1e-6) / (moves + 1e-30)).min(axis=2).clip(max=1e15))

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
from veilstat.numerics.profile import Guesses, profile_intervals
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

    def intervals(self, maximum: Maximum, critical: Floats) -> tuple[Floats, Floats]:
        """The ends (D, Q) of the quantities, given the deviances (D, Q) that they lie at."""
        # At an empty class every slope is 0, so a search that begins anew does so beside it.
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
            guesses=self._guesses(maximum.parameters**2, critical),
            max_step=_MAX_STEP,
        )
        # An end that was not found may be anywhere.
        return np.fmax(found.lower, 0), np.fmin(found.upper, 1)

    def _guesses(self, shares: Floats, critical: Floats) -> Guesses:
        """The ends if the likelihood were quadratic in the shares, and sloped at empty classes."""
        cells, totals = self.mixture.cells, self.totals[:, None]
        chances = np.matvec(cells, shares) + 1e-150
        costs = np.maximum(totals - np.vecmat(self.counts / chances, cells), 0)
        # Such a slope stiffens its class as this much more information would, at the end.
        information = gram(cells, self.counts / chances**2)
        diagonals(information)[:] += costs**2 / critical[:, :1] + _MAX_STEP**-2
        gradients = self.mixture.quantities(shares)[1]
        directions = solve(information, gradients)[0]
        scales = np.sqrt(np.maximum(np.vecdot(directions, gradients), 0)).clip(
            0.1 / totals, _MAX_STEP
        )
        roots = np.sqrt(critical)
        steps = (
            directions
            * (roots / (scales + np.abs(np.matvec(directions, costs)) / roots))[..., None]
        )
        ends = shares[:, None, None] + steps[:, :, None] * np.array([[-1], [1]])
        # No guess empties a class, as the search could not fill it again.
        ends = np.maximum(ends, np.maximum(shares / 20, 0.01 / totals)[:, None, None])
        points = np.sqrt(ends / ends.sum(axis=3, keepdims=True))
        return Guesses(points, scales[..., None].repeat(2, axis=2))

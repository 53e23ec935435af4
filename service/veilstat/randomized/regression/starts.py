"""Where the search for a regression's maximum starts.

These likelihoods are not concave. They have local maxima, and plateaus where every fitted chance
is near 0 or 1, on which an optimiser stops as if it had converged.
"""

import numpy as np

from veilstat.inference.intervals import RIVAL
from veilstat.inference.likelihood import Penalised
from veilstat.inference.search import MAX_STEP, Search
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Maximum, maximise
from veilstat.randomized.regression.likelihood import RowLikelihood
from veilstat.randomized.regression.models import RowModel

MANY_PARAMETERS = 100
"""A model with more gets one first start, no random ones, and by default no profile intervals."""

# The first starts use so many units of large data, or a fifth of that in a model of this extent.
_SUBSAMPLE, _WIDE = 2500, 40_000
# They stop when a step gains less than this, which is within about a standard error of a maximum.
_NEAR = 0.4
_STEEP, _MOST_CUTS = 300.0, 200
# The shifts of a small category's linear predictor that are tried.
_SHIFTS = np.array([-18, -7, -4, -2.5, -1.2, 1.2, 2.5, 4, 7, 18])
# A category whose effect has more information than this has one mode that matters.
_ONE_MODE = 4.0
# The likelihood is even in a random intercept's SD, so a search that starts at 0 would not move.
_LEAST_SD = 0.3


class RowStarts:
    """A fixed pseudo-random sequence. With `hints` (H, p), those come first."""

    def __init__(
        self, model: RowModel, precision: Floats | None = None, hints: Floats | None = None
    ) -> None:
        """`precision` (p, p) is the prior's, in a penalised fit."""
        self._model, self._precision, self._hints = model, precision, hints
        self._rng = np.random.default_rng(0)
        self._scanned: set[int] = set()
        self.merged = 0
        """How many of the first starts ended with another, and so went no further."""

    def first(self) -> Floats:
        """Three around the neutral point, or the one place where rough fits from them end."""
        neutral, likelihood = self._model.start, self._model.likelihood
        if self._hints is not None or len(neutral) > MANY_PARAMETERS:
            return neutral[None] if self._hints is None else self._hints
        direction = self._directions(1)[0]
        if self._precision is not None:
            # The prior knows the scale of a predictor that an outlier has squeezed.
            sizes, axes = np.linalg.eigh(self._precision)
            direction = axes @ (direction / np.sqrt(sizes.clip(1e-30)))
        starts: Floats = neutral + np.outer([0, 1, -1], direction)
        if "log_sd" in self._model.parts:
            starts[1] = self._tail_as_trait()
        units = len(likelihood.counts)
        step = max(units // _SUBSAMPLE, min(5 * units // _SUBSAMPLE, likelihood.extent // _WIDE), 1)
        ends = self._ridge_fits(likelihood.thinned(step) if step > 1 else likelihood, starts, 30)
        # They agree if they end about as high, and within a few standard errors of each other.
        apart = ends.parameters - ends.parameters[0]
        if part := self._model.parts.get("sd"):
            apart[:, part.span] = np.abs(ends.parameters[:, part.span]) - abs(
                ends.parameters[0, part.span]
            )
        distance = np.abs(np.vecdot(apart @ ends.information, apart)).min(axis=0).max()
        if max(np.ptp(ends.value), distance / 8) > 2 * _NEAR or not ends.converged.all():
            return ends.parameters
        best, self.merged = ends.best(), len(starts) - 1
        point = best.parameters
        if np.linalg.eigvalsh(best.information[0])[0] > 1:
            point = point + np.linalg.solve(best.information[0], best.gradient[0])
        while (step := step // 6) > 3:
            # A step on a larger part is cheap, and saves one on all the data.
            point = self._ridge_fits(likelihood.thinned(step), point, 1).parameters
        return point

    def further(self, found: Maximum, best: Ints, count: int) -> Floats:
        """All around, and at steeper versions of the best fit, where separation would lie."""
        point, half = found.parameters[best[0]], count // 2
        around = self._model.start + np.geomspace(1, 12, half)[:, None] * self._directions(half)
        near = point / (np.linalg.norm(point) + 1e-9) + 0.5 * self._directions(count - half)
        starts = [around, np.geomspace(3, 40, len(near))[:, None] * near]
        if best[0] not in self._scanned:
            self._scanned.add(best[0])
            starts.append(self._other_modes(point))
            if count:
                starts.append(self._best_step(point))
        return np.vstack(starts)

    def for_intervals(self, search: Search, is_regular: bool) -> Floats:
        close = search.rivals.value > search.maximum.value - RIVAL
        starts = np.vstack([search.maximum.parameters, search.rivals.parameters[close]])
        if not is_regular:
            inside = self._ridge_fits(self._model.likelihood, self._model.start[None], 30)
            starts = np.vstack([inside.parameters, starts])
        if part := self._model.parts.get("sd"):
            sign = 1 if search.maximum.parameters[0, part.span.start] >= 0 else -1
            starts[:, part.span] = sign * np.maximum(np.abs(starts[:, part.span]), _LEAST_SD)
        return starts

    def _tail_as_trait(self) -> Floats:
        """A skewed outcome has a mode where few have the trait, and those are its long tail."""
        problem, point = self._model.problem, self._model.start.copy()
        part, status = self._model.parts["outcome"], problem.questions[0].name
        assert problem.outcome is not None
        values = np.asarray(problem.variables[problem.outcome.name]) - part.origin
        column = part.coding.columns_of((status,))[0]
        point[part.span] = (
            3
            * np.sign(problem.row_shares @ (values * values**2))
            * part.scaling.from_raw[:, column]
        )
        point[0] = -3
        return point

    def _best_step(self, point: Floats) -> Floats:
        """(1, p): the first equation's slopes so steep that it jumps, at the best of many cuts."""
        columns = self._model.blocks[0].columns
        slopes = point[1 : len(columns)]
        predictors = np.unique(slopes @ columns[1:])
        if len(predictors) < 2:
            return np.empty((0, len(point)))
        cuts = ((predictors[1:] + predictors[:-1]) / 2)[:: 1 + len(predictors) // _MOST_CUTS]
        steps = np.tile(point, (2 * len(cuts), 1))
        steepness = np.repeat([_STEEP, -_STEEP], len(cuts))[:, None] / np.linalg.norm(slopes)
        steps[:, : len(columns)] = steepness * np.column_stack(
            [-np.tile(cuts, 2), steps[:, 1 : len(columns)]]
        )
        return np.asarray(steps[[np.nanargmax(self._model.likelihood.values(steps))]])

    def _directions(self, count: int) -> Floats:
        directions = self._rng.normal(size=(count, len(self._model.start)))
        return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def _ridge_fits(self, likelihood: RowLikelihood, starts: Floats, iterations: int) -> Maximum:
        """Rough ones. The ridge keeps a separated category's predictor off the plateaus."""
        ridge = 0.5 * np.eye(starts.shape[1]) if self._precision is None else self._precision
        ridged = Penalised(likelihood, ridge)
        return maximise(
            ridged, starts, max_step=MAX_STEP, tolerance=_NEAR, max_iterations=iterations
        )

    def _other_modes(self, point: Floats) -> Floats:
        """None, or the best shift of a small category, and all those that gain made together.

        The likelihood of a few people can have one mode inside and another where their chance is 0
        or 1. Each such category doubles the maxima, so they are scanned and not left to chance.
        """
        likelihood, directions = self._model.likelihood, self._model.categories()
        if len(directions) <= len(self._model.blocks):
            return np.empty((0, len(point)))
        value, _, information = likelihood(point[None], np.arange(1))
        small = directions[np.vecdot(directions @ information[0], directions) < _ONE_MODE]
        moves = small[:, None] * _SHIFTS[:, None]
        if not len(moves):
            return np.empty((0, len(point)))
        gains = likelihood.values(point + moves.reshape(-1, len(point))) - value
        gains = np.nan_to_num(gains, nan=-np.inf).reshape(len(moves), -1)
        best, gain = moves[np.arange(len(moves)), gains.argmax(axis=1)], gains.max(axis=1)
        if gain.max() < 1e-3:
            return np.empty((0, len(point)))
        return np.asarray(point + np.array([best[gain.argmax()], best[gain > 1e-3].sum(axis=0)]))

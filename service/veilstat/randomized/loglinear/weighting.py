"""Weights, strata and clusters: sandwich variances, and the design effect of the test of fit."""

from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.loglinear.layout import Layout
from veilstat.survey.sample import Sample

# Columns as long as the sample are made this many at a time.
_COLUMNS = 16
_DIRECTIONS = 48


@dataclass(frozen=True)
class Weighting:
    sample: Sample
    """With weights of mean 1."""
    rows: Ints
    """(people,): each one's row of the layout."""

    @property
    def effect_of_weights(self) -> float:
        """Kish's design effect, which holds where the weights say nothing of the answers."""
        return float(np.mean(self.sample.weights**2))

    def variances(self, influences: Floats) -> Floats:
        """(Q,): of the weighted totals of `influences` (Q, rows), which each person has by row."""
        blocks = (influences[block].T[self.rows] for block in row_blocks(len(influences), _COLUMNS))
        return np.concatenate([np.diag(self.sample.covariance(block)) for block in blocks])

    def design_effect_of_fit(
        self, layout: Layout, places: Ints, expected: Floats, scores: Floats
    ) -> float:
        """Rao and Scott's divisor for χ²: the mean design effect of what the model leaves over.

        That is the contrasts of the `expected` counts (rows,) which are uncorrelated with the
        subsamples' sizes and with the `scores` (p, rows). A fixed sample stands in for many. These
        are rows of a complete `layout`, in which the table's own stand at `places`.
        """
        sizes = np.maximum(layout.sizes(expected[None]), 1e-300)
        root = np.sqrt(expected)

        def centred(values: Floats) -> Floats:
            return (values - (layout.sizes(values * expected) / sizes)[:, layout.subsample]) * root

        spanned = _basis(centred(scores))
        random = np.random.default_rng(0).normal(size=(_DIRECTIONS, layout.rows))
        left = centred(random / np.maximum(root, 1e-6))
        contrasts = _basis(left - (left @ spanned.T) @ spanned)
        if not len(contrasts):
            return self.effect_of_weights
        return float(self.variances((contrasts / np.maximum(root, 1e-6))[:, places]).mean())


def _basis(vectors: Floats) -> Floats:
    """Orthonormal rows that span the same space."""
    _, lengths, directions = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(directions[lengths > 1e-7])

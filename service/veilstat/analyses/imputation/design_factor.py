"""The variance that perturbed copies lack where only replicate weights tell of the clusters.

Cluster effects would show, over the copies, who shares a cluster. So these copies have none, and
their variances are multiplied by a design factor, as a public-use file's are.
"""

from collections.abc import Sequence

import numpy as np

from veilstat.analyses.imputation.fitting import Imputed
from veilstat.imputation.estimators import means
from veilstat.survey.sample import Sample

_COPIES = 50


def design_factor(imputed: Sequence[Imputed], analysed_under: Sample | None = None) -> float | None:
    """The design variance of the reported mean, over a copy's. None without replicate weights.

    A reader of the files may have another design than the survey's to analyse them under. The
    factor is published, so it is of the guarded values and rounded. It never narrows an interval.
    """
    sample = imputed[0].group.main.survey.sample
    if sample.replicates is None:
        return None
    sides = [each.group.drawn for each in imputed]
    rows = np.concatenate([side.places[side.known] for side in sides])
    reported = np.concatenate([each.reported.safe.donors.values for each in imputed])
    copies = np.hstack(
        [x.copies.perturbed[:_COPIES, side.known] for x, side in zip(imputed, sides, strict=True)]
    )
    wanted = means(reported[None], sample[rows]).variances.mean()
    found = means(copies, (analysed_under or sample)[rows]).variances.mean()
    return round(float(wanted / found), 2) if wanted > found > 0 else 1.0

"""The validation donors' weights: balanced to the main survey, and bootstrapped for each nest."""

from collections.abc import Iterator

import numpy as np

from veilstat.errors import FitError
from veilstat.imputation.family import stratified_choice
from veilstat.imputation.guards import leverage
from veilstat.imputation.observations import FEWEST_DONORS, Observations
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, maximise
from veilstat.numerics.scaling import row_blocks

# Keeps every class alive in every nest.
SMALLEST_FACTOR = 1e-3
_BATCH_CELLS = 1 << 19
_MOST_CANDIDATES = 16
_MOST_LEVERAGE = 0.5


def balanced(covariates: Floats, weights: Floats, target: Floats) -> Floats:
    """Entropy balancing (Hainmueller, 2012): weights of mean 1 that bring the means to `target`.

    `covariates` are (rows, d). A ridge keeps the weights finite where the surveys do not overlap.
    """
    varying = np.ptp(covariates, axis=0) > 0
    covariates = covariates[:, varying] - target[varying]
    ridge = FEWEST_DONORS / len(covariates)

    def tilted(tilt: Floats) -> tuple[Floats, float]:
        exponents = covariates @ tilt
        shares = weights * np.exp(exponents - exponents.max())
        return shares / shares.sum(), float(np.log(shares.sum()) + exponents.max())

    def dual(parameters: Floats, members: Ints) -> Derivatives:
        tilt = parameters[0]
        shares, log_total = tilted(tilt)
        mean = shares @ covariates
        information = (covariates.T * shares) @ covariates - np.outer(mean, mean)
        information += ridge * np.eye(len(tilt))
        value = -log_total - ridge * tilt @ tilt / 2
        return np.array([value]), -(mean + ridge * tilt)[None], information[None]

    found = maximise(dual, np.zeros((1, covariates.shape[1])), max_step=4.0)
    if not found.converged.all():
        raise FitError(
            "no_mode",
            "No weights were found under which the validation survey resembles the main one.",
            "Check that the covariates are coded alike in both, or use fewer.",
        )
    shares = tilted(found.parameters[0])[0]
    return np.maximum(shares * len(shares), 1e-9)


def bootstrapped(donors: Observations, nests: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Batches (nests, rows) of Bayesian bootstrap weights (Rubin, 1981), with mean 1.

    The plain factors have variance 1, which is too narrow in small samples. Here it is raised for
    a variance's own noise, for leverage as in HC3 errors, and for what blurring took off the ends.
    Replicate weights name no clusters to resample, so their design effect raises it too.
    """
    sample, student = donors.sample, donors.student_factor
    hat = np.minimum(leverage(donors.matrix, sample.weights), _MOST_LEVERAGE)
    variance = student * donors.replicate_effect * donors.blurring_loss / (1 - hat) ** 2
    if sample.clusters is not None:
        # The clusters' factors carry the plain variance, and the rows' own make up the rest.
        variance = np.maximum((variance - student) / (1 + student), 1e-6)
    each = int(np.clip(_BATCH_CELLS // (nests * len(variance)), 1, _MOST_CANDIDATES))
    for batch in row_blocks(nests, max(1, _BATCH_CELLS // len(variance))):
        count = batch.stop - batch.start
        factors = rng.gamma(1 / variance, variance, (count * each, len(variance)))
        if sample.clusters is not None:
            shape = len(factors), int(sample.clusters.max()) + 1
            factors *= rng.gamma(1 / student, student, shape)[:, sample.clusters]
        weights = (factors + SMALLEST_FACTOR) * sample.weights
        weights /= weights.mean(axis=1, keepdims=True)
        yield weights[stratified_choice(weights @ donors.values, count, rng)]

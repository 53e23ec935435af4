"""Whether the design's groups identify its rate, given a regression's predictors."""

from dataclasses import replace

import numpy as np

from veilstat.randomized.regression.models import build_model
from veilstat.randomized.regression.problem import Problem


def groups_miss_rate(problem: Problem) -> bool:
    """Whether the trait's coefficients could stand in for the rate if no predictor had an effect.

    The information is then singular there (Rothenberg 1971). Only the curve that the link gives
    to an effect can show such a rate, as a logit's does its ceiling, and a prior would invent it.
    """
    if problem.questions[0].designs[0].nuisance is None:
        return False
    rows = replace(problem, person=None, outcome=None, frequencies=None, sample=None, merged=None)
    model = build_model(rows)
    scores = model.likelihood.scores(model.start)
    products, trait, rate = scores.T @ scores, model.parts["trait"].span, model.parts["rate"].span
    explained = np.linalg.lstsq(products[trait, trait], products[trait, rate], rcond=1e-12)[0]
    rest = products[rate, rate] - products[rate, trait] @ explained
    return bool(np.linalg.eigvalsh(rest).min() <= 1e-9 * np.trace(products[rate, rate]))

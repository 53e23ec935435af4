"""A check that a linear outcome's true status is the one that the answers speak of.

Two normal components fit a skewed outcome far better than one. The likelihood may then take the
long tail for the trait, against the answers, and give a large and precise effect where none exists.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from veilstat.errors import FitError
from veilstat.numerics.newton import Maximum, maximise
from veilstat.randomized.regression.models import Model, build_model

_FALSE_ALARMS = 1e-3


def require_normal_errors(model: Model, top: Maximum, design_effect: float) -> None:
    """Raise FitError if the answers are explained far worse given the outcome than without it.

    Under the model, knowing the outcome can only help, so the loss is at most a χ² from fitting.
    """
    problem, answers = model.problem, model.problem.questions[0]
    ones = np.ones_like(answers.chances)
    silent = replace(answers, chances=ones, at_full_rate=None if problem.rate is None else ones)
    outcome_alone = build_model(replace(problem, questions=[silent])).likelihood
    given_outcome = top.value[0] - outcome_alone.values(top.parameters)[0]

    answers_alone = build_model(replace(problem, outcome=None))
    without = maximise(answers_alone.likelihood, answers_alone.start[None], tolerance=1e-3).value[0]
    loss = 2 * (without - given_outcome) / design_effect
    if chdtrc(len(model.start), max(loss, 0)) < _FALSE_ALARMS:
        raise FitError(
            "outcome_not_normal",
            "The outcome is so far from normal that the fit takes its shape for the trait, against "
            "the answers. The trait's effect would be wrong.",
            "Transform the outcome, for example by its logarithm, remove outliers, or split it in "
            "two and use the `logistic` family.",
            "/outcome/column",
        )

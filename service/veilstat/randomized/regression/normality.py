"""A check that a linear outcome's true status is the one that the answers speak of.

Two normal components fit a skewed outcome far better than one. The likelihood may then take the
long tail for the trait, against the answers, and give a large and precise effect where none exists.
"""

from veilstat.errors import FitError
from veilstat.inference.fit import Fit
from veilstat.inference.tests import chi_squared, likelihood_ratio
from veilstat.numerics.newton import maximise
from veilstat.randomized.regression.emissions import Emission, Product
from veilstat.randomized.regression.likelihood import Independent
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.models import RowModel
from veilstat.randomized.regression.parts import Role

_FALSE_ALARMS = 1e-3


def require_normal_errors(model: RowModel, fit: Fit) -> None:
    """Raise FitError if the answers are explained far worse given the outcome than without it.

    Under the model, knowing the outcome can only help, so the loss is at most a χ² from fitting.
    """
    joint = model.likelihood
    assert isinstance(joint, Independent)
    mixture, first = joint.mixture, model.parts["outcome"].span.start
    assert isinstance(mixture.emission, Product)

    def alone(emission: Emission, *roles: Role) -> Independent:
        blocks = tuple(each for each in mixture.blocks if each.part.role in ("trait", *roles))
        return Independent(Mixture(mixture.trait, emission, blocks), joint.weights)

    outcome = alone(mixture.emission.outcome, "outcome", "log_sd")
    given_outcome = joint.values(fit.point[None])[0] - outcome.values(fit.point[None])[0]
    answers = alone(mixture.emission.answer, "rate")
    without = maximise(answers, model.start[None, :first], tolerance=1e-3).value[0]
    loss = float(likelihood_ratio(given_outcome, without))
    if chi_squared(loss, len(model.start), max(fit.mean_design_effect, 1)).p_value < _FALSE_ALARMS:
        raise FitError(
            "outcome_not_normal",
            "The outcome is so far from normal that the fit takes its shape for the trait, against "
            "the answers. The trait's effect would be wrong.",
            "Transform the outcome, for example by its logarithm, remove outliers, or split it in "
            "two and use the `logistic` family.",
            "/outcome/column",
        )

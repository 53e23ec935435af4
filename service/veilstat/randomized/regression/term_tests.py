"""Likelihood-ratio tests of terms.

A term is tested after every term that does not contain it, and without those that do. The test
then does not depend on where a predictor has its zero or its reference level.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from veilstat.numerics.arrays import Floats, Progress
from veilstat.numerics.model_matrix import Term
from veilstat.numerics.newton import Maximum
from veilstat.randomized.regression.likelihood import Restricted
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.parts import Part, Role
from veilstat.randomized.regression.search import Found, refit, search
from veilstat.randomized.regression.uncertainty import Uncertainty


@dataclass(frozen=True)
class TermTest:
    role: Role
    term: Term
    df: int
    statistic: float
    """NaN, as is the p-value, if a fit without the term did not converge."""
    p_value: float


@dataclass(frozen=True)
class Submodel:
    """The maximum with some terms of a part left out."""

    likelihood: Restricted
    top: Maximum

    @property
    def parameters(self) -> Floats:
        """(p,), in the full model."""
        return np.asarray(self.likelihood.basis @ self.top.parameters[0])


Submodels = dict[tuple[Role, frozenset[Term]], Submodel]


def fit_submodels(model: Model, found: Found, progress: Progress) -> Submodels:
    """Every smaller model that the tests need, by its part and the terms that it lacks."""
    needed = dict.fromkeys(
        (role, left_out)
        for role, part in model.parts.items()
        for term in _terms(part)
        for left_out in (_containing(part, term), _containing(part, term) | {term})
        if left_out
    )
    submodels = {}
    for done, (role, left_out) in enumerate(needed):
        progress(done / len(needed))
        zeroed = _contrasts(model.parts[role], left_out, len(model.start))
        basis = np.linalg.qr(zeroed.T, mode="complete")[0][:, len(zeroed) :]
        likelihood = Restricted(model.likelihood, basis)
        smaller = search(likelihood, model.start @ basis)
        smaller = refit(likelihood, smaller, found.best.parameters @ basis)
        submodels[role, left_out] = Submodel(likelihood, smaller.best)
    return submodels


def term_tests(model: Model, found: Found, submodels: Submodels) -> list[TermTest]:
    size = len(model.start)
    full = Submodel(Restricted(model.likelihood, np.eye(size)), found.best)
    uncertainties: dict[int, Uncertainty] = {}
    tests = []
    for role, part in model.parts.items():
        for term in _terms(part):
            above = _containing(part, term)
            larger, smaller = submodels.get((role, above), full), submodels[role, above | {term}]
            tested = _contrasts(part, frozenset([term]), size) @ larger.likelihood.basis
            statistic = np.nan
            if larger.top.converged[0] and smaller.top.converged[0]:
                statistic = max(2 * float(larger.top.value[0] - smaller.top.value[0]), 0.0)
            p_value = float(chdtrc(len(tested), statistic))
            if sample := model.problem.sample:
                if id(larger) not in uncertainties:
                    uncertainty = Uncertainty.at(larger.likelihood, larger.top, model.problem)
                    uncertainties = {id(larger): uncertainty}
                effects = _design_effects(uncertainties[id(larger)], tested)
                statistic /= effects.mean()
                # Satterthwaite's degrees of freedom allow for unequal design effects.
                df = effects.sum() ** 2 / (effects**2).sum()
                p_value = float(fdtrc(df, sample.degrees_of_freedom, statistic / len(tested)))
            tests.append(TermTest(role, term, len(tested), statistic, p_value))
    return tests


def _terms(part: Part) -> list[Term]:
    return list(dict.fromkeys(column.term for column in part.coding.columns[1:]))


def _containing(part: Part, term: Term) -> frozenset[Term]:
    return frozenset(other for other in _terms(part) if Counter(term) < Counter(other))


def _contrasts(part: Part, terms: frozenset[Term], size: int) -> Floats:
    """(k, p): the raw coefficients of these terms, in every equation, scaled to length 1."""
    own = [column.term in terms for column in part.coding.columns]
    contrasts = part.contrasts(size)[:, own].reshape(-1, size)
    return np.asarray(contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True))


def _design_effects(uncertainty: Uncertainty, tested: Floats) -> Floats:
    """Rao and Scott's generalised design effects of the contrasts (k, p)."""
    if uncertainty.free(tested).any():
        return np.full(len(tested), max(uncertainty.mean_design_effect, 1e-6))
    own, sandwich = (tested @ m @ tested.T for m in (uncertainty.inverse, uncertainty.covariance))
    return np.asarray(np.linalg.eigvals(np.linalg.lstsq(own, sandwich)[0]).real.clip(1e-6))

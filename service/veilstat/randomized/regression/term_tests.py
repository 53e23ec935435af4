"""Likelihood-ratio tests of terms.

A term is tested after every term that does not contain it, and without those that do. The test
then does not depend on where a predictor has its zero or its reference level.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from veilstat.errors import FitError
from veilstat.numerics.arrays import Floats, Progress
from veilstat.numerics.model_matrix import Term
from veilstat.numerics.newton import Maximum
from veilstat.randomized.regression.maximum import highest, settled
from veilstat.randomized.regression.models import Model, build_model
from veilstat.randomized.regression.parts import Part, Role
from veilstat.randomized.regression.search import Found, refit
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

    value: float
    """NaN if the fit failed."""
    parameters: Floats
    """(p,), in the full model."""
    design_effects: dict[tuple[Role, Term], Floats]
    """With a sampling design, those of each term that is tested against this model."""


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
        submodels[role, left_out] = _fit_without(model, found, role, left_out)
    return submodels


def _fit_without(model: Model, found: Found, role: Role, left_out: frozenset[Term]) -> Submodel:
    part, problem = model.parts[role], model.problem
    dropped = np.array([column.term in left_out for column in part.coding.columns])
    smaller = build_model(problem.recoded(role, part.coding.without(np.flatnonzero(dropped))))
    own, size = smaller.parts[role], len(model.start)
    # (p, p of the smaller model), orthonormal: its parameters among those of the full one.
    basis = np.delete(np.eye(size), part.places(size)[:, dropped].ravel(), axis=1)
    within = part.scaling.from_raw[:, ~dropped] @ own.scaling.to_raw
    basis[part.span, own.span] = np.kron(np.eye(len(part.equations)), within)
    best = highest(smaller)
    if not (found.firm and best.firm):
        best = refit(smaller.likelihood, best, found.best.parameters @ basis)
    try:
        smaller, best = settled(smaller, best)
    except FitError:
        return Submodel(math.nan, model.start, {})
    tested = [(role, term) for term in _terms(own) if _containing(part, term) == left_out]
    effects = _design_effects(smaller, best.best, tested)
    return Submodel(float(best.best.value[0]), basis @ best.best.parameters[0], effects)


def term_tests(model: Model, found: Found, submodels: Submodels) -> list[TermTest]:
    terms = [(role, term) for role, part in model.parts.items() for term in _terms(part)]
    effects = _design_effects(model, found.best, terms)
    full = Submodel(float(found.best.value[0]), found.best.parameters[0], effects)
    tests = []
    for role, term in terms:
        part, sample = model.parts[role], model.problem.sample
        above, count = _containing(part, term), len(_contrasts(part, term, len(model.start)))
        larger, smaller = submodels.get((role, above), full), submodels[role, above | {term}]
        statistic = float(np.maximum(2 * (larger.value - smaller.value), 0))
        p_value = float(chdtrc(count, statistic))
        if sample and not math.isnan(statistic):
            own = larger.design_effects[role, term]
            statistic /= own.mean()
            # Satterthwaite's degrees of freedom allow for unequal design effects.
            df = own.sum() ** 2 / (own**2).sum()
            p_value = float(fdtrc(df, sample.degrees_of_freedom, statistic / count))
        tests.append(TermTest(role, term, count, statistic, p_value))
    return tests


def _terms(part: Part) -> list[Term]:
    return list(dict.fromkeys(column.term for column in part.coding.columns[1:]))


def _containing(part: Part, term: Term) -> frozenset[Term]:
    return frozenset(other for other in _terms(part) if Counter(term) < Counter(other))


def _contrasts(part: Part, term: Term, size: int) -> Floats:
    """(k, p): the raw coefficients of the term, in every equation, scaled to length 1."""
    contrasts = part.contrasts(size)[:, part.coding.columns_of(term)].reshape(-1, size)
    return np.asarray(contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True))


def _design_effects(
    model: Model, top: Maximum, terms: list[tuple[Role, Term]]
) -> dict[tuple[Role, Term], Floats]:
    """Rao and Scott's generalised design effects of each term, if there is a sampling design."""
    if model.problem.sample is None or not terms:
        return {}
    uncertainty, effects = Uncertainty.at(model.likelihood, top, model.problem), {}
    for role, term in terms:
        tested = _contrasts(model.parts[role], term, len(model.start))
        values = np.full(len(tested), uncertainty.mean_design_effect)
        if not uncertainty.free(tested).any():
            own = tested @ uncertainty.inverse @ tested.T
            sandwich = tested @ uncertainty.covariance @ tested.T
            values = np.linalg.eigvals(np.linalg.lstsq(own, sandwich)[0]).real
        effects[role, term] = values.clip(1e-6)
    return effects

"""Likelihood-ratio tests of terms.

A term is tested after every term that does not contain it, and without those that do. The test
then does not depend on where a predictor has its zero or its reference level.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from veilstat.errors import FitError
from veilstat.inference.fit import Fit
from veilstat.inference.tests import Test, chi_squared, generalised_effects, likelihood_ratio
from veilstat.numerics.arrays import Floats, Progress
from veilstat.numerics.model_matrix import Term
from veilstat.randomized.regression.models import RowModel
from veilstat.randomized.regression.parts import Part, Role


class TermTest(NamedTuple):
    role: Role
    term: Term
    test: Test
    """NaN if a fit without the term did not converge."""


def term_tests(model: RowModel, fit: Fit, progress: Progress) -> list[TermTest]:
    size = len(model.start)
    fits: dict[tuple[Role, frozenset[Term]], tuple[Fit, Floats]] = {}

    def without(part: Part, terms: frozenset[Term]) -> tuple[Fit, Floats]:
        if not terms:
            return fit, np.eye(size)
        if (part.role, terms) not in fits:
            contrasts = np.vstack([_contrasts(part, term, size) for term in sorted(terms)])
            fits[part.role, terms] = fit.restricted(contrasts, model.start)
        return fits[part.role, terms]

    tested = [(part, term) for part in model.parts.values() for term in part.coding.terms]
    tests: list[TermTest] = []
    for part, term in tested:
        progress(len(tests) / len(tested))
        above = frozenset(each for each in part.coding.terms if Counter(term) < Counter(each))
        contrasts = _contrasts(part, term, size)
        try:
            (larger, basis), (smaller, _) = without(part, above), without(part, above | {term})
        except FitError:
            tests.append(TermTest(part.role, term, Test(np.nan, len(contrasts), np.nan)))
            continue
        statistic = float(likelihood_ratio(smaller.value, larger.value))
        effects = generalised_effects(larger, contrasts @ basis)
        test = chi_squared(statistic, len(contrasts), effects, fit.degrees_of_freedom)
        tests.append(TermTest(part.role, term, test))
    return tests


def _contrasts(part: Part, term: Term, size: int) -> Floats:
    """(k, p): the raw coefficients of the term, in every equation."""
    return part.contrasts(size)[:, part.coding.columns_of(term)].reshape(-1, size)

"""The weak normal prior of a penalised fit, after Gelman, Jakulin, Pittau and Su (2008).

It is the same wherever a predictor has its zero, in any units, and for any reference level.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat.numerics.model_matrix import Column
from veilstat.randomized.regression.models import RowModel
from veilstat.randomized.regression.parts import REGRESSIONS, Block
from veilstat.randomized.regression.problem import Problem

SLOPE_SD = 2.0
"""On the logit scale: of a contrast of categories, and of a number's effect over two of its SDs.
With 1.5, effects of 2 were covered under 88% of the time, and with 2.5 over 7% of null ones
found."""
INTERCEPT_SD = 2.5
"""At the predictors' means. Associations and a random intercept's SD have it too."""

# How many logits a unit of each link is.
_LINK_UNITS = {"logit": 1.0, "probit": 1.7, "cloglog": 1.4}
# A number further out than this many times the range between the outer deciles is an outlier.
_FAR = 2.0


def prior_precision(model: RowModel, *, robust: bool) -> Floats:
    """(p, p). A `robust` one keeps an outlier from shrinking a slope to nothing."""
    precision = np.zeros((len(model.start), len(model.start)))
    for role, part in model.parts.items():
        own = np.eye(1) / INTERCEPT_SD**2
        if role in REGRESSIONS and part.coding.terms:
            blocks = [block for block in model.blocks if block.part is part]
            own = _of_regression(blocks, model.problem, robust)
        if role in ("trait", "sd"):
            own = own * _LINK_UNITS[model.problem.link] ** 2
        precision[part.span, part.span] = np.kron(np.eye(len(part.equations)), own)
    return precision


def mean_products(blocks: list[Block], problem: Problem) -> Floats:
    """(columns, columns): of a part's working columns, which are orthonormal without weights."""
    if problem.weights is None:
        return np.eye(len(blocks[0].columns))
    products = [each.matrix.products(problem.row_shares, each.matrix) for each in blocks]
    return np.asarray(np.mean(products, axis=0))


def _of_regression(blocks: list[Block], problem: Problem, robust: bool) -> Floats:
    """The prior is on what the intercept and the terms inside each term leave of it."""
    part, variables = blocks[0].part, dict(blocks[0].variables)
    names = {name for term in part.coding.terms for name in term}
    clipped = _winsorised({name: variables[name] for name in names}, problem) if robust else {}
    # In these coordinates, lengths and angles are those of the raw columns among the people.
    if clipped:
        weights = np.sqrt(problem.row_shares / len(blocks))[:, None]
        rows = [part.coding.matrix({**each.variables, **clipped}) * weights for each in blocks]
        columns = np.asarray(np.linalg.qr(np.vstack(rows), mode="r"))
        root = columns @ part.scaling.to_raw
    else:
        root = np.linalg.cholesky(mean_products(blocks, problem)).T
        columns = root @ part.scaling.from_raw
    residuals, precision = columns.copy(), np.zeros(columns.shape)
    precision[0, 0] = 1 / INTERCEPT_SD**2
    residuals[0, 1:] = 0
    centred, terms = residuals.copy(), part.coding.terms
    block = replace(blocks[0], variables=variables | clipped)
    for term in terms:
        own = part.coding.columns_of(term)
        inner = [each for each in terms if len(each) < len(term) and Counter(each) < Counter(term)]
        if inner:
            places = np.concatenate([part.coding.columns_of(each) for each in inner])
            basis = np.linalg.qr(centred[:, places])[0]
            residuals[:, own] -= basis @ (basis.T @ centred[:, own])
        chosen = [part.coding.columns[index] for index in own]
        if len(term) == 1 and block.is_continuous(term[0]):
            # The column's length is the number's SD, which saves a pass over the rows.
            precision[own, own] = (2 * np.linalg.norm(centred[:, own]) / SLOPE_SD) ** 2
        else:
            precision[np.ix_(own, own)] = _of_term(chosen, block, problem)
    to_terms = np.linalg.solve(residuals, root)
    return np.asarray(to_terms.T @ precision @ to_terms)


def _of_term(columns: list[Column], block: Block, problem: Problem) -> Floats:
    """(columns, columns): the product of what each of the term's variables gives."""
    precision = np.full((len(columns), len(columns)), 1 / SLOPE_SD**2)
    for place, factor in enumerate(columns[0].factors):
        variable = block.variables[factor.variable]
        if isinstance(variable, Categorical):
            levels = np.unique(
                [str(each.factors[place].level) for each in columns], return_inverse=True
            )[1]
            same, count = levels[:, None] == levels, len(variable.levels)
            # Levels are exchangeable, and any two differ by the slopes' SD.
            precision *= same if levels.max() + 1 == count else 2 * (same - 1 / count)
        elif block.is_continuous(factor.variable):
            if factor.power > 1:
                variable = (variable - problem.moments(variable)[0]) ** factor.power
            precision *= (2 * problem.moments(variable)[1]) ** 2
    return precision


def _winsorised(variables: Mapping[str, Variable], problem: Problem) -> dict[str, Variable]:
    """Those that have outliers, with the outliers drawn in."""
    clipped: dict[str, Variable] = {}
    weights = None if problem.weights is None else problem.row_shares
    for name, values in variables.items():
        # No number is that far out unless it is some standard deviations from the mean.
        if isinstance(values, Categorical) or np.ptp(values) < 7 * problem.moments(values)[1]:
            continue
        # The offset makes the deciles of a frequency table those of its people.
        lower, upper = (
            sign * np.quantile(sign * values, 0.1 + 1e-9, weights=weights, method="inverted_cdf")
            for sign in (1, -1)
        )
        own = values.clip(lower - _FAR * (upper - lower), upper + _FAR * (upper - lower))
        if upper > lower and (own != values).any():
            clipped[name] = own
    return clipped

"""Regressions that are a table's model: without predictors, or with one of categories alone.

Their shares are reported from that fit, and so are those of a log-linear or prevalence analysis.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.special import logit, ndtri

from veilstat.inference.estimates import Estimates
from veilstat.inference.intervals import Inference, Inferred
from veilstat.inference.quantities import Contrasts
from veilstat.inference.tests import two_sided
from veilstat.numerics.arrays import Categorical, Floats
from veilstat.numerics.model_matrix import Column
from veilstat.randomized.loglinear.fit import TableFit, TableShares
from veilstat.randomized.loglinear.quantities import Shares
from veilstat.randomized.prevalence.intervals import by_likelihood
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.randomized.regression.diagnosis import Flatness
from veilstat.randomized.regression.effects import Setting
from veilstat.randomized.regression.estimators import Reason
from veilstat.randomized.regression.parts import Role
from veilstat.randomized.regression.problem import Problem
from veilstat.randomized.regression.summary import Coefficient, Predicted, Regression, covariance_of
from veilstat.randomized.regression.traits import LINKS

_INTERCEPT = Column((), ())
_QUANTILES = {"logit": logit, "probit": ndtri, "cloglog": lambda share: np.log(-np.log1p(-share))}


def table_regression(
    problem: Problem,
    table: TableFit,
    shares: TableShares,
    level: float,
    intervals: str,
    reason: Reason,
) -> Regression:
    """`shares` holds the prevalences, and then any rate for everybody together."""
    found, questions = shares.estimates, problem.questions
    found.values[found.free] = np.nan
    names = [each.name for each in questions]
    if len(names) == 1:
        names = ["prevalence"] if len(questions[0].classes) == 2 else list(questions[0].classes)
    predicted = [Predicted(name, "trait", found[index]) for index, name in enumerate(names)]
    if problem.rate is not None:
        predicted.append(Predicted(problem.kind_of_rate.name, "rate", found[len(names)]))

    labels, contrasts = _contrasts(problem, table)
    coefficients = []
    if labels:
        inference = Inference(table.fit, Contrasts(np.array(contrasts)), level)
        method = intervals if table.fit.is_regular or intervals == "wald" else "profile"
        others = inference.estimates(np.where(inference.has_no_error, "profile", method))
        coefficients = [
            Coefficient(*label, _INTERCEPT, others[k]) for k, label in enumerate(labels)
        ]
    # An intercept that is a function of one share has that share's interval.
    degrees = table.fit.degrees_of_freedom
    gradients = Shares(table.evaluator, shares.quantities).at(table.fit.point)[1]
    if len(names) == 1:
        contrasts.insert(0, gradients[0])
        coefficients.insert(
            0, Coefficient("trait", "", _INTERCEPT, _linked(found[0], problem.link, degrees))
        )
    if problem.rate is not None and problem.model.protection.shape[1] < 2:
        contrasts.append(gradients[len(names)])
        coefficients.append(
            Coefficient("rate", "", _INTERCEPT, _linked(predicted[-1].mean, "logit", degrees))
        )
    flatness: Flatness = "none" if table.fit.is_regular else "boundary"
    return Regression(
        "maximum_likelihood",
        reason,
        np.nan,
        table.fit.value,
        table.fit.search,
        flatness,
        coefficients,
        covariance_of(coefficients, table.fit, np.array(contrasts)),
        predicted,
    )


def _linked(share: Inferred, link: str, degrees_of_freedom: float) -> Inferred:
    quantile = _QUANTILES[link]
    found = share.transformed(
        quantile, lambda value: 1 / LINKS[link](quantile(value[None]), 1)[2][0]
    )
    with np.errstate(all="ignore"):
        return replace(found, p_values=two_sided(found.values / found.errors, degrees_of_freedom))


def with_margin(fit: Regression, margin: Tabulation, link: str, level: float) -> Regression:
    """A fit by row without predictors, with the prevalence and the rate of their table."""
    own, degrees = by_likelihood(margin, level).estimates, float(margin.degrees_of_freedom[0])
    predicted = [
        replace(each, mean=replace(each.mean, **asdict(own[0, place]), methods="profile"))  # type: ignore[arg-type]
        for place, each in enumerate(fit.predicted)
    ]
    coefficients = [
        each._replace(inferred=_linked(mean.mean, own_link, degrees))
        for each, mean, own_link in zip(fit.coefficients, predicted, (link, "logit"), strict=True)
    ]
    return replace(fit, predicted=predicted, coefficients=coefficients)


def _contrasts(problem: Problem, table: TableFit) -> tuple[list[tuple[Role, str]], list[Floats]]:
    """The other coefficients, which code traits as 0 and 1: log ratios of cells' probabilities."""
    model, questions = table.evaluator.model, problem.questions
    matrix = np.zeros((model.size, model.cells))
    matrix[: len(model.columns)] = table.evaluator.matrix.times(np.eye(len(model.columns)))

    def cell(*having: int, each: int = 1) -> Floats:
        profile = each * np.isin(np.arange(model.questions), having)
        return matrix[:, (profile == model.cell_classes.T).all(axis=1).argmax()]

    found: dict[tuple[Role, str], Floats] = {}
    if len(questions) > 1:
        found |= {("trait", each.name): cell(k) - cell() for k, each in enumerate(questions)}
    elif len(classes := questions[0].classes) > 2:
        found |= {("trait", classes[k]): cell(0, each=k) - cell() for k in range(1, len(classes))}
    for one, other in model.interactions:
        name = f"{questions[one].name}:{questions[other].name}"
        found["association", name] = cell(one, other) - cell(one) - cell(other) + cell()
    if model.protection.shape[1] > 1:
        found["rate", ""], found["rate_slope", model.slope_name] = np.eye(model.size)[-2:]
    return list(found), list(found.values())


def subgroups_of(problem: Problem) -> Categorical | None:
    """The categories, with the reference first, of a model that gives each its own prevalence."""
    is_plain = len(problem.questions) == 1 and not (problem.rate or problem.outcome)
    if not is_plain or problem.person is not None or len(problem.trait.terms) != 1:
        return None
    (name, *others), variable = problem.trait.terms[0], problem.variables[problem.trait.terms[0][0]]
    if others:
        return None
    if not isinstance(variable, Categorical):
        is_binary = np.isin(variable, (0, 1)).all()
        return Categorical(variable.astype(np.intp), ("0", "1")) if is_binary else None
    levels = problem.trait.levels[name]
    return Categorical(
        np.array([levels.index(each) for each in variable.levels])[variable.codes], levels
    )


def with_subgroups(
    fit: Regression,
    table: Tabulation,
    levels: Sequence[str],
    settings: Sequence[Setting],
    level: float,
) -> Regression:
    """With the subgroups' prevalences as its predictions, and their differences as its effects."""
    own, others = by_likelihood(table, level), np.arange(1, len(levels))
    differences, p_values = own.differences(others, 0 * others, level)
    exact = np.concatenate([block.is_binomial for block in table.blocks])
    chosen = [
        value if isinstance(value, str) else f"{value:g}"
        for each in settings
        for value in each.values()
    ]

    def with_figures(
        inferred: Inferred, figures: Estimates, method: str, p_value: Any = np.nan
    ) -> Inferred:
        return replace(inferred, **asdict(figures), methods=method, p_values=p_value)  # type: ignore[arg-type]

    predicted = []
    for index, each in enumerate(fit.predicted):
        effects = [
            (
                effect,
                with_figures(
                    inferred, differences[place, index], "newcombe", p_values[place, index]
                ),
            )
            for place, (effect, inferred) in enumerate(each.effects)
        ]
        at_settings = list(each.at_settings)
        for place, name in enumerate(chosen):
            if name in levels:
                cell = levels.index(name), index
                at_settings[place] = with_figures(
                    at_settings[place], own.estimates[cell], "exact" if exact[cell] else "profile"
                )
        predicted.append(replace(each, effects=effects, at_settings=at_settings))
    return replace(fit, predicted=predicted)

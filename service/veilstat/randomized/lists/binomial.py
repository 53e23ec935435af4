"""Imai's (2011) likelihood, in which the control count is binomial, and the test of that.

Real control items are not binomial, and the model is then biased at any sample size. It is here to
reproduce publications.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import binom

from veilstat.errors import FitError
from veilstat.inference.fit import Fit
from veilstat.inference.likelihood import Likelihood, Penalised
from veilstat.inference.search import FIRST_ROUND_ALONE, FixedStarts, find_maximum
from veilstat.inference.tests import Test, chi_squared, generalised_effects, likelihood_ratio
from veilstat.numerics.arrays import Floats
from veilstat.randomized.lists.formula import Dual, Formula
from veilstat.randomized.lists.problem import ListProblem, standardised_prior, targets_of
from veilstat.randomized.regression.emissions import Known
from veilstat.randomized.regression.estimators import Estimated, full_effort
from veilstat.randomized.regression.likelihood import Independent
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.models import Layout, RowModel
from veilstat.randomized.regression.starts import RowStarts
from veilstat.randomized.regression.traits import SKIPPED, Softmax, logit

RATE_SD = 2.5
"""Of the prior on a rate's regression, which few answers inform: without one it fits as a step."""


def fit_binomial(lists: ListProblem, rates: tuple[str, ...]) -> Estimated:
    """`rates` are any of "floor", "ceiling" and "top_coded"."""
    model = binomial_model(lists, rates)
    problem, objective = lists.problem, model.likelihood
    searched: Likelihood = objective
    if problem.rate and problem.rate.terms:
        size = len(model.start)
        prior = standardised_prior(model.blocks[-1], problem, size, RATE_SD, RATE_SD)
        searched = Penalised(objective, prior)
    starts = RowStarts(model)
    fit = Fit(searched, starts, find_maximum(searched, starts, full_effort(model)), problem.sampled)
    return Estimated(model, fit, "maximum_likelihood", "requested", np.nan)


def binomial_model(lists: ListProblem, rates: tuple[str, ...] = ()) -> RowModel:
    problem, layout = lists.problem, Layout(lists.problem)
    targets = targets_of(layout.regression("trait", problem.trait, -1.0, lists.items))
    layout.regression("controls", problem.trait, _control_logit(lists))
    if problem.rate is not None:
        targets += targets_of(layout.regression("rate", problem.rate, -3.0, rates))
    expression = partial(_chance, lists.answers.control_items, rates)
    formula = Formula.of(expression, layout.blocks, [*_counts(lists), *lists.long_lists])
    likelihood = Independent(formula, problem.weights)
    return RowModel(
        problem, tuple(layout.blocks), likelihood, tuple(targets), np.array(layout.start)
    )


def _counts(lists: ListProblem) -> list[Floats]:
    """Each row's count, and the ways to reach it and the one below with control items alone."""
    answers = lists.answers
    counts = answers.counts.astype(float)
    ways = binom(answers.control_items, np.arange(-1, answers.control_items + 2))
    ways[[0, -1]] = 0
    return [counts, ways[answers.counts + 1], ways[answers.counts]]


def _control_logit(lists: ListProblem) -> float:
    answers = lists.answers
    mean = np.average(answers.counts, weights=lists.problem.row_shares * ~answers.is_long)
    return float(np.log((mean + 0.01) / (answers.control_items - mean + 0.01)))


def _binomials(items: int, predictor: Dual, data: Floats) -> tuple[Dual, Dual]:
    """The chances that the control count is the row's count, and that it is one less."""
    (counts, ways, ways_below), order = data[:3], predictor.order
    logits = predictor.value.clip(-200 / (items + 1), 200 / (items + 1))
    no, yes, density, _ = logit(logits, order)
    kernel = np.exp(counts * logits + items * np.log(no))

    def chance(value: Floats, deviations: Floats) -> Dual:
        bend = value * (deviations * deviations - items * density) if order > 1 else SKIPPED
        return predictor.chained(value, value * deviations, bend)

    deviations = counts - items * yes
    return chance(ways * kernel, deviations), chance(ways_below * kernel * no / yes, deviations - 1)


def _chance(items: int, rates: Sequence[str], predictors: Sequence[Dual], data: Floats) -> Dual:
    counts, long_lists = data[0], data[3:]
    same, carrier = _binomials(items, predictors[len(long_lists)], data)
    rate = dict(zip(rates, map(Dual.logistic, predictors[len(long_lists) + 1 :]), strict=True))
    # Blair and Imai (2012): a carrier with no control item says 0, or one with all of them J.
    honest = carrier
    for name, said in ("floor", 0), ("ceiling", items):
        if name in rate:
            carrier += rate[name] * (same * (counts == said) - honest * (counts == said + 1))
    chance, gap = same, carrier - same
    for predictor, is_own in zip(predictors, long_lists, strict=False):
        chance += predictor.logistic() * is_own * gap
    if "top_coded" in rate:
        is_top = (counts == items + long_lists.sum(axis=0)) * 1.0
        chance -= rate["top_coded"] * (chance - is_top)
    return chance


def binomial_test(lists: ListProblem) -> Test:
    """On the short list alone, the likelihood ratio against a free chance of each count."""
    problem, answers, layout = lists.problem, lists.answers, Layout(lists.problem)
    items, is_long = answers.control_items, answers.is_long
    controls = layout.regression("controls", problem.trait, _control_logit(lists))
    neutral = np.array(layout.start)

    def chance(predictors: Sequence[Dual], data: Floats) -> Dual:
        long: Floats = data[3]
        return _binomials(items, predictors[0], data)[0] * (1 - long) + long

    def fitted(mixture: Mixture, start: Floats) -> Fit:
        likelihood, starts = Independent(mixture, problem.weights), FixedStarts(start[None])
        search = find_maximum(likelihood, starts, FIRST_ROUND_ALONE)
        return Fit(likelihood, starts, search, problem.sampled)

    counts = np.arange(items + 1)
    shape = layout.constants("association", 0.0, tuple(map(str, counts[2:])))
    seen = Known(((counts[:, None] == answers.counts) | is_long) * 1.0)
    mixture = Mixture(Softmax(np.vstack([counts, np.eye(items + 1)[2:]])), seen, (controls, shape))
    try:
        null = fitted(
            Formula.of(chance, [controls], [*_counts(lists), is_long.astype(float)]), neutral
        )
        start = np.append(null.point, np.log(binom(items, counts[2:])) - counts[2:] * np.log(items))
        start[0] += np.log(items)
        free = fitted(mixture, start)
    except FitError:
        return Test(np.nan, items - 1, np.nan)
    effects = generalised_effects(free, np.eye(len(start))[shape.part.span])
    statistic = float(likelihood_ratio(null.value, free.value))
    return chi_squared(statistic, items - 1, effects, free.degrees_of_freedom)

"""What a reader must know about a log-linear fit."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from veilstat.analyses.loglinear.fit import Fitted
from veilstat.analyses.loglinear.table import Frequencies
from veilstat.randomized.loglinear.goodness import expected_counts, free_profiles
from veilstat.randomized.loglinear.layout import SKIPPED
from veilstat_schemas.base import Notice

SIGNIFICANT = 0.05
# A share of answers this many standard errors beyond what a design can give is no accident.
_FAR = 4
# In simulation, the searches that missed the highest maximum had found more than this many.
_MANY_MAXIMA = 25


def fit_notices(fitted: Fitted, bootstrap_p: float | None = None) -> list[Notice]:
    found = [
        *_identification(fitted),
        *_goodness(fitted, bootstrap_p),
        *_boundary(fitted),
        *_numerics(fitted),
        *_answer_rates(fitted),
        *_assumptions(fitted),
    ]
    return [Notice(code=code, message=message) for code, message in found]


def _identification(fitted: Fitted) -> Iterator[tuple[str, str]]:
    inference = fitted.inference
    if ranges := fitted.ranges():
        spans = "; ".join(f"{each.name} {each.lower:.3f} to {each.upper:.3f}" for each in ranges)
        yield (
            "rate_not_identified" if inference.identified else "not_identified",
            f"The data cannot tell these values apart, as all fit equally well: {spans}. Each "
            "estimate is just one of them and has no standard error. Report the range or the "
            "interval, or fit fewer terms or simpler self-protection.",
        )
    weak = inference.flat_topped & inference.of_kind("prevalence")
    if inference.identified and weak.any():
        yield (
            "weakly_identified",
            f"A wide range of prevalences of {', '.join(fitted.names(weak))} fits almost as well "
            "as the estimate, so its standard error is too small. Report the interval, or fit "
            "simpler self-protection.",
        )


def _goodness(fitted: Fitted, bootstrap_p: float | None) -> Iterator[tuple[str, str]]:
    goodness, analyst = fitted.goodness, fitted.analyst
    if goodness.df <= 0:
        yield (
            "saturated",
            "The model has as many parameters as the table can carry, so its fit cannot be tested "
            "and the p-value is null.",
        )
        return
    expected = expected_counts(analyst.likelihood, analyst.counts[None], analyst.point[None])
    profiles = (free_profiles(analyst.likelihood) + 1).sum()
    small = 1 - np.count_nonzero(expected >= 5) / profiles
    if small > 0.2 or expected.min() < 1:
        remedy = " `bootstrap` gives one that holds." * (fitted.table.weighting is None)
        yield (
            "sparse_cells",
            f"{max(small, 0.01):.0%} of the profiles have an expected count under 5, so the "
            f"p-value of the test of fit is rough.{remedy}",
        )
    p_value = goodness.p_value if bootstrap_p is None else bootstrap_p
    # In a very sparse table Pearson's statistic cries wolf, so G² must agree with it.
    trusted = bootstrap_p is not None or analyst.counts.sum() >= 5 * profiles
    if p_value < SIGNIFICANT and (trusted or chdtrc(goodness.df, goodness.g2) < SIGNIFICANT):
        yield (
            "lack_of_fit",
            f"The model does not fit the table well (p {_shown(p_value)}), so the estimates may be "
            "biased. Look at the residuals, try more terms or other self-protection, and check the "
            "designs' probabilities.",
        )


def _shown(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"= {p_value:.3f}"


def _boundary(fitted: Fitted) -> Iterator[tuple[str, str]]:
    inference, model = fitted.inference, fitted.model
    if inference.boundary:
        empty = int(inference.empty_cells.sum())
        reasons = [f"the probability of {empty:,} of the true profiles is 0"] * (empty > 0)
        at_edge = np.isin(inference.shares.estimate, (0, 1))
        rates = at_edge & (inference.of_kind("self_protection") | inference.of_kind("design_rate"))
        reasons += [f"{', '.join(fitted.names(rates))} is 0 or 1"] * bool(rates.any())
        yield (
            "boundary",
            f"The maximum is on the boundary: {' and '.join(reasons)}. Parameters and odds ratios "
            "that are infinite there are null, as is the standard error of a share of 0 or 1. The "
            "prevalences and their intervals hold; prefer those to the standard errors.",
        )
    if aliased := int((~model.estimable).sum()):
        yield (
            "aliased_terms",
            f"The structural zeros leave nothing to estimate {aliased} of the coefficients by. "
            "Those are null, and do not count as parameters.",
        )


def _numerics(fitted: Fitted) -> Iterator[tuple[str, str]]:
    inference, search = fitted.inference, fitted.analyst.search
    if not search.settled or search.local_maxima >= _MANY_MAXIMA:
        yield (
            "local_maxima",
            f"The likelihood may have many local maxima: {search.starts} starts found "
            f"{search.local_maxima}. The highest is reported, but a search of this size cannot "
            "rule out a higher one. A model with fewer terms has fewer.",
        )
    if inference.method == "wilson":
        yield (
            "approximate_intervals",
            "The intervals are Wilson-type ones, from the information, and tend to be wide. "
            "Set `interval` to profile for profile-likelihood intervals, which take longer.",
        )
    if inference.method == "profile_widened":
        yield (
            "widened_intervals",
            "With this many terms and a maximum on the boundary, profile-likelihood intervals "
            "are too narrow. Each is widened to hold that of a fit which is kept off the "
            "boundary, and the standard errors allow for it too. Fewer terms give narrower "
            "intervals.",
        )
    if (lost := np.isnan(inference.shares.lower + inference.shares.upper)).any():
        yield (
            "interval_not_found",
            f"The search for an end of the interval of {', '.join(fitted.names(lost))} did not "
            "converge, so that end is null. Set `interval` to wilson, or use `bootstrap`.",
        )


def _answer_rates(fitted: Fitted) -> Iterator[tuple[str, str]]:
    table, protected = fitted.table, fitted.model.self_protection != "none"
    for question, name in enumerate(table.questions):
        design = table.transitions[question]
        if design.answers != 2 or design.nuisance is not None:
            continue
        yes, lowest, highest, people = _yes_rate(table, question)
        # Evasion explains a rate that is too far towards the evasive answer.
        low = lowest - yes if not (protected and design.evasive_answer == 0) else 0
        high = yes - highest if not (protected and design.evasive_answer == 1) else 0
        if max(low, high) > _FAR * 0.5 / np.sqrt(people):
            yield (
                "impossible_rate",
                f"{yes:.1%} answered 1 to {name}, where the design gives {lowest:.1%} to "
                f"{highest:.1%}. Most likely the answers are coded the other way round, the "
                "design's probabilities are swapped, or many people evade.",
            )


def _yes_rate(table: Frequencies, question: int) -> tuple[float, float, float, float]:
    """The share who answered 1, the least and most that the design gives, and how many answered."""
    answers = table.layout.answers[:, question]
    counts = table.counts * (answers != SKIPPED)
    people = max(counts.sum(), 1e-9)
    groups = table.layout.groups[table.layout.subsample, question]
    chances = table.transitions[question].matrices[groups, 1]
    yes, lowest, highest = np.array([answers, chances.min(1), chances.max(1)]) @ counts / people
    return yes, lowest, highest, people


def _assumptions(fitted: Fitted) -> Iterator[tuple[str, str]]:
    table, model = fitted.table, fitted.model
    if model.questions == 2 and model.self_protection != "none" and not model.interactions:
        yield (
            "evasion_confounded",
            "With two questions and no interaction, any association between the traits is taken "
            "for evasion, which can double the prevalences while the fit looks perfect. Use this "
            "model only if the traits are known to be independent.",
        )
    if skipping := round(table.counts[(table.layout.answers == SKIPPED).any(axis=1)].sum()):
        yield (
            "skipped_questions",
            f"{skipping:,} of the respondents skipped some questions, and count with the answers "
            "that they gave. That assumes that skipping says nothing more about a trait than those "
            "answers do.",
        )
    if any(design.nuisance == "cheaters" for design in table.designs):
        yield (
            "among_non_cheaters",
            "Under cheater detection a prevalence is that among those who do not cheat. Over "
            "everybody it lies between prevalence × (1 - cheaters) and that plus cheaters.",
        )
    if table.weighting is not None:
        yield (
            "pseudo_likelihood",
            "With weights, strata or clusters the log-likelihood is a weighted one, so AIC and BIC "
            "do not exist. The intervals and the test of fit are corrected for the design effect.",
        )

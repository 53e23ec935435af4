"""What a reader of a prevalence must know."""

from collections.abc import Sequence

import numpy as np

from veilstat.numerics.arrays import Categorical
from veilstat.randomized.prevalence.checks import StrayRate
from veilstat.tables.names import quoted
from veilstat_schemas.base import Estimate, Notice
from veilstat_schemas.designs import Discrete, Grouped
from veilstat_schemas.designs_grouped import ExtendedCrosswise
from veilstat_schemas.designs_single import Crosswise
from veilstat_schemas.prevalence import AssumedEvasion, HypothesisTest

_SIGNIFICANT = 0.05


def _about(estimates: Sequence[Estimate], code: str, message: str) -> list[Notice]:
    if not estimates:
        return []
    names = quoted([estimate.name for estimate in estimates])
    return [Notice(code=code, message=message.replace("NAMES", names))]


def of_estimates(estimates: Sequence[Estimate]) -> list[Notice]:
    at_edge = [each for each in estimates if each.estimate in (0, 1)]
    inside = [each for each in estimates if each.estimate not in (0, 1)]
    return _about(
        at_edge,
        "boundary",
        "The estimate of NAMES is 0 or 1, the edge of what is possible, where it has no standard "
        "error, and nor has a difference from it. Report the interval, which holds there.",
    ) + of_means(inside)


def of_means(estimates: Sequence[Estimate]) -> list[Notice]:
    unknown = [each for each in estimates if each.estimate is None]
    no_error = [each for each in estimates if each.estimate is not None and each.se is None]
    return _about(
        unknown,
        "not_estimable",
        "There is no estimate of NAMES. It rests on one person, on too few of the design's groups, "
        "or on a class that is estimated to be empty. An interval, if given, is the range that the "
        "answers allow. Merge small subgroups.",
    ) + _about(
        no_error,
        "no_standard_error",
        "There is no standard error for NAMES: those respondents share one cluster in each "
        "stratum, or gave too few different answers. Merge small subgroups.",
    )


def of_subgroups(subgroups: Categorical | None) -> list[Notice]:
    missing = 0 if subgroups is None else np.count_nonzero(subgroups.codes < 0)
    message = f"Rows without a subgroup: {missing:,}. They count in the overall estimate only."
    return [Notice(code="missing_subgroup", message=message)] if missing else []


def of_sensitivity(sensitivity: Sequence[AssumedEvasion]) -> list[Notice]:
    rates = [
        f"{assumed.evasion_rate:.0%}"
        for assumed in sensitivity
        if any(each.se is None for each in assumed.prevalence)
    ]
    message = (
        f"With {', '.join(rates)} evading, the prevalence is 0 or 1 or cannot be estimated, so it "
        "has no standard error in `sensitivity`. The answers may not allow that much evasion."
    )
    return [Notice(code="sensitivity_boundary", message=message)] if rates else []


def of_stray_rates(design: Discrete, strays: Sequence[StrayRate]) -> list[Notice]:
    if not strays:
        return []
    stray, where = strays[0], ""
    if isinstance(design, Grouped) and stray.group is not None:
        where = f" in group {quoted([list(design.matrices())[stray.group]])}"
    message = (
        f"{stray.observed:.1%} gave answer {quoted([design.answer_names[stray.answer]])}{where}, "
        f"but the design can only produce {stray.least:.1%} to {stray.most:.1%}. "
        f"{_likely_cause(design, stray)} Do not report the estimate until this is explained."
    )
    return [Notice(code="rate_out_of_range", message=message)]


def _likely_cause(design: Discrete, stray: StrayRate) -> str:
    swapped = len(design.answer_names) == 2 and stray.least <= 1 - stray.observed <= stray.most
    if design.evasive is None:
        evading = False
    else:
        evading = (stray.observed > stray.most) == (stray.answer == design.evasive)
    causes = []
    if swapped:
        causes.append(
            "the coding is swapped, as the rate fits with 0 and 1 exchanged (check the data's "
            "`mapping`)"
        )
    if evading:
        causes.append(
            "people give the safe answer even when the device tells them otherwise (see "
            "`sensitivity`)"
        )
    causes.append("the design's probabilities are not those that were used, or are exchanged")
    return f"Most likely {', or else '.join(causes)}."


def of_design(design: Discrete, overall: Estimate, tests: Sequence[HypothesisTest]) -> list[Notice]:
    warnings = []
    if isinstance(design, Crosswise | ExtendedCrosswise) and (overall.lower or 0) > 0.5:
        message = (
            "Most people are estimated to have the trait. Crosswise answers are coded both ways, "
            'and here 1 must be "the same". If it is "different", the prevalence is 1 minus this.'
        )
        warnings.append(Notice(code="check_coding", message=message))
    if design.nuisance == "cheaters":
        message = (
            "Cheaters reveal nothing of themselves, so the true prevalence lies between "
            "`prevalence` and `prevalence_with_cheaters`. Report both."
        )
        warnings.append(Notice(code="bounds_only", message=message))
    for test in tests:
        if test.name == "fit" and test.p_value is not None and test.p_value < _SIGNIFICANT:
            message = (
                f"The answers do not fit the design (p = {test.p_value:.2g}), so the prevalence "
                "may be biased. Some people may not have followed the instructions."
            )
            if "one_sayers" in type(design).model_fields and design.nuisance is None:
                message += (
                    " Try `one_sayers` in the design. If the design's groups truly differ, report "
                    "`moment`: it counts everybody alike, where `prevalence` leans to the groups "
                    "whose answers are most precise."
                )
            warnings.append(Notice(code="lack_of_fit", message=message))
        if test.statistic is None:
            message = (
                "Some answers are impossible unless people evade, so the statistic of the "
                "compliance test is infinite, and its p-value 0."
            )
            warnings.append(Notice(code="certain_evasion", message=message))
    return warnings

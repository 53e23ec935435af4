"""The warnings of an imputation. Each check gives the places where it applies, if any."""

from collections.abc import Iterator, Sequence

import numpy as np

from veilstat.analyses.imputation.groups import Group
from veilstat.analyses.imputation.surveys import SPECIAL_CODES, Survey
from veilstat.analyses.sampling import sampling_warnings
from veilstat.tables.names import listed
from veilstat_schemas.base import Notice
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.imputation_result import ImputationResult, Risk

_NOTABLE_SHARE = 0.05
_ROWS_FOR_DOMINANCE = 30
_POOR_PMSE_RATIO = 10

_MESSAGES = {
    "rows_not_imputed": "Some rows of the main survey were not imputed and are not in the files: "
    "{}. Fill in the missing values, or give them a category of their own, to include them.",
    "missing_counts_imputed": "{} rows have no count. They take no part in the models or the "
    "observed means, and get imputed counts like every other row with their covariates.",
    "possible_special_codes": f"A few counts are from {SPECIAL_CODES[0]} to {SPECIAL_CODES[1]}, "
    "in {}, and were taken as real. If they are codes, declare them in `missing_by_column`.",
    "perturbation_only": "There is no validation survey, so {} is perturbed but not corrected, and "
    "every corrected figure is null.",
    "validation_unweighted": "The main survey is weighted by {} and the validation survey is not. "
    "If it has weights too, name them in `validation_sampling`.",
    "in_house_only": "The corrected count was drawn from each row's own {}, so the files leak it, "
    "the more so when copies are averaged. Never release them.",
    "kept_columns": "The files hold {} unchanged. Check that these columns neither identify anyone "
    "nor give the count away.",
    "covariate_dropped": "These columns are constant or collinear, so the models leave them out: "
    "{}. The other columns carry their effect.",
    "level_not_in_validation": "The validation survey has no row with {}. The corrected counts of "
    "those respondents rest on the prior. Merge such a level with a similar one.",
    "covariate_not_in_validation": "The validation survey cannot tell the effect of {}, which "
    "rests on the prior. Leave the covariate out, or find a broader validation survey.",
    "outside_validation_range": "Part of the main survey has covariates outside the validation "
    "survey's range: {}. Their corrected counts are extrapolated.",
    "rare_level": "Under five respondents have {}, so their copies lean towards their own counts. "
    "Merge such a level with another before a release.",
    "not_comparable": "The two surveys differ in their covariates: {}. The models adjust for these "
    "covariates, but a difference in anything else would bias the corrected count.",
    "propensity_separated": "A level occurs in one survey only, so the propensity model has no "
    "finite coefficient for {}.",
    "poor_predictive_fit": "Data simulated from a model differ from the real counts in {}. Means "
    "are little affected, but do not use the copies to study those features.",
    "few_counts_dominate": "Three respondents carry over half of the variance of the mean in {}. "
    "Intervals may cover less often than they state. Check those counts, or top-code them.",
    "unstable_imputation": "The standard error is over half the mean for {}: a few draws dominate. "
    "Use the default priors, merge sparse categories, or use fewer covariates.",
    "no_degrees_of_freedom": "No stratum has two clusters in {}, so standard errors are null there "
    "and the models cannot allow for the clustering. Merge groups or strata.",
    "ratio_undefined": "A group's mean is 0 in some copy, so the {} ratio is null. Use the gap.",
    "correlation_capped": "The two Poisson means are too unequal for that correlation in {}. Those "
    "rows get the largest that is possible: see `dependence`.",
    "smallest_gap_is_noise": "The gap is smallest at a correlation of {}, but differs from the "
    "others by no more than Monte Carlo error. It is no reason to choose that correlation.",
    "information_loss": "The perturbed count is easy to tell from the real one in {}. Analyses of "
    "it may mislead: see `information_loss`.",
    "disclosure_risk": "The copies help to guess real counts, beyond the covariates, in {}. For a "
    "release use the joint draw, fewer covariates and larger groups.",
    "few_unique_rows": "Under five rows are unique on the covariates in {}, so the risk for such "
    "rows is null.",
}

Found = Iterator[tuple[str, Sequence[str]]]


def notices(
    request: ImputationRequest,
    surveys: Sequence[Survey],
    groups: Sequence[Group],
    result: ImputationResult,
) -> list[Notice]:
    found = [
        *_of_data(request, surveys),
        *_of_covariates(groups),
        *_of_models(result),
        *_of_copies(result),
    ]
    own = [
        Notice(code=code, message=_MESSAGES[code].format(listed(places)))
        for code, places in found
        if places
    ]
    return own + [
        Notice(code=notice.code, message=f"In the {survey.pointer[1:]} survey: {notice.message}")
        for survey in surveys
        for notice in sampling_warnings(survey.design)
    ]


def _of_data(request: ImputationRequest, surveys: Sequence[Survey]) -> Found:
    main = surveys[0]
    yield "in_house_only", [request.count] * (request.draw == "conditional")
    yield "rows_not_imputed", [f"{each.rows:,} ({each.reason})" for each in main.tally.dropped]
    missing = int(np.isnan(main.counts).sum())
    yield "missing_counts_imputed", [f"{missing:,}"] * bool(missing)
    suspect = [f"the {survey.pointer[1:]} survey" for survey in surveys if survey.suspect_codes]
    yield "possible_special_codes", suspect
    yield "perturbation_only", [request.count] * (request.validation is None)
    if request.weights and request.validation and not request.validation_sampling.weights:
        yield "validation_unweighted", [request.weights]
    yield "kept_columns", request.keep


def _of_covariates(groups: Sequence[Group]) -> Found:
    supports = [(group.name, group.support) for group in groups if group.support]
    yield "covariate_dropped", [f"{each} in {g.name}" for g in groups for each in g.encoded.dropped]
    yield (
        "level_not_in_validation",
        [f"{level} in {name}" for name, support in supports for level in support.absent_levels],
    )
    yield (
        "covariate_not_in_validation",
        [f"{term} in {name}" for name, support in supports for term in support.unidentified],
    )
    yield (
        "outside_validation_range",
        [
            f"{support.outside_share:.0%} of {name}"
            for name, support in supports
            if support.outside_share > _NOTABLE_SHARE
        ],
    )
    yield "rare_level", [f"{level} in {g.name}" for g in groups for level in g.rare_levels]


def _of_models(result: ImputationResult) -> Found:
    compared = [each for each in result.comparability if each.group is not None]
    yield "not_comparable", [str(each.group) for each in compared if not each.comparable]
    unbounded = (c.name for each in result.comparability for c in each.coefficients if c.se is None)
    yield "propensity_separated", list(dict.fromkeys(unbounded))
    models = [(f"{model.survey} survey, {model.group}", model) for model in result.models]
    misfits = (
        (place, " and ".join(check.name for check in model.checks if (check.p_value or 0) < 0.01))
        for place, model in models
    )
    yield "poor_predictive_fit", [f"{checks} ({place})" for place, checks in misfits if checks]
    yield (
        "few_counts_dominate",
        [
            f"{model.group} ({model.survey} survey)"
            for model in result.models
            if model.rows >= _ROWS_FOR_DOMINANCE and (model.top_variance_share or 0) > 0.5
        ],
    )


def _of_copies(result: ImputationResult) -> Found:
    yield (
        "unstable_imputation",
        [
            f"the {mean.name} of {mean.group}"
            for mean in result.pooling
            if (mean.se or 0) > 0.5 * (mean.estimate or 0)
        ],
    )
    yield (
        "no_degrees_of_freedom",
        [
            group.name
            for group in result.groups
            if any(
                mean and mean.se is None for mean in (group.observed_mean, group.validation_mean)
            )
        ],
    )
    yield "ratio_undefined", [each.source for each in result.contrasts if not each.ratio.estimate]
    capped = (each for each in result.dependence if each.capped_share)
    yield "correlation_capped", [f"{each.capped_share:.0%} of {each.group}" for each in capped]
    if result.sensitivity and result.sensitivity.smallest_gap_differs is False:
        smallest = (row for row in result.sensitivity.rows if row.smallest_gap)
        yield "smallest_gap_is_noise", [f"{row.correlation:g}" for row in smallest]
    losses = result.information_loss.pmse
    yield "information_loss", [x.group for x in losses if (x.pmse_ratio or 0) > _POOR_PMSE_RATIO]
    risks = result.disclosure_risk
    baselines = {(x.group, x.rows_considered): x for x in risks if x.guess_from == "covariates"}
    leaks = (x.group for x in risks if _leaks(x, baselines[x.group, x.rows_considered]))
    yield "disclosure_risk", list(dict.fromkeys(leaks))
    yield "few_unique_rows", [x.group for x in baselines.values() if x.exact_share is None]


def _leaks(attack: Risk, baseline: Risk) -> bool:
    """Whether a gain is both worth having and well beyond chance."""
    chance = 1 / np.sqrt(max(attack.rows, 1))
    gain = (attack.exact_share or 0) - (baseline.exact_share or 0)
    association = attack.partial_correlation or 0
    return bool(gain > max(0.05, 2 * chance) or association > max(0.1, 3.5 * chance))

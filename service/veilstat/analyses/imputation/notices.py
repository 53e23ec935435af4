"""The warnings of an imputation. Each check gives the places where it applies, if any."""

from collections.abc import Sequence

import numpy as np

from veilstat.analyses.imputation.families import Fitted
from veilstat.analyses.imputation.fitting import Imputed
from veilstat.analyses.imputation.surveys import Surveys
from veilstat.analyses.pooling import Found, raised
from veilstat.analyses.sampling import sampling_warnings
from veilstat.notices import imputation as entries
from veilstat.numerics.model_matrix import term_name
from veilstat.numerics.scaling import find_dependencies
from veilstat_schemas.base import Notice
from veilstat_schemas.data import EXCLUDED
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.imputation_result import ImputationResult, Risk

_NOTABLE_SHARE = 0.05
_ROWS_FOR_DOMINANCE, _FEW_DONORS = 30, 50
_POOR_PMSE_RATIO = 10


def notices(
    request: ImputationRequest,
    surveys: Surveys,
    imputed: Sequence[Imputed],
    result: ImputationResult,
) -> list[Notice]:
    found = [
        *_of_files(surveys, result),
        *_of_data(request, surveys),
        *_of_covariates(imputed, result),
        *_of_models(result),
        *_of_copies(result),
    ]
    of_designs = [
        notice.model_copy(update={"message": f"In the {survey.name} survey: {notice.message}"})
        for survey in surveys.both
        for notice in sampling_warnings(survey.design)
    ]
    return raised(found) + surveys.warnings + of_designs


def _of_files(surveys: Surveys, result: ImputationResult) -> Found:
    if result.in_house:
        yield entries.IN_HOUSE_ONLY, [result.count]
    if not result.guarded:
        yield entries.GUARDS_OFF, [result.count]
    yield entries.KEPT_COLUMNS, list(surveys.main.kept)
    kept = (each for each in result.columns if each.role == "kept")
    unknown = [each.name for each in kept if len(each.informs) < len(surveys.both)]
    yield entries.COLUMNS_NOT_IN_MODEL, unknown


def _of_data(request: ImputationRequest, surveys: Surveys) -> Found:
    main, validation = surveys.main, surveys.validation
    unasked = (each for each in main.tally.dropped if not each.reason.startswith(EXCLUDED))
    yield entries.ROWS_NOT_IMPUTED, [f"{each.rows:,} ({each.reason})" for each in unasked]
    if missing := np.isnan(main.values).sum():
        yield entries.MISSING_VALUES_IMPUTED, [f"{missing:,}"]
    if ungrouped := main.ungrouped.sum():
        yield entries.ROWS_WITHOUT_GROUP, [f"{ungrouped:,}"]
    if validation is None:
        yield entries.PERTURBATION_ONLY, [request.reported_name]
        return
    lacking = [name for name in main.covariates if name not in validation.covariates]
    yield entries.COVARIATE_ONLY_IN_MAIN, lacking
    if request.weights and not request.validation_sampling.weights:
        yield entries.VALIDATION_UNWEIGHTED, [request.weights]


def _of_covariates(imputed: Sequence[Imputed], result: ImputationResult) -> Found:
    dropped, absent, unknown, outside, rare = [], [], [], [], []
    for each in imputed:
        group, support = each.group.name, each.group.support
        dropped += [f"{name} in {group}" for name in each.reported.design.dropped]
        for survey, fitted in ("main", each.reported), ("validation", each.accurate):
            if fitted and result.guarded:
                rare += [f"{name} in {group} ({survey} survey)" for name in _rare_levels(fitted)]
        if support and each.accurate:
            absent += [f"{level} in {group}" for level in support.absent_levels]
            unknown += [f"{term} in {group}" for term in _unidentified_numbers(each.accurate)]
            if support.outside_share > _NOTABLE_SHARE:
                outside.append(f"{support.outside_share:.0%} of {group}")
    yield entries.COVARIATE_DROPPED, dropped
    yield entries.LEVEL_NOT_IN_VALIDATION, absent
    yield entries.COVARIATE_NOT_IN_VALIDATION, unknown
    yield entries.OUTSIDE_VALIDATION_RANGE, outside
    yield entries.RARE_LEVEL, rare


def _rare_levels(fitted: Fitted) -> list[str]:
    """The covariates' columns that the guards made constant among the donors."""
    problem = fitted.design.problem
    varied, varies = (np.ptp(x.donors.matrix, axis=0) > 0 for x in (problem, fitted.safe))
    lost = varied & ~varies & ~problem.screened & ~problem.reported
    return [fitted.design.coding.names[column] for column in np.flatnonzero(lost)]


def _unidentified_numbers(fitted: Fitted) -> list[str]:
    """Numeric terms and interactions that vary in the main survey alone."""
    problem, coding = fitted.design.problem, fitted.design.coding
    columns = (each.column for each in find_dependencies(problem.donors.matrix))
    named_elsewhere = problem.screened | (
        coding.indicators & [len(x.term) < 2 for x in coding.columns]
    )
    terms = (term_name(coding.columns[x].term) for x in columns if not named_elsewhere[x])
    return list(dict.fromkeys(terms))


def _of_models(result: ImputationResult) -> Found:
    compared = [each for each in result.comparability if each.group is not None]
    yield entries.NOT_COMPARABLE, [str(each.group) for each in compared if not each.comparable]
    unbounded = (c.name for each in result.comparability for c in each.coefficients if c.se is None)
    yield entries.PROPENSITY_SEPARATED, list(dict.fromkeys(unbounded))
    misfits, dominated, small = [], [], []
    is_number = result.variable_type in ("count", "continuous")
    for model in result.models:
        place = f"{model.group} ({model.survey} survey)"
        if failed := [check.name for check in model.checks if (check.p_value or 0) < 0.01]:
            misfits.append(f"{' and '.join(failed)} for {place}")
        if model.rows >= _ROWS_FOR_DOMINANCE and (model.top_variance_share or 0) > 0.5:
            dominated.append(place)
        if is_number and model.family == "donors" and model.rows < _FEW_DONORS:
            small.append(place)
    yield entries.FEW_DONORS, small
    yield entries.POOR_PREDICTIVE_FIT, misfits
    yield entries.FEW_VALUES_DOMINATE, dominated


def _of_copies(result: ImputationResult) -> Found:
    if result.variable_type == "count":
        unstable = (x for x in result.pooling if (x.se or 0) > 0.5 * (x.estimate or 0))
        yield entries.UNSTABLE_IMPUTATION, [f"the {x.name} of {x.group}" for x in unstable]
    lone = [
        group.name
        for group in result.groups
        if any(mean and mean.se is None for mean in (group.observed_mean, group.validation_mean))
    ]
    yield entries.GROUP_IN_ONE_CLUSTER, lone
    yield entries.RATIO_UNDEFINED, [x.source for x in result.contrasts if not x.ratio.estimate]
    capped = (each for each in result.dependence if each.capped_share)
    yield entries.CORRELATION_CAPPED, [f"{x.capped_share:.0%} of {x.group}" for x in capped]
    if result.sensitivity and result.sensitivity.smallest_gap_differs is False:
        smallest = (row for row in result.sensitivity.rows if row.smallest_gap)
        yield entries.SMALLEST_GAP_IS_NOISE, [f"{row.correlation:g}" for row in smallest]
    losses = result.information_loss.pmse
    poor = [each.group for each in losses if (each.pmse_ratio or 0) > _POOR_PMSE_RATIO]
    yield entries.INFORMATION_LOSS, poor
    risks, is_continuous = result.disclosure_risk, result.variable_type == "continuous"
    baselines = {(x.group, x.rows_considered): x for x in risks if x.guess_from == "covariates"}
    leaks = (
        x.group for x in risks if _leaks(x, baselines[x.group, x.rows_considered], is_continuous)
    )
    yield entries.DISCLOSURE_RISK, list(dict.fromkeys(leaks))
    yield entries.FEW_UNIQUE_ROWS, [x.group for x in baselines.values() if x.exact_share is None]


def _leaks(attack: Risk, baseline: Risk, is_continuous: bool) -> bool:
    """Whether a gain is both worth having and well beyond chance."""
    chance = 1 / np.sqrt(max(attack.rows, 1))
    gain = (attack.exact_share or 0) - (baseline.exact_share or 0)
    if is_continuous:
        gain = max(gain, (attack.close_share or 0) - (baseline.close_share or 0))
    association = attack.partial_correlation or 0
    return bool(gain > max(0.05, 2 * chance) or association > max(0.1, 3.5 * chance))

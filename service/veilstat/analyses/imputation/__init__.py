"""Imputation: from two surveys to corrected and perturbed copies, their report and their files."""

from dataclasses import asdict

from veilstat.analyses.context import Context
from veilstat.analyses.imputation import diagnostics, means, protection
from veilstat.analyses.imputation.fitting import (
    Streams,
    impute,
    require_affordable,
    specification_of,
)
from veilstat.analyses.imputation.groups import prepare_group
from veilstat.analyses.imputation.notices import notices
from veilstat.analyses.imputation.release import file_columns, file_names, files, keep_draws
from veilstat.analyses.imputation.surveys import read_main, read_validation, released_columns
from veilstat.analyses.sampling import sampling_summary
from veilstat.numerics.arrays import Progress
from veilstat.numerics.model_matrix import term_name
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.base import choose_seed
from veilstat_schemas.imputation import ImputationRequest, ImputationResult
from veilstat_schemas.terms import terms_of

__all__ = ["files", "run"]

_MOST_TRACES = 64
"""In the whole result, though each model has at least one."""


def run(request: ImputationRequest, context: Context) -> ImputationResult:
    seed, level, specification = choose_seed(request.seed), request.level, specification_of(request)
    main, validation = read_main(context.tables["/main"], request), None
    columns = released_columns(context.tables["/main"], request, main)
    if request.validation is not None:
        validation = read_validation(context.tables["/validation"], request, main)
    groups = [
        prepare_group(name, main, validation, request, specification.priors)
        for name in main.groups.levels
    ]
    compared = means.compared_groups(groups, request)
    require_affordable(groups, specification.schedule)
    comparability = list(diagnostics.comparability_of(groups, request))

    # In units of one imputation: the evaluation takes about one, and each further row a half.
    stages = _Stages(context.progress, 2 + len(request.sensitivity) / 2)
    imputed = [
        impute(group, request, Streams(seed, number), stages.next(1 / len(groups)))
        for number, group in enumerate(groups)
    ]
    sensitivity = means.sensitivity(
        imputed, compared, request, stages.next(len(request.sensitivity) / 2)
    )
    evaluating = stages.next(1)
    summaries = [means.group_means(each, level) for each in imputed]
    contrasts = compared and means.contrast_groups(
        imputed[compared[0]], imputed[compared[1]], level
    )
    evaluating(0.4)
    loss = protection.information_loss(imputed, [each.overlap for each in summaries], level)
    evaluating(0.8)
    manifest = keep_draws(context, request, main, columns, imputed)
    most_traces = max(1, _MOST_TRACES // (2 * len(groups)))
    result = ImputationResult(
        count=request.count,
        by=request.by,
        terms=[term_name(term) for term in terms_of(request.covariates)],
        seed=seed,
        level=level,
        draw=request.draw,
        correlation=request.correlation,
        nests=request.nests,
        copies_per_nest=request.copies_per_nest,
        priors=schema.PriorsUsed(**asdict(specification.priors)),
        widened=specification.widen,
        calibrated=specification.calibrate,
        rows=main.tally,
        validation_rows=validation and validation.tally,
        sampling=sampling_summary(request, main.design),
        validation_sampling=sampling_summary(
            request.validation_sampling, validation.design if validation else None
        ),
        groups=[summary.summary for summary in summaries],
        pooling=[mean for summary in summaries for mean in summary.pooling],
        contrasts=contrasts or [],
        comparability=comparability,
        models=[x for each in imputed for x in diagnostics.models_of(each, level, most_traces)],
        dependence=[x for each in imputed for x in diagnostics.dependence_of(each)],
        sensitivity=sensitivity,
        histograms=[x for each in imputed for x in protection.histogram_of(each)],
        information_loss=loss,
        disclosure_risk=[x for each in imputed for x in protection.risk_of(each)],
        columns=file_columns(request, columns, manifest),
        files=file_names(manifest),
        warnings=[],
    )
    warnings = notices(
        request, [main] if validation is None else [main, validation], groups, result
    )
    warnings += [warning for summary in summaries for warning in summary.warnings]
    return result.model_copy(update={"warnings": warnings})


class _Stages:
    """Shares out the progress of a job among stages that follow each other."""

    def __init__(self, progress: Progress, total: float) -> None:
        self._progress, self._total, self._reached = progress, total, 0.0

    def next(self, length: float) -> Progress:
        start = self._reached
        self._reached += length
        return lambda done: self._progress((start + done * length) / self._total)

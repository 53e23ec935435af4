"""Imputation: from two surveys to corrected and perturbed copies, their report and their files."""

from dataclasses import asdict, dataclass, replace

from veilstat.analyses.context import Context
from veilstat.analyses.imputation import diagnostics, means, protection
from veilstat.analyses.imputation.design_factor import design_factor
from veilstat.analyses.imputation.families import Fitter
from veilstat.analyses.imputation.fitting import Imputed, impute
from veilstat.analyses.imputation.groups import groups_of
from veilstat.analyses.imputation.notices import notices
from veilstat.analyses.imputation.plan import Streams, plan_of
from veilstat.analyses.imputation.release import files, in_house_files, keep_draws
from veilstat.analyses.imputation.surveys import Surveys, read_surveys
from veilstat.analyses.sampling import sampling_summary
from veilstat.numerics.arrays import Categorical, Progress, no_progress
from veilstat.numerics.model_matrix import term_name
from veilstat.releases.stored import VERSION
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.base import choose_seed
from veilstat_schemas.imputation import ImputationRequest, ImputationResult
from veilstat_schemas.terms import terms_of

__all__ = ["draw", "files", "in_house_files", "run"]

_MOST_TRACES = 64
"""In the whole result, though each model has at least one."""


@dataclass(frozen=True)
class Drawn:
    """The copies, before anything is measured on them."""

    seed: int
    streams: Streams
    surveys: Surveys
    fitter: Fitter
    compared: means.Compared
    imputed: list[Imputed]
    kept: list[str]
    """The kept columns, with the most closely associated first."""


def draw(request: ImputationRequest, context: Context, progress: Progress = no_progress) -> Drawn:
    seed, surveys = choose_seed(request.seed), read_surveys(context, request)
    groups = groups_of(surveys, request)
    compared = means.compared_groups(groups, request)
    fitter = Fitter.of(request, plan_of(request, surveys, groups))
    streams = Streams(seed).keyed_by(survey.values for survey in surveys.both)
    imputed, kept = impute(groups, surveys, request, fitter, streams, progress)
    return Drawn(seed, streams, surveys, fitter, compared, imputed, kept)


def run(request: ImputationRequest, context: Context) -> ImputationResult:
    # In units of one imputation: the evaluation takes about one, and each further row a half.
    stages = _Stages(context.progress, 2 + len(request.sensitivity) / 2)
    drawn, level = draw(request, context, stages.next(1)), request.level
    surveys, imputed, compared = drawn.surveys, drawn.imputed, drawn.compared
    main, validation = surveys.main, surveys.validation
    specification, plan = drawn.fitter.specification, drawn.fitter.plan
    sensitivity = means.sensitivity(
        imputed, compared, request, stages.next(len(request.sensitivity) / 2)
    )
    evaluating = stages.next(1)
    factor = design_factor(imputed)
    summaries = [means.group_means(each, level, factor) for each in imputed]
    contrasts = compared and means.contrast_groups(
        imputed[compared[0]], imputed[compared[1]], level, factor
    )
    evaluating(0.4)
    loss = protection.information_loss(imputed, [each.overlap for each in summaries], level)
    evaluating(0.8)
    columns, file_names = keep_draws(context, request, surveys, imputed, drawn.streams, factor)
    most_traces = max(1, _MOST_TRACES // (2 * len(imputed)))
    covariates = (each for survey in surveys.both for each in survey.covariates.values())
    levels = (x for each in covariates if isinstance(each, Categorical) for x in each.levels)
    result = ImputationResult(
        count=request.reported_name,
        variable_type=surveys.scale.type,
        categories=[schema.Category(code=x, label=y) for x, y in surveys.scale.legend.texts],
        linked=request.linked,
        validation_in_main=request.validation_in_main,
        by=request.by,
        terms=[term_name(term) for term in terms_of(request.covariates)],
        seed=drawn.seed,
        level=level,
        draw=request.draw,
        correlation=request.correlation,
        nests=plan.nests,
        copies_per_nest=plan.copies_per_nest,
        copies_in_files=plan.released,
        priors=schema.PriorsUsed(**asdict(specification.priors)) if specification else None,
        guarded=drawn.fitter.has_guards,
        widened=bool(specification and specification.widen),
        calibrated=bool(specification and specification.calibrate),
        rows=main.tally,
        validation_rows=validation and validation.tally,
        sampling=sampling_summary(request, main.design),
        design_factor=factor,
        design_factor_in_files=factor
        if set(request.replicate_names) <= set(surveys.released)
        else design_factor(imputed, replace(main.sample, replicates=None)),
        validation_sampling=sampling_summary(
            request.validation_sampling, validation.design if validation else None
        ),
        groups=[summary.summary for summary in summaries],
        pooling=[mean for summary in summaries for mean in summary.pooling],
        contrasts=contrasts or [],
        comparability=list(diagnostics.comparability_of(imputed, surveys, request)),
        models=[x for each in imputed for x in diagnostics.models_of(each, level, most_traces)],
        dependence=[]
        if request.linked
        else [x for y in imputed for x in diagnostics.dependence_of(y)],
        sensitivity=sensitivity,
        histograms=[x for each in imputed for x in protection.histogram_of(each)],
        information_loss=loss,
        disclosure_risk=[x for each in imputed for x in protection.risk_of(each, drawn.kept)],
        columns=columns,
        files=file_names,
        levels=list(dict.fromkeys(levels)),
        release_format=VERSION,
        warnings=[],
    )
    warnings = notices(request, surveys, imputed, result)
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

"""Imputation: from two surveys to corrected and perturbed copies, their report and their files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Literal

from veilstat.analyses.context import Context, File, Parts
from veilstat.analyses.imputation import diagnostics, means, protection
from veilstat.analyses.imputation.codebook import codebook
from veilstat.analyses.imputation.fitting import (
    Imputed,
    Streams,
    impute,
    require_affordable,
    specification_of,
)
from veilstat.analyses.imputation.groups import Group, Side, encode, prepare_group
from veilstat.analyses.imputation.notices import notices
from veilstat.analyses.imputation.surveys import (
    Survey,
    read_main,
    read_validation,
    released_columns,
)
from veilstat.analyses.sampling import sampling_summary
from veilstat.imputation import stored
from veilstat.imputation.copies import Counts
from veilstat.imputation.long_csv import stream_csv
from veilstat.imputation.stata import stata_names, stream_stata
from veilstat.numerics.arrays import Categorical, Progress, Variable
from veilstat.numerics.model_matrix import term_name
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.base import choose_seed
from veilstat_schemas.imputation import INDEX_COLUMNS, ImputationRequest, ImputationResult
from veilstat_schemas.terms import columns_in, terms_of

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
    comparability = list(_comparability(groups, request))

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
    loss = _information_loss(imputed, summaries, level)
    evaluating(0.8)
    manifest = _keep(context, request, main, columns, imputed)
    most_traces = max(1, _MOST_TRACES // (2 * len(groups)))
    stem = "in-house" if manifest.conditional else "release"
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
        columns=_file_columns(request, columns, manifest),
        files=[f"{stem}.csv", f"{stem}.dta", "codebook.txt"],
        warnings=[],
    )
    warnings = notices(
        request, [main] if validation is None else [main, validation], groups, result
    )
    warnings += [warning for summary in summaries for warning in summary.warnings]
    return result.model_copy(update={"warnings": warnings})


def files(result: ImputationResult, parts: Parts) -> dict[str, File]:
    table, stata, text = result.files
    return {
        table: File("text/csv; charset=utf-8", lambda: stream_csv(stored.Stored(parts))),
        stata: File("application/x-stata-dta", lambda: stream_stata(stored.Stored(parts))),
        text: File(
            "text/plain; charset=utf-8",
            lambda: iter([codebook(result).encode(errors="replace")]),
            row_level=False,
        ),
    }


class _Stages:
    """Shares out the progress of a job among stages that follow each other."""

    def __init__(self, progress: Progress, total: float) -> None:
        self._progress, self._total, self._reached = progress, total, 0.0

    def next(self, length: float) -> Progress:
        start = self._reached
        self._reached += length
        return lambda done: self._progress((start + done * length) / self._total)


def _comparability(
    groups: Sequence[Group], request: ImputationRequest
) -> Iterator[schema.Comparability]:
    first = groups[0]
    if first.validation is not None and len(groups) > 1:
        main, validation = Side.of(first.main.survey, None), Side.of(first.validation.survey, None)
        encoded = encode(main, validation, request)
        yield diagnostics.comparability_of(None, main, validation, encoded, request.level)
    for group in groups:
        if group.validation is not None:
            yield diagnostics.comparability_of(
                group.name, group.main, group.validation, group.encoded, request.level
            )


def _information_loss(
    imputed: Sequence[Imputed], summaries: Sequence[means.GroupMeans], level: float
) -> schema.InformationLoss:
    overlaps = [
        overlap
        for each, summary in zip(imputed, summaries, strict=True)
        for overlap in protection.overlaps_of(each, summary.overlap, level)
    ]
    return schema.InformationLoss(overlaps=overlaps, pmse=list(map(protection.pmse_of, imputed)))


def _keep(
    context: Context,
    request: ImputationRequest,
    main: Survey,
    columns: Mapping[str, Variable],
    imputed: Sequence[Imputed],
) -> stored.Manifest:
    corrected = [each.copies.corrected for each in imputed if each.copies.corrected is not None]
    copies: dict[stored.Imputed, Sequence[Counts]] = {"corrected": corrected} if corrected else {}
    copies["perturbed"] = [each.copies.perturbed for each in imputed]
    manifest = stored.Manifest(
        count=request.count,
        by=request.by,
        terms=[list(term) for term in terms_of(request.covariates)],
        imputed=list(copies),
        nests=request.nests,
        copies_per_nest=request.copies_per_nest,
        conditional=request.draw == "conditional",
        weights=request.weights,
    )
    frame = stored.Frame(main.ids, columns, main.counts, main.design)
    places = [each.group.main.places for each in imputed]
    context.kept.update(stored.store(manifest, frame, places, copies))
    return manifest


def _file_columns(
    request: ImputationRequest, columns: Mapping[str, Variable], manifest: stored.Manifest
) -> list[schema.FileColumn]:
    roles: dict[str, Literal["index", "covariate", "group", "kept", "corrected", "perturbed"]]
    roles = dict.fromkeys(INDEX_COLUMNS, "index")
    covariates = columns_in(request.covariates).values()
    for name in columns:
        roles[name] = (
            "covariate" if name in covariates else "group" if name == request.by else "kept"
        )
    roles.update(zip(manifest.imputed_names, manifest.imputed, strict=True))
    return [
        schema.FileColumn(
            name=name,
            stata_name=stata_name,
            role=role,
            type="text" if isinstance(columns.get(name), Categorical) else "number",
        )
        for (name, role), stata_name in zip(roles.items(), stata_names(list(roles)), strict=True)
    ]

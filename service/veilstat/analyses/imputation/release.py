"""The row-level output: keeping the draws, and the files that are made from them."""

from collections.abc import Mapping, Sequence
from typing import Literal

from veilstat.analyses.context import Context, File, Parts
from veilstat.analyses.imputation.codebook import codebook
from veilstat.analyses.imputation.fitting import Imputed
from veilstat.analyses.imputation.surveys import Survey
from veilstat.imputation import stored
from veilstat.imputation.copies import Counts
from veilstat.imputation.long_csv import stream_csv
from veilstat.imputation.stata import stata_names, stream_stata
from veilstat.numerics.arrays import Categorical, Variable
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.imputation import INDEX_COLUMNS, ImputationRequest, ImputationResult
from veilstat_schemas.terms import columns_in, terms_of


def keep_draws(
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
        skewness={x.group.name: x.group.accurate.skewness for x in imputed if x.group.accurate},
    )
    frame = stored.Frame(main.ids, columns, main.counts, main.design)
    places = [each.group.main.places for each in imputed]
    context.kept.update(stored.store(manifest, frame, places, copies))
    return manifest


def file_columns(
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


def file_names(manifest: stored.Manifest) -> list[str]:
    stem = "in-house" if manifest.conditional else "release"
    return [f"{stem}.csv", f"{stem}.dta", "codebook.txt"]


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

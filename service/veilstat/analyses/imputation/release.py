"""The row-level output: keeping the draws, and the files that are made from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files as resources

import numpy as np

from veilstat.analyses.context import Context, File, Parts
from veilstat.analyses.imputation.columns import legend_of
from veilstat.analyses.imputation.fitting import Imputed
from veilstat.analyses.imputation.plan import Stream, Streams
from veilstat.analyses.imputation.surveys import Surveys
from veilstat.imputation.family import Values
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable
from veilstat.numerics.grouping import renumber
from veilstat.releases import codebook, codebook_format_2, stored
from veilstat.releases.legend import Legend
from veilstat.releases.long_csv import stream_csv, stream_key
from veilstat.releases.stata import stata_names, stream_stata
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.imputation import INDEX_COLUMNS, ImputationRequest, ImputationResult
from veilstat_schemas.terms import terms_of

KEY_FILE, SCRIPT_FILE = "in-house-key.csv", "pool.R"
_CSV, _TEXT = "text/csv; charset=utf-8", "text/plain; charset=utf-8"


def keep_draws(
    context: Context,
    request: ImputationRequest,
    surveys: Surveys,
    imputed: Sequence[Imputed],
    streams: Streams,
    design_factor: float | None,
) -> tuple[list[schema.FileColumn], list[str]]:
    """Gives the files' columns and their names."""
    main, table = surveys.main, context.tables["/main"]
    manifest = replace(_manifest(request, surveys, imputed), design_factor=design_factor)
    in_house = request.linked or request.draw == "conditional"
    rng = streams.keyed_by(surveys.released.values())(Stream.ORDER)
    order = np.arange(len(main.ids)) if in_house else rng.permutation(len(main.ids))
    fresh = _design_columns(request, surveys, rng)
    kept = set(main.kept)
    before = {name: each for name, each in surveys.released.items() if name not in kept}
    columns = before | fresh | surveys.released

    of_design = set(request.sampling_columns().values()) - {request.by, *main.covariates}
    legends = {
        name: legend_of(table.of_sampling() if name in of_design else table, name, column)
        for name, column in surveys.released.items()
    }
    for name, kind in zip(manifest.imputed_names, manifest.imputed, strict=True):
        label = surveys.scale.legend.label
        legends[name] = replace(surveys.scale.legend, label=label and f"{kind.title()}: {label}")
    frame = stored.Frame(
        main.ids if in_house else np.arange(1, len(order) + 1),
        main.ids[order],
        {name: column[order] for name, column in columns.items()},
        {name: legend for name, legend in legends.items() if legend != Legend("", (), (), [])},
        None if main.design is None else main.design[order],
    )
    positions = np.argsort(order)
    places = [positions[each.group.drawn.places] for each in imputed]
    copies: dict[stored.Imputed, list[Values]] = {
        "corrected": [x.copies.corrected for x in imputed if x.copies.corrected is not None],
        "perturbed": [each.copies.perturbed for each in imputed],
    }
    context.kept.update(
        stored.store(manifest, frame, places, {x: copies[x] for x in manifest.imputed})
    )
    stem = "in-house" if in_house else "release"
    names = [f"{stem}.csv", f"{stem}.dta", "codebook.txt", SCRIPT_FILE]
    return _file_columns(request, surveys, columns, legends, manifest), names


def _design_columns(
    request: ImputationRequest, surveys: Surveys, rng: np.random.Generator
) -> dict[str, Variable]:
    """Strata and clusters under fresh codes, unless the request releases them as they are."""
    sample = surveys.main.sample

    def recoded(codes: Ints) -> Floats:
        numbers, distinct = renumber(codes)
        return np.asarray(rng.permutation(len(distinct))[numbers] + 1, float)

    design = (request.strata, sample.strata), (request.clusters, sample.clusters)
    return {
        name: recoded(codes)
        for name, codes in design
        if name and codes is not None and name not in surveys.released
    }


def _manifest(
    request: ImputationRequest, surveys: Surveys, imputed: Sequence[Imputed]
) -> stored.Manifest:
    plan, fits = imputed[0].plan, {}
    informed: dict[stored.Imputed, list[str]] = {}
    partly: dict[stored.Imputed, list[str]] = {}
    fits["corrected"] = [each.accurate for each in imputed if each.accurate]
    fits["perturbed"] = [each.reported for each in imputed]
    kinds: list[stored.Imputed] = (
        ["corrected", "perturbed"] if surveys.validation else ["perturbed"]
    )
    for kind, survey in zip(kinds, reversed(surveys.both), strict=True):
        kept = [set(each.design.kept) for each in fits[kind]]
        terms = [
            term for term in terms_of(request.covariates) if set(term) <= set(survey.covariates)
        ]
        covariates = {name for term in terms for name in term}
        informed[kind] = sorted(covariates | set.intersection(*kept))
        partly[kind] = sorted(set.union(*kept) - set.intersection(*kept))
    return stored.Manifest(
        count=request.reported_name,
        by=request.by,
        terms=[list(term) for term in terms_of(request.covariates)],
        imputed=kinds,
        nests=plan.nests,
        copies_per_nest=plan.copies_per_nest,
        conditional=request.linked or plan.conditional,
        weights=request.weights,
        variable_type=surveys.scale.type,
        limits=[None if np.isinf(each) else float(each) for each in surveys.scale.limits],
        corrected_rule=imputed[0].rule,
        copies_in_files=plan.released,
        informed_by=informed,
        partly_informed_by=partly,
        filtered_on=list(request.main.where),
    )


def _file_columns(
    request: ImputationRequest,
    surveys: Surveys,
    columns: dict[str, Variable],
    legends: dict[str, Legend],
    manifest: stored.Manifest,
) -> list[schema.FileColumn]:
    roles: dict[str | None, schema.Role] = {request.strata: "strata", request.clusters: "clusters"}
    roles |= dict.fromkeys(surveys.main.kept, "kept")
    roles |= {request.weights: "weights", request.by: "group"}
    roles |= dict.fromkeys(surveys.main.covariates, "covariate")
    roles |= dict.fromkeys(INDEX_COLUMNS, "index")
    roles.update(zip(manifest.imputed_names, manifest.imputed, strict=True))
    names = [*INDEX_COLUMNS, *columns, *manifest.imputed_names]
    informed = {kind: manifest.informing(kind) for kind in manifest.imputed}
    return [
        schema.FileColumn(
            name=name,
            stata_name=stata_name,
            role=roles[name],
            type="text"
            if isinstance(columns.get(name), Categorical) or legends.get(name, Legend()).texts
            else "number",
            informs=[kind for kind, own in informed.items() if name in own],
            partly_informs=[x for x, own in manifest.partly_informed_by.items() if name in own],
        )
        for name, stata_name in zip(names, stata_names(names), strict=True)
    ]


def files(result: ImputationResult, parts: Parts) -> dict[str, File]:
    table, stata, text = result.files[:3]
    names = [column.stata_name for column in result.columns]
    is_current = result.release_format >= 3

    def written() -> Iterator[bytes]:
        module = codebook if is_current else codebook_format_2
        yield module.codebook(result).encode(errors="replace")

    def script() -> Iterator[bytes]:
        yield resources("veilstat.releases").joinpath(SCRIPT_FILE).read_bytes()

    found = {
        table: File(_CSV, lambda: stream_csv(stored.Stored(parts))),
        stata: File("application/x-stata-dta", lambda: stream_stata(stored.Stored(parts), names)),
        text: File(_TEXT, written, row_level=False),
    }
    if is_current:
        found[SCRIPT_FILE] = File(_TEXT, script, row_level=False)
    return found


def in_house_files(result: ImputationResult, parts: Parts) -> dict[str, File]:
    """Those that are given out by name alone, so that nobody ships them with the rest."""
    if result.release_format < 3:
        return {}
    return {KEY_FILE: File(_CSV, lambda: stream_key(stored.Stored(parts)))}

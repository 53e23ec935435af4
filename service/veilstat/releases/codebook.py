"""The text that goes with the files. It is released too, so it holds no seed and no real value."""

from collections.abc import Iterator
from textwrap import fill

from veilstat_schemas.data import EXCLUDED
from veilstat_schemas.imputation_result import FileColumn, ImputationResult

_INDEX = {
    ".imp": "the copy; in block 0 the imputed columns and .nest are empty",
    ".nest": "the draw of the model's parameters that the copy comes from",
}
_ROLES = {
    "covariate": "covariate, as reported",
    "group": "group with models of its own, as reported",
    "weights": "sampling weight",
    "strata": "stratum, under a fresh code",
    "clusters": "first-stage cluster, under a fresh code",
    "kept": "as reported",
    "corrected": "drawn from a model of the validation survey's accurate values",
    "perturbed": "drawn from a model of the main survey's reported values",
}


def codebook(result: ImputationResult) -> str:
    return "\n\n".join(_paragraphs(result)) + "\n"


def _paragraphs(result: ImputationResult) -> Iterator[str]:
    yield f"CODEBOOK (veilstat {result.engine_version})"
    if result.in_house:
        yield fill(
            "IN-HOUSE ONLY. DO NOT RELEASE. Each corrected value rests on the row's own report, "
            "and the copies give much of that report away."
        )
    yield fill(
        f"The files hold {result.rows.used:,} respondents in long form: block 0, then "
        f"{result.released_copies} copies."
        + ("" if result.in_house else " The imputed values are random draws, not answers.")
    )
    if any(each.reason.startswith(EXCLUDED) for each in result.rows.dropped):
        yield fill(
            "They are a chosen part of the survey's respondents, and describe that part only."
        )
    yield "COLUMNS (the Stata name in brackets)"
    yield "\n".join(
        f"- {column.name!r} [{column.stata_name}], {column.type}: {_role(column, result)}"
        for column in result.columns
    )
    if result.categories:
        yield "The imputed categories, from lowest to highest, and their numbers in a mean:"
        yield "\n".join(f"- {each.code:g}: {each.label!r}" for each in result.categories)
    yield fill(
        "In the CSV file an empty cell is missing, and a text that a spreadsheet would take for a "
        "formula has one apostrophe put before it."
    )
    yield "MODELS"
    yield "\n".join(
        [
            f"- terms: {', '.join(map(repr, result.terms)) or 'none'}",
            *(f"- {each.group!r}, {each.survey} survey: {each.family}" for each in result.models),
            *([f"- assumed correlation: {result.correlation:g}"] if result.dependence else []),
        ]
    )
    yield from _scope(result)
    yield from _rules(result)
    yield from _reading(result)


def _role(column: FileColumn, result: ImputationResult) -> str:
    if column.name != ".id":
        return _INDEX[column.name] if column.role == "index" else _ROLES[column.role]
    if result.in_house:
        return "the respondent's row in the main survey, from 1"
    return "the respondent's place in this file, whose rows are shuffled"


def _scope(result: ImputationResult) -> Iterator[str]:
    yield "WHAT THE COPIES KNOW NOTHING OF"
    yield fill(
        "An imputed column is related to other columns only through those in its models. An "
        "analysis against a column that is listed below, or that is joined on, may find a false "
        "zero. To study one, the data's owner must impute again with it among the covariates."
    )
    if result.in_house:
        yield fill("The corrected values keep such associations, weakened, through the report.")
    others = [
        each for each in result.columns if each.role not in ("index", "corrected", "perturbed")
    ]
    lines = []
    for imputed in (each for each in result.columns if each.role in ("corrected", "perturbed")):
        partly = [each.name for each in others if imputed.role in each.partly_informs]
        unknown = [x.name for x in others if imputed.role not in x.informs + x.partly_informs]
        listing = ", ".join(map(repr, unknown)) or "no column of these files"
        lines.append(f"- {imputed.name!r} knows nothing of: {listing}")
        if partly:
            lines.append(f"  and in some groups nothing of: {', '.join(map(repr, partly))}")
    yield "\n".join(lines)


def _rules(result: ImputationResult) -> Iterator[str]:
    copies, each = result.released_copies, result.copies_per_nest
    yield "POOLING"
    design = ", with the weights, strata and clusters above," if result.sampling else ","
    if result.sampling and result.sampling.replicates:
        design = ", with the weights and any replicate weights,"
        yield fill(
            f"The survey has {result.sampling.replicates.count:,} replicate weights, of the type "
            f"{result.sampling.replicates.type}. "
            "They are in the files only if they are listed above."
        )
    yield fill(
        "Analyse each copy"
        + design
        + " and let u be the mean of the squared standard errors. mice's pool() and Stata's mi "
        "estimate apply Rubin's rule to every column: use them only where it is named below. "
        "pool.R and veilstat's POST /v1/pooling apply each of these rules."
    )
    if result.validation_in_main:
        yield (
            f"Corrected values: rule rubin, m = {copies} independent copies.\n"
            "  b = variance of the estimates, T = u + (1 + 1/m) b"
        )
    elif result.validation_rows is not None:
        yield (
            f"Corrected values: rule reiter_2008, m = {copies // each} nests of "
            f"n = {each} copies.\n"
            "  b = variance of the nests' mean estimates, w = mean variance within nests\n"
            "  T = u + (1 + 1/m) b - (1 + 1/n) w\n"
            "  df = 1 / [((1 + 1/m) b / T)^2 / (m - 1) + ((1 + 1/n) w / T)^2 / (m (n - 1))]\n"
            "  If T is not positive, use (1 + 1/m) b with m - 1 df. Raise df to at least 4."
        )
    yield (
        f"Perturbed values: rule reiter_2003, m = {copies} independent copies (ignore .nest).\n"
        "  b = variance of the estimates, T = u + b/m, df = (m - 1) (1 + m u / b)^2"
    )
    if factor := result.design_factor_in_files:
        yield fill(
            f"For perturbed values, first multiply u by the design factor, {factor:g}. It stands "
            "for the clusters, of which the copies show nothing. pool.R takes it as design_factor."
        )


def _reading(result: ImputationResult) -> Iterator[str]:
    """A column's name is a user's text, so R finds it by its place, and Stata by its legal form."""
    table, stata = result.files[:2]
    copy, nest, respondent = (column.stata_name for column in result.columns[:3])
    imputed = [each for each in result.columns if each.role in ("corrected", "perturbed")]
    rule = result.corrected_rule if imputed[0].role == "corrected" else "reiter_2003"
    place = len(result.columns) - len(imputed) + 1
    outcome, of = f"copy[[{place}]]", ""
    if result.categories:
        outcome, of = f"I(as.integer({outcome}) == 1)", ", as the share in R's first level"
    factor = result.design_factor_in_files if rule == "reiter_2003" else None
    option = f", design_factor = {factor:g}" if factor else ""
    varying = " ".join([nest, *(each.stata_name for each in imputed)])
    yield "READING THE FILES"
    yield (
        'R:      source("pool.R")\n'
        f'        long <- read_copies("{table}")\n'
        f"        # The unweighted mean of column {place}{of}:\n"
        f'        pool_copies(long, function(copy) lm({outcome} ~ 1), "{rule}"{option})\n'
        "        # For mice, which is slow with this many copies:\n"
        f'        # mice::as.mids(read.csv("{table}", na.strings = "", stringsAsFactors = TRUE))\n'
        f'Stata:  use "{stata}"\n'
        f"        mi import flong, m({copy}) id({respondent}) imputed({varying}) clear"
    )

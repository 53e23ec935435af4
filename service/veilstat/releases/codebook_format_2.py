"""The codebook of an imputation that was stored in format 1 or 2. Its text never changes."""

from collections.abc import Iterator
from textwrap import fill

from veilstat_schemas.imputation_result import ImputationResult

_INDEX = {
    ".imp": "the copy; in block 0 the imputed columns and .nest are empty",
    ".nest": "the draw of the model's parameters that the copy comes from",
    ".id": "the respondent's row in the main survey, from 1",
}
_ROLES = {
    "covariate": "covariate, as reported",
    "group": "group with models of its own, as reported",
    "kept": "as reported; in no model",
    "corrected": "drawn from a model of the validation survey's accurate count",
    "perturbed": "drawn from a model of the main survey's reported count",
}


def codebook(result: ImputationResult) -> str:
    return "\n\n".join(_paragraphs(result)) + "\n"


def _paragraphs(result: ImputationResult) -> Iterator[str]:
    copies = result.nests * result.copies_per_nest
    yield f"CODEBOOK (veilstat {result.engine_version})"
    if result.draw == "conditional":
        yield fill(
            "IN-HOUSE ONLY. DO NOT RELEASE. The corrected count was drawn given each row's own "
            "reported count, and the mean over the copies gives much of that count away."
        )
    yield fill(
        f"The files hold {result.rows.used:,} respondents in long form: block 0, then {copies} "
        "copies. The imputed values are random draws. None is a respondent's own answer."
    )
    yield "COLUMNS (the Stata name in brackets)"
    yield "\n".join(
        f"- {column.name!r} [{column.stata_name}], {column.type}: "
        + (_INDEX[column.name] if column.role == "index" else _ROLES[column.role])
        for column in result.columns
    )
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
    yield fill(_scope(result))
    if result.sampling is not None:
        yield fill(
            "The survey has weights, strata or clusters, and each copy's analysis needs them. They "
            "are in the files only if they are among the columns above."
        )
    yield from _rules(result, copies)
    yield from _reading(result)


def _scope(result: ImputationResult) -> str:
    if result.draw == "conditional":
        return (
            "The corrected count keeps its association with other columns only in weakened form. "
            "The perturbed count keeps none beyond the terms and groups above."
        )
    return (
        "The imputed counts are unrelated to anything but the terms and groups above. An analysis "
        "against any other column, kept or joined on, finds a false zero. To study such a column, "
        "the data's owner must impute again with it among the covariates."
    )


def _rules(result: ImputationResult, copies: int) -> Iterator[str]:
    yield "POOLING"
    yield fill(
        "Analyse each copy, and let u be the mean of the squared standard errors. Do not use "
        "mice's pool() or Stata's mi estimate: they apply Rubin's rule, which is wrong here. "
        "veilstat's POST /v1/pooling applies the right ones."
    )
    if result.validation_rows is not None:
        yield (
            f"Corrected count: rule reiter_2008, m = {result.nests} nests of "
            f"n = {result.copies_per_nest} copies.\n"
            "  b = variance of the nests' mean estimates, w = mean variance within nests\n"
            "  T = u + (1 + 1/m) b - (1 + 1/n) w\n"
            "  df = 1 / [((1 + 1/m) b / T)^2 / (m - 1) + ((1 + 1/n) w / T)^2 / (m (n - 1))]\n"
            "  If T is not positive, use (1 + 1/m) b with m - 1 df. Raise df to at least 4."
        )
    yield (
        f"Perturbed count: rule reiter_2003, m = {copies} independent copies (ignore .nest).\n"
        "  b = variance of the estimates, T = u + b/m, df = (m - 1) (1 + m u / b)^2"
    )
    yield fill(
        "Synthetic counts often have lighter tails than real ones. The standard error of the mean "
        "in a perturbed copy is this multiple of the real one. For a mean, divide u by its square:"
    )
    yield "\n".join(
        f"- {group.name!r}: {ratio:.2f}"
        for group in result.groups
        if (ratio := group.synthetic_se_ratio) is not None
    )


def _reading(result: ImputationResult) -> Iterator[str]:
    table, stata = result.files[:2]
    varying = (
        column.stata_name
        for column in result.columns
        if column.role in ("corrected", "perturbed") or column.name == ".nest"
    )
    yield "READING THE FILES"
    yield (
        f'R:      long <- read.csv("{table}", na.strings = "", stringsAsFactors = TRUE)\n'
        "        sets <- mice::as.mids(long)\n"
        f'Stata:  use "{stata}"\n'
        f"        mi import flong, m(imp) id(id) imputed({' '.join(varying)}) clear"
    )

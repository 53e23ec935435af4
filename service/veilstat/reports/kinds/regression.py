"""The report of a regression with randomized responses."""

from collections.abc import Sequence

from veilstat.reports.document import (
    Column,
    Report,
    Section,
    Table,
    estimate_columns,
    record,
    records,
)
from veilstat.reports.figures import Axis, Figure, forest_of
from veilstat.reports.kinds.regression_text import (
    MODELS,
    caution,
    change_in_points,
    finding,
    is_share,
    methods,
    sample,
)
from veilstat.reports.methods import design_table
from veilstat.reports.wording import (
    Style,
    capitalised,
    fixed,
    listed,
    named,
    number,
    p_value,
    percent,
    plain,
    sentences,
    short_percent,
)
from veilstat_schemas.regression import RegressionRequest, RegressionResult
from veilstat_schemas.regression_result import Coefficient, MarginalEffect, Quantity

_NULLS = (
    "there is no finite value, as at a boundary or an open end of an interval; see the warnings"
)
_TESTS = {
    "maximum_likelihood": "Likelihood-ratio",
    "penalised": "Penalised likelihood-ratio",
    "linear": "Least-squares",
}
_SCALES = {
    "logit": "log odds",
    "probit": "probit",
    "cloglog": "complementary log-log",
    "identity": "change in the chance",
}


def describe(request: RegressionRequest, result: RegressionResult) -> Report:
    responses = [request.response] if isinstance(request.response, str) else request.response
    names = responses if len(result.designs) > 1 else [", ".join(responses)]
    terms = result.coefficients + result.trait_coefficients + result.noncompliance_coefficients
    return Report(
        title=capitalised(MODELS[result.model]),
        subject=f"{listed(map(named, responses), 3)} · {sample(request, result)}",
        result=result,
        caution=caution(result),
        finding=finding(request, result),
        sections=[
            Section("Coefficients", [_coefficient_figure(result), *_coefficient_tables(result)]),
            Section("Marginal effects", [_effect_figure(request, result), *_effects(result)]),
            Section(
                "Prevalence" + " and non-compliance" * bool(result.noncompliance), _shares(result)
            ),
            Section("Model", [_tests(result), _fit(result), *_further_tables(result)]),
            Section("Design", [design_table(zip(names, result.designs, strict=False))]),
        ],
        methods=methods(request, result),
        labels=[
            *result.reference_levels.values(),
            *(level for each in terms for level in each.levels.values()),
        ],
    )


def _scale(result: RegressionResult) -> str:
    outcomes = {"linear_outcome": "the outcome’s units", "logistic_outcome": "log odds"}
    return outcomes.get(result.model, _SCALES[result.link])


def _coefficient_figure(result: RegressionResult) -> Figure:
    equations: dict[str, list[Coefficient]] = {}
    for each in result.coefficients:
        if each.term is not None:
            equations.setdefault(each.equation or "", []).append(each)
    axis = Axis(f"Coefficient ({_scale(result)})")
    open_ended = any(None in (c.lower, c.upper) for own in equations.values() for c in own)
    return Figure(
        sentences(
            f"Coefficients with {short_percent(result.level)} intervals, each in its predictor’s "
            "own units.",
            open_ended and "A dotted line is an interval with no end on that side.",
        ),
        [forest_of(own, axis, 0, title=equation) for equation, own in equations.items()],
        across=1 if len(equations) == 1 else 2,
    )


def _table(
    name: str,
    title: str,
    quantities: Sequence[Quantity],
    level: float,
    style: Style = number,
    *,
    note: str = "",
    headline: bool = False,
) -> Table:
    rows = records(quantities)
    mixed = any(each.interval != "wald" for each in quantities)
    fields = rows[0] if rows else {}
    columns = [
        Column("name", "Term" if "term" in fields else "Quantity"),
        *estimate_columns(level, style),
        Column("interval", "Interval" if mixed else None),
    ]
    if "p_value" in fields:
        columns.append(Column("p_value", "p", p_value))
    columns += [Column(key) for key in ("equation", "term", "change") if key in fields]
    if "of" in fields:
        columns.insert(0, Column("of", "Of" if len({row["of"] for row in rows}) > 1 else None))
    return Table(name, title, columns, rows, note=note, nulls=_NULLS, headline=headline)


def _coefficient_tables(result: RegressionResult) -> list[Table]:
    references = listed(
        (f"{named(level)} for {named(name)}" for name, level in result.reference_levels.items()), 20
    )
    note = sentences(
        result.estimator == "penalised" and "The estimates are penalised.",
        "p is that of Wald’s test.",
        references and f"Reference levels: {references}.",
    )
    title = f"Coefficients ({_scale(result)})"
    return [
        _table("coefficients", title, result.coefficients, result.level, note=note, headline=True),
        _table("odds_ratios", "Odds ratios", result.odds_ratios, result.level),
    ]


def _effect_figure(request: RegressionRequest, result: RegressionResult) -> Figure:
    targets: dict[str, list[MarginalEffect]] = {}
    for each in result.marginal_effects:
        targets.setdefault(each.of, []).append(each)
    panels = [
        forest_of(
            own,
            Axis("Change, in percentage points", percent=True)
            if is_share(request, target)
            else Axis("Change in the outcome"),
            0,
            title=target * (len(targets) > 1),
        )
        for target, own in targets.items()
    ]
    return Figure(
        f"Average marginal effects with {short_percent(result.level)} intervals: the mean change "
        "for one more unit of a number, or for a level against its reference.",
        panels,
        across=1 if len(panels) == 1 else 2,
    )


def _effects(result: RegressionResult) -> list[Table]:
    effects, predictions = result.marginal_effects, result.predictions
    shares = result.model != "linear_outcome"
    title = "Average marginal effects" + ", in percentage points" * shares
    means = "Predicted means, if every respondent had these values"
    return [
        _table(
            "marginal_effects", title, effects, result.level, change_in_points if shares else number
        ),
        _table("predictions", means, predictions, result.level, percent if shares else number),
    ]


def _shares(result: RegressionResult) -> list[Table]:
    level, rates = result.level, result.noncompliance_coefficients
    shares = [*result.prevalence, *result.noncompliance]
    regression = _table("noncompliance", "The regression of the rate (log odds)", rates, level)
    return [
        _table("prevalence", "Means over the sample", shares, level, percent, headline=True),
        regression if len(rates) > 1 else regression.download_only(),
    ]


def _further_tables(result: RegressionResult) -> list[Table]:
    trait = f"The regression of the true status ({_SCALES[result.link]})"
    pairs = "Log odds ratios between the traits, given all else"
    variation = [each.model_copy(update={"name": plain(each.name)}) for each in result.variation]
    return [
        _table("trait_coefficients", trait, result.trait_coefficients, result.level),
        _table("associations", pairs, result.associations, result.level),
        _table("variation", "Variation", variation, result.level, headline=True),
    ]


def _tests(result: RegressionResult) -> Table:
    adjusted = any(each.method == "rao_scott" for each in result.tests)
    return Table(
        "tests",
        f"{_TESTS[result.estimator]} tests of each term"
        + ", with Rao and Scott’s correction" * adjusted,
        [
            Column("part", "Regression of"),
            Column("term", "Term"),
            Column("statistic", "Statistic", fixed(2)),
            Column("df", "df"),
            Column("p_value", "p", p_value),
            Column("method"),
        ],
        records(result.tests),
        nulls="the model without the term did not converge, or the fit is a step",
        headline=True,
    )


def _fit(result: RegressionResult) -> Table:
    return Table(
        "fit",
        "Fit",
        [
            Column("people"),
            Column("n", "Responses"),
            Column("groups", "Groups", optional=True),
            Column("estimator"),
            Column("log_likelihood", "Log-likelihood", fixed(2)),
            Column("aic", "AIC", fixed(1)),
            Column("bic", "BIC", fixed(1)),
            Column("boundary", "On the boundary"),
            Column("identified", "Identified"),
        ],
        [record(result)],
        nulls="only an unweighted maximum likelihood has an AIC and a BIC",
    )

"""The report of a regression with randomized responses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    baseline,
    caution,
    finding,
    is_share,
    methods,
    sample,
)
from veilstat.reports.kinds.regression_units import readable, terms_in
from veilstat.reports.lists import list_sections
from veilstat.reports.methods import design_table
from veilstat.reports.terms import Terms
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
    points,
    sentences,
    short_percent,
)
from veilstat_schemas.regression import RegressionRequest, RegressionResult
from veilstat_schemas.regression_result import Coefficient, MarginalEffect, Quantity

_NULLS = (
    "there is no finite value, as at a boundary or an open end of an interval; see the warnings"
)
_P_VALUES = "p is that of Wald’s test, or beside a slope’s profile interval the profile’s own."
_UNITS = "“Per” gives a number’s step here. In the downloads every step is 1."
_TWO_MODELS = (
    "The marginal effects and the finding come from the linear model, so a predictor may be clear "
    "in one of the two and not in the other."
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


@dataclass(frozen=True)
class _Tables:
    result: RegressionResult
    shown: RegressionResult
    units: str
    """The note on the steps of the numbers."""

    def of(
        self,
        field: str,
        title: str,
        style: Style = number,
        *,
        note: str = "",
        headline: bool = False,
    ) -> Table:
        """One of the result's lists of coefficients or effects."""
        own = getattr(self.result, field)
        has_p = field != "marginal_effects" and any(each.p_value is not None for each in own)
        note = sentences(has_p and _P_VALUES, note, self.units)
        table = _table(field, title, own, self.result.level, style, note=note, headline=headline)
        return replace(table, chosen=records(getattr(self.shown, field)))


def describe(request: RegressionRequest, result: RegressionResult) -> Report:
    responses = [request.response] if isinstance(request.response, str) else request.response
    names = responses if len(result.designs) > 1 else [", ".join(responses)]
    coefficients = [
        *result.coefficients,
        *result.trait_coefficients,
        *result.noncompliance_coefficients,
    ]
    terms = terms_in(request, result)
    shown = readable(result, terms)
    tables = _Tables(result, shown, _UNITS * bool(terms.units))
    return Report(
        title="Regression on a list experiment"
        if result.list_experiment
        else capitalised(MODELS[result.model]),
        subject=f"{listed(map(named, responses), 3)} · {sample(request, result)}",
        result=result,
        caution=caution(result),
        finding=finding(request, shown, terms),
        sections=[
            Section(
                "Coefficients", [_coefficient_figure(shown), *_coefficient_tables(tables, terms)]
            ),
            Section(
                "Marginal effects", [_effect_figure(request, shown), *_effects(request, tables)]
            ),
            Section(
                "Prevalence" + " and non-compliance" * bool(result.noncompliance), _shares(tables)
            ),
            Section("Model", [_tests(result, terms), _fit(result), *_further_tables(tables)]),
            *list_sections(result.list_experiment, result.level),
            Section("With no correction for random answers", _uncorrected(result, terms)),
            Section("Design", [design_table(zip(names, result.designs, strict=False))]),
        ],
        methods=methods(request, result),
        labels=[
            *result.reference_levels.values(),
            *(level for each in coefficients for level in each.levels.values()),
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
            f"Coefficients with {short_percent(result.level)} intervals. A number’s is for one "
            "unit, unless its label gives another step.",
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
        Column("interval", "Interval" if mixed else None, late=True),
    ]
    if "p_value" in fields:
        columns.append(Column("p_value", "p", p_value, optional=True))
    columns += [Column(key) for key in ("equation", "term", "change") if key in fields]
    if "of" in fields:
        columns.insert(0, Column("of", "Of" if len({row["of"] for row in rows}) > 1 else None))
    return Table(name, title, columns, rows, note=note, nulls=_NULLS, headline=headline)


def _coefficient_tables(tables: _Tables, terms: Terms) -> list[Table]:
    result = tables.result
    references = listed(
        (f"{named(level)} for {named(name)}" for name, level in result.reference_levels.items()), 20
    )
    has_products = any(len(term) > 1 for term in terms.terms)
    note = sentences(
        result.estimator == "penalised" and "The estimates are penalised.",
        references and f"Reference levels: {references}.",
        has_products
        and "A term that is also in a product or a power is the effect where that product’s other "
        "factors are 0: read the marginal effects.",
        result.model == "multinomial"
        and f"Each is of the class that it names against the class {baseline(result)}.",
        result.model == "random_intercept"
        and "They compare answers that have the same random intercept, and so are further from no "
        "effect than a comparison in the population.",
    )
    ratios = "Odds ratios" + ", from a penalised logit" * (result.estimator == "linear")
    two_models = bool(result.list_experiment) and result.estimator != "maximum_likelihood"
    controls = "log odds of a control item" if result.log_likelihood else "control items counted"
    return [
        tables.of("coefficients", f"Coefficients ({_scale(result)})", note=note, headline=True),
        tables.of("odds_ratios", ratios, note=sentences(note, two_models and _TWO_MODELS)),
        tables.of("control_coefficients", f"The regression of the controls ({controls})"),
    ]


def _uncorrected(result: RegressionResult, terms: Terms) -> list[Table]:
    if result.uncorrected is None:
        return []
    plain = result.model_copy(update=dict(result.uncorrected))
    tables = _Tables(plain, readable(plain, terms), _UNITS * bool(terms.units))
    found = [
        _table("prevalence", "Mean over the sample", plain.prevalence, result.level, percent),
        tables.of("coefficients", f"Coefficients ({_scale(result)})"),
        tables.of("marginal_effects", "Average marginal effects, in percentage points", points),
    ]
    return [
        replace(each, name=f"uncorrected_{each.name}", title=f"{each.title}, uncorrected")
        for each in found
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
        "for a level against its reference, or for one unit of a number or the step in its label.",
        panels,
        across=1 if len(panels) == 1 else 2,
    )


def _effects(request: RegressionRequest, tables: _Tables) -> list[Table]:
    result, title = tables.result, "Average marginal effects"
    shares = tables.of("marginal_effects", f"{title}, in percentage points", points, headline=True)
    means = "Predicted means, if every respondent had these values"
    if request.outcome is None or result.model != "linear_outcome":
        return [shares, _table("predictions", means, result.predictions, result.level, percent)]
    outcome = request.outcome.column
    amounts = tables.of(
        "marginal_effects", f"{title} on the mean of {named(outcome)}", headline=True
    )
    return [
        replace(
            amounts,
            name="outcome_effects",
            rows=[row for row in amounts.rows if row["of"] == outcome],
            chosen=[row for row in amounts.for_reader if row["of"] == outcome],
        ),
        replace(shares, chosen=[row for row in shares.for_reader if row["of"] != outcome]),
        _table("predictions", means, result.predictions, result.level),
    ]


def _shares(tables: _Tables) -> list[Table]:
    result = tables.result
    shares = [*result.prevalence, *result.noncompliance]
    regression = tables.of("noncompliance_coefficients", "The regression of the rate (log odds)")
    regression = replace(regression, name="noncompliance")
    return [
        _table("prevalence", "Means over the sample", shares, result.level, percent, headline=True),
        regression if len(regression.rows) > 1 else regression.download_only(),
    ]


def _further_tables(tables: _Tables) -> list[Table]:
    result = tables.result
    trait = f"The regression of the true status ({_SCALES[result.link]})"
    pairs = "Log odds ratios between the traits, given all else"
    variation = [each.model_copy(update={"name": plain(each.name)}) for each in result.variation]
    return [
        tables.of("trait_coefficients", trait),
        _table("associations", pairs, result.associations, result.level),
        _table("variation", "Variation", variation, result.level, headline=True),
    ]


def _tests(result: RegressionResult, terms: Terms) -> Table:
    adjusted = any(each.method == "rao_scott" for each in result.tests)
    is_on_scores = bool(result.list_experiment) and result.estimator == "penalised"
    kind = "Penalised least-squares" if is_on_scores else _TESTS[result.estimator]
    return Table(
        "tests",
        f"{kind} tests of each term" + ", with Rao and Scott’s correction" * adjusted,
        [
            Column("part", "Regression of"),
            Column("term", "Term"),
            Column("statistic", "Statistic", fixed(2)),
            Column("df", "df"),
            Column("p_value", "p", p_value),
            Column("method"),
        ],
        records(result.tests),
        chosen=[
            record(each, term=Terms().label(terms.factors(each.term))) for each in result.tests
        ],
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

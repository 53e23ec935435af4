"""The report of a comparison of log-linear models."""

from collections.abc import Sequence

from veilstat.reports.document import (
    Column,
    Report,
    Row,
    Section,
    Table,
    estimate_columns,
    record,
    records,
)
from veilstat.reports.figures import MOST_PANELS, Axis, Figure, Forest
from veilstat.reports.kinds.comparison_text import finding, fits_of, label, together
from veilstat.reports.kinds.loglinear_model import (
    INTERVALS,
    PROTECTIONS,
    RIDGE_COLUMNS,
    RIDGE_NOTE,
    SHARE_NULLS,
    SOURCE,
    fit_columns,
    ridges_of,
    share_interval,
    share_row,
    terms_in_words,
    with_theta,
)
from veilstat.reports.methods import (
    design_table,
    designs_in_words,
    rows_in_words,
    sample_in_words,
    sampling_in_words,
    software,
)
from veilstat.reports.wording import (
    counted,
    fixed,
    listed,
    named,
    p_value,
    percent,
    sentences,
    short_percent,
)
from veilstat_schemas.comparison import ComparedFit, ComparisonRequest, ComparisonResult

_MOST_SERIES = 6
_CAUTIONS = {
    "not_identified": "The recommended model is not identified",
    "weakly_identified": "The recommended model is only weakly identified",
    "evasion_confounded": "The recommended model cannot tell evasion from association",
    "impossible_rate": "Some answers are far from what the design can produce",
    "lack_of_fit": "At the 5% level, the test of fit rejects the recommended model",
}
_FLAWS = {
    "not_identified": "not identified",
    "weakly_identified": "weakly identified",
    "evasion_confounded": "confounded",
    "lack_of_fit": "lack of fit",
}


def describe(request: ComparisonRequest, result: ComparisonResult) -> Report:
    chosen = fits_of(result, result.recommended.model)
    designs = [
        (f"{table.name}: {question}", design)
        for table in result.tables
        for question, design in zip(result.questions, table.designs, strict=True)
    ]
    return Report(
        title="Comparison of log-linear models",
        subject=f"{counted(len(result.models), 'model')} · {counted(len(result.tables), 'table')}"
        f" · {counted(len(result.questions), 'question')}",
        result=result,
        caution=_caution(chosen),
        finding=finding(result),
        sections=[
            Section("Models", [_together(result), *_fit_tables(result), _tests(result)]),
            Section("The recommended model", [_chosen(result, chosen), _estimates(result, chosen)]),
            Section("How much the choice of model matters", [_across_models(result)]),
            Section("Design", [design_table(designs).download_only()]),
        ],
        methods=_methods(request, result),
    )


def _caution(chosen: Sequence[ComparedFit]) -> str:
    return sentences(
        *(
            f"{caution} in {'table' if len(tables) == 1 else 'tables'} {listed(tables)}."
            for code, caution in _CAUTIONS.items()
            if (tables := [named(fit.table) for fit in chosen if code in fit.warnings])
        )
    )


def _fit_tables(result: ComparisonResult) -> list[Table]:
    rows = [
        record(fit, model=label(result, fit.model), remarks=_remarks(result, [fit]))
        for fit in result.fits
    ]
    columns = [
        Column("table", "Table" if len(result.tables) > 1 else None),
        Column("model", "Model"),
        Column("parameters"),
        *fit_columns("fit_"),
        Column("fit_design_aic", "Design AIC", fixed(1), optional=True),
        Column("remarks", "Remarks"),
        Column("boundary"),
        Column("identified"),
    ]
    comparison = Table(
        "comparison",
        "The fit of each model",
        columns,
        rows,
        note="A model is its self-protection and its terms. p is Pearson’s. Lower AIC and BIC are "
        "better, within one table.",
        nulls="a saturated model has no test of fit, and a weighted likelihood no AIC or BIC",
        headline=True,
    )
    choices = records([result.recommended, *result.recommended_by_table])
    fields = [Column("table"), Column("model"), Column("reason")]
    return [comparison, Table("recommendations", "The recommended models", fields, choices)]


def _together(result: ComparisonResult) -> Table:
    """What the choice of a model rests on, where there are several tables."""
    models = [fits_of(result, each.name) for each in result.models if len(result.tables) > 1]
    return Table(
        "together",
        "The fit of each model to all tables together",
        [
            Column("model", "Model"),
            Column("p_value", "p", p_value),
            Column("aic", "AIC", fixed(1)),
            Column("remarks", "Remarks"),
            Column("pearson", "X²", fixed(2)),
            Column("df", "df"),
        ],
        [
            {
                "model": label(result, fits[0].model),
                "p_value": together(fits),
                "aic": sum(each.fit.aic or each.fit.design_aic or 0 for each in fits),
                "remarks": _remarks(result, fits, leave="lack_of_fit"),
                "pearson": sum(each.fit.pearson or 0 for each in fits),
                "df": sum(each.fit.df for each in fits),
            }
            for fits in models
        ],
        note="X², df and AIC are sums over the tables. A remark holds in one table or more.",
        nulls="a saturated model has no test of fit",
        headline=True,
    )


def _remarks(result: ComparisonResult, fits: Sequence[ComparedFit], leave: str = "") -> str:
    codes = {code for fit in fits for code in fit.warnings} - {leave}
    remarks = ["recommended"] * (fits[0].model == result.recommended.model)
    remarks += [words for code, words in _FLAWS.items() if code in codes]
    return ", ".join(remarks + ["boundary"] * any(fit.boundary for fit in fits))


def _tests(result: ComparisonResult) -> Table:
    return Table(
        "tests",
        "Likelihood-ratio tests of each model against those that extend it",
        [
            Column("table", "Table" if len(result.tables) > 1 else None),
            Column("null", "Model"),
            Column("alternative", "Against"),
            Column("statistic", "LR", fixed(2)),
            Column("df", "df"),
            Column("p_value", "p", p_value),
            Column("method", "Method"),
            Column("replicates"),
        ],
        [
            record(
                test,
                null=label(result, test.null),
                alternative=label(result, test.alternative),
                method="χ²" if test.method == "chi_squared" else test.method,
            )
            for test in result.tests
        ],
        note="A bootstrap p-value cannot be under 1 / (samples + 1)."
        * any(test.replicates for test in result.tests),
    )


def _chosen(result: ComparisonResult, chosen: Sequence[ComparedFit]) -> Figure:
    fits = chosen[:_MOST_SERIES]
    names = [each.name for each in fits[0].prevalence]
    names += [with_theta(each.name) for each in fits[0].self_protection]
    by_table = [
        [
            share_interval(each, ridges_of(fit.ranges))
            for each in fit.prevalence + fit.self_protection
        ]
        for fit in fits
    ]
    rows = list(zip(names, zip(*by_table, strict=False), strict=False))
    return Figure(
        sentences(
            f"Estimates under the recommended model, with {short_percent(result.level)} intervals.",
            len(fits) < len(chosen) and f"The first {len(fits)} tables are shown.",
            any(fit.ranges for fit in fits) and RIDGE_NOTE,
        ),
        [Forest(Axis("Share of respondents", percent=True, covers=[0]), rows)],
        [fit.table for fit in fits] if len(chosen) > 1 else [],
    )


def _estimate_rows(result: ComparisonResult, fits: Sequence[ComparedFit]) -> list[Row]:
    return [
        share_row(
            each, ridges_of(fit.ranges), table=fit.table, model=label(result, fit.model), name=name
        )
        for fit in fits
        for each, name in [
            *((each, each.name) for each in fit.prevalence),
            *((each, with_theta(each.name)) for each in fit.self_protection),
        ]
    ]


def _estimates(result: ComparisonResult, chosen: Sequence[ComparedFit]) -> Table:
    return Table(
        "estimates",
        "Prevalence and self-protection",
        [
            Column("table", "Table" if len(result.tables) > 1 else None),
            Column("model"),
            Column("name", "Quantity"),
            *estimate_columns(result.level, percent),
            *RIDGE_COLUMNS,
        ],
        _estimate_rows(result, result.fits),
        note="These rows are the recommended model’s.",
        nulls=SHARE_NULLS,
        headline=True,
        chosen=_estimate_rows(result, chosen),
    )


def _across_models(result: ComparisonResult) -> Figure:
    panels = []
    for table in result.tables:
        fits = [fit for fit in result.fits if fit.table == table.name]
        for place, trait in enumerate(fits[0].prevalence[:MOST_PANELS]):
            rows = [
                (
                    label(result, f.model),
                    [share_interval(f.prevalence[place], ridges_of(f.ranges))],
                )
                for f in fits
            ]
            title = f"{table.name}: " * (len(result.tables) > 1) + trait.name
            panels.append(Forest(Axis("Prevalence", percent=True, covers=[0]), rows, title=title))
    return Figure(
        sentences(
            f"Each prevalence under each model, with its {short_percent(result.level)} interval.",
            any(fit.ranges for fit in result.fits) and RIDGE_NOTE,
        ),
        panels if len(result.models) > 1 else [],
        across=2,
    )


def _methods(request: ComparisonRequest, result: ComparisonResult) -> str:
    samples = [
        sentences(
            f"Table {named(table.name)} held {sample_in_words(table.n, table.sampling)}, asked "
            "with "
            f"{designs_in_words(result.questions, source.designs)}.",
            rows_in_words(table.rows),
            sampling_in_words(table.sampling, "Its analysis"),
        )
        for table, source in zip(result.tables, request.tables, strict=True)
    ]
    terms = dict.fromkeys(terms_in_words(result.questions, each.terms) for each in result.models)
    protections = dict.fromkeys(PROTECTIONS[each.self_protection] for each in result.models)
    intervals = dict.fromkeys(INTERVALS[fit.interval_method] for fit in result.fits)
    replicates = max((test.replicates for test in result.tests), default=0)
    wordings = {
        "bootstrap": f"a parametric bootstrap of up to {replicates:,} samples",
        "chi_squared": "the χ² distribution",
        "rao_scott": "the F distribution after Rao and Scott’s correction",
    }
    references = dict.fromkeys(wordings[test.method] for test in result.tests)
    aic = "design-based AIC" if any(table.sampling for table in result.tables) else "AIC"
    return sentences(
        f"We fitted {counted(len(result.models), 'log-linear randomized-response model')} {SOURCE} "
        f"to the answers to {counted(len(result.questions), 'question')}, by maximum likelihood "
        "from several starting points.",
        *samples,
        f"The models had {', or '.join(terms)}. They had {'; or '.join(protections)}.",
        bool(references)
        and "Nested models were compared by likelihood-ratio tests, referred to "
        f"{' or '.join(references)}.",
        "Among the models that were identified, were not rejected at the 1% level and were not "
        "improved by an extension (at 5% divided by the number of tables), we chose the simplest "
        f"whose {aic} was within 2 for each table of the lowest. A criterion that no model met "
        "was passed over.",
        f"Intervals are {short_percent(result.level)} {' or '.join(intervals)} intervals, and take "
        "the chosen model as given.",
        software(result, result.seed),
    )

"""The report of an imputation: what the correction does to the variable.

It holds no seed, so it can be shared beside a release.
"""

from veilstat.reports.document import Column, Report, Row, Section, Table, estimate_columns, record
from veilstat.reports.figures import Axis, Figure, Forest, Interval, Layer, Plot, Point
from veilstat.reports.kinds.imputation_checks import comparability_section, model_sections
from veilstat.reports.kinds.imputation_release import release_found, release_section
from veilstat.reports.kinds.imputation_text import (
    caution,
    gap_found,
    mean_style,
    means_found,
    methods,
)
from veilstat.reports.kinds.pooling import variance_table
from veilstat.reports.terms import Terms, predictors_in_words
from veilstat.reports.wording import (
    capitalised,
    counted,
    fixed,
    named,
    number,
    p_value,
    percent,
    sentences,
    short,
    short_percent,
)
from veilstat_schemas.base import Estimate
from veilstat_schemas.imputation import ImputationRequest, ImputationResult
from veilstat_schemas.imputation_result import Group, HistogramBin, SensitivityRow
from veilstat_schemas.terms import terms_of

_TYPES = {
    "count": "a count",
    "binary": "a variable with two values",
    "ordered": "ordered categories",
    "continuous": "a number",
}
_SOURCES = ("observed", "corrected", "perturbed", "validation")


def describe(request: ImputationRequest, result: ImputationResult) -> Report:
    validation, terms = result.validation_rows, Terms(terms_of(request.covariates))
    subject = [
        named(result.count) + (f" by {named(result.by)}" if result.by else ""),
        counted(result.rows.used, "respondent"),
        *([f"{validation.used:,} in the validation survey"] if validation else []),
        counted(result.nests * result.copies_per_nest, "copy", "copies"),
    ]
    return Report(
        title=("Correction and perturbation" if validation else "Perturbation")
        + f" of {_TYPES[result.variable_type]}",
        subject=" · ".join(subject),
        result=result,
        caution=caution(result),
        finding=[means_found(result), gap_found(result), release_found(result)],
        sections=[
            Section("Means", [_means_figure(result), _means(result), _contrasts(result)]),
            Section("Distributions", _distributions(result)),
            Section("Dependence between the accurate and the reported value", _dependence(result)),
            release_section(result, terms),
            comparability_section(result, terms),
            *model_sections(result),
            Section("Pooling", [variance_table(result.pooling).download_only()]),
        ],
        methods=methods(result, predictors_in_words(request.covariates)),
        labels=[*(each.name for each in result.groups), *result.levels],
    )


def _means_of(group: Group) -> dict[str, Estimate]:
    means = {source: getattr(group, f"{source}_mean") for source in _SOURCES}
    return {source: mean for source, mean in means.items() if mean is not None}


def _means_figure(result: ImputationResult) -> Figure:
    rows = [(each.name, [*map(Interval.of, _means_of(each).values())]) for each in result.groups]
    return Figure(
        f"The mean of {named(result.count)}, with {short_percent(result.level)} intervals.",
        [Forest(Axis("Mean", covers=[0] if result.variable_type == "count" else []), rows)],
        [*map(capitalised, _means_of(result.groups[0]))],
    )


def _means(result: ImputationResult) -> Table:
    errors = {(x.group, x.name): {"mcse": x.mcse} for x in result.pooling if x.mcse is not None}
    return Table(
        "means",
        "Means",
        [
            Column("group", "Group" if result.by else None),
            Column("source", "Values"),
            Column("n", "n", late=True),
            *estimate_columns(result.level, mean_style(result), "Mean"),
            Column("mcse", "Monte Carlo error", number, optional=True, late=True),
        ],
        [
            record(
                mean,
                **errors.get((group.name, mean.name), {}),
                group=group.name,
                source=source,
                n=group.validation_rows if source == "validation" else group.rows,
            )
            for group in result.groups
            for source, mean in _means_of(group).items()
        ],
        note="Observed: as reported in the main survey. Perturbed: the reported value, drawn afresh"
        + (
            ". Corrected: the accurate value, imputed from the validation survey."
            if result.validation_rows
            else "."
        ),
        headline=True,
    )


def _contrasts(result: ImputationResult) -> Table | None:
    if not result.contrasts:
        return None
    first, level = result.contrasts[0], short_percent(result.level)
    columns = [Column("first"), Column("second"), Column("source", "Values")]
    for name in ("gap", "ratio"):
        columns += [
            Column(f"{name}_estimate", capitalised(name), mean_style(result)),
            Column(f"{name}_se"),
            Column(f"{name}_lower", f"Lower {level}", mean_style(result)),
            Column(f"{name}_upper", f"Upper {level}", mean_style(result)),
        ]
    if first.log_gap:
        columns += [Column(f"log_gap_{part}") for part in ("estimate", "se", "lower", "upper")]
    tested = "the difference in the mean of log(count + 0.5)" if first.log_gap else "the gap"
    return Table(
        "contrasts",
        f"The gap and the ratio of the means: {named(first.first)} against {named(first.second)}",
        [*columns, Column("t", "t", fixed(2)), Column("df"), Column("p_value", "p", p_value)],
        list(map(record, result.contrasts)),
        note=f"The t-test is of {tested}.",
        headline=True,
    )


def _distributions(result: ImputationResult) -> list[Figure | Table]:
    sources = [source for source in _means_of(result.groups[0]) if source != "validation"]
    groups: dict[str, list[HistogramBin]] = {}
    for each in result.histograms:
        groups.setdefault(each.group, []).append(each)
    figure = Figure(
        "The distribution before and after imputation, over all copies. Bins differ in width, so "
        "that each holds at least five real respondents: a rise where they widen is no peak.",
        [_histogram(bins, sources, name * bool(result.by)) for name, bins in groups.items()],
        [*map(capitalised, sources)],
        across=1 if len(groups) == 1 else 2,
    )
    columns = [Column(name) for name in ("group", "lower", "upper", *sources)]
    rows = list(map(record, result.histograms))
    return [figure, Table("distributions", "Shares of each group by value", columns, rows)]


def _histogram(bins: list[HistogramBin], sources: list[str], title: str) -> Plot:
    def label(each: HistogramBin) -> str:
        if each.label is not None:
            return each.label
        if each.upper is None:
            return f"{each.lower}+"
        return str(each.lower) if each.upper == each.lower else f"{each.lower}–{each.upper}"

    layers = [Layer("bars", [(n - 0.42, n + 0.42, each.observed) for n, each in enumerate(bins)])]
    for series, source in enumerate(sources[1:], start=1):
        aside = 0.34 * (series - len(sources) / 2)
        points: list[Point] = [(n + aside, getattr(each, source)) for n, each in enumerate(bins)]
        layers.append(Layer("dots", points, series))
    x = Axis("Value", ticks=dict(enumerate(map(label, bins))))
    return Plot(x, Axis("Share of respondents", percent=True, covers=[0]), layers, title)


def _dependence(result: ImputationResult) -> list[Figure | Table]:
    rows = sorted(
        result.sensitivity.rows if result.sensitivity else [], key=lambda r: r.correlation
    )
    achieved = Table(
        "dependence",
        f"The dependence in the copies, at the assumed correlation of {short(result.correlation)}",
        [
            Column("group", "Group"),
            Column("model"),
            Column("achieved", "Correlation achieved", fixed(2)),
            Column("lowest", "Lowest possible", fixed(2)),
            Column("highest", "Highest possible", fixed(2)),
            Column("capped_share", "Rows capped", percent),
            Column("covariance_bound"),
        ],
        list(map(record, result.dependence)),
        note="Correlations are Pearson’s, given the covariates.",
    )
    if not rows:
        return [achieved if result.correlation else achieved.download_only()]
    return [_sensitivity_figure(result, rows), *_sensitivity_tables(result, rows), achieved]


def _sensitivity_figure(result: ImputationResult, rows: list[SensitivityRow]) -> Figure:
    def curve(title: str, label: str, estimates: list[Estimate]) -> Plot:
        pairs = list(zip((row.correlation for row in rows), estimates, strict=True))
        points: list[Point] = [(at, each.estimate) for at, each in pairs]
        band = Layer("band", [(at, each.lower, each.upper) for at, each in pairs])
        zero = Layer("rule", [(0,)] * (label == "Gap"), None)
        layers = [band, zero, Layer("line", points), Layer("dots", points)]
        return Plot(Axis("Assumed correlation"), Axis(label), layers, title)

    gaps = [row.gap for row in rows if row.gap]
    panels = [curve("The corrected gap", "Gap", gaps)] if gaps else []
    panels += [
        curve(mean.name * bool(result.by), "Corrected mean", [r.corrected_means[n] for r in rows])
        for n, mean in enumerate(rows[0].corrected_means)
    ]
    return Figure(
        "Sensitivity to the correlation between the accurate and the reported value, with "
        f"{short_percent(result.level)} intervals. The data cannot tell this correlation, and it "
        "does not move the expected mean: small bumps are Monte Carlo error.",
        panels,
        across=1 if len(panels) == 1 else 3,
    )


def _sensitivity_tables(result: ImputationResult, rows: list[SensitivityRow]) -> list[Table]:
    level, differs = short_percent(result.level), result.sensitivity
    # As it is in results of 0.2.0.
    found = [each.gap for each in result.contrasts if each.source == "corrected"]
    is_redrawn = any(x.correlation == result.correlation and x.gap not in found for x in rows)
    gaps = Table(
        "sensitivity",
        "The corrected gap at each assumed correlation",
        [
            Column("correlation", "Assumed", short),
            Column("achieved", "Achieved", fixed(2), late=True),
            Column("capped_share"),
            Column("gap_estimate", "Gap", mean_style(result)),
            Column("gap_se"),
            Column("gap_lower", f"Lower {level}", mean_style(result)),
            Column("gap_upper", f"Upper {level}", mean_style(result)),
            Column("gap_mcse", "Monte Carlo SE", number),
            Column("ratio_estimate", "Ratio", fixed(2)),
            *(Column(f"ratio_{part}") for part in ("se", "lower", "upper")),
            Column("smallest_gap", "Smallest gap"),
        ],
        [record(row) for row in rows if row.gap],
        note=sentences(
            is_redrawn
            and "Every row comes from fresh copies, so the one at the correlation in use differs "
            "from the finding by Monte Carlo error.",
            differs
            and differs.smallest_gap_differs is False
            and "The smallest gap differs from the others by no more than Monte Carlo error.",
        ),
    )
    means: list[Row] = [
        record(mean, correlation=row.correlation) for row in rows for mean in row.corrected_means
    ]
    by_group = Table(
        "sensitivity_means",
        "The corrected means at each assumed correlation",
        [
            Column("correlation", "Assumed", short),
            Column("name", "Group"),
            *estimate_columns(result.level, mean_style(result), "Mean"),
        ],
        means,
    )
    return [gaps, by_group.download_only() if gaps.rows else by_group]

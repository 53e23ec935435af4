"""The checks of an imputation: comparable surveys, models that fit, and chains that mixed."""

from veilstat.reports.document import Column, Section, Table, estimate_columns, record
from veilstat.reports.figures import Axis, Figure, Forest, Interval, Layer, Plot
from veilstat.reports.kinds.imputation_text import model_name
from veilstat.reports.terms import Terms
from veilstat.reports.wording import (
    capitalised,
    fixed,
    p_value,
    percent,
    sentences,
    short_percent,
)
from veilstat_schemas.imputation_result import (
    Comparability,
    FittedModel,
    ImputationResult,
    Trace,
    family_title,
)

_CHECKS = {
    "zeros": Axis("Share of zeros", percent=True),
    "spread": Axis("Standard deviation"),
    "tail": Axis("Share over 2 SD above the mean", percent=True),
}
_MOST_TRACES = 8
_NOTABLE_DIFFERENCE = 0.1


def comparability_section(result: ImputationResult, terms: Terms) -> Section:
    named = [(each.group or "all groups", each) for each in result.comparability]
    by_group = [(name, each) for name, each in named if each.group is not None]
    overlap = Figure(
        "Propensity overlap: each survey’s distribution of the fitted chance of being in the main "
        "survey. Where main respondents have no counterpart, their correction may be biased. "
        "The outer bars include the tails.",
        [_scores(each, name * bool(result.by)) for name, each in by_group],
        ["Main survey", "Validation survey"],
        across=1 if len(by_group) == 1 else 2,
    )
    balance = Figure(
        "Balance: the main survey less the validation survey, in standard deviations. Differences "
        f"beyond the dashed lines, at ±{_NOTABLE_DIFFERENCE}, are notable.",
        [_balance(each, terms, name * bool(result.by)) for name, each in by_group],
        across=overlap.across,
    )
    return Section(
        "Are the two surveys comparable?",
        [_verdicts(named), overlap, balance, *_comparability_downloads(result, named)],
    )


def _scores(found: Comparability, title: str) -> Plot:
    bins = found.histogram
    edges = [(each.lower, each.upper) for each in bins]
    if len(bins) > 2:
        # The outer bins run to 0 and 1, and at that width they would dwarf the rest.
        width = bins[1].upper - bins[1].lower
        edges[0] = max(bins[0].upper - width, 0), bins[0].upper
        edges[-1] = bins[-1].lower, min(bins[-1].lower + width, 1)
    layers = [
        Layer("bars", [(*ends, getattr(b, name)) for ends, b in zip(edges, bins, strict=True)], n)
        for n, name in enumerate(("main", "validation"))
    ]
    shares = Axis("Share of the survey", percent=True, covers=[0])
    return Plot(Axis("Propensity score"), shares, layers, title)


def _balance(found: Comparability, terms: Terms, title: str) -> Forest:
    rows = [
        (terms.relabelled(each.name), [Interval(each.standardised_difference)])
        for each in found.balance
    ]
    limits = [-_NOTABLE_DIFFERENCE, _NOTABLE_DIFFERENCE]
    return Forest(Axis("Standardised difference"), rows, limits, title)


def _verdicts(named: list[tuple[str, Comparability]]) -> Table:
    return Table(
        "comparability",
        "Whether the covariates tell the surveys apart",
        [
            Column("group", "Group"),
            Column("comparable", "Comparable"),
            Column("likelihood_ratio_statistic", "LR χ²", fixed(1)),
            Column("likelihood_ratio_df", "df", fixed(1)),
            Column("likelihood_ratio_p_value", "p", p_value),
            Column("decile_test_statistic"),
            Column("decile_test_df"),
            Column("decile_test_p_value", "Decile test p", p_value),
            Column("overlap", "Overlap", percent),
            Column("outside_support_share", "Outside support", percent),
        ],
        [record(each, group=name) for name, each in named],
        note="Surveys count as comparable unless the likelihood-ratio test rejects at 5% and a "
        "standardised difference is notable. The decile test rejects too often, and is not used.",
        nulls="the covariates leave nothing to test",
    )


def _comparability_downloads(
    result: ImputationResult, named: list[tuple[str, Comparability]]
) -> list[Table]:
    estimates = ["name", *(column.name for column in estimate_columns(result.level))]
    bins = ["lower", "upper", "main", "validation"]
    tables = {
        "coefficients": ("propensity", "The model of being in the main survey", estimates),
        "balance": ("balance", "Standardised differences", ["name", "standardised_difference"]),
        "deciles": ("deciles", "Rows of each survey by decile of the propensity score", bins),
    }
    return [
        Table(
            name,
            title,
            list(map(Column, ["group", *columns])),
            [record(row, group=group) for group, each in named for row in getattr(each, field)],
        )
        for field, (name, title, columns) in tables.items()
    ]


def model_sections(result: ImputationResult) -> list[Section]:
    if result.priors is None:
        return [Section("The models", [_donors(result)])]
    return [
        Section("Do the count models fit?", [_checks_figure(result), _checks(result)]),
        Section("Did the chains mix?", [_models(result), _chains(result), _parameters(result)]),
    ]


def _of_model(result: ImputationResult) -> list[Column]:
    return [Column("group", "Group" if result.by else None), Column("survey", "Survey")]


def _donors(result: ImputationResult) -> Table:
    return Table(
        "models",
        "The models of tilted donors",
        [
            *_of_model(result),
            Column("family"),
            Column("rows", "Donors"),
            Column("classes", "Classes of values"),
            Column("kept_columns", "Kept columns"),
            Column("intracluster_correlation", "Intracluster correlation", optional=True),
            Column("top_variance_share", "Variance from three donors", percent),
        ],
        [record(model, kept_columns=len(model.kept_columns)) for model in result.models],
        note="Where three donors carry over half of a mean’s variance, its interval may cover less "
        "often than it states.",
        nulls="only a main survey’s model has an intracluster correlation, and equal values have "
        "no variance",
    )


def _checks_figure(result: ImputationResult) -> Figure:
    panels = [
        Forest(
            axis,
            [
                (
                    f"{model.group}, " * bool(result.by) + model.survey,
                    [Interval(check.observed), Interval(check.predicted, check.lower, check.upper)],
                )
                for model in result.models
                for check in model.checks
                if check.name == name
            ],
        )
        for name, axis in _CHECKS.items()
    ]
    return Figure(
        "Posterior predictive checks. Where the real data lie outside the "
        f"{short_percent(result.level)} interval of data simulated from a model, the copies do not "
        "reproduce that feature.",
        panels,
        ["Real data", "Simulated from the model"],
        across=3,
    )


def _checks(result: ImputationResult) -> Table:
    names = ["group", "survey", "name", "observed", "predicted", "lower", "upper", "p_value"]
    rows = [
        record(check, group=model.group, survey=model.survey)
        for model in result.models
        for check in model.checks
    ]
    return Table("predictive_checks", "Posterior predictive checks", list(map(Column, names)), rows)


def _models(result: ImputationResult) -> Table:
    return Table(
        "models",
        "The count models",
        [
            *_of_model(result),
            Column("family", "Distribution"),
            Column("rows", "n"),
            Column("chains", "Chains"),
            Column("draws", "Draws each"),
            Column("largest_rhat", "Largest R‑hat", fixed(3)),
            Column("smallest_ess", "Smallest ESS", fixed(0)),
            Column("widening", "Widening", fixed(2)),
            *map(Column, ["kernel", "thin", "acceptance", "top_variance_share"]),
            *map(Column, ["hurdle_gain", "hurdle_gain_se"]),
        ],
        [
            record(
                model,
                family=family_title(model.family),
                largest_rhat=max(each.rhat or 1 for each in model.parameters),
                smallest_ess=min(each.ess_bulk or 0 for each in model.parameters),
            )
            for model in result.models
        ],
        note="R-hat should be under 1.01. ESS is the bulk effective sample size. Widening is the "
        "most that the sandwich covariance stretched the draws.",
    )


def _chains(result: ImputationResult) -> Figure:
    """Each model's slowest parameter first, then each one's second slowest, and so on."""
    ranked = []
    for place, model in enumerate(result.models):
        sizes = {each.name: each.ess_bulk or 0 for each in model.parameters}
        traces = sorted(model.traces, key=lambda trace: sizes[trace.name])
        ranked += [(rank, sizes[t.name], place, model, t) for rank, t in enumerate(traces)]
    chosen = sorted(sorted(ranked, key=lambda r: r[:2])[:_MOST_TRACES], key=lambda r: (r[2], r[0]))
    parameters = sum(len(model.parameters) for model in result.models)
    return Figure(
        sentences(
            "Trace, density and autocorrelation. Chains that mixed overlap like noise, and their "
            "autocorrelation falls quickly to 0.",
            len(chosen) < parameters
            and f"These are the {len(chosen)} of {parameters:,} parameters that mixed worst in "
            "their models.",
        ),
        [panel for *_, model, trace in chosen for panel in _chain_panels(result, model, trace)],
        across=3,
    )


def _chain_panels(result: ImputationResult, model: FittedModel, trace: Trace) -> list[Plot]:
    step = (model.draws or 0) / len(trace.chains[0])
    chains = [
        Layer("trace", [(n * step, value) for n, value in enumerate(chain)], series)
        for series, chain in enumerate(trace.chains)
    ]
    density = list(zip(trace.grid, trace.density, strict=True))
    lags = [(lag - 0.3, lag + 0.3, value) for lag, value in enumerate(trace.autocorrelations)]
    title = f"{capitalised(model_name(result, model))}: {trace.name}"
    return [
        Plot(Axis("Draw", whole=True), Axis("Value"), chains, title),
        Plot(
            Axis("Value"),
            Axis("Density", covers=[0]),
            [Layer("band", [(x, 0, y) for x, y in density]), Layer("line", density)],
        ),
        Plot(Axis("Lag", whole=True), Axis("Autocorrelation", covers=[0]), [Layer("bars", lags)]),
    ]


def _parameters(result: ImputationResult) -> Table:
    level = short_percent(result.level)
    return Table(
        "parameters",
        "Posteriors of the models’ parameters, on the log scale",
        [
            *_of_model(result),
            Column("name", "Parameter"),
            Column("mean", "Mean"),
            Column("sd", "SD", late=True),
            Column("lower", f"Lower {level}"),
            Column("median"),
            Column("upper", f"Upper {level}"),
            Column("widened_sd", "Widened SD" if result.widened else None),
            *map(Column, ["mcse", "rhat", "ess_bulk", "ess_tail"]),
        ],
        [
            record(each, group=model.group, survey=model.survey)
            for model in result.models
            for each in model.parameters
        ],
        note="“positive:” marks a hurdle’s log-odds of a count above 0."
        * any(model.family == "hurdle_negative_binomial" for model in result.models),
    )

"""The report of a log-linear model."""

from veilstat.reports.document import (
    Column,
    Report,
    Section,
    Table,
    estimate_columns,
    record,
    records,
)
from veilstat.reports.figures import Axis, Figure, Forest, Interval, forest_of
from veilstat.reports.kinds.loglinear_model import (
    INTERVALS,
    PROTECTIONS,
    RIDGE_COLUMNS,
    RIDGE_NOTE,
    SHARE_NULLS,
    SOURCE,
    fit_columns,
    prevalences_in_words,
    rates_in_words,
    ridges_of,
    share_interval,
    share_row,
    shares_in_words,
    terms_in_words,
    with_theta,
)
from veilstat.reports.kinds.loglinear_plots import curve_section, is_yes_no, profile_blocks
from veilstat.reports.methods import (
    COMPLIANCE,
    MISCODED,
    among_in_words,
    answers_in_words,
    cautions,
    design_table,
    designs_in_words,
    rows_in_words,
    sample_in_words,
    sampling_in_words,
    software,
    warned,
)
from veilstat.reports.wording import (
    IN_POINTS,
    capitalised,
    counted,
    fixed,
    listed,
    named,
    p_is,
    p_value,
    percent,
    plain,
    points,
    sentences,
    short_percent,
    shown,
)
from veilstat_schemas.loglinear import LoglinearRequest, LoglinearResult

_CAUTIONS = {
    "not_identified": "This model is not identified: very different prevalences fit the answers "
    "equally well. Report the ranges, not point estimates, or fit a simpler model.",
    "weakly_identified": "This model is only weakly identified. Report the intervals, not the "
    "point estimates.",
    "evasion_confounded": "This model cannot tell evasion from an association between the traits.",
    "impossible_rate": MISCODED,
    "among_non_cheaters": "Under cheater detection, a prevalence is that among those who do not "
    "cheat.",
    "lack_of_fit": "The test of fit rejects this model, so the estimates may be biased.",
}


def describe(request: LoglinearRequest, result: LoglinearResult) -> Report:
    return Report(
        title="Log-linear randomized-response model",
        subject=f"{counted(len(result.questions), 'question')} · "
        f"{sample_in_words(result.n, result.sampling)}"
        f" · self-protection: {plain(result.model.self_protection)}",
        result=result,
        caution=cautions(result, _CAUTIONS),
        finding=[_prevalence_found(result), _evasion_found(result), _fit_found(result)],
        sections=[
            Section("Prevalence", [_prevalence_figure(result), *_share_tables(result)]),
            curve_section(result),
            Section("Fit", [_fit_table(result), *profile_blocks(result)]),
            _associations(result),
            Section("Model", [*_parameters(result), _design(result)]),
        ],
        methods=_methods(request, result),
    )


def _is_loose(result: LoglinearResult) -> bool:
    return not result.identified or warned(result, "weakly_identified")


def _prevalence_found(result: LoglinearResult) -> str:
    loose, level, ridges = _is_loose(result), result.level, ridges_of(result.ranges)
    model = "under a model that its test of fit rejects, " * warned(result, "lack_of_fit")
    model += "allowing for self-protection, " * bool(result.self_protection)
    any_loose = loose or any(each.name in ridges for each in result.prevalence)
    one = result.at_least_one
    traits = f"the traits {listed(map(named, result.questions), 6)}"
    return sentences(
        capitalised(
            f"{model}{prevalences_in_words(result.prevalence, result.designs, any_loose, level)}."
        ),
        len(result.questions) > 1
        and capitalised(
            f"{model}the share{among_in_words(result.designs)} with at least one of {traits} is "
            f"{shares_in_words([(one, '')], loose or one.name in ridges, level)}."
        ),
    )


def _evasion_found(result: LoglinearResult) -> str:
    rates, ridges = result.self_protection, ridges_of(result.ranges)
    if not rates:
        return "" if result.design_rates else COMPLIANCE
    loose = _is_loose(result) or any(each.name in ridges for each in rates)
    shares = rates_in_words(rates, result.model.self_protection, loose, result.level)
    all_no = is_yes_no(result) and not (result.evasive_profile or "").strip("0")
    answer = (
        "“no” to every question"
        if all_no
        else f"with the profile {named(result.evasive_profile or '')}"
    )
    allowed = ", so the answers allow that nobody does" * (len(rates) == 1 and rates[0].lower == 0)
    return sentences(
        f"The share θ who answer {answer} whatever the device tells them is {shares}{allowed}.",
        _correction(result),
    )


def _corrections(result: LoglinearResult) -> dict[str, float]:
    """By trait, where there are two point estimates to subtract."""
    pairs = zip(result.prevalence, result.uncorrected_prevalence, strict=False)
    return {
        own.name: own.estimate - without.estimate
        for own, without in pairs
        if own.estimate is not None and without.estimate is not None and not _is_loose(result)
    }


def _correction(result: LoglinearResult) -> str:
    shifts = sorted(_corrections(result).values())
    if not shifts or max(map(abs, shifts)) < 0.0005:
        return ""
    amount = " to ".join(dict.fromkeys(map(points, (shifts[0], shifts[-1]))))
    against = ", against a model of main effects alone" * result.uncorrected_by_main_effects
    return (
        f"Allowing for self-protection {'raises' if shifts[0] >= 0 else 'changes'} the estimated "
        f"prevalences by {amount}{IN_POINTS}{against}."
    )


def _fit_found(result: LoglinearResult) -> str:
    fit, drawn = result.fit, result.bootstrap.p_value if result.bootstrap else None
    if fit.p_value is None and warned(result, "lack_of_fit"):
        return "The answers depart from the design by more than chance."
    if fit.p_value is None:
        return "The log-linear model is saturated, so the answers cannot test it."
    test = f"X² = {shown(fit.pearson, fixed(2))} on {fit.df:,} df, " + (
        p_is(fit.p_value) if drawn is None else f"bootstrap {p_is(drawn)}"
    )
    is_rejected = warned(result, "lack_of_fit")
    if not is_rejected and drawn is None and (warned(result, "sparse_cells") or fit.p_value < 0.05):
        return f"The table is too sparse to trust the log-linear model’s test of fit ({test})."
    verdict = "rejects" if is_rejected else "does not reject"
    return f"The test of fit {verdict} the log-linear model at the 5% level ({test})."


def _prevalence_figure(result: LoglinearResult) -> Figure:
    ridges, without = ridges_of(result.ranges), result.uncorrected_prevalence
    rows = [
        (each.name, [share_interval(each, ridges), *map(Interval.of, without[n : n + 1])])
        for n, each in enumerate(result.prevalence)
    ]
    return Figure(
        sentences(
            f"Prevalence with {short_percent(result.level)} {INTERVALS[result.interval_method]} "
            "intervals.",
            not result.identified and RIDGE_NOTE,
        ),
        [Forest(Axis("Prevalence", percent=True, covers=[0]), rows)],
        ["Corrected for self-protection", "Uncorrected"] if without else [],
    )


def _share_tables(result: LoglinearResult) -> list[Table]:
    ridges = ridges_of(result.ranges)
    columns = [*estimate_columns(result.level, percent), *RIDGE_COLUMNS]
    uncorrected = {
        each.name: {f"uncorrected_{key}": value for key, value in record(each).items()}
        for each in result.uncorrected_prevalence
    }
    for name, shift in _corrections(result).items():
        uncorrected[name]["correction"] = shift
    shares = [*result.prevalence, *[result.at_least_one] * (len(result.questions) > 1)]
    terms = "main effects alone" if result.uncorrected_by_main_effects else "the same terms"
    prevalence = Table(
        "prevalence",
        "Prevalence",
        [
            Column("name", "Trait"),
            *columns,
            Column("uncorrected_estimate", "Uncorrected", percent, optional=True),
            *(Column(f"uncorrected_{key}") for key in ("se", "lower", "upper")),
            Column("correction", "Correction, in points", points, optional=True),
        ],
        [{**share_row(each, ridges), **uncorrected.get(each.name, {})} for each in shares],
        note=f"Uncorrected: from {terms} without self-protection." * bool(uncorrected),
        nulls=SHARE_NULLS,
        headline=True,
    )
    rates = Table(
        "self_protection",
        "Self-protection" + " and the designs’ own rates" * bool(result.design_rates),
        [Column("name", "Rate"), *columns],
        [share_row(each, ridges, name=with_theta(each.name)) for each in result.self_protection]
        + [share_row(each, ridges) for each in result.design_rates],
        nulls=SHARE_NULLS,
        headline=True,
    )
    if (bootstrap := result.bootstrap) is None:
        return [prevalence, rates]
    drawn = Table(
        "bootstrap",
        f"Percentile intervals from a parametric bootstrap of {bootstrap.replicates:,} samples",
        [Column("name", "Quantity"), *estimate_columns(result.level, percent)],
        [share_row(each, ridges) for each in bootstrap.prevalence]
        + [share_row(e, ridges, name=with_theta(e.name)) for e in bootstrap.self_protection],
        nulls=SHARE_NULLS,
    )
    return [prevalence, rates, drawn]


def _fit_table(result: LoglinearResult) -> Table:
    drawn = result.bootstrap.p_value if result.bootstrap else None
    return Table(
        "fit",
        "Goodness of fit",
        [*fit_columns(), Column("bootstrap_p_value", "Bootstrap p", p_value, optional=True)],
        [record(result.fit, log_likelihood=result.log_likelihood, bootstrap_p_value=drawn)],
        note="p is Pearson’s. The log-likelihood is the kernel, Σ n log p.",
        nulls="a saturated model has no test, and a weighted likelihood has no AIC or BIC",
        headline=True,
    )


def _associations(result: LoglinearResult) -> Section:
    ratios = result.odds_ratios
    open_ended = any(None in (each.lower, each.upper) for each in ratios)
    figure = Figure(
        f"Odds ratios between the true traits, with {short_percent(result.level)} "
        f"{INTERVALS[result.odds_ratio_method]} intervals. At 1 two traits are unrelated."
        + " A dotted line is an interval with no end on that side."
        * open_ended,
        [forest_of(ratios, Axis("Odds ratio (log scale)", log=True), 1)],
    )
    table = Table(
        "odds_ratios",
        "Odds ratios of each pair of true traits, summed over the other traits",
        [Column("name", "Traits"), *estimate_columns(result.level, title="Odds ratio")],
        records(ratios),
        nulls="infinite or not identified, where the maximum is on the boundary or on a ridge",
    )
    drawable = len(ratios) <= 15 and result.identified and any(each.lower for each in ratios)
    return Section("Associations", [figure if drawable else None, table])


def _parameters(result: LoglinearResult) -> list[Table | str]:
    table = Table(
        "parameters",
        "Parameters, with Wald intervals",
        [Column("name", "Parameter"), *estimate_columns(result.level)],
        records(result.parameters),
        note="Terms are effect-coded, with a question’s last class, such as “yes”, as −1."
        + " Self-protection is on the logit scale." * bool(result.self_protection),
        nulls="infinite on the boundary, or not identified",
    )
    if any(each.estimate is not None for each in result.parameters):
        return [table]
    return ["No parameter of the model has a finite, identified estimate.", table.download_only()]


def _design(result: LoglinearResult) -> Table:
    return design_table(zip(result.questions, result.designs, strict=True))


def _methods(request: LoglinearRequest, result: LoglinearResult) -> str:
    model, search, bootstrap = result.model, result.search, result.bootstrap
    return sentences(
        f"We analysed {answers_in_words(result.n, result.sampling)} to "
        f"{listed(map(named, result.questions), 16)}, asked with "
        f"{designs_in_words(result.questions, request.designs)}.",
        rows_in_words(result.rows),
        f"The true answers followed a log-linear model with "
        f"{terms_in_words(result.questions, model.terms)}, and with "
        f"{PROTECTIONS[model.self_protection]}{f' {SOURCE}' * bool(result.self_protection)}.",
        result.evasive_profile and f"The self-protective profile was {result.evasive_profile}.",
        bool(result.structural_zeros)
        and f"The true profiles {listed(result.structural_zeros)} were ruled out.",
        warned(result, "skipped_questions")
        and "Respondents who skipped some questions contributed the answers that they gave.",
        f"The likelihood was maximised from {counted(search.starts, 'starting point')}, of which "
        f"{search.reached_maximum:,} reached the reported maximum.",
        result.boundary and "That maximum lies on the boundary of the parameter space.",
        not result.identified
        and "The model is not identified, so we give the range of prevalences that fit equally "
        "well.",
        f"Intervals for shares are {short_percent(result.level)} "
        f"{INTERVALS[result.interval_method]} intervals.",
        sampling_in_words(result.sampling),
        bootstrap
        and f"A parametric bootstrap of {bootstrap.replicates:,} samples gave percentile intervals"
        f"{' and the test of fit' * (bootstrap.p_value is not None)}.",
        software(result, result.seed if bootstrap else None),
    )

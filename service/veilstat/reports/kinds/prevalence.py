"""The report of a prevalence, or of the mean of a scrambled amount."""

from collections.abc import Sequence

from veilstat.reports import lists
from veilstat.reports.document import (
    Column,
    Report,
    Section,
    Table,
    estimate_columns,
    record,
    records,
)
from veilstat.reports.figures import Axis, Figure, Layer, Plot, forest_of
from veilstat.reports.methods import (
    COMPLIANCE,
    MISCODED,
    RATES,
    among_in_words,
    answers_in_words,
    cautions,
    design_in_words,
    design_table,
    evasion_in_words,
    rows_in_words,
    sample_in_words,
    sampling_in_words,
    software,
    trait_in_words,
    warned,
)
from veilstat.reports.subgroups import (
    Grid,
    axis_of,
    differences_found,
    differences_section,
    homogeneity_found,
    is_crossed,
    keyed_record,
    part_columns,
    style_of,
)
from veilstat.reports.totals import totals_section
from veilstat.reports.wording import (
    by_name,
    capitalised,
    counted,
    estimates_in_words,
    fixed,
    listed,
    named,
    p_is,
    p_value,
    percent,
    plain,
    sentences,
    short_percent,
    with_interval,
)
from veilstat_schemas.designs import ListExperiment
from veilstat_schemas.prevalence import PrevalenceRequest, PrevalenceResult
from veilstat_schemas.subgroups import SubgroupEstimate

_CAUTIONS = lists.CAUTIONS | {
    "rate_out_of_range": MISCODED,
    "check_coding": "The answers may be coded the wrong way round.",
    "lack_of_fit": "The answers do not fit the design, so the estimate may be biased.",
    "bounds_only": "This design gives only bounds on the prevalence: it cannot tell whether "
    "cheaters have the trait.",
}
_MOST_ITEMS = 8
_TESTS = {"fit": "The answers fit the design", "compliance": "Nobody evades"}


def describe(request: PrevalenceRequest, result: PrevalenceResult) -> Report:
    is_mean = result.estimand == "mean"
    subject = [listed(map(named, _responses(request))), _sample(request, result)]
    grid = Grid.of(result)
    opening: list[Figure | Table] = (
        [grid.table(), grid.figure()] if grid else [_figure(request, result)]
    )
    return Report(
        title="Mean of a scrambled amount" if is_mean else "Prevalence of a sensitive trait",
        subject=" · ".join(filter(None, [*subject, f"design: {plain(result.design.type)}"])),
        result=result,
        caution=cautions(result, _CAUTIONS),
        finding=[
            found(request, result) for found in (_overall_found, _subgroups_found, _evasion_found)
        ],
        sections=[
            Section(capitalised(result.estimand), [*opening, _estimates(result)]),
            totals_section(result.totals, result.level, is_mean=is_mean),
            differences_section(result),
            *_design_sections(result),
        ],
        methods=_methods(request, result),
        labels=[x for each in result.subgroups for x in each.levels.values() or [each.name]],
    )


def _responses(request: PrevalenceRequest) -> list[str]:
    return [request.response] if isinstance(request.response, str) else request.response or []


def _design_sections(result: PrevalenceResult) -> list[Section]:
    if result.list_experiment:
        careless = lists.careless_section(result.sensitivity, result.level)
        return [*lists.list_sections(result.list_experiment, result.level), careless]
    return [
        Section("Evasion", [_rates(result), _uncorrected(result), *_sensitivity(result)]),
        Section("Answers and design", [*_checks(result), _design(result)]),
    ]


def _sample(request: PrevalenceRequest, result: PrevalenceResult) -> str:
    if _may_be_long(request):
        return counted(result.n, "response")
    return sample_in_words(result.n, result.sampling)


def _may_be_long(request: PrevalenceRequest) -> bool:
    """Whether one of the crossed columns may be the item, with no clusters to count people by."""
    return len(request.by_columns) > 1 and request.clusters is None


def _overall(
    result: PrevalenceResult, estimates: Sequence[SubgroupEstimate] | None = None
) -> Sequence[SubgroupEstimate]:
    """Those of everybody, by default among the prevalences: one for each item and true class."""
    estimates = result.prevalence if estimates is None else estimates
    if result.items:
        return [each for each in estimates if each.subgroup is None]
    # Results of 0.2.0 do not say which subgroup an estimate is of.
    return estimates[: len(estimates) // (1 + len(result.subgroups))]


def _sizes(result: PrevalenceResult) -> list[int]:
    """The respondents behind each prevalence."""
    sizes = [result.n, *(each.n for each in result.subgroups)]
    if result.items:
        sizes = []
        for item in result.items:
            sizes += [item.n, *(x.n for x in result.subgroups if x.question == item.question)]
    return [n for n in sizes for _ in range(len(result.prevalence) // len(sizes))]


def _trait(
    request: PrevalenceRequest, result: PrevalenceResult, question: str | None = None
) -> str:
    """Of one item, or without a `question` of whichever there are."""
    if result.items:
        item = "the sensitive item " * bool(result.list_experiment)
        return item + named(question) if question else "each item"
    if result.list_experiment:
        return lists.item_in_words(result.list_experiment[0].question)
    return trait_in_words(request.items[0] if request.items else None)


def _quantity(request: PrevalenceRequest, result: PrevalenceResult) -> str:
    """What `result.prevalence` estimates, with whom it describes."""
    trait = _trait(request, result)
    if len(_overall(result)) > max(len(result.items), 1):
        trait = f"each class of {trait}"
    if result.uncorrected:
        return f"the prevalence of {trait} after correction for random answers"
    if result.design.nuisance == "cheaters":
        return f"the share of all respondents who have {trait} and do not cheat"
    return f"the {result.estimand} of {trait}{among_in_words([result.design])}"


def _overall_found(request: PrevalenceRequest, result: PrevalenceResult) -> str:
    overall, level, quantity = _overall(result), result.level, _quantity(request, result)
    each_named = by_name(overall) if len(overall) > 1 else [(overall[0], "")]
    # The overall figure may be of several items' rows, if `by` tells those apart.
    together = f", over all levels of {_by(request)} together," * is_crossed(result)
    at_zero = result.estimand == "prevalence" and len(overall) == 1 and overall[0].lower == 0
    allowed = ", so the answers allow that nobody has it" * (at_zero and not result.nuisance)
    found = f"is estimated at {estimates_in_words(each_named, style_of(result), level)}{allowed}"
    if at_zero and overall[0].upper == 1:
        found = f"is unknown: its {short_percent(level)} interval is 0.0% to 100.0%"
    elif result.list_experiment and len(overall) == 1 and _is_outside(result.moment[0]):
        difference = with_interval(result.list_experiment[0].difference, percent, level)
        found = f"is unknown: the lists give {difference}, which no share can be"
    return sentences(
        f"{capitalised(quantity)}{together} {found}.",
        *(
            f"The prevalence of {_trait(request, result, each.question)}"
            f"{among_in_words([result.design])} is {with_interval(each, percent, level)}."
            for each in _overall(result, result.among_non_cheaters)[:_MOST_ITEMS]
        ),
    )


def _is_outside(share: SubgroupEstimate) -> bool:
    """Whether its whole interval is under 0 or over 1."""
    return (share.upper or 0) < 0 or (share.lower or 0) > 1


def _subgroups_found(request: PrevalenceRequest, result: PrevalenceResult) -> str:
    quantity = _quantity(request, result)
    is_cut = result.list_experiment and any(not 0 <= (x.estimate or 0) <= 1 for x in result.moment)
    compared = quantity + " (before estimates are cut to the possible range)" * bool(is_cut)
    differences = differences_found(result, compared, request.compared or "")
    known = [each for each in result.prevalence[1:] if each.estimate is not None]
    if is_crossed(result) or len(_overall(result)) > 1 or len(known) < 2:
        return differences
    lowest, *_, highest = sorted(known, key=lambda each: each.estimate or 0)
    return sentences(
        f"By {_by(request)}, the estimates of {quantity} run from "
        f"{with_interval(lowest, style_of(result), result.level)} for {named(lowest.name)} to "
        f"{with_interval(highest, style_of(result))} for {named(highest.name)}.",
        homogeneity_found(result, quantity),
        differences,
    )


def _by(request: PrevalenceRequest) -> str:
    return listed(map(named, request.by_columns.values()))


def _evasion_found(request: PrevalenceRequest, result: PrevalenceResult) -> str:
    quantity, level = _quantity(request, result), result.level
    if result.list_experiment:
        careless = lists.careless_found(result.sensitivity, quantity, level)
        checks = lists.checks_found(result.list_experiment, level)
        return sentences(
            checks, not (is_crossed(result) or _is_outside(result.moment[0])) and careless
        )
    said = [
        f"With no correction for random answers, the prevalence of "
        f"{_trait(request, result, each.question)} would be {with_interval(each, percent, level)}."
        for each in _overall(result, result.uncorrected)[:_MOST_ITEMS]
    ]
    said += [
        capitalised(
            f"for {_trait(request, result, each.question)}, " * bool(request.items)
            + f"{RATES.get(rate, rate)} is {with_interval(each, percent, level)}."
        )
        for each in _overall(result, result.nuisance)[: 2 * _MOST_ITEMS]
        for rate in [each.estimand or each.name]
    ]
    said += [
        f"The test of fit {'rejects' if test.p_value < 0.05 else 'does not reject'} the design for "
        f"{_trait(request, result, test.question)} at the 5% level ({p_is(test.p_value)})."
        for test in sorted(result.tests, key=lambda each: each.p_value or 0)
        if test.name == "fit" and test.p_value is not None
    ][:_MOST_ITEMS]
    if assumed := [each for each in result.sensitivity if each.evasion_rate > 0]:
        said.append(COMPLIANCE)
        middle = assumed[(len(assumed) - 1) // 2]
        if len(middle.prevalence) == 1 and not is_crossed(result):
            evasion = evasion_in_words([middle.evasion_rate], result.evaders, result.design)
            estimate = with_interval(middle.prevalence[0], percent, level)
            said.append(f"If {evasion}, {quantity} would be {estimate}.")
    return sentences(*said)


def _figure(request: PrevalenceRequest, result: PrevalenceResult) -> Figure:
    by = f", by {_by(request)}" * bool(request.by)
    quantity = capitalised(_quantity(request, result))
    caption = f"{quantity}{by}, with {short_percent(result.level)} intervals."
    return Figure(caption, [forest_of(result.prevalence, axis_of(result))])


def _estimates(result: PrevalenceResult) -> Table:
    is_share = result.estimand == "prevalence"
    return Table(
        "prevalence",
        "Share who have the trait and do not cheat"
        if result.design.nuisance == "cheaters"
        else capitalised(result.estimand) + among_in_words([result.design]),
        [
            Column(
                "name",
                "Item" if result.items else "Group" if len(_overall(result)) == 1 else "Class",
            ),
            Column("n", "n", late=True),
            *estimate_columns(result.level, style_of(result)),
            Column("moment_estimate", "Moment estimate" if is_share else None, percent, late=True),
            *(Column(f"moment_{key}") for key in ("se", "lower", "upper")),
            *part_columns(result),
        ],
        [
            keyed_record(best, n=n)
            | {f"moment_{key}": value for key, value in record(moment).items()}
            for best, moment, n in zip(
                result.prevalence, result.moment, _sizes(result), strict=True
            )
        ],
        note="The moment estimate is unbiased, and may fall outside 0 to 100%." * is_share,
        nulls="no standard error exists at 0 or 1, and no estimate for a group that is too small",
        headline=True,
    )


def _rates(result: PrevalenceResult) -> Table:
    return Table(
        "rates",
        "The rates that the design estimates",
        [Column("name", "Rate"), *estimate_columns(result.level, percent)],
        records(result.nuisance)
        + [
            record(each, name=f"{each.name}: prevalence among non-cheaters")
            for each in result.among_non_cheaters
        ],
        nulls="no standard error exists at 0 or 1, and no rate for a class that is empty",
        headline=True,
    )


def _uncorrected(result: PrevalenceResult) -> Table:
    return Table(
        "uncorrected",
        "Prevalence with no correction for random answers",
        [Column("name", "Group"), *estimate_columns(result.level, percent)],
        records(result.uncorrected),
        nulls="no standard error exists at 0 or 1",
        headline=True,
    )


def _sensitivity(result: PrevalenceResult) -> list[Figure | Table]:
    if not result.sensitivity:
        return []
    by_rate = {0.0: _overall(result)} | {a.evasion_rate: a.prevalence for a in result.sensitivity}
    rates, panels = sorted(by_rate), []
    for place, overall in enumerate(by_rate[0.0]):
        points = [(rate, by_rate[rate][place]) for rate in rates]
        estimates = [(rate, each.estimate) for rate, each in points]
        band = Layer("band", [(rate, each.lower, each.upper) for rate, each in points])
        panels.append(
            Plot(
                Axis("Assumed share who evade", percent=True),
                Axis("Prevalence", percent=True, covers=[0]),
                [band, Layer("line", estimates), Layer("dots", estimates)],
                overall.name * (len(by_rate[0.0]) > 1),
            )
        )
    caption = (
        f"The prevalence, with its {short_percent(result.level)} interval, under each assumed rate "
        "of evasion. The answers cannot tell which rate is right."
    )
    table = Table(
        "sensitivity",
        "Prevalence under assumed rates of evasion",
        [
            Column("evasion_rate", "Assumed evasion", short_percent),
            Column("name", "Item" if result.items else "Class" if len(panels) > 1 else None),
            *estimate_columns(result.level, percent),
        ],
        [record(each, evasion_rate=rate) for rate in rates for each in by_rate[rate]],
        nulls="no standard error exists at 0 or 1",
    )
    return [Figure(caption, panels, across=1 if len(panels) == 1 else 3), table]


def _checks(result: PrevalenceResult) -> list[Table]:
    item = [Column("question", "Item")] * bool(result.items)
    tests = Table(
        "tests",
        "Tests",
        [
            *item,
            Column("name"),
            Column("hypothesis", "Null hypothesis"),
            Column("method", "Method"),
            Column("statistic", "Statistic", fixed(2)),
            Column("df", "df"),
            Column("p_value", "p", p_value),
        ],
        [record(test, hypothesis=_TESTS[test.name]) for test in result.tests],
    )
    answers = Table(
        "answers",
        "Observed and fitted answers",
        [
            *item,
            Column("group", "Group" if len(result.design.matrices) > 1 else None),
            Column("answer", "Answer"),
            Column("observed", "Observed", fixed(1 if result.sampling else 0)),
            Column("expected", "Fitted", fixed(1)),
        ],
        records(result.answers),
    )
    return [tests, answers]


def _design(result: PrevalenceResult) -> Table:
    if result.items:
        return design_table([(each.question, each.design) for each in result.items], of="Item")
    return design_table([("all", result.design)], of="")


def _methods(request: PrevalenceRequest, result: PrevalenceResult) -> str:
    rate, assumed = result.design.nuisance, [each.evasion_rate for each in result.sensitivity]
    adjusted = sum(each.p_holm is not None for each in result.differences)
    answers = (
        _sample(request, result)
        if _may_be_long(request)
        else answers_in_words(result.n, result.sampling)
    )
    if request.response:
        answers += f" to {listed(map(named, _responses(request)), 50)}"
    estimator = (
        "The mean was estimated from each respondent’s unbiased score."
        if result.estimand == "mean"
        else "The prevalence was estimated by maximum likelihood within [0, 1]"
        + (f", together with {RATES[rate]}." if rate else ".")
    )
    differences = (
        "The interval of a difference combines those of its two subgroups (Newcombe, 1998)"
    )
    sensitivity = evasion_in_words(assumed, result.evaders, result.design)
    if isinstance(request.design, ListExperiment):
        estimator = (
            f"The prevalence was estimated as {lists.estimator_in_words(request.design)}, cut to "
            f"[0, 1]. {lists.CHECKS}"
        )
        sensitivity = lists.careless_in_words(result.sensitivity)
        differences = "Subgroups were compared before their estimates were cut"
    return sentences(
        f"We analysed {answers}, asked with {design_in_words(request.design)}.",
        rows_in_words(result.rows),
        estimator,
        warned(result, "overall_by_moments")
        and "As the subgroups had different designs, the overall estimate is the mean of the "
        "unbiased scores.",
        bool(result.items) and "Each item was estimated from those who answered it.",
        request.by and f"Each subgroup of {_by(request)} was also estimated by itself.",
        adjusted > 0
        and differences
        + f", and Holm’s (1979) adjustment is over {adjusted:,} differences" * (adjusted > 1)
        + ".",
        f"Intervals are at the {short_percent(result.level)} level ({result.interval_method}), and "
        f"standard errors come from {result.standard_errors}.",
        sampling_in_words(result.sampling),
        bool(result.sensitivity)
        and f"As a sensitivity analysis we assumed in turn that {sensitivity}.",
        software(result),
    )

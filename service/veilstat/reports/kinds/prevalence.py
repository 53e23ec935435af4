"""The report of a prevalence, or of the mean of a scrambled amount."""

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
from veilstat.reports.figures import Axis, Figure, Layer, Plot, forest_of
from veilstat.reports.methods import (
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
    capitalised,
    counted,
    excludes,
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
from veilstat_schemas.prevalence import PrevalenceRequest, PrevalenceResult
from veilstat_schemas.subgroups import SubgroupEstimate

_CAUTIONS = {
    "rate_out_of_range": MISCODED,
    "check_coding": "The answers may be coded the wrong way round.",
    "lack_of_fit": "The answers do not fit the design, so the estimate may be biased.",
    "bounds_only": "This design gives only bounds: the prevalence below counts no cheater as "
    "having the trait.",
}
_TESTS = {"fit": "The answers fit the design", "compliance": "Nobody evades"}


def describe(request: PrevalenceRequest, result: PrevalenceResult) -> Report:
    is_mean = result.estimand == "mean"
    response = [request.response] if isinstance(request.response, str) else request.response
    subject = [listed(map(named, response or [])), _sample(request, result)]
    grid = Grid.of(result)
    opening: list[Figure | Table] = [grid.table(), grid.figure()] if grid else [_figure(result)]
    return Report(
        title="Mean of a scrambled amount" if is_mean else "Prevalence of a sensitive trait",
        subject=" · ".join(filter(None, [*subject, f"design: {plain(result.design.type)}"])),
        result=result,
        caution=cautions(result, _CAUTIONS),
        finding=[_overall_found(result), _subgroups_found(request, result), _evasion_found(result)],
        sections=[
            Section(capitalised(result.estimand), [*opening, _estimates(result)]),
            totals_section(result.totals, result.level, is_mean=is_mean),
            differences_section(result),
            Section("Evasion", [_rates(result), *_sensitivity(result)]),
            Section("Answers and design", [*_checks(result), _design(result)]),
        ],
        methods=_methods(request, result),
        labels=[x for each in result.subgroups for x in each.levels.values() or [each.name]],
    )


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


def _of_item(result: PrevalenceResult, question: str | None, word: str = "of") -> str:
    return f" {word} {named(question or '')}" if result.items else ""


def _overall_found(result: PrevalenceResult) -> str:
    overall = _overall(result)
    shares = listed(
        sentences(
            with_interval(each, style_of(result), None if n else result.level),
            len(overall) > 1 and f"for {named(each.name)}",
        )
        for n, each in enumerate(overall)
    )
    # The overall figure may be of several items' rows, if `by` tells those apart.
    together = ", over all subgroups together," * is_crossed(result)
    at_zero = result.estimand == "prevalence" and len(overall) == 1 and overall[0].lower == 0
    if result.design.nuisance == "cheaters":
        return sentences(
            f"The share of all respondents who have the trait and do not cheat{together} is "
            f"{shares}.",
            *(
                f"The prevalence{_of_item(result, each.question)}"
                f"{among_in_words([result.design])} is {with_interval(each, percent)}."
                for each in _overall(result, result.among_non_cheaters)
            ),
        )
    return sentences(
        f"The estimated {result.estimand}{among_in_words([result.design])}{together} is {shares}.",
        at_zero and "The answers allow that nobody has the trait.",
    )


def _subgroups_found(request: PrevalenceRequest, result: PrevalenceResult) -> str:
    if is_crossed(result):
        return differences_found(result)
    known = [each for each in result.prevalence[1:] if each.estimate is not None]
    if len(_overall(result)) > 1 or len(known) < 2:
        return ""
    lowest, *_, highest = sorted(known, key=lambda each: each.estimate or 0)
    clear, compared = sum(map(excludes, result.differences)), len(result.differences)
    return sentences(
        f"By {_by(request)}, it runs from {with_interval(lowest, style_of(result))} for "
        f"{named(lowest.name)} to {with_interval(highest, style_of(result))} for "
        f"{named(highest.name)}.",
        f"The interval of the difference {'excludes' if clear else 'does not exclude'} 0."
        if compared == 1
        else f"Of {compared:,} differences, {clear or 'none'} {'have' if clear > 1 else 'has'} an "
        "interval that excludes 0, with no allowance for multiple comparisons.",
        homogeneity_found(result),
    )


def _by(request: PrevalenceRequest) -> str:
    return listed(map(named, request.by_columns.values()))


def _evasion_found(result: PrevalenceResult) -> str:
    said = [
        f"{capitalised(RATES.get(rate, rate))}{_of_item(result, each.question, 'for')} is "
        f"{with_interval(each, percent)}."
        for each in _overall(result, result.nuisance)
        for rate in [each.estimand or each.name]
    ]
    said += [
        f"The test of fit {'rejects' if test.p_value < 0.05 else 'does not reject'} the design"
        f"{_of_item(result, test.question, 'for')} ({p_is(test.p_value)})."
        for test in result.tests
        if test.name == "fit" and test.p_value is not None
    ]
    if assumed := [each for each in result.sensitivity if each.evasion_rate > 0]:
        said.append(
            ("These figures assume" if is_crossed(result) else "This assumes")
            + " that everybody followed the instructions."
        )
        middle = assumed[(len(assumed) - 1) // 2]
        if len(middle.prevalence) == 1 and not is_crossed(result):
            evasion = evasion_in_words([middle.evasion_rate], result.evaders, result.design)
            said.append(
                f"If {evasion}, it would be {with_interval(middle.prevalence[0], percent)}."
            )
    return sentences(*said)


def _figure(result: PrevalenceResult) -> Figure:
    caption = f"{capitalised(result.estimand)} with {short_percent(result.level)} intervals."
    return Figure(caption, [forest_of(result.prevalence, axis_of(result))])


def _estimates(result: PrevalenceResult) -> Table:
    is_share = result.estimand == "prevalence"
    return Table(
        "prevalence",
        capitalised(result.estimand),
        [
            Column(
                "name",
                "Item" if result.items else "Group" if len(_overall(result)) == 1 else "Class",
            ),
            Column("n", "n"),
            *estimate_columns(result.level, style_of(result)),
            Column("moment_estimate", "Moment estimate" if is_share else None, percent),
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
    estimator = (
        "The mean was estimated from each respondent’s unbiased score."
        if result.estimand == "mean"
        else "The prevalence was estimated by maximum likelihood within [0, 1]"
        + (f", together with {RATES[rate]}." if rate else ".")
    )
    return sentences(
        f"We analysed {answers}, asked with {design_in_words(request.design)}.",
        rows_in_words(result.rows),
        estimator,
        bool(result.items) and "Each item was estimated from those who answered it.",
        request.by and f"Each subgroup of {_by(request)} was also estimated by itself.",
        adjusted > 0
        and "The interval of a difference combines those of its two subgroups (Newcombe, 1998), "
        f"and Holm’s (1979) adjustment is over {counted(adjusted, 'difference')}.",
        f"Intervals are at the {short_percent(result.level)} level ({result.interval_method}), and "
        f"standard errors come from {result.standard_errors}.",
        sampling_in_words(result.sampling),
        bool(result.sensitivity)
        and "As a sensitivity analysis we assumed in turn that "
        f"{evasion_in_words(assumed, result.evaders, result.design)}.",
        software(result),
    )

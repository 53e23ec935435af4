"""The report of a simulation study."""

from veilstat.reports.document import Column, Report, Section, Table, record
from veilstat.reports.figures import Axis, Figure, Forest, Interval, Layer, Plot
from veilstat.reports.kinds.loglinear_model import PROTECTIONS, terms_in_words, with_theta
from veilstat.reports.methods import design_table, designs_in_words, software, warned
from veilstat.reports.wording import (
    NULL,
    counted,
    fixed,
    listed,
    percent,
    plain,
    points,
    sentences,
    short,
    short_percent,
    shown,
)
from veilstat_schemas.simulation import Detection, Recovery, SimulationRequest, SimulationResult

_SYMBOLS = {"theta": "θ", "beta": "β"}
_DETECTED = {
    "theta": "self-protection (θ)",
    "beta": "a link between self-protection and the traits (β)",
}
_MONTE_CARLO = 1.96


def describe(request: SimulationRequest, result: SimulationResult) -> Report:
    sizes = listed((f"{each.n:,}" for each in result.sizes), 12)
    sizes = f"each of {sizes}" if len(result.sizes) > 1 else sizes
    designs = design_table(zip(result.questions, result.designs, strict=True))
    return Report(
        title="Simulation study",
        subject=f"{counted(result.surveys, 'survey')} of {sizes} respondents · "
        f"{counted(len(result.questions), 'question')}",
        result=result,
        caution="Some of the fitted model’s intervals miss the truth too often."
        * warned(result, "low_coverage"),
        finding=[_recovery_found(result), _power_found(result)],
        sections=[
            Section("Bias and coverage", [_bias(result), _coverage(result), _recovery(result)]),
            Section("Power", [_power_figure(result), _power(result), designs.download_only()]),
        ],
        methods=_methods(request, result, sizes),
    )


def _largest_bias(result: SimulationResult, kind: str, n: int) -> str:
    own = (each.bias for each in result.estimates if (each.kind, each.n) == (kind, n))
    biases = [abs(bias) for bias in own if bias is not None]
    return points(max(biases)) if biases else ""


def _recovery_found(result: SimulationResult) -> str:
    size = max(result.sizes, key=lambda each: each.n)
    surveys = f"{counted(result.surveys, 'simulated survey')} of {size.n:,} respondents"
    if size.converged < result.surveys:
        surveys = f"the {size.converged:,} of {surveys} whose fits converged"
    covered = [each for each in result.estimates if each.n == size.n and each.coverage is not None]
    coverages = sorted(each.coverage or 0 for each in covered)
    held = " to ".join(dict.fromkeys(map(percent, coverages[:1] + coverages[-1:])))
    has_theta = any(each.kind == "self_protection" for each in covered)
    bias, uncorrected = (
        _largest_bias(result, kind, size.n) for kind in ("prevalence", "uncorrected_prevalence")
    )
    return sentences(
        f"In {surveys}, the mean estimate of a prevalence is off by at most {bias or NULL} "
        "percentage points"
        + (f", against {uncorrected} if self-protection is ignored." if uncorrected else "."),
        held
        and f"The {short_percent(result.level)} interval of a prevalence{' or of θ' * has_theta} "
        f"holds the truth in {held} of {surveys}.",
    )


def _is_null(result: SimulationResult, parameter: str) -> bool:
    return not any(result.true_theta) if parameter == "theta" else len({*result.true_theta}) == 1


def _by_parameter(result: SimulationResult) -> dict[str, list[Detection]]:
    found: dict[str, list[Detection]] = {}
    for each in sorted(result.power, key=lambda each: each.n):
        found.setdefault(each.parameter, []).append(each)
    return found


def _power_found(result: SimulationResult) -> str:
    thetas = result.true_theta
    truth = f"{short_percent(thetas[0])} of people evade"
    if len(set(thetas)) > 1:
        truth = (
            f"from {percent(min(thetas))} to {percent(max(thetas))} of people evade, depending on "
            "their number of traits"
        )
    elif not thetas[0]:
        truth = "nobody evades"
    said = []
    for parameter, tests in _by_parameter(result).items():
        ends = tests if len(tests) <= 4 else [tests[0], tests[-1]]
        rates = listed(f"{shown(each.power, percent)} at n = {each.n:,}" for each in ends)
        test = f"the test for {_DETECTED[parameter]} at the {short_percent(result.alpha)} level"
        if not _is_null(result, parameter):
            said.append(f"Where {truth}, {test} has a simulated power of {rates}.")
        else:
            alike = " whatever their traits" if thetas[0] else ""
            said.append(f"Where {truth}{alike}, {test} has a false-positive rate of {rates}.")
    return sentences(*said)


def _name(each: Recovery) -> str:
    return with_theta(each.name) if each.kind == "self_protection" else each.name


def _around(value: float | None, se: float | None) -> Interval:
    if value is None or se is None:
        return Interval(value)
    return Interval(value, value - _MONTE_CARLO * se, value + _MONTE_CARLO * se)


def _bias(result: SimulationResult) -> Figure:
    biases = [(each.bias or 0) for each in result.estimates]
    axis = Axis("Bias, in percentage points", percent=True, covers=[min(biases), max(biases)])
    both = any(each.kind == "uncorrected_prevalence" for each in result.estimates)
    panels = []
    for size in result.sizes:
        rows: dict[str, list[Interval]] = {}
        for each in (each for each in result.estimates if each.n == size.n):
            error = None if each.sd is None else each.sd / size.converged**0.5
            rows.setdefault(_name(each), []).append(_around(each.bias, error))
        panels.append(Forest(axis, list(rows.items()), [0], f"n = {size.n:,}"))
    return Figure(
        "The mean estimate less the truth, with 95% Monte Carlo intervals.",
        panels,
        ["The fitted model", "The same without self-protection"] * both,
        across=1 if len(panels) == 1 else 2,
    )


def _coverage(result: SimulationResult) -> Figure:
    covered, level = [each for each in result.estimates if each.coverage is not None], result.level
    chance = _MONTE_CARLO * (level * (1 - level) / result.surveys) ** 0.5
    lowest = min((each.coverage or 0 for each in covered), default=1)
    panels = [
        Forest(
            Axis("Coverage", percent=True, covers=[lowest, 1]),
            [(_name(each), [Interval(each.coverage)]) for each in covered if each.n == size.n],
            [level - chance, min(level + chance, 1)],
            f"n = {size.n:,}",
        )
        for size in result.sizes
    ]
    caption = (
        f"The share of intervals that hold the truth. If that is truly {short_percent(level)}, "
        "nineteen in twenty dots fall between the dashed lines."
    )
    return Figure(caption, panels, across=1 if len(panels) == 1 else 2)


def _recovery(result: SimulationResult) -> Table:
    rows = [
        record(each, name=_name(each) + ", uncorrected" * (each.kind == "uncorrected_prevalence"))
        for each in result.estimates
    ]
    titles = {"truth": "Truth", "mean": "Mean", "bias": "Bias", "sd": "SD", "rmse": "RMSE"}
    return Table(
        "recovery",
        "How well the surveys recover the truth",
        [
            Column("n", "n"),
            Column("kind"),
            Column("name", "Quantity"),
            *(Column(name, title, percent) for name, title in titles.items()),
            Column("coverage", "Coverage", percent, optional=True),
            Column("coverage_se"),
            Column("mean_width", "Mean width", percent, optional=True),
        ],
        rows,
        nulls="no intervals were computed for the uncorrected prevalences",
        headline=True,
    )


def _power_figure(result: SimulationResult) -> Figure | None:
    if len(result.sizes) == 1 or not result.power:
        return None
    layers = [Layer("rule", [(result.alpha,)], None)]
    for series, tests in enumerate(_by_parameter(result).values()):
        rates = [(each.n, each.power) for each in tests]
        layers += [Layer("line", rates, series), Layer("dots", rates, series)]
    rejections = Axis("Surveys in which the test rejects", percent=True, covers=[0, 1])
    return Figure(
        "How often each test rejects, by sample size. The level line is the tests’ nominal size.",
        [Plot(Axis("Respondents", covers=[0], whole=True), rejections, layers)],
        [f"Test of {_SYMBOLS[parameter]}" for parameter in _by_parameter(result)],
    )


def _power(result: SimulationResult) -> Table:
    return Table(
        "power",
        f"Likelihood-ratio tests at the {short_percent(result.alpha)} level",
        [
            Column("n", "n"),
            Column("parameter", "Parameter"),
            Column("null", "Null model"),
            Column("alternative", "Against"),
            Column("power", "Rejects", percent),
            Column("power_se", "Monte Carlo SE", percent),
            Column("critical_value", "Critical value", fixed(2)),
        ],
        [record(each, alternative=plain(each.alternative)) for each in result.power],
        headline=True,
    )


def _methods(request: SimulationRequest, result: SimulationResult, sizes: str) -> str:
    first = result.sizes[0].n
    truths = [e.truth for e in result.estimates if (e.kind, e.n) == ("prevalence", first)]
    ratios = [f"{short(r)} for {term}" for term, r in request.truth.odds_ratios.items()]
    thetas = list(map(short, result.true_theta))
    return sentences(
        f"We simulated {counted(result.surveys, 'survey')} of {sizes} respondents, who answered "
        f"{counted(len(result.questions), 'question')} with "
        f"{designs_in_words(result.questions, request.designs)}.",
        f"The true {'prevalence was' if len(truths) == 1 else 'prevalences were'} "
        f"{listed((shown(each, short) for each in truths), 32)}"
        + (f", with conditional odds ratios of {listed(ratios, 20)}." if ratios else "."),
        f"The probability of answering self-protectively was {thetas[0]}."
        if len(set(thetas)) == 1
        else f"The probability of answering self-protectively was {listed(thetas, 12)} for people "
        f"with 0 to {len(thetas) - 1} traits.",
        "To each survey we fitted, by maximum likelihood, a log-linear model with "
        f"{terms_in_words(result.questions, result.terms)}, and with "
        f"{PROTECTIONS[result.self_protection]}.",
        result.interval_method == "profile"
        and f"Coverage is that of {short_percent(result.level)} profile-likelihood intervals.",
        bool(result.power)
        and f"Tests were likelihood-ratio tests at the {short_percent(result.alpha)} level, with "
        "critical values from tables drawn under each survey’s fit of the null model.",
        software(result, result.seed),
    )

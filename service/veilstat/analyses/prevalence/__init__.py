"""The kind `prevalence`."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo, group_names, read_amounts, scrambling_of
from veilstat.analyses.prevalence import notices
from veilstat.analyses.prevalence.reading import (
    Respondents,
    from_counts,
    from_table,
    read_subgroups,
)
from veilstat.analyses.results import estimates
from veilstat.analyses.sampling import read_sample, sampling_summary, sampling_warnings
from veilstat.numerics.arrays import Categorical, Floats
from veilstat.randomized.prevalence.amounts import mean_amounts
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.checks import compliance_test, fit_test, stray_rates
from veilstat.randomized.prevalence.estimates import Estimates
from veilstat.randomized.prevalence.inference import by_likelihood, by_moments
from veilstat.randomized.prevalence.tabulation import Tabulation, tabulate
from veilstat.tables.table import Table
from veilstat_schemas.base import Estimate
from veilstat_schemas.designs import Discrete, Scrambled
from veilstat_schemas.prevalence import (
    AnswerCount,
    AssumedEvasion,
    HypothesisTest,
    PrevalenceRequest,
    PrevalenceResult,
    Subgroup,
)

_OVERALL = "overall"


def run(request: PrevalenceRequest, context: Context) -> PrevalenceResult:
    design = request.design
    if isinstance(design, Scrambled):
        return _mean_amount(request, design, context.tables["/data"])
    if request.data is None:
        return _prevalence(request, design, from_counts(request, design), context)
    return _prevalence(
        request, design, from_table(request, design, context.tables["/data"]), context
    )


@dataclass
class _Listing:
    """The result's lists, as the overall estimates and then the subgroups' are added."""

    classes: Sequence[str] = ("",)
    nuisance_names: Sequence[str] = ()
    prevalence: list[Estimate] = field(default_factory=list)
    moment: list[Estimate] = field(default_factory=list)
    nuisance: list[Estimate] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)
    differences: list[Estimate] = field(default_factory=list)

    def add(self, domains: Sequence[str], best: Estimates, moment: Estimates) -> None:
        self.prevalence += _named(best, domains, self.classes)
        self.moment += _named(moment, domains, self.classes)
        self.nuisance += _named(best, domains, self.nuisance_names, len(self.classes))

    def add_subgroups(
        self, names: Sequence[str], sizes: Floats, best: Estimates, moment: Estimates
    ) -> None:
        # The estimate of a subgroup of one would be that person's answer.
        best, moment = best.without(sizes < 2), moment.without(sizes < 2)
        self.add(names, best, moment)
        self.subgroups = [Subgroup(name=n, n=int(s)) for n, s in zip(names, sizes, strict=True)]
        later, earlier, differences = best.differences()
        pairs = zip(later.tolist(), earlier.tolist(), strict=True)
        self.differences = _named(
            differences, [f"{names[a]} - {names[b]}" for a, b in pairs], self.classes
        )


def _named(
    found: Estimates, domains: Sequence[str], quantities: Sequence[str], first: int = 0
) -> list[Estimate]:
    """Of as many domains, and of as many quantities from the `first`, as have names."""
    if not quantities:
        return []
    names = [_name(domain, quantity) for domain in domains for quantity in quantities]
    figures = np.array([found.values, found.errors, found.lower, found.upper])
    named = figures[:, : len(domains), first : first + len(quantities)]
    return estimates(names, *named.reshape(4, -1))


def _name(domain: str, quantity: str) -> str:
    return ": ".join(part for part in (domain, quantity) if part) or _OVERALL


def _prevalence(
    request: PrevalenceRequest, design: Discrete, people: Respondents, context: Context
) -> PrevalenceResult:
    table = tabulate(people.responses, frequencies=people.frequencies, sample=people.sample)
    # Where the design estimates how many evade, no rate is assumed.
    rates = request.evasion_rates if design.nuisance in (None, "harmless_rate") else []
    if rates:
        table = table.evaded([0.0, *rates], carriers_only=request.evaders == "carriers")
    block, level = table.blocks[0], request.level
    listing = _Listing(
        design.class_names if len(design.class_names) > 2 else ("",), block.mixture.nuisance_names
    )
    best, moment = by_likelihood(table, level), by_moments(table, level)
    listing.add([""], best, moment)
    context.progress(0.3)
    if people.subgroups is not None and people.subgroups.levels:
        parts = _by_subgroup(people, people.subgroups)
        found = by_likelihood(parts, level), by_moments(parts, level)
        listing.add_subgroups(people.subgroups.levels, parts.sizes, *found)
    context.progress(0.6)

    verdicts = [verdict for verdict in (fit_test(table), compliance_test(table)) if verdict]
    tests = [HypothesisTest(**asdict(verdict)) for verdict in verdicts]
    rate = float(best.values[0, -len(listing.nuisance_names)])
    sensitivity = _sensitivity(rates, best, listing.classes)
    return PrevalenceResult(
        estimand="prevalence",
        prevalence=listing.prevalence,
        moment=listing.moment,
        nuisance=listing.nuisance,
        subgroups=listing.subgroups,
        differences=listing.differences,
        tests=tests,
        sensitivity=sensitivity,
        evaders=request.evaders,
        answers=_answer_counts(design, block),
        log_likelihood=block.maximum.value[0],
        boundary=not {0, 1}.isdisjoint(best.values[0].tolist()),
        n=round(table.sizes[0]),
        level=level,
        interval_method=_interval_method(block, complex_sample=people.sample is not None),
        standard_errors="linearisation" if people.sample else "observed information",
        design=echo(design, block.transitions, 0.5 if math.isnan(rate) else rate),
        sampling=sampling_summary(request, people.sample),
        rows=people.rows,
        warnings=[
            *notices.of_stray_rates(design, stray_rates(table, moment)),
            *notices.of_design(design, listing.prevalence[0], tests),
            *notices.of_estimates(listing.prevalence + listing.nuisance),
            *notices.of_sensitivity(sensitivity),
            *notices.of_subgroups(people.subgroups),
            *sampling_warnings(people.sample),
        ],
    )


def _by_subgroup(people: Respondents, subgroups: Categorical) -> Tabulation:
    known = subgroups.codes >= 0
    if known.all():
        return tabulate(
            people.responses, subgroups.codes, frequencies=people.frequencies, sample=people.sample
        )
    return tabulate(
        people.responses[known],
        subgroups.codes[known],
        frequencies=None if people.frequencies is None else people.frequencies[known],
        sample=people.sample and people.sample[known],
    )


def _sensitivity(
    rates: Sequence[float], best: Estimates, classes: Sequence[str]
) -> list[AssumedEvasion]:
    """`best` has a domain without evasion, and then one for each rate."""
    found, each = _named(best, [""] * (len(rates) + 1), classes), len(classes)
    return [
        AssumedEvasion(evasion_rate=rate, prevalence=found[place * each : (place + 1) * each])
        for place, rate in enumerate(rates, start=1)
    ]


def _answer_counts(design: Discrete, block: Block) -> list[AnswerCount]:
    groups = group_names(design, block.transitions)
    figures = np.stack([block.counts[0], block.expected()[0]], axis=2)[: len(groups)].tolist()
    return [
        AnswerCount(group=group, answer=answer, observed=observed, expected=expected)
        for group, row in zip(groups, figures, strict=True)
        for answer, (observed, expected) in zip(design.answer_names, row, strict=True)
    ]


def _interval_method(block: Block, *, complex_sample: bool) -> str:
    method = "profile likelihood"
    if block.is_binomial[0].any():
        method = "Clopper-Pearson, joined with the profile-likelihood interval at 0 and 1"
    return method + ", at the design's effective sample size" * complex_sample


def _mean_amount(request: PrevalenceRequest, design: Scrambled, table: Table) -> PrevalenceResult:
    tally = table.tally()
    answers = read_amounts(table, str(request.response), tally)
    sample = read_sample(table, request, tally)
    rows = tally.count()
    answers, subgroups = answers[tally.kept], read_subgroups(request, table, tally.kept)

    scrambling, listing = scrambling_of(design), _Listing()
    overall = mean_amounts(scrambling, answers, np.zeros(rows.used, np.intp), sample, request.level)
    overall = overall.without(np.array([rows.used < 2]))
    listing.add([""], overall, overall)
    if subgroups is not None and subgroups.levels:
        known = subgroups.codes >= 0
        codes = subgroups.codes[known]
        each = mean_amounts(
            scrambling, answers[known], codes, sample and sample[known], request.level
        )
        listing.add_subgroups(subgroups.levels, np.bincount(codes).astype(float), each, each)
    return PrevalenceResult(
        estimand="mean",
        prevalence=listing.prevalence,
        moment=listing.moment,
        subgroups=listing.subgroups,
        differences=listing.differences,
        evaders=request.evaders,
        n=rows.used,
        level=request.level,
        interval_method="Student's t",
        standard_errors="linearisation" if sample else "the spread of the unbiased scores",
        design=echo(design),
        sampling=sampling_summary(request, sample),
        rows=rows,
        warnings=[
            *notices.of_means(listing.prevalence),
            *notices.of_subgroups(subgroups),
            *sampling_warnings(sample),
        ],
    )

"""The kind `prevalence`."""

import math

import numpy as np

from veilstat.analyses import answer_checks
from veilstat.analyses.context import Context
from veilstat.analyses.designs import (
    echo,
    group_names,
    read_amounts,
    read_responses,
    scrambling_of,
    transitions_of,
)
from veilstat.analyses.prevalence import lists
from veilstat.analyses.prevalence.items import check_reference, joined, with_holm
from veilstat.analyses.prevalence.listing import Listing
from veilstat.analyses.prevalence.notices import of_homogeneity, of_means, of_sensitivity, of_shares
from veilstat.analyses.prevalence.subgroups import Subgroups, read_subgroups
from veilstat.analyses.prevalence.totals import population_totals
from veilstat.analyses.respondents import Respondents, read_respondents
from veilstat.analyses.sampling import sampling_summary, sampling_warnings, variance_method
from veilstat.errors import InputError
from veilstat.notices import randomized as notices
from veilstat.randomized.designs import Responses
from veilstat.randomized.prevalence.amounts import mean_amounts
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.checks import compliance_test, fit_test, is_balanced
from veilstat.randomized.prevalence.intervals import by_likelihood, by_moments
from veilstat.tables.rows import RowTally
from veilstat.tables.table import Table
from veilstat_schemas.base import Notice
from veilstat_schemas.designs import Discrete, ListExperiment, Scrambled
from veilstat_schemas.prevalence import (
    AnswerCount,
    AssumedEvasion,
    HypothesisTest,
    PrevalenceRequest,
    PrevalenceResult,
)
from veilstat_schemas.subgroups import SubgroupEstimate


def run(request: PrevalenceRequest, context: Context) -> PrevalenceResult:
    design, items = request.design, request.items
    if request.data is None and isinstance(design, ListExperiment):
        return lists.from_counts(request, design)
    if request.data is None and not isinstance(design, Scrambled):
        return _prevalence(request, design, None, *_from_counts(request, design), None, [])
    table, results = context.tables["/data"], dict[str, PrevalenceResult]()
    unanswered = np.ones(table.rows, bool)
    for done, item in enumerate(items, start=1):
        tally = table.tally()
        if isinstance(design, ListExperiment):
            results |= lists.from_rows(request, design, str(item), table, tally)
        else:
            results[str(item)] = _of_item(request, item, table, tally)
        unanswered &= ~tally.kept
        context.progress(0.9 * done / len(items))
    check_reference(list(results.values()))
    if len(results) == 1:
        return with_holm(*results.values())
    tally = table.tally()
    tally.drop(unanswered, "not usable for any item")
    people = read_respondents(table, request, tally, "counts_total")
    n = np.ones(table.rows)[people.source] if people.frequencies is None else people.frequencies
    return with_holm(
        joined(
            results,
            n=round(n.sum()),
            rows=people.rows,
            sampling=sampling_summary(request, people.sample),
        )
    )


def _of_item(
    request: PrevalenceRequest, item: str | list[str], table: Table, tally: RowTally
) -> PrevalenceResult:
    design = request.design
    if isinstance(design, Scrambled):
        return _mean_amount(request, design, str(item), table, tally)
    responses = read_responses(table, design, item, tally)
    people = read_respondents(table, request, tally, "counts_total")
    subgroups, warnings = read_subgroups(request, table, people, len(design.class_names) - 1)
    question = item if isinstance(item, str) else None
    return _prevalence(
        request, design, question, responses[people.source], people, subgroups, warnings
    )


def _from_counts(request: PrevalenceRequest, design: Discrete) -> tuple[Responses, Respondents]:
    given, transitions = request.counts_by_group(), transitions_of(design)
    counts = np.array(
        [
            [given.get(group, {}).get(answer, 0) for answer in design.answer_names]
            for group in design.matrices()
        ]
    )
    if counts[~transitions.possible()].any():
        raise InputError(
            "impossible_answer",
            "The counts hold an answer that the design never gives.",
            "Check the answers' coding and the design's probabilities.",
            "/counts",
        )
    if transitions.is_anchored and not counts.any(axis=1).all():
        message = "The counts must hold answers to both the question and its anchor."
        raise InputError("empty_arm", message, 'Send "question" and "anchor".', "/counts")
    people = Respondents.of_counts(counts.ravel(), request.population_size)
    return Responses(transitions, *np.indices(counts.shape).reshape(2, -1))[people.source], people


def _prevalence(
    request: PrevalenceRequest,
    design: Discrete,
    question: str | None,
    responses: Responses,
    people: Respondents,
    subgroups: Subgroups | None,
    warnings: list[Notice],
) -> PrevalenceResult:
    tested = table = people.tabulate(responses)
    nuisance, level = responses.transitions.nuisance, request.level
    # Where the design estimates how many evade, no rate is assumed.
    rates = [] if nuisance and nuisance.rate.compliant is not None else request.evasion_rates
    if rates:
        table = table.evaded([0.0, *rates], carriers_only=request.evaders == "carriers")
    block, item = table.blocks[0], question if len(request.items) > 1 else None
    listing = Listing.of(block.mixture, design.class_names, question, item)
    best, moment = by_likelihood(table, level).estimates, by_moments(table, level)
    method = _interval_method(block, people)
    listing.add(best, moment)
    if subgroups is not None:
        parts = people.tabulate(responses, subgroups.codes)
        found = by_likelihood(parts, level, subgroups.correlated), by_moments(parts, level)
        listing.add_subgroups(subgroups, parts.people, *found, level, people.sample)
        if block.transitions.groups > 1 and not is_balanced(parts):
            tested = parts
            if any(
                (each.p_value or 0) < answer_checks.SIGNIFICANT
                for each in listing.differences
                if each.estimate is not None
            ):
                # The likelihood would lean to the subgroups whose designs are the most precise.
                is_mended = (
                    block.scores is not None and np.isfinite(moment.clipped().lower[0]).all()
                )
                warnings.append((notices.EQUAL_SAY if is_mended else notices.UNEQUAL_DESIGNS)())
                if is_mended:
                    best, method = moment.clipped(), f"Wald's overall, and otherwise {method}"
                    listing.prevalence[: listing.classes] = listing.prevalences(best)

    fit, compliance = fit_test(tested), compliance_test(tested)
    if nuisance and nuisance.rate.bounds_trait:
        warnings += [
            notices.BOUNDS_ONLY(),
            notices.AMONG_NON_CHEATERS(which="`among_non_cheaters`"),
        ]
    if compliance and math.isinf(compliance.test.statistic):
        warnings.append(notices.CERTAIN_EVASION())
    sensitivity = [
        AssumedEvasion(evasion_rate=rate, prevalence=listing.prevalences(best[place:]))
        for place, rate in enumerate(rates, start=1)
    ]
    return PrevalenceResult(
        estimand="prevalence",
        prevalence=listing.prevalence,
        moment=listing.moment,
        totals=population_totals(request, responses, people, subgroups, listing.moment, level),
        nuisance=listing.nuisance,
        uncorrected=_uncorrected(responses, people, subgroups, listing, level),
        among_non_cheaters=listing.among_non_cheaters,
        subgroups=listing.subgroups,
        differences=listing.differences,
        homogeneity=listing.homogeneity,
        compared=request.compared,
        reference=subgroups.reference if subgroups else None,
        tests=[
            HypothesisTest(
                name=each.name, method=each.method, question=question, **each.test._asdict()
            )
            for each in (fit, compliance)
            if each
        ],
        sensitivity=sensitivity,
        evaders=request.evaders,
        answers=_answer_counts(design, block, question),
        log_likelihood=block.maximum.value[0],
        boundary=not {0, 1}.isdisjoint(best.values[0].tolist()),
        n=round(table.people[0]),
        level=level,
        interval_method=method,
        standard_errors=variance_method(people.sample) if people.sample else "observed information",
        design=echo(design, block.transitions, best.values[0, listing.classes] if nuisance else 0),
        sampling=sampling_summary(request, people.sample),
        rows=people.rows,
        warnings=[
            *answer_checks.of_range(design, table, None),
            *answer_checks.of_coding(design, listing.prevalence[0].lower, None),
            *answer_checks.of_attention(table, level),
            *answer_checks.of_fit(design, fit, block),
            *of_shares(listing.prevalence + listing.nuisance),
            *of_sensitivity(sensitivity),
            *of_homogeneity(listing.homogeneity),
            *warnings,
            *sampling_warnings(people.sample),
        ],
    )


def _uncorrected(
    responses: Responses,
    people: Respondents,
    subgroups: Subgroups | None,
    listing: Listing,
    level: float,
) -> list[SubgroupEstimate]:
    if not responses.transitions.is_anchored:
        return []
    plain = responses.without_anchor()
    found = listing.prevalences(by_likelihood(people.tabulate(plain), level).estimates)
    if subgroups is not None:
        parts = by_likelihood(people.tabulate(plain, subgroups.codes), level, 0)
        found += listing.prevalences(parts.estimates, subgroups.keys)
    return found


def _answer_counts(design: Discrete, block: Block, question: str | None) -> list[AnswerCount]:
    groups = group_names(design, block.transitions)
    figures = np.stack([block.counts[0], block.expected()[0]], axis=2)[: len(groups)].tolist()
    return [
        AnswerCount(
            group=group, answer=answer, observed=observed, expected=expected, question=question
        )
        for group, row in zip(groups, figures, strict=True)
        for answer, (observed, expected) in zip(design.answer_names, row, strict=True)
    ]


def _interval_method(block: Block, people: Respondents) -> str:
    method = "profile likelihood"
    if block.is_binomial[0].any():
        method = "Clopper-Pearson, joined with the profile-likelihood interval at 0 and 1"
    return f"{method}, at the design's effective sample size" if people.sample else method


def _mean_amount(
    request: PrevalenceRequest, design: Scrambled, question: str, table: Table, tally: RowTally
) -> PrevalenceResult:
    level = request.level
    answers = read_amounts(table, question, tally)
    people = read_respondents(table, request, tally, "counts_total")
    subgroups, warnings = read_subgroups(request, table, people, 1)
    answers, sample, scrambling = answers[people.source], people.sample, scrambling_of(design)

    listing = Listing(
        [{"name": "", "estimand": "mean", "question": question, "among": "everybody"}],
        item=question if len(request.items) > 1 else None,
    )
    overall = mean_amounts(
        scrambling, answers, np.zeros(len(answers), np.intp), sample, level
    ).estimates
    if len(answers) < 2:
        # It would be that person's answer.
        overall.values[:] = np.nan
    listing.add(overall, overall)
    if subgroups is not None:
        known = subgroups.codes >= 0
        codes = subgroups.codes[known]
        each = mean_amounts(
            scrambling, answers[known], codes, sample and sample[known], level, subgroups.correlated
        )
        sizes = np.bincount(codes).astype(float)
        listing.add_subgroups(subgroups, sizes, each, each.estimates, level, sample)
    return PrevalenceResult(
        estimand="mean",
        prevalence=listing.prevalence,
        moment=listing.moment,
        totals=population_totals(
            request, (scrambling, answers), people, subgroups, listing.moment, level
        ),
        subgroups=listing.subgroups,
        differences=listing.differences,
        homogeneity=listing.homogeneity,
        compared=request.compared,
        reference=subgroups.reference if subgroups else None,
        evaders=request.evaders,
        n=len(answers),
        level=level,
        interval_method="Student's t",
        standard_errors=variance_method(sample) if sample else "the spread of the unbiased scores",
        design=echo(design),
        sampling=sampling_summary(request, sample),
        rows=people.rows,
        warnings=[
            *of_means(listing.prevalence),
            *of_homogeneity(listing.homogeneity),
            *warnings,
            *sampling_warnings(sample),
        ],
    )

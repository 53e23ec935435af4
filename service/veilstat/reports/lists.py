"""What the reports of a prevalence and a regression say of a list experiment."""

from collections.abc import Sequence

from veilstat.reports.document import Column, Row, Section, Table, estimate_columns, record
from veilstat.reports.figures import Axis, Figure, Layer, Plot
from veilstat.reports.wording import (
    IN_POINTS,
    fixed,
    listed,
    named,
    p_is,
    p_value,
    percent,
    points,
    sentences,
    short_percent,
    with_interval,
)
from veilstat_schemas.base import Estimate
from veilstat_schemas.designs import ListExperiment
from veilstat_schemas.lists import ListArm, ListSummary, ListTest
from veilstat_schemas.prevalence import AssumedEvasion

CAUTIONS = {
    "arms_swapped": "The long list has the lower mean. Check that the arms are not swapped.",
    "difference_above_one": "The arms differ by more than one item can explain.",
    "design_effect": "The design-effect test rejects the list, so the estimates may be biased.",
    "placebo_failed": "A placebo test fails, so the combined estimate may be biased.",
    "lists_disagree": "The two lists disagree, so their mean may be biased.",
    "binomial_model": "The binomial model is biased unless the control items are equally common "
    "and independent. Report the difference in means beside it.",
    "no_attention": "The anchor shows no attention: everybody may have answered at random.",
}
_MOST_ITEMS = 4
_PARTS = {
    "difference": "all the answers",
    "first_list": "the first list alone",
    "second_list": "the second list alone",
    "direct": "the direct question alone",
    "list_alone": "the list without the direct question",
    "among_deniers": "the list among those who deny the trait",
}
_HYPOTHESES = {
    "design_effect": "the sensitive item does not change how the others are counted",
    "placebo_admitters": "the arms differ by one item among those who admit the trait",
    "placebo_balance": "the same share admit the trait in both arms",
    "lists_agree": "both lists measure the same prevalence",
    "binomial_controls": "the control count is binomial",
}
_TESTS = {
    "design_effect": "the test for a design effect",
    "placebo_admitters": "the placebo test among those who admit the trait",
    "placebo_balance": "the test for a difference between the arms in admitting the trait",
    "lists_agree": "the test for a difference between the two lists",
    "binomial_controls": "the test for a departure from binomial control counts",
}
_CARELESS = {
    "top_coded": "gave the top count whatever the truth",
    "uniform": "gave a count at random",
}
_FEW = "too few people or too few different counts stand behind it"


def estimator_in_words(design: ListExperiment) -> str:
    """Such as "the difference in means"."""
    words = "the difference in mean count between the long and the short list"
    if design.second_list:
        words = "the mean of the two lists’ differences in means (Droitcour and others, 1991)"
    if design.direct:
        return (
            f"the share who admit the trait, plus the others’ share times {words} among them "
            "(Aronow and others, 2015)"
        )
    return words


CHECKS = (
    "We tested for a design effect by the lowest of Blair and Imai’s (2012) joint shares over its "
    "standard error, with Bonferroni’s adjustment."
)


def item_in_words(column: str | None) -> str:
    return "the sensitive item" + (f" in {named(column)}" if column else "")


def _item(summaries: Sequence[ListSummary], summary: ListSummary) -> str:
    if len(summaries) > 1:
        return f"the sensitive item {named(summary.question or '')}"
    return item_in_words(summary.question)


def difference_found(summaries: Sequence[ListSummary], level: float) -> str:
    """To stand beside a model's prevalence."""
    return sentences(
        *(
            f"For {_item(summaries, each)}, the prevalence by the difference in means is "
            f"{_uncut(each.difference, level)}."
            for each in summaries[:_MOST_ITEMS]
        )
    )


def _uncut(estimate: Estimate, level: float) -> str:
    is_outside = (estimate.lower or 0) < 0 or (estimate.upper or 0) > 1
    return with_interval(estimate, percent, level) + ", before any cut to 0 and 100%" * is_outside


def checks_found(summaries: Sequence[ListSummary], level: float) -> str:
    said = []
    for summary in summaries[:_MOST_ITEMS]:
        trait = _item(summaries, summary)
        said += [
            f"The prevalence of {trait} less that of {named(each.reference)} is "
            f"{with_interval(each, points, level, unit=IN_POINTS)}."
            for each in summary.contrasts
        ]
        said += [
            f"From {_PARTS[each.name]}, the prevalence of {trait} is estimated at "
            f"{_uncut(each, level)}."
            for each in summary.components
            if each.name != "among_deniers"
        ]
        said += [
            f"For {trait}, {_TESTS[each.name]}{_of_list(summary, each)} is "
            f"{'' if each.p_value < 0.05 else 'not '}significant at the 5% level "
            f"({p_is(each.p_value)})"
            + ", though it has little power"
            * (each.name == "design_effect" and each.p_value >= 0.05)
            + "."
            for each in summary.tests
            if each.p_value is not None
        ]
    return sentences(*said)


def _of_list(summary: ListSummary, test: ListTest) -> str:
    if test.name == "design_effect" and len(summary.arms) > 2:
        return f" on the {'second' if test.second_list else 'first'} list"
    return ""


def careless_found(sensitivity: Sequence[AssumedEvasion], quantity: str, level: float) -> str:
    if not sensitivity or len(sensitivity[0].prevalence) > 1:
        return ""
    first = sensitivity[0]
    return (
        f"If {careless_in_words([first])}, {quantity} would be "
        f"{with_interval(first.prevalence[0], percent, level)}."
    )


def careless_in_words(sensitivity: Sequence[AssumedEvasion]) -> str:
    rates = dict.fromkeys(short_percent(each.evasion_rate) for each in sensitivity)
    kinds = dict.fromkeys(_CARELESS[each.careless or ""] for each in sensitivity)
    return f"{listed(rates, 10)} of respondents {', or else '.join(kinds)}"


def careless_section(sensitivity: Sequence[AssumedEvasion], level: float) -> Section:
    rows = [
        record(each, careless_rate=x.evasion_rate, careless=_CARELESS[x.careless or ""])
        for x in sensitivity
        for each in x.prevalence
    ]
    table = Table(
        "sensitivity",
        "Prevalence if some counted carelessly",
        [
            Column("careless_rate", "Assumed share", short_percent),
            Column("name", "Item" if len(rows) > len(sensitivity) else None),
            *estimate_columns(level, percent),
            Column("careless", "Who"),
        ],
        rows,
        note="The answers cannot tell which share is right.",
        nulls="no standard error exists at 0 or 1, and no interval that lies wholly outside them",
    )
    return Section("Careless answers", [table])


def list_sections(summaries: Sequence[ListSummary], level: float) -> list[Section]:
    if not summaries:
        return []
    item = Column("question", "Item" if len(summaries) > 1 else None)
    return [
        Section(
            "The lists",
            [_figure(summaries), *_arms(summaries, item), *_parts(summaries, item, level)],
        ),
        Section("Assumptions", [_tests(summaries, item), _shares(summaries, item)]),
    ]


def _name(summary: ListSummary, arm: ListArm) -> str:
    which = "second list, " if arm.second_list else "first list, " * (len(summary.arms) > 2)
    return which + ("long" if arm.is_long else "short")


def _figure(summaries: Sequence[ListSummary]) -> Figure:
    panels = []
    for summary in summaries:
        for short, long in zip(summary.arms[::2], summary.arms[1::2], strict=True):
            layers = [
                Layer(
                    "bars",
                    [(at + left, at + left + 0.4, n / arm.n) for at, n in enumerate(arm.counts)],
                    place,
                )
                for place, (arm, left) in enumerate([(short, -0.4), (long, 0.0)])
            ]
            titles = [summary.question or ""] * (len(summaries) > 1)
            titles += [_name(summary, short).partition(",")[0]] * (len(summary.arms) > 2)
            axes = Axis("Items counted", whole=True), Axis("Share", percent=True, covers=[0])
            panels.append(Plot(*axes, layers, ", ".join(titles)))
    caption = "The share of each arm that gave each count, without any weights."
    return Figure(caption, panels, ["short list", "long list"], 1 if len(panels) == 1 else 2)


def _arms(summaries: Sequence[ListSummary], item: Column) -> list[Table]:
    rows: list[Row] = [
        record(arm, question=summary.question, arm=_name(summary, arm))
        | {f"count_{at}": n for at, n in enumerate(arm.counts)}
        for summary in summaries
        for arm in summary.arms
    ]
    most = max(len(arm.counts) for summary in summaries for arm in summary.arms)
    named_arm = [item, Column("arm", "Arm")]
    return [
        Table(
            "arms",
            "The arms",
            [
                *named_arm,
                Column("n", "n"),
                Column("mean", "Mean count", fixed(3)),
                Column("se", "SE", fixed(3)),
                Column("at_floor", "Counted none", percent),
                Column("at_ceiling", "Counted all", percent),
                Column("missing", "No answer"),
            ],
            rows,
            nulls=_FEW,
        ),
        Table(
            "counts",
            "How many gave each count",
            [*named_arm, *(Column(f"count_{at}", str(at)) for at in range(most))],
            rows,
        ),
    ]


def _parts(summaries: Sequence[ListSummary], item: Column, level: float) -> list[Table]:
    parts = [
        record(each, question=summary.question, name=_PARTS[each.name])
        for summary in summaries
        for each in [summary.difference, *summary.components]
    ]
    return [
        Table(
            "list_estimates",
            "Estimates, not cut to 0 and 100%",
            [item, Column("name", "From"), *estimate_columns(level, percent)],
            parts,
            nulls=_FEW,
        ),
        Table(
            "item_contrasts",
            "One sensitive item less another, in percentage points",
            [
                Column("name", "Items"),
                *estimate_columns(level, points),
                Column("p_value", "p", p_value),
            ],
            [record(each) for summary in summaries for each in summary.contrasts],
            nulls=_FEW,
        ),
    ]


def _tests(summaries: Sequence[ListSummary], item: Column) -> Table:
    return Table(
        "list_tests",
        "Tests of the list’s assumptions",
        [
            item,
            Column("name"),
            Column("hypothesis", "Null hypothesis"),
            Column("p_value", "p", p_value),
            Column("statistic", "Statistic", fixed(2)),
            Column("n", "n"),
            Column("method", "Method"),
            *map(Column, ("estimate", "se", "df")),
        ],
        [
            record(
                each,
                question=summary.question,
                hypothesis=_HYPOTHESES[each.name] + _of_list(summary, each),
            )
            for summary in summaries
            for each in summary.tests
        ],
        note="The design-effect test has little power, so passing it proves little.",
        nulls=_FEW,
        headline=True,
    )


def _shares(summaries: Sequence[ListSummary], item: Column) -> Table:
    is_double = len(summaries[0].arms) > 2
    return Table(
        "joint_shares",
        "The share of people with each control count, with the trait and without",
        [
            item,
            Column("second_list", "Second list" if is_double else None),
            Column("has_trait", "Trait"),
            Column("control_count", "Control count"),
            Column("estimate", "Share", percent),
            Column("se", "SE", percent),
        ],
        [record(x, question=each.question) for each in summaries for x in each.joint_shares],
        note="A share that is clearly negative shows a design effect.",
        nulls=_FEW,
    )

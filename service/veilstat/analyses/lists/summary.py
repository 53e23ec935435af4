"""What a referee asks of a list experiment, and the warnings that follow from it."""

from collections.abc import Iterator, Sequence

import numpy as np

from veilstat.analyses.answer_checks import SIGNIFICANT
from veilstat.analyses.results import keyed
from veilstat.inference.tests import two_sided
from veilstat.notices import lists as notices
from veilstat.numerics.arrays import Floats
from veilstat.randomized.lists import checks
from veilstat.randomized.lists.answers import ListAnswers
from veilstat.randomized.lists.means import Cells, Mean
from veilstat.randomized.lists.prevalence import admitting, among_deniers, prevalence
from veilstat.tables.names import quoted
from veilstat_schemas.base import Estimate, Notice
from veilstat_schemas.designs import ListExperiment
from veilstat_schemas.lists import ItemContrast, JointShare, ListArm, ListSummary, ListTest

_CROWDED = 0.25
"""A larger share of the short list at its ceiling gets a warning."""


def summary_of(
    design: ListExperiment,
    cells: Cells,
    missing: Floats,
    arm: int,
    question: str | None,
    level: float,
) -> ListSummary:
    """Of the sensitive item on long list `arm`, from the cells of everybody together."""
    answers = cells.answers

    def estimate(name: str, mean: Mean) -> Estimate:
        return keyed(Estimate, [{"name": name}], cells.by_domain(mean, level).estimates)[0]

    halves, parts = [(answers.first_list(), missing[0, [0, arm]])], {}
    further = []
    if answers.seconds is not None:
        items = design.second_control_items or design.control_items
        halves.append((answers.second_list(items), missing[1, ::-1]))
        parts["first_list"] = cells.difference(answers.counts)
        parts["second_list"] = cells.difference(-answers.seconds)
        further.append(checks.lists_agree(cells))
    if answers.admitted is not None:
        parts["direct"], parts["list_alone"] = admitting(cells), cells.difference(answers.scores)
        parts["among_deniers"] = among_deniers(cells)
        further += checks.placebos(cells)

    arms, shares, tests = [], [], []
    for is_second, (half, lacking) in zip((False, True), halves, strict=False):
        own = [_arm(cells, half, *each, is_second) for each in zip((0, arm), lacking, strict=True)]
        joint = checks.joint_shares(cells, half, arm)
        check = checks.design_effect(cells, joint, sum(each.n for each in own))
        arms += own
        tests.append(ListTest(**check._asdict(), second_list=is_second))
        shares += [
            JointShare(
                second_list=is_second,
                control_count=count,
                has_trait=bool(has_trait),
                estimate=joint.values[has_trait, count],
                se=joint.errors[has_trait, count],
            )
            for has_trait, count in np.ndindex(joint.values.shape)
        ]
    return ListSummary(
        question=question,
        control_items=design.control_items,
        difference=estimate("difference", prevalence(cells, arm)),
        components=[estimate(*each) for each in parts.items()],
        contrasts=[_contrast(design, cells, arm, other, level) for other in range(1, arm)],
        arms=arms,
        joint_shares=shares,
        tests=tests + [ListTest(**each._asdict()) for each in further],
    )


def _arm(cells: Cells, answers: ListAnswers, arm: int, missing: float, is_second: bool) -> ListArm:
    own, top = answers.arms == arm, answers.control_items + (arm > 0)
    counts, weights = (
        np.bincount(answers.counts[own], each[own], top + 1)
        for each in (cells.people, cells.weights)
    )
    mean = cells.mean(answers.counts, own)
    return ListArm(
        second_list=is_second,
        is_long=arm > 0,
        n=round(counts.sum()),
        missing=round(missing),
        counts=counts.round().tolist(),
        mean=mean.values[0],
        se=cells.errors(mean)[0][0],
        at_floor=weights[0] / weights.sum(),
        at_ceiling=weights[-1] / weights.sum(),
    )


def _contrast(
    design: ListExperiment, cells: Cells, arm: int, other: int, level: float
) -> ItemContrast:
    mean, names = cells.difference(cells.answers.scores, arm=arm, less=other), design.group_names
    errors, degrees, _ = cells.errors(mean)
    key = {
        "name": f"{names[arm]} - {names[other]}",
        "reference": names[other],
        "p_value": two_sided(mean.values / errors, degrees)[0],
    }
    return keyed(ItemContrast, [key], cells.by_domain(mean, level).estimates)[0]


def list_notices(summary: ListSummary) -> Iterator[Notice]:
    def list_name(is_second: bool) -> str:
        return "list" if len(summary.arms) == 2 else "second list" if is_second else "first list"

    difference = summary.difference
    if difference.upper is not None and difference.upper <= 0:
        yield notices.ARMS_SWAPPED()
    if difference.lower is not None and difference.lower >= 1:
        yield notices.DIFFERENCE_ABOVE_ONE()
    for test in summary.tests:
        if test.p_value is not None and test.p_value < SIGNIFICANT:
            entry = notices.ASSUMPTION_REJECTED[test.name]
            yield entry(p_value=test.p_value, list=list_name(test.second_list))
    if untested := [test.name for test in summary.tests if test.p_value is None]:
        yield notices.UNTESTED(names=quoted(list(dict.fromkeys(untested))))
    for arm in summary.arms:
        if not arm.is_long and (arm.at_ceiling or 0) > _CROWDED:
            yield notices.MANY_AT_CEILING(share=arm.at_ceiling, list=list_name(arm.second_list))


def of_intervals(estimates: Sequence[Estimate]) -> Iterator[Notice]:
    """Of estimates that were cut to [0, 1]."""
    if names := [x.name for x in estimates if x.estimate in (0, 1) and x.lower is None]:
        yield notices.INTERVAL_OUTSIDE(names=quoted(names))

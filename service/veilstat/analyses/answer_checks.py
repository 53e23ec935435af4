"""Warnings about one question's answers, which every analysis of them gives alike."""

from collections.abc import Iterator

from veilstat.notices import randomized as notices
from veilstat.notices.lists import NO_ATTENTION
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.checks import StrayRate, Verdict, stray_rates
from veilstat.randomized.prevalence.intervals import by_moments
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.tables.names import quoted
from veilstat_schemas.base import Notice
from veilstat_schemas.designs import AnchoredCrosswise, Discrete, Grouped
from veilstat_schemas.designs_grouped import ExtendedCrosswise
from veilstat_schemas.designs_single import Crosswise

SIGNIFICANT = 0.05


def of_range(
    design: Discrete, margin: Tabulation, question: str | None, *, evading: bool = False
) -> Iterator[Notice]:
    """Whether the design can produce the answers, with any number `evading` or with none."""
    for stray in stray_rates(margin, evading=evading)[:1]:
        where = f" to {quoted([question])}" if question else ""
        if isinstance(design, AnchoredCrosswise) and stray.group:
            where = " to the anchor question"
        if isinstance(design, Grouped) and stray.group is not None:
            where += f" in group {quoted([list(design.matrices())[stray.group]])}"
        yield notices.RATE_OUT_OF_RANGE(
            observed=stray.observed,
            answer=quoted([design.answer_names[stray.answer]]),
            where=where,
            least=stray.least,
            most=stray.most,
            causes=", or else ".join(_likely_causes(design, stray)),
        )


def _likely_causes(design: Discrete, stray: StrayRate) -> Iterator[str]:
    if len(design.answer_names) == 2 and stray.least <= 1 - stray.observed <= stray.most:
        yield (
            "the coding is swapped, as the rate fits with 0 and 1 exchanged (check the data's "
            "`mapping`)"
        )
    too_common, is_safe = stray.observed > stray.most, stray.answer == design.evasive
    if design.evasive is not None and too_common == is_safe:
        yield "people give the safe answer even when the device tells them otherwise"
    yield "the design's probabilities are not those that were used, or are exchanged"


def of_coding(design: Discrete, lower: float | None, question: str | None) -> Iterator[Notice]:
    """From the `lower` end of the prevalence's interval."""
    if isinstance(design, Crosswise | ExtendedCrosswise | AnchoredCrosswise) and (lower or 0) > 0.5:
        yield notices.CHECK_CODING(of=f" of {quoted([question])}" if question else "")


def of_attention(margin: Tabulation, level: float) -> Iterator[Notice]:
    """By the anchor alone, from which the unbiased estimate of the rate comes."""
    if margin.blocks[0].transitions.is_anchored and not by_moments(margin, level).upper[0, 1] < 1:
        yield NO_ATTENTION()


def of_fit(design: Discrete, verdict: Verdict | None, block: Block) -> Iterator[Notice]:
    if verdict is None or not verdict.test.p_value < SIGNIFICANT:
        return
    remedy = ""
    if "one_sayers" in type(design).model_fields:
        answer = int((block.counts[0] - block.expected()[0]).sum(axis=0).argmax())
        if design.nuisance is None or (
            design.nuisance == "one_sayers" and answer != design.evasive
        ):
            remedy = (
                f" More gave answer {answer} than the design explains: try `one_sayers` with "
                f"`evasive_answer: {answer}` in the design."
            )
        remedy += (
            " If the design's groups truly differ, estimate each by itself: a common estimate "
            "leans to the groups whose answers are most precise."
        )
    yield notices.DESIGN_MISFIT(p_value=verdict.test.p_value, remedy=remedy)

"""What a prevalence and a regression both say of a list experiment itself."""

from typing import Literal

from veilstat_schemas.base import Estimate, Number, Output


class ListArm(Output):
    """Those who had one version of a list."""

    second_list: bool
    """Whether this is the second list of a double one."""
    is_long: bool
    n: int
    missing: int
    """People of this arm who gave no count."""
    counts: list[int]
    """How many people gave each count, from 0."""
    mean: Number
    """With any weights, as are the shares below."""
    se: Number
    at_floor: Number
    """The share who gave 0."""
    at_ceiling: Number
    """The share who gave the highest count that this version allows."""


class JointShare(Output):
    """The estimated share of people with a control count, who have the trait or lack it."""

    second_list: bool
    control_count: int
    has_trait: bool
    estimate: Number
    se: Number


class ListTest(Output):
    name: Literal[
        "design_effect", "placebo_admitters", "placebo_balance", "lists_agree", "binomial_controls"
    ]
    """The null hypotheses: no joint share is negative; the arms differ by 1 among those who admit
    the trait; as many admit it in both arms; a double list's halves measure the same; the control
    count is binomial."""
    second_list: bool = False
    method: str
    estimate: Number = None
    """What is tested: the lowest joint share, or a difference. The binomial test has none."""
    se: Number = None
    statistic: Number
    df: int | None = None
    """Of the binomial test."""
    p_value: Number
    n: int


class ItemContrast(Estimate):
    """This item's prevalence less an earlier item's. The short list drops out."""

    reference: str
    p_value: Number


class ListSummary(Output):
    """Of one sensitive item. No estimate here is held to [0, 1]."""

    question: str | None
    """The column of counts, or of several sensitive items the code of this one's long list."""
    control_items: int
    difference: Estimate
    """In means, or with a direct question the combined estimate."""
    components: list[Estimate]
    """`first_list` and `second_list`, or `direct`, `list_alone` and `among_deniers`."""
    contrasts: list[ItemContrast]
    arms: list[ListArm]
    joint_shares: list[JointShare]
    tests: list[ListTest]

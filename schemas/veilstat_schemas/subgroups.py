"""Subgroups of a prevalence, and the comparisons between them."""

from pydantic import Field

from veilstat_schemas.base import KeyedEstimate, Number, Output


class Subgroup(Output):
    name: str
    n: int
    question: str | None = None
    levels: dict[str, str] = Field(default={})
    """Its level of each column of `by`."""


class SubgroupEstimate(KeyedEstimate):
    levels: dict[str, str] = Field(default={})
    """The subgroup's level of each column of `by`. Empty for an overall estimate."""


class Difference(SubgroupEstimate):
    """Of `subgroup` less `reference`, which differ in the compared column alone."""

    reference: str | None = None
    reference_level: str | None = None
    """The level of the compared column that `reference` has."""
    p_value: Number = None
    """That the two are equal. It agrees with the interval, and allows for no other comparison."""
    p_holm: Number = None
    """With Holm's adjustment for all of the result's differences."""


class Homogeneity(Output):
    """The test that the levels of the compared column do not differ at all."""

    question: str | None
    category: str | None
    within: dict[str, str]
    """The levels of the other columns of `by`."""
    statistic: Number
    df: int
    p_value: Number

"""Pooling estimates that were computed elsewhere, and what every pooled estimate looks like."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import Estimate, Level, Name, Number, refuse

Rule = Literal["rubin", "reiter_2003", "reiter_2008"]

MOST_SETS = 2000
MOST_QUANTITIES = 500

_Value = Annotated[float, Field(ge=-1e100, le=1e100, strict=True)]
_Variance = Annotated[float, Field(ge=0, le=1e200, strict=True)]
_WIDTH = Field(min_length=1, max_length=MOST_QUANTITIES)
_FORM = Discriminator(lambda value: "list" if isinstance(value, list) else "number")
_Values = Annotated[
    Annotated[_Value, Tag("number")] | Annotated[list[_Value], _WIDTH, Tag("list")], _FORM
]
_Variances = Annotated[
    Annotated[_Variance, Tag("number")] | Annotated[list[_Variance], _WIDTH, Tag("list")], _FORM
]


class PooledEstimate(Estimate):
    df: Number
    """The degrees of freedom of the t interval. Null where they are infinite."""
    p_value: Number
    """Of the two-sided test against 0."""
    within: Number
    """The complete-data variance, ū."""
    between: Number
    """The variance between the sets' estimates, or under `reiter_2008` between the nests' means."""
    within_nests: Number = None
    """Under `reiter_2008`, the mean variance of the estimates within a nest."""
    skewness: Number = None
    """For a group's corrected mean, that of its validation sample's mean. The interval allows for
    it. Null where the interval is symmetric."""
    group: str | None = None


class PoolingResult(AnalysisResult):
    rule: Rule
    level: float
    sets: int
    nests: int | None
    estimates: list[PooledEstimate]


class PoolingRequest(AnalysisRequest[PoolingResult]):
    """Pool estimates and variances that you computed on each completed set."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "rule": "reiter_2003",
                    "estimates": [14.8, 15.6, 15.1, 14.2, 15.9],
                    "variances": [0.98, 1.07, 1.01, 0.93, 1.1],
                }
            ]
        }
    )

    rule: Rule
    """`rubin` for ordinary missing data, `reiter_2003` for a perturbed count, and `reiter_2008`
    for a corrected count."""
    estimates: list[_Values] = Field(min_length=2, max_length=MOST_SETS)
    """One entry for each completed set: a number, or a list with one for each quantity."""
    variances: list[_Variances] = Field(min_length=2, max_length=MOST_SETS)
    """The squared standard errors, in the same shape."""
    names: list[Name] | None = Field(default=None, max_length=MOST_QUANTITIES)
    """One for each quantity."""
    nests: list[Annotated[int, Field(ge=0, le=10**9, strict=True)]] | None = Field(
        default=None, max_length=MOST_SETS
    )
    """For `reiter_2008`: each set's `.nest` in the release."""
    complete_df: Annotated[float, Field(ge=1, le=1e12, strict=True)] | None = None
    """The degrees of freedom of one set's analysis. Under `rubin` they give Barnard and Rubin's,
    and under the other rules an upper limit."""
    level: Level = 0.95

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if len(self.variances) != len(self.estimates):
            refuse(
                "unequal_sets",
                "There are not as many variances as estimates.",
                "Send one entry for each completed set in both.",
                "variances",
            )
        width = _width(self.estimates[0])
        for field, sets in (("estimates", self.estimates), ("variances", self.variances)):
            for index, entry in enumerate(sets):
                if _width(entry) != width:
                    refuse(
                        "unequal_sets",
                        "This set has another number of quantities than the first.",
                        "Send the same quantities, in the same order, for every set.",
                        field,
                        index,
                    )
        if self.names is not None and len(self.names) != width:
            refuse(
                "unequal_names",
                f"There are {len(self.names)} names for {width} quantities.",
                "Send one name for each quantity.",
                "names",
            )
        return self

    @model_validator(mode="after")
    def _balanced_nests(self) -> Self:
        if (self.nests is not None) != (self.rule == "reiter_2008"):
            refuse(
                "nests",
                "`reiter_2008` needs `nests`, and the other rules take none.",
                "For a corrected count send each set's `.nest`. Otherwise leave `nests` out.",
                "nests",
            )
        if self.nests is not None:
            sizes = [self.nests.count(nest) for nest in set(self.nests)]
            balanced = len(sizes) > 1 and min(sizes) == max(sizes) > 1
            if len(self.nests) != len(self.estimates) or not balanced:
                refuse(
                    "nests",
                    "The rule needs two or more nests, each with the same two or more sets.",
                    "Send one `.nest` for each set, and leave out no set of a nest.",
                    "nests",
                )
        return self


def _width(entry: float | list[float]) -> int:
    return len(entry) if isinstance(entry, list) else 1

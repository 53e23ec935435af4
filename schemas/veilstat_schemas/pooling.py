"""Pooling estimates that were computed elsewhere, and what every pooled estimate looks like."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import (
    Estimate,
    Level,
    Name,
    Number,
    Output,
    refuse,
)
from veilstat_schemas.forms import (
    RELEASE,
    Form,
)

Rule = Literal["rubin", "reiter_2003", "reiter_2008"]

MOST_SETS = 5000
MOST_TESTS = 50
MOST_QUANTITIES = 500

_Value = Annotated[float, Field(ge=-1e100, le=1e100, strict=True)]
_Variance = Annotated[float, Field(ge=0, le=1e200, strict=True)]
_Error = Annotated[float, Field(ge=0, le=1e100, strict=True)]
_WIDTH = Field(min_length=1, max_length=MOST_QUANTITIES)
_FORM = Discriminator(lambda value: "list" if isinstance(value, list) else "number")
_Values = Annotated[
    Annotated[_Value, Tag("number")] | Annotated[list[_Value], _WIDTH, Tag("list")], _FORM
]
_Variances = Annotated[
    Annotated[_Variance, Tag("number")] | Annotated[list[_Variance], _WIDTH, Tag("list")], _FORM
]
_Errors = Annotated[
    Annotated[_Error, Tag("number")] | Annotated[list[_Error], _WIDTH, Tag("list")], _FORM
]
Tests = Annotated[list[Annotated[list[Name], _WIDTH]], Field(max_length=MOST_TESTS)]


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
    """For a corrected mean, that of the nests' means. The interval is longer on that side."""
    group: str | None = None
    mcse: Number = None
    """The Monte Carlo error of the estimate: about its standard deviation over seeds."""
    se_mcse: Number = None
    """That of the standard error."""


class JointTest(Output):
    """The Wald test that several quantities are all 0. Null if their covariance is singular."""

    name: str
    group: str | None = None
    statistic: Number
    """F"""
    df: int
    denominator_df: Number
    """Null where they are infinite."""
    p_value: Number


class PoolingResult(AnalysisResult):
    rule: Rule
    level: float
    sets: int
    nests: int | None
    estimates: list[PooledEstimate]
    tests: list[JointTest] = Field(default=[])


class PoolingRequest(AnalysisRequest[PoolingResult]):
    """Pool estimates and variances that you computed on each completed set."""

    form = Form(
        "Pool your own estimates",
        "Combine what you computed elsewhere on each completed set.",
        step=10,
        question=RELEASE,
    )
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

    rule: Annotated[
        Rule,
        Form(
            hint="It depends on how the sets were made.",
            step=1,
            options={
                "rubin": "Ordinary missing data (Rubin)",
                "reiter_2003": "A perturbed variable (Reiter 2003)",
                "reiter_2008": "A corrected variable (Reiter 2008)",
            },
        ),
    ]
    """`rubin` for ordinary missing data, `reiter_2003` for a perturbed variable, and
    `reiter_2008` for a corrected one."""
    estimates: Annotated[
        list[_Values],
        Form(
            hint="A line for each completed set, with a number for each quantity. You can paste "
            "from a spreadsheet.",
            step=2,
        ),
    ] = Field(min_length=2, max_length=MOST_SETS)
    """One entry for each completed set: a number, or a list with one for each quantity."""
    variances: Annotated[list[_Variances] | None, Form(step=3)] = Field(
        default=None, max_length=MOST_SETS
    )
    """The squared standard errors, in the same shape."""
    standard_errors: Annotated[
        list[_Errors] | None,
        Form(hint="In the same shape as the estimates.", step=3, instead_of="variances"),
    ] = Field(default=None, max_length=MOST_SETS)
    """In place of `variances`."""
    covariances: list[list[list[_Value]]] | None = Field(default=None, max_length=MOST_SETS)
    """In place of `variances`: each set's covariance matrix, which `tests` needs."""
    tests: Tests = Field(default=[])
    """Lists of `names`. Each gets a joint Wald test."""
    names: list[Name] | None = Field(default=None, max_length=MOST_QUANTITIES)
    """One for each quantity."""
    nests: list[Annotated[int, Field(ge=0, le=10**9, strict=True)]] | None = Field(
        default=None, max_length=MOST_SETS
    )
    """For `reiter_2008`: each set's `.nest` in the release."""
    complete_df: Annotated[
        Annotated[float, Field(ge=1, le=1e12, strict=True)] | None,
        Form("Degrees of freedom of one set"),
    ] = None
    """The degrees of freedom of one set's analysis. Under `rubin` they give Barnard and Rubin's,
    and under the other rules an upper limit."""
    level: Level = 0.95

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        forms: dict[str, Sequence[float | Sequence[object]] | None] = {
            "variances": self.variances,
            "standard_errors": self.standard_errors,
            "covariances": self.covariances,
        }
        given = {field: sets for field, sets in forms.items() if sets is not None}
        if len(given) != 1:
            refuse(
                "one_variance",
                "Pooling needs each set's uncertainty, in one form.",
                "Send one of `standard_errors`, `variances` and `covariances`.",
                next(iter(given), "variances"),
            )
        width = _width(self.estimates[0])
        for field, sets in ({"estimates": self.estimates} | given).items():
            if len(sets) != len(self.estimates):
                refuse(
                    "unequal_sets",
                    "There are not as many of these as of estimates.",
                    "Send one entry for each completed set in both.",
                    field,
                )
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
    def _tests_have_covariances(self) -> Self:
        for index, matrix in enumerate(self.covariances or []):
            if any(len(row) != len(matrix) or row[at] < 0 for at, row in enumerate(matrix)):
                refuse(
                    "unequal_sets",
                    "This covariance matrix is not square, or has a negative variance.",
                    "Send a row and a column for each quantity.",
                    "covariances",
                    index,
                )
        for index, names in enumerate(self.tests):
            if self.covariances is None or not set(names) <= set(self.names or []):
                refuse(
                    "unknown_term",
                    "A joint test needs the covariances of the quantities that it names.",
                    "Send `covariances` and `names`, and test only some of those names.",
                    "tests",
                    index,
                )
        return self

    @model_validator(mode="after")
    def _balanced_nests(self) -> Self:
        if (self.nests is not None) != (self.rule == "reiter_2008"):
            refuse(
                "nests",
                "`reiter_2008` needs `nests`, and the other rules take none.",
                "For a corrected variable send each set's `.nest`. Otherwise leave `nests` out.",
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


def _width(entry: float | Sequence[object]) -> int:
    return len(entry) if isinstance(entry, list) else 1

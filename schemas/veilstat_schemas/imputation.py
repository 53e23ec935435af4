"""Correcting a misreported count from a validation survey, and perturbing it for release."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, StrictBool, StrictInt, Tag, model_validator

from veilstat_schemas.analysis import AnalysisRequest, Input
from veilstat_schemas.base import Level, Name, Seed, Strict, json_pointer, refuse
from veilstat_schemas.data import Data
from veilstat_schemas.imputation_result import Draw, Family, ImputationResult
from veilstat_schemas.sampling import Sampling
from veilstat_schemas.terms import Predictors, columns_in

__all__ = ["ImputationRequest", "ImputationResult"]

MOST_COPIES = 500
INDEX_COLUMNS = (".imp", ".nest", ".id")

Correlation = Annotated[float, Field(ge=-1, le=1, strict=True)]
_Spread = Annotated[float, Field(ge=0.001, le=1000, strict=True)]
_Centre = Annotated[float, Field(ge=-15, le=15, strict=True)]

_EXAMPLE: dict[str, Any] = {
    "main": {
        "columns": {
            "age": [23, 27, 31, 34, 38, 41, 45, 48, 52, 56, 59, 63, 66, 70, 29, 44],
            "partners": [2, 5, 0, 12, 3, 8, 1, 20, 4, 6, 1, 15, 2, 3, 7, 10],
        }
    },
    "validation": {
        "columns": {
            "age": [22, 26, 33, 37, 42, 46, 51, 55, 60, 64, 68, 71],
            "partners": [1, 3, 6, 2, 9, 0, 4, 11, 2, 5, 1, 3],
        }
    },
    "count": "partners",
    "covariates": ["age"],
    "seed": 1,
}


class Priors(Strict):
    """Independent normal priors, on the log scale. A hurdle's log-odds take the same spreads."""

    intercept_mean: _Centre = 0.0
    intercept_sd: _Spread = 5.0
    coefficient_sd: _Spread = 1.0
    """Of each category effect, and of each slope for one standard deviation of its covariate."""
    log_size_mean: _Centre = 0.0
    log_size_sd: Annotated[float, Field(ge=0.001, le=10, strict=True)] = 2.0
    """The negative binomial's variance is mean + mean²/size."""


class Sampler(Strict):
    """The least that the sampler does. It runs longer where the diagnostics call for it."""

    chains: Annotated[int, Field(ge=2, le=8, strict=True)] = 4
    draws: Annotated[int, Field(ge=500, le=25_000, strict=True)] = 1000
    """Kept from each chain."""
    thin: Annotated[int, Field(ge=1, le=10, strict=True)] = 1


class ImputationRequest(Sampling, AnalysisRequest[ImputationResult]):
    """Draw corrected and perturbed copies of a sensitive count, and measure their loss and risk.

    `weights`, `strata` and `clusters` are columns of the main survey.
    """

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    main: Data
    """The survey to release, with the misreported count."""
    validation: Data | None = None
    """A separate survey with the accurate count. Without it the count is only perturbed."""
    count: Name
    validation_count: Name | None = None
    """The count's column in the validation survey, if it has another name there."""
    covariates: Predictors
    """Columns of both surveys. The copies keep the count's association with these alone."""
    by: Name | None = None
    """Each group of this column gets its own models."""
    compare: list[Name | StrictInt] | None = Field(default=None, min_length=2, max_length=2)
    """The two groups whose gap and ratio are reported. If there are only two, the default is the
    one with the larger observed mean against the other."""
    keep: list[Name] = Field(default=[], max_length=200)
    """Further columns of the main survey to put in the files, such as its weights."""
    validation_sampling: Sampling = Field(default_factory=Sampling)
    """The weights, strata and clusters of the validation survey."""
    family: Literal["auto", Family] = "auto"
    """`auto` picks the negative binomial or its hurdle for each model, by cross-validation."""
    priors: Annotated[
        Annotated[Literal["weakly_informative", "diffuse"], Tag("name")]
        | Annotated[Priors, Tag("Priors")],
        Discriminator(lambda value: "name" if isinstance(value, str) else "Priors"),
    ] = "weakly_informative"
    """`diffuse` is the paper's: standard deviations of 1,000, and of 10 for log size. A
    hurdle's are at most 5."""
    widen: StrictBool = True
    """Stretch the parameter draws to the design-based sandwich covariance where that is wider."""
    calibrate: StrictBool = True
    """Move each model's intercept until its draws predict its own survey's mean. An
    `intercept_sd` under 1 turns this off."""
    correlation: Correlation = 0.0
    """Between the accurate and the reported count, given the covariates: Pearson's under
    `poisson`, and otherwise that of the Gaussian copula. The data cannot tell it."""
    sensitivity: list[Correlation] = Field(default=[], max_length=21)
    """Correlations at which to repeat the imputation, for the sensitivity table."""
    draw: Draw = "joint"
    """`conditional` draws the corrected count given the row's own reported count. That leaks the
    reported count, so it gives in-house files and no release."""
    nests: Annotated[int, Field(ge=2, le=250, strict=True)] = 20
    """Draws of the validation model's parameters."""
    copies_per_nest: Annotated[int, Field(ge=2, le=50, strict=True)] = 5
    confirm_counts: StrictBool = False
    """Says that values from 989 to 999 are real counts, not special codes."""
    sampler: Sampler = Field(default_factory=Sampler)
    level: Level = 0.95
    seed: Seed | None = None

    def inputs(self) -> list[Input]:
        shared = columns_in(self.covariates, "covariates") | ({"/by": self.by} if self.by else {})
        kept = {json_pointer("keep", index): name for index, name in enumerate(self.keep)}
        main = {"/count": self.count} | shared | self.sampling_columns() | kept
        inputs = [Input("/main", self.main, main)]
        if self.validation is not None:
            name = self.validation_count
            count = {"/validation_count": name} if name else {"/count": self.count}
            design = self.validation_sampling.sampling_columns("validation_sampling")
            inputs.append(Input("/validation", self.validation, count | shared | design))
        return inputs

    def is_long(self, rows: int) -> bool:
        copies = self.nests * self.copies_per_nest * (1 + len(self.sensitivity))
        sampler = self.sampler
        return rows * copies > 1_000_000 or sampler.chains * sampler.draws * sampler.thin > 20_000

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        covariates = columns_in(self.covariates).values()
        places: list[tuple[str | None, tuple[str | int, ...]]] = [
            *((name, ("covariates",)) for name in covariates),
            (self.by, ("by",)),
            *((name, ("keep", index)) for index, name in enumerate(self.keep)),
        ]
        reserved = (*INDEX_COLUMNS, f"{self.count}_corrected", f"{self.count}_perturbed")
        for name, at in places:
            if name is not None and name in (self.count, self.validation_count):
                refuse(
                    "count_released",
                    "This column would put the real count in the release.",
                    "Name the count only as `count`.",
                    *at,
                )
            if name in reserved:
                refuse(
                    "reserved_column",
                    "The release has a column of its own with this name.",
                    "Rename the column.",
                    *at,
                )
        if self.by in covariates:
            refuse(
                "by_as_covariate",
                "`by` is also a covariate, but it is constant within each group's model.",
                "Take it out of `covariates`.",
                "by",
            )
        return self

    @model_validator(mode="after")
    def _validation_is_given(self) -> Self:
        asked = {
            "validation_count": self.validation_count,
            "validation_sampling": self.validation_sampling.sampling_fields(),
            "correlation": self.correlation,
            "sensitivity": self.sensitivity,
        }
        for field, value in asked.items():
            if value and self.validation is None:
                refuse(
                    "validation_needed",
                    f"`{field}` concerns the corrected count, which needs a validation survey.",
                    f"Send `validation`, or leave out `{field}`.",
                    field,
                )
        return self

    @model_validator(mode="after")
    def _feasible_dependence(self) -> Self:
        for field, values in ("correlation", [self.correlation]), ("sensitivity", self.sensitivity):
            if self.family == "poisson" and any(value < 0 for value in values):
                refuse(
                    "negative_correlation",
                    "The bivariate Poisson has no negative correlations.",
                    "Use 0 or more, or another `family`.",
                    field,
                )
        if self.draw == "conditional" and self.correlation <= 0:
            refuse(
                "conditional_draw",
                "A conditional draw needs a correlation above 0.",
                "Set `correlation`, or leave out `draw`.",
                "draw",
            )
        return self

    @model_validator(mode="after")
    def _groups_and_copies(self) -> Self:
        if self.compare and (self.by is None or str(self.compare[0]) == str(self.compare[1])):
            refuse(
                "compare",
                "`compare` names two different groups of `by`.",
                "Send `by` and two of its values, or leave out `compare`.",
                "compare",
            )
        if self.nests * self.copies_per_nest > MOST_COPIES:
            refuse(
                "too_many_copies",
                f"`nests` times `copies_per_nest` is over the limit of {MOST_COPIES}.",
                "Ask for fewer.",
                "nests",
            )
        return self

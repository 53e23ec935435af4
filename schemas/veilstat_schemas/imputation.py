"""Correcting a misreported variable from a validation survey, and perturbing it for release."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Discriminator, Field, StrictBool, StrictInt, Tag, model_validator

from veilstat_schemas.analysis import AnalysisRequest, Input
from veilstat_schemas.base import (
    ColumnName,
    Level,
    Name,
    Seed,
    Strict,
    json_pointer,
    refuse,
)
from veilstat_schemas.codes import MAX_CODES
from veilstat_schemas.data import MAX_COLUMNS, Data
from veilstat_schemas.forms import (
    MODEL,
    RELEASE,
    Form,
)
from veilstat_schemas.imputation_result import CountFamily, Draw, Family, ImputationResult
from veilstat_schemas.sampling import Sampling
from veilstat_schemas.terms import Predictors, columns_in

__all__ = ["ImputationRequest", "ImputationResult"]

MOST_COPIES, MOST_NESTS = 5000, 1000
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
    "variable": "partners",
    "covariates": ["age"],
    "seed": 1,
}


class Priors(Strict):
    """Independent normal priors, on the log scale. A hurdle's log-odds take the same spreads."""

    form = Form("Priors of your own")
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
    """Draw corrected and perturbed copies of a sensitive variable, and measure their loss and risk.

    `weights`, `strata`, `clusters` and `replicate_weights` are columns of the main survey.
    """

    form = Form(
        "Imputation",
        "Correct a misreported variable from a validation survey, or perturb it for release.",
        step=8,
        question=RELEASE,
    )
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    main: Annotated[Data, Form("Main survey", step=1)]
    """The survey to release, with the misreported variable."""
    validation: Annotated[Data | None, Form("Validation survey", step=2)] = None
    """A survey with the accurate variable. Without it the variable is only perturbed."""
    variable: Annotated[ColumnName | None, Form("Sensitive variable", step=3)] = None
    """A count, a yes/no answer, ordered categories or any number."""
    validation_variable: Annotated[
        ColumnName | None,
        Form(
            "Accurate variable",
            columns_of="validation",
            section="Validation survey",
        ),
    ] = None
    """The accurate variable's column in the validation survey, if it has another name there."""
    count: Annotated[ColumnName | None, Form(rare=True)] = None
    """In place of `variable`, to refuse all but whole numbers from 0."""
    validation_count: Annotated[ColumnName | None, Form(rare=True, columns_of="validation")] = None
    """In place of `validation_variable`."""
    levels: Annotated[list[Name] | None, Form("Order of categories", codes_of="variable")] = Field(
        default=None, min_length=2, max_length=MAX_CODES
    )
    """The categories of a variable of texts, from lowest to highest."""
    linked: Annotated[StrictBool, Form(section="Validation survey")] = False
    """The validation survey has both the report, named as in the main survey, and the truth. The
    report then predicts the truth, so the files are in-house."""
    validation_in_main: Annotated[
        StrictBool, Form("Its respondents are in the main survey", section="Validation survey")
    ] = False
    """The linked validation survey's respondents are among the main survey's. Those with a value
    in the main survey's own `validation_variable` keep it."""
    covariates: Annotated[Predictors, Form(step=4)]
    """Columns of the main survey. Those that the validation survey has inform the correction."""
    by: Annotated[ColumnName | None, Form("Groups", step=5)] = None
    """Each group of this column gets its own models."""
    compare: Annotated[list[Name | StrictInt] | None, Form("Groups to compare", codes_of="by")] = (
        Field(default=None, min_length=2, max_length=2)
    )
    """The two groups whose gap and ratio are reported. If there are only two, the default is the
    one with the larger observed mean against the other."""
    keep: Annotated[list[ColumnName], Form("Further columns to release")] = Field(
        default=[], max_length=MAX_COLUMNS
    )
    """Further columns of the main survey to put in the files. A few of them inform the models."""
    validation_sampling: Annotated[
        Sampling,
        Form("Its weights and sampling", columns_of="validation", section="Validation survey"),
    ] = Field(default_factory=Sampling)
    """The weights, strata, clusters or replicate weights of the validation survey."""
    family: Annotated[Literal["auto", Family], Form(section=MODEL)] = "auto"
    """`auto` is `donors`. With `priors`, `sampler`, `widen` or `calibrate` it picks the negative
    binomial or its hurdle for each model, by cross-validation."""
    priors: Annotated[
        Annotated[
            Annotated[Literal["weakly_informative", "diffuse"], Tag("name"), Form("Usual priors")]
            | Annotated[Priors, Tag("Priors")],
            Discriminator(lambda value: "name" if isinstance(value, str) else "Priors"),
        ]
        | None,
        Form(section=MODEL),
    ] = None
    """Of a count model, by default `weakly_informative`. `diffuse` is the paper's: standard
    deviations of 1,000 (log size 10, a hurdle 5), and no guard for extreme respondents."""
    widen: Annotated[StrictBool | None, Form(section=MODEL)] = None
    """Unless false, a count model's draws are stretched to a wider sandwich covariance."""
    calibrate: Annotated[StrictBool | None, Form(section=MODEL)] = None
    """Unless false, a count model's intercept is moved until its draws predict its own survey's
    mean. An `intercept_sd` under 1 turns this off."""
    sampler: Annotated[Sampler | None, Form(section=MODEL)] = None
    """Of a count model."""
    correlation: Annotated[Correlation, Form(section=MODEL)] = 0.0
    """Between the accurate and the reported variable, given the covariates: Pearson's under
    `poisson`, and otherwise that of the Gaussian copula. Separate surveys cannot tell it."""
    sensitivity: Annotated[list[Correlation], Form("Other correlations to try", section=MODEL)] = (
        Field(default=[], max_length=21)
    )
    """Correlations at which to repeat the imputation, for the sensitivity table."""
    draw: Annotated[Draw, Form(section=MODEL)] = "joint"
    """`conditional` draws the corrected value given the row's own reported one. That leaks the
    report, so it gives in-house files and no release."""
    nests: Annotated[
        Annotated[int, Field(ge=2, le=MOST_NESTS, strict=True)] | None, Form(section=MODEL)
    ] = None
    """Draws of the validation model's parameters: 250, or more if the surveys are small."""
    copies_per_nest: Annotated[
        Annotated[int, Field(ge=2, le=50, strict=True)] | None, Form(section=MODEL)
    ] = None
    """2, or more where the validation survey is large beside the main one."""
    confirm_counts: StrictBool = False
    """Says that values from 989 to 999 are real counts, not special codes."""
    level: Level = 0.95
    seed: Seed | None = None

    @property
    def reported_name(self) -> str:
        return self.variable or self.count or ""

    @property
    def accurate_name(self) -> str:
        return self.validation_variable or self.validation_count or self.reported_name

    @property
    def count_model_fields(self) -> list[str]:
        """The fields that were given and that only a parametric family reads."""
        fields = "priors", "sampler", "widen", "calibrate"
        return [field for field in fields if getattr(self, field) is not None]

    @property
    def is_parametric(self) -> bool:
        return self.family in get_args(CountFamily) or bool(self.count_model_fields)

    def inputs(self) -> list[Input]:
        reported = {"/variable" if self.variable else "/count": self.reported_name}
        accurate = reported
        if self.validation_variable or self.validation_count:
            pointer = "/validation_variable" if self.validation_variable else "/validation_count"
            accurate = {pointer: self.accurate_name}
        by = {"/by": self.by} if self.by else {}
        others = columns_in(self.covariates, "covariates")
        others |= {json_pointer("keep", index): name for index, name in enumerate(self.keep)}
        main = reported | by | self.sampling_columns() | others
        optional = accurate if self.validation_in_main else {}
        inputs = [Input("/main", self.main, main, optional, imputed=[self.reported_name])]
        if self.validation is not None:
            needed = (
                accurate | by | self.validation_sampling.sampling_columns("validation_sampling")
            )
            if self.linked:
                needed |= reported
            imputed = [self.accurate_name]
            inputs.append(Input("/validation", self.validation, needed, others, imputed=imputed))
        return inputs

    def is_long(self, rows: int) -> bool:
        copies = (self.nests or (250 if self.validation else 50)) * (self.copies_per_nest or 2)
        sampler = self.sampler or Sampler()
        return (
            rows * (copies * (1 + len(self.sensitivity)) + 10 * len(self.keep)) > 2_000_000
            or sampler.chains * sampler.draws * sampler.thin > 20_000
        )

    @model_validator(mode="after")
    def _one_variable(self) -> Self:
        both = self.validation_variable and self.validation_count
        if (self.variable is None) == (self.count is None) or both:
            refuse(
                "variable",
                "An imputation needs one variable, with one name in each survey.",
                "Send `variable` or else `count`, and at most one of `validation_variable` and "
                "`validation_count`.",
                "validation_variable" if both else "variable",
            )
        if self.levels and (self.count or len(set(self.levels)) < len(self.levels)):
            refuse(
                "variable",
                "`levels` lists each category of a `variable` once.",
                "Remove the repeats, and name the column as `variable`.",
                "levels",
            )
        if self.family not in ("auto", *get_args(CountFamily)) and self.count_model_fields:
            refuse(
                "count_model_only",
                f"This field sets up a count model, and `{self.family}` is none.",
                "Leave out this field or `family`.",
                self.count_model_fields[0],
            )
        return self

    @model_validator(mode="after")
    def _linked_has_both(self) -> Self:
        if self.validation_in_main and not self.linked:
            refuse(
                "linked",
                "Respondents who are in both surveys make the validation linked.",
                "Set `linked`, or leave out `validation_in_main`.",
                "validation_in_main",
            )
        if self.linked and self.validation and self.accurate_name == self.reported_name:
            refuse(
                "linked",
                "A linked validation survey has the report and the truth in two columns.",
                "Name the truth in `validation_variable`.",
                "linked",
            )
        if self.linked and (self.correlation or self.sensitivity):
            refuse(
                "linked",
                "A linked validation survey shows the correlation, so none is assumed.",
                "Leave out `correlation`, `sensitivity` and `draw`.",
                "correlation" if self.correlation else "sensitivity",
            )
        return self

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        covariates, variable = columns_in(self.covariates).values(), self.reported_name
        places: list[tuple[str | None, tuple[str | int, ...]]] = [
            *((name, ("covariates",)) for name in covariates),
            (self.by, ("by",)),
            *((name, (field,)) for field, name in self.sampling_fields().items()),
            *((name, ("replicate_weights", "columns")) for name in self.replicate_names),
            *((name, ("keep", index)) for index, name in enumerate(self.keep)),
        ]
        reserved = (*INDEX_COLUMNS, f"{variable}_corrected", f"{variable}_perturbed")
        for name, at in places:
            if name in (variable, self.accurate_name):
                refuse(
                    "count_released",
                    "This column would put the real values in the release.",
                    "Name it only as the variable.",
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
            "validation_variable": self.validation_variable,
            "validation_count": self.validation_count,
            "linked": self.linked,
            "validation_sampling": self.validation_sampling.sampling_fields(),
            "correlation": self.correlation,
            "sensitivity": self.sensitivity,
        }
        for field, value in asked.items():
            if value and self.validation is None:
                refuse(
                    "validation_needed",
                    f"`{field}` concerns the corrected variable, which needs a validation survey.",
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
        if (self.nests or 2) * (self.copies_per_nest or 2) > MOST_COPIES:
            refuse(
                "too_many_copies",
                f"`nests` times `copies_per_nest` is over the limit of {MOST_COPIES:,}.",
                "Ask for fewer.",
                "nests",
            )
        return self

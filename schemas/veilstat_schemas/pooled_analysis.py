"""An analysis of every copy that an imputation drew, pooled by the rule that fits it."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StrictInt, WithJsonSchema, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import ColumnName, Level, Name, Output, refuse
from veilstat_schemas.codes import Where
from veilstat_schemas.data import RowCount
from veilstat_schemas.forms import (
    RELEASE,
    Form,
)
from veilstat_schemas.pooling import JointTest, PooledEstimate, Rule, Tests
from veilstat_schemas.sampling import SamplingSummary
from veilstat_schemas.terms import Predictors, columns_in

Model = Literal["mean", "quantile", "linear", "logistic", "poisson"]
StandardErrors = Literal["model", "robust"]
_ONLY_SYNTHETIC = WithJsonSchema({"type": "string", "const": "synthetic"})
_Probability = Annotated[float, Field(gt=0, lt=1, strict=True)]


class ReferenceLevel(Output):
    """The level of a predictor that its others are compared with, in one group's regression."""

    group: str | None
    column: str
    level: str


class PooledAnalysisResult(AnalysisResult):
    model: Model
    outcome: str
    imputed: str
    """The imputed column that the analysis uses."""
    by: str | None
    rule: Rule
    level: float
    copies: int
    nests: int | None
    standard_errors: StandardErrors
    within_variance: Literal["real", "synthetic"] = "synthetic"
    """`real` only in results from release 0.2.0 and before."""
    rows: RowCount
    imputation_filtered_on: list[str] = Field(default=[])
    """The columns on which the imputation's own `where` chose the rows that it holds."""
    sampling: SamplingSummary | None
    design_factor: float | None = None
    """The imputation's, where it multiplied these variances."""
    estimates: list[PooledEstimate]
    """Means: the overall one, then each group's. Quantiles likewise. Regressions: the
    coefficients, group by group."""
    tests: list[JointTest] = Field(default=[])
    """Of each term with several coefficients, then those asked for, group by group."""
    levels: list[str] = Field(default=[])
    """The predictors' categories that this result names."""
    reference_levels: list[ReferenceLevel] = Field(default=[])


class PooledAnalysisRequest(AnalysisRequest[PooledAnalysisResult]):
    """Means, quantiles or a regression on the copies of an imputation, under its sampling design.

    Columns have the names that they have in the release. Exactly one of them must be imputed,
    as the outcome or among the predictors.
    """

    form = Form(
        "Analyse an imputation",
        "Means, quantiles or a regression on its copies, pooled by the right rule.",
        step=9,
        question=RELEASE,
    )
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"model": "linear", "outcome": "partners_corrected", "predictors": ["age"]}
            ]
        }
    )

    model: Annotated[Model, Form(step=1)] = "mean"
    outcome: Annotated[
        ColumnName,
        Form(
            hint="The corrected or the perturbed variable or, in a regression, another column.",
            step=2,
        ),
    ]
    """Such as `partners_corrected`, `partners_perturbed` or, in a regression, another column."""
    predictors: Annotated[Predictors, Form(hint="For a regression.", step=3)] = Field(default=[])
    by: Annotated[ColumnName | None, Form("Groups", step=4)] = None
    """Gives each group's mean, or a regression for each group."""
    where: Where = Field(default={})
    """Keeps the rows that match on every column, as a domain: `{"age": [{"min": 18}]}`."""
    at_least: Annotated[float, Field(strict=True)] | None = None
    """Makes a numeric outcome 1 where it reaches this value and 0 elsewhere."""
    outcome_level: Annotated[Name | StrictInt | None, Form(codes_of="outcome")] = None
    """Makes a categorical outcome 1 at this level and 0 elsewhere."""
    standard_errors: StandardErrors | None = None
    """`model` uses the observed information and `robust` the sandwich. By default they are robust
    for a linear or Poisson regression, and always under weights, strata or clusters."""
    probabilities: list[_Probability] = Field(default=[0.5], min_length=1, max_length=99)
    """For `quantile`."""
    tests: Tests = Field(default=[])
    """For a regression: lists of columns. All terms with any of them get a joint Wald test."""
    copies: Literal["all", "released"] = "all"
    """`released` uses only the copies in the files, and so gives what their reader gets."""
    within_variance: Annotated[Literal["real", "synthetic"], _ONLY_SYNTHETIC, Form(rare=True)] = (
        "synthetic"
    )
    """Each copy's own variance is always the one that is used."""
    level: Level = 0.95

    def is_long(self, rows: int) -> bool:
        return self.model != "mean" or rows > 5000

    @model_validator(mode="after")
    def _only_the_copies(self) -> Self:
        if self.within_variance == "real":
            refuse(
                "real_variance",
                "A variance of the real values can give one of them away.",
                "Leave out `within_variance`.",
                "within_variance",
            )
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model in ("mean", "quantile") and (self.predictors or self.tests):
            refuse(
                "predictors_of_mean",
                "A mean or a quantile has no predictors.",
                "Use `by` for subgroups, or choose a regression as `model`.",
                "predictors",
            )
        is_yes_no = self.at_least is not None or self.outcome_level is not None
        if is_yes_no if self.model == "quantile" else self.probabilities != [0.5]:
            refuse(
                "outcome_type",
                "`probabilities` belongs to a quantile, and a quantile to the variable itself.",
                'For quantiles send "model": "quantile", with no `at_least` or `outcome_level`.',
                "model",
            )
        for index, columns in enumerate(self.tests):
            if not set(columns) <= set(columns_in(self.predictors).values()):
                refuse(
                    "unknown_term",
                    "A test names a column that is no predictor.",
                    "Name only columns of `predictors`.",
                    "tests",
                    index,
                )
        if self.at_least is not None and self.outcome_level is not None:
            refuse(
                "two_outcomes",
                "`at_least` and `outcome_level` each define the outcome.",
                "Send one of them.",
                "outcome_level",
            )
        if self.outcome in (self.by, *columns_in(self.predictors).values()):
            refuse(
                "outcome_as_predictor",
                "The outcome is also a predictor or `by`.",
                "Use it once.",
                "outcome",
            )
        return self

"""An analysis of every copy that an imputation drew, pooled by the rule that fits the count."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StrictInt, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import Level, Name, refuse
from veilstat_schemas.data import RowCount
from veilstat_schemas.pooling import PooledEstimate, Rule
from veilstat_schemas.sampling import SamplingSummary
from veilstat_schemas.terms import Predictors, columns_in

Model = Literal["mean", "linear", "logistic", "poisson"]
StandardErrors = Literal["model", "robust"]
WithinVariance = Literal["real", "synthetic"]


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
    within_variance: WithinVariance
    rows: RowCount
    sampling: SamplingSummary | None
    estimates: list[PooledEstimate]
    """Means: the overall one, then each group's. Regressions: the coefficients, group by group."""


class PooledAnalysisRequest(AnalysisRequest[PooledAnalysisResult]):
    """Means or a regression on the copies of an imputation, under its sampling design.

    Columns have the names that they have in the release. Exactly one of them must be imputed,
    as the outcome or among the predictors.
    """

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"model": "linear", "outcome": "partners_corrected", "predictors": ["age"]}
            ]
        }
    )

    model: Model = "mean"
    outcome: Name
    """Such as `partners_corrected`, `partners_perturbed` or, in a regression, another column."""
    predictors: Predictors = Field(default=[])
    by: Name | None = None
    """Gives each group's mean, or a regression for each group."""
    at_least: Annotated[float, Field(strict=True)] | None = None
    """Makes a numeric outcome 1 where it reaches this value and 0 elsewhere."""
    outcome_level: Name | StrictInt | None = None
    """Makes a categorical outcome 1 at this level and 0 elsewhere."""
    standard_errors: StandardErrors | None = None
    """`model` uses the observed information and `robust` the sandwich. By default they are robust
    for a Poisson regression, and always under weights, strata or clusters."""
    within_variance: WithinVariance = "real"
    """For the perturbed count: take the complete-data variance from the real count, or from the
    copies, as a user of the release must. The corrected count has only the copies."""
    level: Level = 0.95

    def is_long(self, rows: int) -> bool:
        return self.model != "mean" or rows > 20_000

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model == "mean" and self.predictors:
            refuse(
                "predictors_of_mean",
                "A mean has no predictors.",
                "Use `by` for subgroups, or choose a regression as `model`.",
                "predictors",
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

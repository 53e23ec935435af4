"""Correlations among randomized and direct variables."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult, Input
from veilstat_schemas.base import (
    AnswerColumn,
    Estimate,
    Level,
    Number,
    Output,
    Strict,
    refuse,
)
from veilstat_schemas.data import Data, RowCount
from veilstat_schemas.designs import (
    AnyDesign,
    DesignEcho,
    Discrete,
    check_reads_data,
    check_response,
    design_columns,
)
from veilstat_schemas.forms import (
    TOGETHER,
    Form,
)
from veilstat_schemas.sampling import Sampling, SamplingSummary

MAX_VARIABLES = 30


class CorrelatedVariable(Strict):
    form = Form("Variable")
    column: Annotated[AnswerColumn, Form(step=1)]
    design: Annotated[
        AnyDesign | None,
        Form(
            "What did the respondent do?",
            "Choose none for a number, or a yes or no, that was asked directly.",
            step=2,
        ),
    ] = None
    """Left out for a number, or a yes or no, that was asked directly."""

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if isinstance(self.design, Discrete):
            check_reads_data(self.design, "design")
            check_response(self.design, self.column, "design")
            if len(self.design.class_names) != 2:
                refuse(
                    "design_classes",
                    "A correlation needs an amount, or a trait that one has or has not.",
                    "Recode the answers to one category against the rest.",
                    "design",
                )
        return self


class VariableSummary(Output):
    """The true variable, with the device's noise taken out."""

    name: str
    mean: Number
    sd: Number
    design: DesignEcho | None


class CorrelationResult(AnalysisResult):
    correlations: list[Estimate]
    """The first variable with each later one, then the second with each later one, and so on."""
    matrix: list[list[Number]]
    """The same estimates, with a row and a column for each variable."""
    variables: list[VariableSummary]
    n: int
    level: float
    interval_method: str
    sampling: SamplingSummary | None
    rows: RowCount


class CorrelationRequest(AnalysisRequest[CorrelationResult], Sampling):
    """Pearson correlations between the true values behind randomized and direct answers."""

    form = Form(
        "Correlation",
        "Between randomized and direct answers, with the device's noise taken out.",
        step=4,
        question=TOGETHER,
    )
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "data": {
                        "columns": {
                            "cheated": [1, 0, 1, 0, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1, 0],
                            "year": [1, 3, 2, 4, 1, 1, 3, 2, 3, 4, 2, 2, 4, 1, 3, 4, 3, 1, 2, 4],
                        }
                    },
                    "variables": [
                        {
                            "column": "cheated",
                            "design": {"type": "forced", "p_forced_yes": 0.1, "p_forced_no": 0.1},
                        },
                        {"column": "year"},
                    ],
                }
            ]
        }
    )

    data: Annotated[Data, Form(step=1)]
    variables: Annotated[
        list[CorrelatedVariable], Field(min_length=2, max_length=MAX_VARIABLES), Form(step=2)
    ]
    """Each randomized one needs its own throw of the device. Only complete rows are used."""
    level: Level = 0.95

    def inputs(self) -> list[Input]:
        columns = self.sampling_columns()
        for index, variable in enumerate(self.variables):
            columns[f"/variables/{index}/column"] = variable.column
            if variable.design is not None:
                columns |= design_columns(variable.design, "variables", index, "design")
        asked = [(x.column, x.design) for x in self.variables if isinstance(x.design, Discrete)]
        return [Input("/data", self.data, columns, questions=asked)]

    def is_long(self, rows: int) -> bool:
        return rows * len(self.variables) ** 2 > 10_000_000

    @model_validator(mode="after")
    def _no_column_twice(self) -> Self:
        columns = [variable.column for variable in self.variables]
        for index, column in enumerate(columns):
            if column in columns[:index]:
                message = "This column is already among the variables."
                refuse("repeated_column", message, "List it once.", "variables", index, "column")
        return self

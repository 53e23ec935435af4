"""The fields that say how respondents were sampled."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from veilstat_schemas.base import ColumnName, Output, Strict, json_pointer, refuse
from veilstat_schemas.data import MAX_ROWS
from veilstat_schemas.forms import (
    SAMPLING,
    Form,
)
from veilstat_schemas.replicates import ReplicatesSummary, ReplicateWeights

MAX_RESPONDENTS = 10**9


def _a_number(count: object) -> object:
    if isinstance(count, bool | str | bytes) or (isinstance(count, float) and count % 1):
        refuse("int_type", "A count is a whole number.", "Send one such as 769, with no quotes.")
    return count


Count = Annotated[int, Field(ge=0, le=MAX_RESPONDENTS), BeforeValidator(_a_number)]
"""A number of people. pandas writes 769 as 769.0, which JSON Schema calls an integer too."""


class Sampling(Strict):
    """A base for a request, or a part of one, that reads a complex sample."""

    weights: Annotated[ColumnName | None, Form(section=SAMPLING)] = None
    """The column of sampling weights. Their scale matters only to a population total."""
    strata: Annotated[ColumnName | None, Form(section=SAMPLING)] = None
    """The column of strata."""
    clusters: Annotated[ColumnName | None, Form(section=SAMPLING)] = None
    """The column of first-stage clusters. Their numbers may repeat across strata."""
    replicate_weights: Annotated[ReplicateWeights | None, Form(section=SAMPLING)] = None
    """Beside `weights`, and in place of strata and clusters."""

    def sampling_fields(self) -> dict[str, str]:
        """The columns of the sampling design, by field, apart from any replicate weights."""
        fields = {"weights": self.weights, "strata": self.strata, "clusters": self.clusters}
        return {field: name for field, name in fields.items() if name is not None}

    @property
    def is_complex(self) -> bool:
        """Whether this is anything but a simple random sample."""
        return bool(self.sampling_fields())

    def sampling_columns(self, *at: str | int) -> dict[str, str]:
        """All its columns by pointer, for `Input.columns`, where this model stands at `at`."""
        columns = {json_pointer(*at, field): name for field, name in self.sampling_fields().items()}
        for place, name in enumerate(self.replicate_names):
            columns[json_pointer(*at, "replicate_weights", "columns", place)] = name
        return columns

    @property
    def replicate_names(self) -> list[str]:
        return self.replicate_weights.names if self.replicate_weights else []

    @model_validator(mode="after")
    def _replicates_are_the_whole_design(self) -> Self:
        if self.replicate_weights is None:
            return self
        if self.weights is None or self.weights in self.replicate_names:
            refuse(
                "replicate_weights",
                "Replicate weights need the full sample's weights, in a column of their own.",
                "Name that column in `weights`.",
                "weights",
            )
        for field in "strata", "clusters", "population_size":
            if getattr(self, field, None) is not None:
                refuse(
                    "replicate_weights",
                    f"Replicate weights stand for the whole design, so `{field}` has no use.",
                    "Leave out one of the two.",
                    field,
                )
        return self


class FiniteSampling(Sampling):
    """`Sampling` with a finite population."""

    population_size: Annotated[
        Annotated[int, Field(ge=1, le=10**12, strict=True)] | ColumnName | None,
        Form(section=SAMPLING),
    ] = None
    """How many people, or clusters if there are any, the sample was drawn from. With strata, the
    column that holds that number for each row's stratum."""

    def sampling_fields(self) -> dict[str, str]:
        fields = super().sampling_fields()
        if isinstance(self.population_size, str):
            fields["population_size"] = self.population_size
        return fields

    @property
    def is_complex(self) -> bool:
        return super().is_complex or self.population_size is not None

    @model_validator(mode="after")
    def _a_size_for_each_stratum(self) -> Self:
        if self.strata is not None and isinstance(self.population_size, int):
            refuse(
                "population_size",
                "With strata, each stratum needs its own population size.",
                "Name a column that holds it.",
                "population_size",
            )
        return self


class CountedSampling(FiniteSampling):
    """Who is behind the rows, for every analysis of one or several randomized questions."""

    count_column: Annotated[ColumnName | None, Form("Column of frequencies", section=SAMPLING)] = (
        None
    )
    """Where the data is a frequency table: the column with the number of people in each row."""

    def respondent_columns(self, *at: str | int) -> dict[str, str]:
        """By pointer, for `Input.columns`, where this model stands at `at`."""
        counts = {json_pointer(*at, "count_column"): self.count_column} if self.count_column else {}
        return counts | self.sampling_columns(*at)

    def check_total(self, total: int, code: str) -> None:
        """In a validator, for a request that has its own `counts`."""
        most = MAX_RESPONDENTS if self.population_size is None else MAX_ROWS
        if not 0 < total <= most:
            message = f"The counts must sum to between 1 and {most:,}."
            refuse(code, message, "Send how many people gave each answer.", "counts")
        if isinstance(self.population_size, int) and not 2 <= total <= self.population_size:
            message = "The sample must hold at least two people, and no more than the population."
            refuse("population_size", message, "Check both sizes.", "population_size")


class SamplingSummary(Output):
    """The sampling design behind the standard errors."""

    weighted: bool
    strata: int
    clusters: int | None
    """Null where respondents were drawn one by one."""
    clusters_used: int | None = None
    """How many of them hold a row that the analysis used."""
    degrees_of_freedom: int
    finite_population: bool
    replicates: ReplicatesSummary | None = None
    """Null where variances are linearised."""

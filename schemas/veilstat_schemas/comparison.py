"""A grid of log-linear models, fitted to one or more tables and tested against each other."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult, Input
from veilstat_schemas.base import (
    KeyedEstimate,
    Level,
    Name,
    Number,
    Output,
    Seed,
    refuse,
)
from veilstat_schemas.data import RowCount
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.forms import (
    MODEL,
    TOGETHER,
    Form,
)
from veilstat_schemas.loglinear import SOCIAL_WELFARE_2002, Fit, IntervalMethod, ModelEcho, Range
from veilstat_schemas.loglinear_model import (
    MAX_ENTRIES,
    SELF_PROTECTIONS,
    Interactions,
    Order,
    SelfProtection,
    Terms,
    cell_count,
    check_capacity,
    check_size,
    parameter_count,
    resolve_terms,
)
from veilstat_schemas.loglinear_table import ProfileTable
from veilstat_schemas.sampling import SamplingSummary

MAX_FITS = 256


class ComparedTable(ProfileTable):
    form = Form("Table")
    name: Annotated[Name | None, Form(step=0)] = None
    """Such as the survey's year. By default its number, from 1."""


class TableSummary(Output):
    name: str
    n: int
    rows: RowCount | None
    designs: list[DesignEcho]
    sampling: SamplingSummary | None = None


class ComparedFit(Output):
    table: str
    model: str
    """The `name` of one of the result's `models`."""
    parameters: int
    log_likelihood: float
    fit: Fit
    boundary: bool
    identified: bool
    prevalence: list[KeyedEstimate]
    self_protection: list[KeyedEstimate]
    ranges: list[Range]
    interval_method: IntervalMethod
    warnings: list[str]
    """The codes of the warnings that a log-linear analysis gives for this fit."""


class RatioTest(Output):
    """A likelihood-ratio test of a model against one that holds it."""

    table: str
    null: str
    alternative: str
    statistic: float
    df: int
    p_value: Number
    method: Literal["bootstrap", "chi_squared", "rao_scott"]
    """With a sampling design, the statistic is over its mean design effect and referred to F."""
    replicates: int
    """A test that is plainly not significant stops early."""


class Recommendation(Output):
    table: str | None
    """Null for all the tables together."""
    model: str
    reason: str


class ComparisonResult(AnalysisResult):
    recommended: Recommendation
    recommended_by_table: list[Recommendation]
    fits: list[ComparedFit]
    """By table, then by terms, then by self-protection."""
    tests: list[RatioTest]
    models: list[ModelEcho]
    tables: list[TableSummary]
    questions: list[str]
    level: float
    seed: int


class ComparisonRequest(AnalysisRequest[ComparisonResult]):
    """Fit each self-protection model with each set of terms to each table, and recommend one."""

    form = Form(
        "Compare models",
        "Which traits are associated and who evades, in one survey or several.",
        step=5,
        question=TOGETHER,
    )
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "tables": [{"name": "2002", **SOCIAL_WELFARE_2002}],
                    "self_protection": ["none", "basic"],
                    "seed": 1,
                }
            ]
        }
    )

    tables: Annotated[list[ComparedTable], Field(min_length=1, max_length=32)]
    """Answers to the same questions in the same order. Results use the first table's names."""
    self_protection: Annotated[
        list[SelfProtection],
        Field(min_length=1, max_length=4),
        Form("Kinds of self-protection", section=MODEL),
    ] = Field([*SELF_PROTECTIONS])
    orders: Annotated[
        Annotated[list[Order], Field(max_length=16)] | None,
        Form("Orders of interactions", section=MODEL),
    ] = None
    """Each gives the model with all interactions up to that order. Without `terms`, 1 and 2."""
    terms: Annotated[
        list[Terms],
        Field(max_length=16),
        Form(
            "Further sets of interactions",
            "Each set is one model. Write an interaction with colons, such as A:B.",
            section=MODEL,
        ),
    ] = Field([])
    """Further sets of interactions, such as [[["A", "B"]], [["A", "B"], ["C", "D"]]]."""
    level: Level = 0.95
    bootstrap: Annotated[
        Annotated[int, Field(ge=19, le=10_000, strict=True)] | None, Form("Bootstrap replicates")
    ] = None
    """The most replicates for each test. By default 199, and above eight questions none: the
    tests then use χ². It is raised to 20 for each table, less 1: fewer could reject nothing."""
    seed: Seed | None = None

    @property
    def table_names(self) -> list[str]:
        return [table.name or str(number) for number, table in enumerate(self.tables, 1)]

    @property
    def protections(self) -> list[SelfProtection]:
        return [each for each in SELF_PROTECTIONS if each in self.self_protection]

    @property
    def term_sets(self) -> list[Interactions]:
        """The distinct ones, smallest first."""
        names = self.tables[0].names
        orders = self.orders or ([] if self.terms else [1, 2])
        sets = [resolve_terms(names, order, None, "orders", n) for n, order in enumerate(orders)]
        sets += [
            resolve_terms(names, None, terms, "terms", n) for n, terms in enumerate(self.terms)
        ]
        return sorted(dict.fromkeys(sets), key=len)

    def inputs(self) -> list[Input]:
        return [each for n, table in enumerate(self.tables) for each in table.input("tables", n)]

    def is_long(self, rows: int) -> bool:
        return True

    @model_validator(mode="after")
    def _a_grid_that_can_be_fitted(self) -> Self:
        self._check_tables()
        sets, protections = self.term_sets, self.protections
        field = "terms" if self.terms else "orders"
        entries = 0
        for index, table in enumerate(self.tables):
            if self.bootstrap:
                table.check_bootstrap()
            if protections != ["none"]:
                table.check_evasive("tables", index)
            if table.known_subsamples is not None:
                check_capacity(
                    table.designs, sets[0], protections[0], table.known_subsamples, field
                )
            for interactions in sets:
                parameters = parameter_count(table.designs, interactions, protections[-1])
                check_size(table.designs, parameters, field)
                entries += parameters * cell_count(table.designs) * len(protections)
        if len(self.tables) * len(sets) * len(protections) > MAX_FITS or entries > 8 * MAX_ENTRIES:
            refuse(
                "grid_too_large",
                f"A comparison may have {MAX_FITS} fits, or about ten with 16 questions.",
                "Send fewer tables or models at a time.",
                "tables",
            )
        return self

    def _check_tables(self) -> None:
        first, names = self.tables[0], self.table_names
        for index, table in enumerate(self.tables):
            if names[index] in names[:index]:
                message = "Two tables have the same name."
                refuse("repeated_table", message, "Rename one.", "tables", index, "name")
            reordered = table.names != first.names and set(table.names) == set(first.names)
            if reordered or len(table.names) != len(first.names):
                refuse(
                    "tables_differ",
                    "This table's questions are not those of the first table, in the same order.",
                    "Give every table the same questions, or compare them in separate jobs.",
                    "tables",
                    index,
                )

"""The prevalence of one trait, under any design."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult, Input
from veilstat_schemas.base import (
    AnswerColumn,
    ColumnName,
    Level,
    Name,
    Number,
    Output,
    json_pointer,
    refuse,
)
from veilstat_schemas.data import Data, RowCount
from veilstat_schemas.design_base import MAX_CATEGORIES, MAX_GROUPS, ONE_GROUP, Discrete
from veilstat_schemas.designs import (
    AnchoredCrosswise,
    DesignEcho,
    Grouped,
    ListExperiment,
    PerRow,
    PrevalenceDesign,
    Scrambled,
    check_reads_data,
    check_response,
    design_columns,
    questions_of,
    response_columns,
)
from veilstat_schemas.forms import (
    HOW_MANY,
    Form,
)
from veilstat_schemas.lists import ListSummary
from veilstat_schemas.sampling import Count, SamplingSummary
from veilstat_schemas.subgroups import Difference, Homogeneity, Subgroup, SubgroupEstimate
from veilstat_schemas.totals import Total, Totalling

MAX_ITEMS = 50
MAX_BY = 4

ReferenceLevel = Name | bool | int | float
AnswerCounts = Annotated[
    dict[Name, Count],
    Field(max_length=MAX_CATEGORIES),
]


def _shape_of_counts(counts: Any) -> str:
    nested = isinstance(counts, dict) and any(isinstance(cell, dict) for cell in counts.values())
    return "by group" if nested else "by answer"


Counts = Annotated[
    Annotated[AnswerCounts, Tag("by answer")]
    | Annotated[dict[Name, AnswerCounts], Field(max_length=MAX_GROUPS), Tag("by group")],
    Discriminator(_shape_of_counts),
]
EvasionRate = Annotated[float, Field(ge=0, le=0.95, strict=True)]
Evaders = Annotated[
    Literal["anyone", "carriers"],
    Field(description="Who evades: a share of everybody, or of those with the trait."),
    Form(options={"anyone": "Anyone", "carriers": "Only people with the trait"}),
]


class HypothesisTest(Output):
    """`fit` compares the answers with the design. `compliance` tests that nobody evades."""

    name: Literal["fit", "compliance"]
    method: str
    statistic: Number
    df: int
    p_value: Number
    question: str | None = None


class AnswerCount(Output):
    """How many gave an answer, and how many the fit expects. Weights are scaled to sum to n."""

    group: str
    answer: str
    observed: Number
    expected: Number
    question: str | None = None


class AssumedEvasion(Output):
    """The overall prevalence if this share evades."""

    evasion_rate: float
    careless: Literal["top_coded", "uniform"] | None = None
    """In a list experiment, how that share answers: with the top count, or with any."""
    prevalence: list[SubgroupEstimate]


class Item(Output):
    """What differs between several items, each of which is fitted to those who answered it."""

    question: str
    n: int
    log_likelihood: Number
    design: DesignEcho
    sampling: SamplingSummary | None
    rows: RowCount | None


class PrevalenceResult(AnalysisResult):
    """With several items, each list holds one item's entries after another's."""

    estimand: Literal["prevalence", "mean"]
    """With scrambled amounts, `prevalence` and `moment` hold means."""
    prevalence: list[SubgroupEstimate]
    """Maximum likelihood within [0, 1]: the overall estimate, then each subgroup's. With more than
    two true classes each of those has an estimate for every class. For a list it is the
    difference in means, cut to [0, 1]."""
    moment: list[SubgroupEstimate]
    """The unbiased estimates in the same order, with Wald intervals. They may leave [0, 1]."""
    nuisance: list[SubgroupEstimate] = Field(default=[])
    """The design's estimated rate, overall and then by subgroup. With cheaters, `prevalence` counts
    none of them as having the trait, and `prevalence_with_cheaters` here counts them all."""
    among_non_cheaters: list[SubgroupEstimate] = Field(default=[])
    """With cheaters, the prevalence among the others, which a regression gives too."""
    uncorrected: list[SubgroupEstimate] = Field(default=[])
    """With an anchor, what each of `prevalence` would be if nobody answered at random."""
    list_experiment: list[ListSummary] = Field(default=[])
    """For each sensitive item of a list: the counts by arm, and the tests of its assumptions."""
    totals: list[Total] = Field(default=[])
    """If asked for, the population total behind each of `moment`."""
    subgroups: list[Subgroup]
    differences: list[Difference]
    """Between levels of the compared column, within each item and each cell of the other columns.
    Without a `reference`, between all pairs of up to 10 levels, or of more each and the first."""
    homogeneity: list[Homogeneity] = Field(default=[])
    compared: str | None = None
    """The column of `by` whose levels are compared."""
    reference: str | None = None
    """The request's reference level, as the subgroups name it."""
    items: list[Item] = Field(default=[])
    """Empty for one item. For several, `n`, `rows` and `sampling` are of those who answered any,
    and `design` is the first's."""
    tests: list[HypothesisTest] = Field(default=[])
    sensitivity: list[AssumedEvasion] = Field(default=[])
    evaders: Evaders
    answers: list[AnswerCount] = Field(default=[])
    """Empty where there are more than 64 groups."""
    log_likelihood: Number = None
    """The sum of n log p of the overall fit. Several items have theirs in `items`. A list
    experiment and a mean have no likelihood."""
    boundary: bool = False
    """Whether an overall estimate is 0 or 1."""
    n: int
    level: float
    interval_method: str
    standard_errors: str
    design: DesignEcho
    sampling: SamplingSummary | None
    rows: RowCount | None
    """Null with `counts`."""


class PrevalenceRequest(AnalysisRequest[PrevalenceResult], Totalling):
    """How many have a trait, from counts or from rows, with intervals that hold at 0 and 1."""

    form = Form(
        "Prevalence",
        "The share who have a trait, overall and in subgroups.",
        step=1,
        question=HOW_MANY,
    )
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "design": {"type": "forced", "p_forced_yes": 0.1667, "p_forced_no": 0.1667},
                    "counts": {"0": 1604, "1": 831},
                }
            ]
        }
    )

    design: Annotated[PrevalenceDesign, Form("What did the respondent do?", step=3)]
    counts: Annotated[
        Counts | None,
        Form(
            "Typed counts",
            "How many gave each answer. Type them, or paste from a spreadsheet.",
            step=4,
            holds="counts",
            instead_of="data",
        ),
    ] = None
    """How many gave each answer: `{"0": 1604, "1": 831}`. For a design with groups, that for each
    group: `{"A": {"0": 310, "1": 190}, "B": {"0": 170, "1": 330}}`."""
    data: Annotated[Data | None, Form(step=1)] = None
    response: Annotated[
        AnswerColumn | list[AnswerColumn] | None,
        Form(
            "Answers", "The column with the answers. Pick several if they share the design.", step=2
        ),
    ] = None
    """The column of answers, or a list of items that share the design. For a `joint` design, a
    list with a column for each of its questions."""
    by: Annotated[
        ColumnName | list[ColumnName] | None,
        Form("Subgroups", "A column to split by, or several to cross.", step=5),
    ] = None
    """A column of subgroups, or several to cross."""
    reference: Annotated[
        ReferenceLevel | dict[ColumnName, ReferenceLevel] | None,
        Form("Reference subgroup", "The level that the others are compared with.", codes_of="by"),
    ] = None
    """The level that the others are compared with: `{"method": "direct"}`, or a level alone, which
    is of the last column of `by`."""
    level: Level = 0.95
    evasion_rates: Annotated[
        list[EvasionRate],
        Field(max_length=20),
        Form("Rates of evasion to try", "The report shows what the prevalence would be at each."),
    ] = Field(default=[0.05, 0.1, 0.2, 0.3])
    """The rates to assume in `sensitivity`, where the design does not estimate evasion itself."""
    evaders: Annotated[Evaders, Form("Who evades")] = "anyone"

    @property
    def items(self) -> list[str | list[str]]:
        """The column of each question that is fitted by itself, or a joint design's columns."""
        is_joint = isinstance(self.design, Discrete) and self.design.responses > 1
        if isinstance(self.response, list) and not is_joint:
            return [*self.response]
        return [] if self.response is None else [self.response]

    @property
    def by_columns(self) -> dict[str, str]:
        """By pointer."""
        if isinstance(self.by, list):
            return {json_pointer("by", place): name for place, name in enumerate(self.by)}
        return {"/by": self.by} if self.by else {}

    @property
    def compared(self) -> str | None:
        """The column that `reference` names, or else the last of `by`."""
        columns = self.reference if isinstance(self.reference, dict) else self.by_columns.values()
        return [None, *columns][-1]

    @property
    def reference_code(self) -> ReferenceLevel | None:
        if isinstance(self.reference, dict):
            return next(iter(self.reference.values()))
        return self.reference

    def inputs(self) -> list[Input]:
        if self.data is None or self.response is None:
            return []
        columns = (
            response_columns(self.response, "response")
            | design_columns(self.design, "design")
            | self.by_columns
            | self.respondent_columns()
        )
        asked = (
            [each for item in self.items for each in questions_of(item, self.design)]
            if isinstance(self.design, Discrete)
            else []
        )
        return [Input("/data", self.data, columns, questions=asked)]

    def counts_by_group(self) -> dict[str, dict[str, int]]:
        """`counts` in one shape, whether or not the design has groups."""
        counts: dict[str, Any] = self.counts or {}
        return counts if _shape_of_counts(counts) == "by group" else {ONE_GROUP: counts}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.counts is None) == (self.data is None):
            refuse(
                "data_source",
                "Prevalence needs exactly one of `counts` and `data`.",
                "Send one and leave out the other.",
                "counts",
            )
        if self.data is None:
            self._check_counts()
            total = sum(sum(counts.values()) for counts in self.counts_by_group().values())
            self.check_total(total, "counts_total")
        elif not self.response:
            refuse(
                "response_columns",
                "The request does not say which column holds the answers.",
                "Name it in `response`.",
                "response",
            )
        else:
            for item in self.items:
                check_response(self.design, item, "response")
            check_reads_data(self.design, "design")
        if self.count_column is not None and isinstance(self.design, Scrambled):
            refuse(
                "needs_rows",
                "Amounts need a row a person.",
                "Leave out `count_column`.",
                "count_column",
            )
        return self

    @model_validator(mode="after")
    def _comparable(self) -> Self:
        by = list(self.by_columns.values())
        for field, names, most in ("response", self.items, MAX_ITEMS), ("by", by, MAX_BY):
            if len(names) > most or getattr(self, field) == []:
                refuse(
                    "column_count",
                    f"`{field}` may list 1 to {most} columns.",
                    "List that many, and send any others in a second request.",
                    field,
                )
            if len(set(map(str, names))) < len(names):
                refuse("repeated_column", "A column is listed twice.", "List it once.", field)
        names_many = isinstance(self.reference, dict) and len(self.reference) != 1
        if self.reference is not None and (names_many or self.compared not in by):
            refuse(
                "reference_column",
                "The reference must be a level of exactly one column of `by`.",
                'List the column in `by`, and send {"COLUMN": "LEVEL"}.',
                "reference",
            )
        return self

    @model_validator(mode="after")
    def _suits_a_list(self) -> Self:
        if not isinstance(self.design, ListExperiment):
            return self
        if self.design.has_several_items or self.design.columns().keys() - {"group"}:
            check_response(self.design, self.response or "", "response")
        if self.evasion_rates not in ([], type(self).model_fields["evasion_rates"].default):
            message = "A list has no device to evade."
            refuse("model_conflict", message, "Set its `careless_rates`.", "evasion_rates")
        return self

    def _check_counts(self) -> None:
        if isinstance(self.design, Scrambled | PerRow):
            refuse("needs_rows", "This design needs rows.", "Send `data` and `response`.", "counts")
        columns = {"response": self.response, "count_column": self.count_column, "by": self.by}
        for field, name in (columns | self.sampling_fields()).items():
            if name is not None:
                refuse(
                    "needs_rows",
                    f"`{field}` names a column, and `counts` has none.",
                    "Leave it out, or send `data` in place of `counts`.",
                    field,
                )
        if isinstance(self.design, AnchoredCrosswise) and self.population_size:
            message = "Counts do not show who answered both questions."
            refuse("needs_rows", message, "Send `data`, or leave it out.", "population_size")
        groups = self.design.group_names
        grouped = isinstance(self.design, Grouped) or len(groups) > 1
        if grouped != (_shape_of_counts(self.counts) == "by group"):
            refuse(
                "counts_shape",
                "This design has groups." if grouped else "This design has no groups.",
                f'Send {{"{groups[0]}": {{"0": 310, "1": 190}}, ...}}.'
                if grouped
                else 'Send {"0": 7, "1": 3}.',
                "counts",
            )
        if isinstance(self.design, ListExperiment):
            self.design.check_counts(self.counts_by_group())
        for group, counts in self.counts_by_group().items():
            at = ("counts", group) if grouped else ("counts",)
            if group not in groups:
                refuse("unknown_group", "The design has no such group.", "Use its names.", *at)
            for answer in sorted(counts.keys() - set(self.design.answer_names)):
                remedy = f"Its answers are {', '.join(self.design.answer_names)}."
                refuse("unknown_answer", "The design has no such answer.", remedy, *at, answer)

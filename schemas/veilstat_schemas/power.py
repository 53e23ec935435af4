"""Planning a survey: power, sample size, detectable prevalence and privacy."""

from typing import Annotated, Literal, Self, cast

from pydantic import ConfigDict, Field, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import Name, Number, Output, Probability, Strict, refuse
from veilstat_schemas.design_base import MAX_GROUPS
from veilstat_schemas.designs import (
    DesignEcho,
    Discrete,
    Joint,
    PerRow,
    Scrambled,
    check_identifies_rate,
)
from veilstat_schemas.designs_grouped import AnyGrouped
from veilstat_schemas.designs_single import AnySingle
from veilstat_schemas.forms import HOW_LARGE, Form
from veilstat_schemas.power_lists import ListFigures, PlannedList
from veilstat_schemas.prevalence import Evaders, EvasionRate
from veilstat_schemas.sampling import MAX_RESPONDENTS

Chance = Annotated[float, Field(ge=1e-6, le=1 - 1e-6, strict=True)]
Mean = Annotated[float, Field(ge=-1e12, le=1e12, strict=True)]


class PlannedDesign(Strict):
    """A design, with what must be assumed to plan it."""

    form = Form("Design")
    design: Annotated[
        AnySingle | Joint | AnyGrouped | PerRow | Scrambled | PlannedList,
        Field(discriminator="type"),
        Form("What will the respondent do?", step=1, holds="design"),
    ]
    trait: Name | None = None
    """Of more than two true classes, the one whose prevalence is planned for. By default the last.
    The others are taken to be equally common."""
    nuisance_rate: Annotated[
        Probability | None, Form("Expected value of the design's own rate")
    ] = None
    """The expected harmless yes-rate, honesty, or share of one-sayers or cheaters. Needed where the
    design estimates one."""
    group_shares: Annotated[
        Annotated[dict[Name, Chance], Field(max_length=MAX_GROUPS)] | None,
        Form("Share of the respondents in each group", keys="Group"),
    ] = None
    """How respondents are divided among the design's groups. By default equally."""

    @property
    def discrete(self) -> Discrete:
        """The design, if it is neither scrambled nor a list."""
        return cast(Discrete, self.design)

    @property
    def trait_class(self) -> int:
        classes = self.discrete.class_names
        return classes.index(self.trait or classes[-1])

    @model_validator(mode="after")
    def _can_be_planned(self) -> Self:
        own = ("trait", "nuisance_rate", "group_shares")
        if isinstance(self.design, Scrambled):
            _refuse_for_amounts(self, *own)
            return self
        if isinstance(self.design, PlannedList):
            for field in (field for field in own if getattr(self, field) is not None):
                message = "A list is planned for one trait, in two equal arms."
                refuse("list_controls", message, "Leave this out.", field)
            return self
        check_identifies_rate(self.design, "design")
        if isinstance(self.design, PerRow):
            message = "Probabilities by row are not known before there is data."
            refuse("needs_rows", message, "Describe the arms with a `by_group` design.", "design")
        classes = self.design.class_names
        if self.trait is not None and (len(classes) == 2 or self.trait not in classes):
            message = "`trait` picks one of a design's true classes, where it has more than two."
            refuse("design_classes", message, "Give one of their names, or leave it out.", "trait")
        if self.design.nuisance is not None and self.nuisance_rate is None:
            message = f"The precision of this design depends on `{self.design.nuisance}`."
            refuse("nuisance_rate", message, "Give the rate that you expect.", "nuisance_rate")
        if self.design.nuisance is None and self.nuisance_rate is not None:
            remedy = "Leave it out. Evasion that goes unnoticed is `evasion_rate`."
            refuse("nuisance_rate", "This design estimates no rate.", remedy, "nuisance_rate")
        if self.group_shares is not None and set(self.group_shares) != set(self.design.matrices()):
            message = "The shares and the design name different groups."
            refuse("design_groups", message, "Give a share for each group.", "group_shares")
        return self


def _refuse_for_amounts(request: Strict, *fields: str) -> None:
    for field in fields:
        if getattr(request, field) != type(request).model_fields[field].default:
            refuse("amount", "This does not apply to scrambled amounts.", "Leave it out.", field)


class Amount(Strict):
    """What is expected of the true amounts behind a `scrambled` design."""

    sd: Annotated[float, Field(ge=1e-12, le=1e12, strict=True), Form("Standard deviation")]
    """Their standard deviation, the same in both groups if there are two."""
    mean: Mean | None = None
    """Their mean. Left out, it is the lowest detectable one above the baseline."""
    null_mean: Mean | None = None
    """For one group: the mean under the null hypothesis. By default 0."""
    comparison_mean: Mean | None = None
    """For two groups: the true mean in the other one."""


class PrivacyLimit(Strict):
    """How much any one answer may reveal."""

    epsilon: Annotated[
        Annotated[float, Field(ge=0.01, le=20, strict=True)] | None, Form("Largest ε", step=1)
    ] = None
    """No answer is more than exp(ε) times as likely with the trait as without, or the reverse."""
    p_trait_if_answer: Annotated[
        Chance | None, Form("Highest chance of the trait, given an answer", step=2)
    ] = None
    """No answer makes it likelier than this that a person has the trait."""

    @model_validator(mode="after")
    def _some_limit(self) -> Self:
        if self.epsilon is None and self.p_trait_if_answer is None:
            refuse("privacy_limit", "No limit is set.", "Give `epsilon` or `p_trait_if_answer`.")
        return self


class Disclosure(Output):
    """What one answer reveals, from someone who follows the instructions."""

    group: str
    answer: str
    p_answer: Number
    p_trait_if_answer: Number


class PowerAtSize(Output):
    n: int
    power: Number


class PowerAtPrevalence(Output):
    prevalence: float
    power: Number


class Plan(Output):
    """One design's figures. The one that was solved for is null if it is out of reach."""

    name: str
    design: DesignEcho
    n: int | None
    power: Number
    prevalence: Number
    mean: Number = None
    """With scrambled amounts, in place of `prevalence`."""
    variance: Number
    """n times the variance of the estimate, design effect included."""
    se: Number
    """Of the estimate, or with two groups of the difference."""
    bias: Number
    """Of the estimated prevalence, from evasion."""
    relative_cost: Number
    """How many respondents match one who is asked directly and answers truthfully."""
    epsilon: Number
    """Local differential privacy. Null where some answer gives the truth away."""
    p_trait_if_answer: Number
    """The highest chance of having the trait that any answer implies."""
    within_privacy_limit: bool | None
    disclosure_prevalence: Number = None
    """At which answers are judged: with two groups the higher of theirs, where most is revealed."""
    carriers_exposed: Number = None
    """The share of carriers whose answer proves it. Of a list: of those who count a long one."""
    others_cleared: Number = None
    """Likewise the share of the others. That exposes them where "no" is the sensitive answer."""
    respondents_exposed: Number = None
    """The share of all respondents whose answer proves that they have the trait."""
    list_experiment: ListFigures | None = None
    method: str | None = None
    """How its power was found."""
    disclosure: list[Disclosure]
    power_by_n: list[PowerAtSize]
    power_by_prevalence: list[PowerAtPrevalence]


class FrontierPoint(Output):
    """The least variance that any design reaches with this ε."""

    epsilon: float
    variance: Number


class PowerResult(AnalysisResult):
    solved_for: Literal["n", "power", "prevalence", "mean"]
    n: int | None
    power: Number
    prevalence: Number
    mean: Number = None
    """With scrambled amounts, in place of `prevalence`."""
    plans: list[Plan]
    """The design, whose `n`, `power` and `prevalence` are repeated above, then the alternatives."""
    most_precise: Plan | None
    """The most precise of all designs within the privacy limit, as forced response."""
    most_precise_given: str | None
    """The name of the most precise of `plans` within the privacy limit."""
    frontier: list[FrontierPoint]
    groups: Literal[1, 2]
    baseline: float
    """The null prevalence or mean, or that of the comparison group."""
    alpha: float
    sides: Literal[1, 2]
    design_effect: float
    evasion_rate: float
    evaders: Evaders
    method: str


class PowerRequest(AnalysisRequest[PowerResult], PlannedDesign):
    """Give two of `n`, `power` and `prevalence` and get the third, beside each design's privacy."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "design": {"type": "forced", "p_forced_yes": 0.1667, "p_forced_no": 0.1667},
                    "prevalence": 0.1,
                    "power": 0.8,
                    "alternatives": [{"design": {"type": "crosswise", "p_harmless_yes": 0.25}}],
                    "privacy_limit": {"epsilon": 1.5},
                }
            ]
        }
    )

    form = Form(
        "Sample size and power",
        "How many respondents a design needs, and how much privacy it gives.",
        step=6,
        question=HOW_LARGE,
    )
    n: Annotated[
        Annotated[int, Field(ge=2, le=MAX_RESPONDENTS, strict=True)] | None,
        Form("Sample size", "With two groups, that of each.", step=4),
    ] = None
    """The sample size. With `comparison_prevalence`, that of each of the two groups."""
    power: Annotated[
        Annotated[float, Field(ge=0.5, le=0.9999, strict=True)] | None,
        Form(hint="Usually 0.8.", step=3),
    ] = None
    prevalence: Annotated[
        Chance | None,
        Form(
            "Expected prevalence",
            "Fill in two of prevalence, power and sample size, and get the third.",
            step=2,
        ),
    ] = None
    """The true prevalence. Left out, it is the lowest detectable one above the baseline."""
    null_prevalence: Annotated[Probability | None, Form("Prevalence to tell it from")] = None
    """For one group: the prevalence under the null hypothesis. By default 0."""
    comparison_prevalence: Annotated[
        Probability | None,
        Form("Prevalence in a second group", "Only to compare two groups.", step=5),
    ] = None
    """For two groups: the true prevalence in the other one."""
    amount: Amount | None = None
    """For a `scrambled` design, in place of the three prevalences."""
    alpha: Annotated[float, Field(ge=1e-9, le=0.25, strict=True), Form("Significance level")] = 0.05
    sides: Annotated[int, Field(ge=1, le=2, strict=True)] = 2
    """Whether the test is one-sided or two-sided."""
    method: Annotated[
        Literal["intervals", "normal"],
        Form(
            "Test",
            "The test that the survey is planned for.",
            options={
                "intervals": "Whether the interval of the analysis excludes the baseline",
                "normal": "The textbook's normal test",
            },
        ),
    ] = "intervals"
    """The test that is planned for: whether the interval that `/v1/rr/prevalence` gives excludes
    the baseline, or the textbook's normal test, as in R's rr package."""
    design_effect: Annotated[float, Field(ge=0.01, le=1000, strict=True)] = 1.0
    """By how much weights and clusters multiply the variance."""
    evasion_rate: EvasionRate = 0.0
    """The share who evade, which the analysis will not be told."""
    evaders: Evaders = "anyone"
    alternatives: Annotated[
        list[PlannedDesign], Field(max_length=20), Form("Other designs to compare", step=6)
    ] = Field(default=[])
    """Other designs to set beside this one."""
    privacy_limit: PrivacyLimit | None = None

    @property
    def _hypotheses(self) -> tuple[float | None, float | None, float | None]:
        """The true, the null and the comparison group's prevalence or mean."""
        if self.amount is not None:
            return self.amount.mean, self.amount.null_mean, self.amount.comparison_mean
        return self.prevalence, self.null_prevalence, self.comparison_prevalence

    @property
    def baseline(self) -> float:
        _, null, comparison = self._hypotheses
        return comparison or null or 0.0

    @property
    def two_groups(self) -> bool:
        return self._hypotheses[2] is not None

    @model_validator(mode="after")
    def _amounts_or_traits(self) -> Self:
        for design in [self.design, *(planned.design for planned in self.alternatives)]:
            if isinstance(design, Scrambled) != (self.amount is not None):
                refuse(
                    "amount",
                    "`amount` goes with `scrambled` designs, and with no others.",
                    'For those, give it in place of `prevalence`: {"mean": 5, "sd": 3}. A direct '
                    'question about an amount is {"type": "scrambled"}.',
                    "amount",
                )
        if self.amount is not None:
            prevalences = ("prevalence", "null_prevalence", "comparison_prevalence")
            _refuse_for_amounts(self, *prevalences, "evasion_rate", "privacy_limit")
        return self

    @model_validator(mode="after")
    def _one_unknown(self) -> Self:
        truth, null, comparison = self._hypotheses
        name, at = ("prevalence", ()) if self.amount is None else ("mean", ("amount",))
        if [self.n, self.power, truth].count(None) != 1:
            message = f"Exactly two of `n`, `power` and `{name}` are needed."
            refuse("power_unknown", message, "Leave out the one to solve for.", "power")
        if null is not None and comparison is not None:
            message = f"`null_{name}` is for one group, and `comparison_{name}` for two."
            refuse("power_baseline", message, "Leave one out.", *at, f"null_{name}")
        if truth == self.baseline:
            message = f"The {name} equals the one that it is compared with."
            refuse("power_baseline", message, "Give a difference to detect.", *at, name)
        return self

"""The log-linear randomized-response model with self-protection."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult, Input
from veilstat_schemas.base import (
    Estimate,
    KeyedEstimate,
    Level,
    Number,
    Output,
    Seed,
    refuse,
)
from veilstat_schemas.data import RowCount
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.forms import (
    HOW_MANY,
    MODEL,
    Form,
)
from veilstat_schemas.loglinear_model import (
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

MAX_REPLICATES = 100_000
IntervalMethod = Literal["exact", "profile", "profile_widened", "wilson"]

SOCIAL_WELFARE_2002: dict[str, Any] = {
    "design": {"type": "forced", "p_forced_yes": 0.1868, "p_forced_no": 0.0671},
    "counts": {
        f"{profile:04b}": count
        for profile, count in enumerate(
            [769, 189, 142, 78, 132, 56, 40, 31, 137, 31, 32, 30, 34, 26, 15, 18]
        )
    },
}
"""The Dutch social-welfare survey of 2002, from table 1 of de Hoop (2009)."""


class ModelEcho(Output):
    """The model as it was understood."""

    name: str
    """Such as "basic, all pairs"."""
    self_protection: SelfProtection
    terms: list[list[str]]
    """Every interaction. All main effects are in the model too."""


class Fit(Output):
    """With weights or clusters, `pearson` and `g2` are divided by `design_effect`."""

    pearson: Number
    g2: Number
    df: int
    p_value: Number
    """Pearson's. Null at 0 degrees of freedom."""
    aic: Number
    bic: Number
    design_effect: Number = None
    design_aic: Number = None
    """With a sampling design, the AIC that counts each parameter by its design effect."""


class ProfileFit(Output):
    profile: str
    """The answers, with ? for a skipped question."""
    observed: int | float
    expected: Number
    true_probability: Number
    """The share of people whose true answers these are. Null where the answers are no true
    profile: with a skipped question, or a design whose answers are not its classes."""
    residual: Number
    """Pearson's: (observed - expected) / √expected."""
    subsample: str | None = None
    """The designs' groups, if they have any."""


class Range(Output):
    """The values that a quantity takes among maxima that are all equally high."""

    name: str
    lower: float
    upper: float


class Curve(Output):
    """A profile likelihood. The interval is where the deviance is under `critical`."""

    name: str
    kind: Literal["prevalence", "self_protection"]
    values: list[float]
    deviance: list[float]
    """Where a curve is cut short by 0 or 1, the deviance there is at most the one given."""
    critical: float


class SearchSummary(Output):
    starts: int
    reached_maximum: int
    """How many of the starts ended at the maximum that is reported."""
    local_maxima: int


class BootstrapResult(Output):
    """Each estimate is the fit's own, with the replicates' standard deviation and percentiles."""

    replicates: int
    """Those that converged."""
    p_value: Number
    """Of Pearson's statistic. It holds on the boundary and in sparse tables."""
    prevalence: list[KeyedEstimate]
    self_protection: list[KeyedEstimate]


class LoglinearResult(AnalysisResult):
    prevalence: list[KeyedEstimate]
    """In question order. A question with several categories has one for each."""
    self_protection: list[KeyedEstimate]
    """θ, the chance of giving the evasive profile: none, one, two, or one by number of traits."""
    at_least_one: KeyedEstimate
    """The share with at least one of the traits."""
    uncorrected_prevalence: list[KeyedEstimate]
    """Without self-protection. Empty if the model has none, or cannot be fitted without."""
    uncorrected_by_main_effects: bool
    """Whether that fit has main effects alone, and not the model's own terms."""
    odds_ratios: list[KeyedEstimate]
    """Between two true traits, over all the others, for each pair that the model leaves free."""
    design_rates: list[KeyedEstimate]
    """The rates that designs leave to estimate, such as an unknown harmless yes-rate."""
    parameters: list[Estimate]
    """Main effects, interactions, logits of `design_rates`, α and β, with Wald intervals."""
    log_likelihood: float
    """The kernel, the sum of n log p."""
    fit: Fit
    boundary: bool
    """Whether some true profile has probability 0, or some θ is 0 or 1."""
    identified: bool
    """False if a prevalence differs between maxima that are equally high."""
    ranges: list[Range]
    """For each quantity that is not identified."""
    n: int
    questions: list[str]
    model: ModelEcho
    evasive_profile: str | None
    structural_zeros: list[str]
    level: float
    interval_method: IntervalMethod
    """Of the prevalences, θ, `at_least_one` and `design_rates`."""
    odds_ratio_method: Literal["profile", "wald"]
    search: SearchSummary
    bootstrap: BootstrapResult | None
    seed: int | None
    """Of the bootstrap. Nothing else is random."""
    rows: RowCount | None
    sampling: SamplingSummary | None
    designs: list[DesignEcho]
    """One for each question."""
    curves: list[Curve]
    """Empty on a large table."""
    profiles: list[ProfileFit]


class LoglinearRequest(ProfileTable, AnalysisRequest[LoglinearResult]):
    """Estimate how common several sensitive traits are, and how many people evade the questions.

    The true answers follow a log-linear model. A share θ of people give the evasive profile,
    usually "no" to everything, whatever the device tells them.
    """

    form = Form(
        "Several questions at once",
        "The share with each trait, and how many people evade the questions.",
        step=2,
        question=HOW_MANY,
    )
    model_config = ConfigDict(json_schema_extra={"examples": [SOCIAL_WELFARE_2002]})

    order: Annotated[Order | None, Form("Order of interactions", section=MODEL)] = None
    """All interactions of up to this many questions: 1 is independence. By default 2."""
    terms: Annotated[
        Terms | None,
        Form(
            "Interactions",
            "In place of an order: each interaction as its questions' names with colons "
            "between, such as A:B.",
            section=MODEL,
        ),
    ] = None
    """In place of `order`, the interactions by name, such as [["A", "B"], ["B", "C", "D"]]. Their
    parts and all main effects are added."""
    self_protection: Annotated[SelfProtection | None, Form("Self-protection", section=MODEL)] = None
    """`basic` has one θ. `two_parameter` has one for people with no trait and one for the rest. In
    `multiple_parameter` logit θ is linear in the number of traits. By default `basic`, and `none`
    with one or two questions."""
    skipped: Annotated[Literal["use", "drop"], Form("Skipped questions")] = "use"
    """Whether people who skipped some questions count with the answers that they did give."""
    level: Level = 0.95
    interval: Literal["auto", "profile", "wilson"] = "auto"
    """`auto` is `profile` up to eleven questions, and above that the cheaper `wilson`. It widens
    the profile intervals of a fit with over 15 coefficients that lies on the boundary. One question
    gets the interval of a prevalence analysis."""
    bootstrap: Annotated[
        Annotated[int, Field(ge=0, le=MAX_REPLICATES, strict=True)] | None,
        Form("Bootstrap replicates"),
    ] = None
    """The number of replicates of a parametric bootstrap."""
    seed: Seed | None = None

    @property
    def protection(self) -> SelfProtection:
        default: SelfProtection = (
            "none" if len(self.names) <= 2 or self.evasion_in_design else "basic"
        )
        return self.self_protection or default

    @property
    def terms_field(self) -> str:
        return "order" if self.terms is None else "terms"

    @property
    def model_field(self) -> str:
        """The field to blame for a model that is too rich."""
        by_default = self.order is None and self.terms is None and self.self_protection is not None
        return "self_protection" if by_default else self.terms_field

    @property
    def interactions(self) -> Interactions:
        return resolve_terms(self.names, self.order, self.terms, self.terms_field)

    def inputs(self) -> list[Input]:
        return self.input()

    def is_long(self, rows: int) -> bool:
        return rows > 100_000 or cell_count(self.designs) > 32 or (self.bootstrap or 0) > 2000

    @model_validator(mode="after")
    def _a_model_that_the_table_carries(self) -> Self:
        if self.order is not None and self.terms is not None:
            message = "`order` and `terms` both say which interactions the model has."
            refuse("order_and_terms", message, "Send one and leave out the other.", "terms")
        designs, interactions, protection = self.designs, self.interactions, self.protection
        check_size(designs, parameter_count(designs, interactions, protection), self.terms_field)
        if protection != "none":
            self.check_evasive()
        if self.known_subsamples is not None:
            check_capacity(
                designs, interactions, protection, self.known_subsamples, self.model_field
            )
        if self.bootstrap:
            self.check_bootstrap()
        return self

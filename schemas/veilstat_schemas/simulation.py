"""A simulation study of the log-linear model with self-protection."""

import math
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import Level, Name, Number, Output, Probability, Seed, Strict, refuse
from veilstat_schemas.designs import Design, DesignEcho, Discrete, Grouped, PerRow
from veilstat_schemas.designs_single import ROUNDING
from veilstat_schemas.forms import HOW_LARGE, MODEL, Form
from veilstat_schemas.loglinear_model import (
    MAX_PARAMETERS,
    Interactions,
    Order,
    SelfProtection,
    Terms,
    cell_count,
    check_capacity,
    check_size,
    default_questions,
    models_evasion,
    parameter_count,
    resolve_terms,
)
from veilstat_schemas.sampling import MAX_RESPONDENTS

MAX_QUESTIONS = 10
MAX_PROFILES = 4096

Rate = Annotated[float, Field(ge=0, le=0.99, strict=True)]
Share = Annotated[float, Field(ge=1e-4, le=1 - 1e-4, strict=True)]
Size = Annotated[int, Field(ge=20, le=MAX_RESPONDENTS, strict=True)]
_ONE_OR_EACH = Discriminator(lambda given: "each" if isinstance(given, list) else "one")


class Truth(Strict):
    """The population. Give `prevalence` or `profiles`."""

    prevalence: Annotated[
        Annotated[list[Share], Field(min_length=1, max_length=MAX_QUESTIONS)] | None,
        Form("Prevalence of each trait", "One for each question.", step=1),
    ] = None
    """Of each question's trait."""
    odds_ratios: Annotated[
        dict[Name, Annotated[float, Field(ge=1e-3, le=1e3, strict=True)]],
        Field(max_length=MAX_PARAMETERS),
        Form(
            "Odds ratios between traits",
            "With the others held fixed. The rest are 1.",
            keys="Traits, such as A:B",
        ),
    ] = Field(default={})
    """With `prevalence`: between two traits when the others are held fixed, such as {"A:B": 4}. A
    term of three gives the factor by which the third trait changes that. The rest are 1."""
    profiles: Annotated[
        Annotated[
            dict[Annotated[str, Field(pattern="^[0-9]{1,10}$")], Probability],
            Field(min_length=1, max_length=MAX_PROFILES),
        ]
        | None,
        Form("Chance of each true profile", "In place of the prevalences.", keys="Profile"),
    ] = None
    """Each true profile's probability, such as a fit's `true_probability`. The rest have 0."""
    theta: Annotated[
        Annotated[Rate, Tag("one")]
        | Annotated[list[Rate], Field(min_length=1, max_length=MAX_QUESTIONS + 1), Tag("each")],
        _ONE_OR_EACH,
        Form("Share who evade", "They give the safe answer to every question.", step=2),
    ] = 0.0
    """The chance of giving the evasive profile. In a list, that of people with 0, 1, 2... traits,
    where the last holds for all who have more."""
    beta: Annotated[float, Field(ge=-10, le=10, strict=True)] = 0.0
    """With one `theta`: what each trait adds to logit θ."""
    nuisance_rate: Probability | None = None
    """The true value of the rate that a design estimates, if one does."""

    @property
    def questions(self) -> int:
        return len(self.prevalence or next(iter(self.profiles or [""])))

    @model_validator(mode="after")
    def _one_description(self) -> Self:
        if (self.prevalence is None) == (self.profiles is None):
            message = "The truth needs exactly one of `prevalence` and `profiles`."
            refuse("truth", message, "Send one and leave out the other.", "prevalence")
        if self.profiles is not None and self.odds_ratios:
            refuse("truth", "The profiles already fix these.", "Leave them out.", "odds_ratios")
        if self.profiles is not None and abs(sum(self.profiles.values()) - 1) > 5 * ROUNDING:
            refuse("truth", "The probabilities do not sum to 1.", "Give shares.", "profiles")
        if self.beta and (isinstance(self.theta, list) or self.theta == 0):
            message = "`beta` needs a single `theta` above 0."
            refuse("truth", message, "Give that, or list each θ in `theta`.", "beta")
        if isinstance(self.theta, list) and len(self.theta) > self.questions + 1:
            message = "There are more rates than numbers of traits."
            refuse("truth", message, "Give at most one more than there are questions.", "theta")
        return self


class Recovery(Output):
    """How well surveys of one size recover one quantity."""

    n: int
    kind: Literal["prevalence", "self_protection", "uncorrected_prevalence"]
    name: str
    truth: Number
    mean: Number
    bias: Number
    sd: Number
    rmse: Number
    coverage: Number
    """The share of intervals that hold the truth. Null for the uncorrected prevalence."""
    coverage_se: Number
    mean_width: Number


class Detection(Output):
    """How often a likelihood-ratio test rejects. Where its null is true, this is its size."""

    n: int
    parameter: Literal["theta", "beta"]
    null: SelfProtection
    alternative: SelfProtection
    power: Number
    power_se: Number
    """The Monte Carlo error, given the critical value."""
    critical_value: Number
    """From tables drawn under each survey's own fit of the null model."""


class SizeSummary(Output):
    n: int
    converged: int
    """The surveys that the figures rest on."""


class SimulationResult(AnalysisResult):
    estimates: list[Recovery]
    power: list[Detection]
    sizes: list[SizeSummary]
    surveys: int
    questions: list[str]
    self_protection: SelfProtection
    terms: list[list[str]]
    true_theta: list[float]
    """By number of traits, from 0."""
    level: float
    alpha: float
    interval_method: Literal["profile", "none"]
    designs: list[DesignEcho]
    seed: int


class SimulationRequest(AnalysisRequest[SimulationResult]):
    """Draw surveys from a known population, refit each, and see the bias, coverage and power."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "design": {"type": "forced", "p_forced_yes": 0.1667, "p_forced_no": 0.0833},
                    "truth": {
                        "prevalence": [0.1, 0.15, 0.15, 0.25],
                        "odds_ratios": {"A:B": 3},
                        "theta": 0.15,
                    },
                    "terms": ["A:B"],
                    "n": 1500,
                    "surveys": 200,
                    "seed": 1,
                }
            ]
        }
    )

    form = Form(
        "Simulation study",
        "Draw surveys from a population that you describe, and see bias, coverage and power.",
        step=7,
        question=HOW_LARGE,
    )
    design: Annotated[
        Annotated[Design, Tag("one")]
        | Annotated[list[Design], Field(min_length=1, max_length=MAX_QUESTIONS), Tag("each")],
        _ONE_OR_EACH,
        Form("What will the respondent do?", step=1),
    ]
    """One for all questions, or one for each. Groups get equal shares of the respondents."""
    truth: Annotated[Truth, Form("The population", "", step=2)]
    n: Annotated[
        Annotated[Size, Tag("one")]
        | Annotated[list[Size], Field(min_length=1, max_length=12), Tag("each")],
        _ONE_OR_EACH,
        Form("Sample size", step=3),
    ]
    """The respondents in a survey. A list gives a study of each size."""
    surveys: Annotated[
        int, Field(ge=20, le=20_000, strict=True), Form("Surveys to draw", step=4)
    ] = 1000
    questions: Annotated[list[Name], Field(min_length=1, max_length=MAX_QUESTIONS)] | None = None
    """Their names. By default A, B, C and so on."""
    order: Annotated[Order | None, Form(section=MODEL)] = None
    """The model that is fitted has all interactions of up to this many questions. By default 2."""
    terms: Annotated[Terms | None, Form(section=MODEL)] = None
    """In place of `order`, the fitted model's interactions by name."""
    self_protection: Annotated[SelfProtection | None, Form(section=MODEL)] = None
    """Of the fitted model. By default `basic`, or `none` with one or two questions or a design that
    has its own rate of evasion. With `two_parameter` or `multiple_parameter`, β is tested too."""
    level: Level = 0.95
    alpha: Annotated[float, Field(ge=0.001, le=0.25, strict=True), Form("Significance level")] = (
        0.05
    )
    """The size of the tests."""
    interval: Literal["profile", "none"] = "profile"
    """`none` leaves out coverage, which takes most of the time."""
    seed: Seed | None = None

    @property
    def names(self) -> list[str]:
        return self.questions or default_questions(self.truth.questions)

    @property
    def designs(self) -> list[Discrete]:
        return [*self.design] if isinstance(self.design, list) else [self.design] * len(self.names)

    @property
    def protection(self) -> SelfProtection:
        plain = len(self.names) <= 2 or models_evasion(self.designs)
        return self.self_protection or ("none" if plain else "basic")

    @property
    def sizes(self) -> list[int]:
        return list(dict.fromkeys(self.n)) if isinstance(self.n, list) else [self.n]

    @property
    def groups(self) -> int:
        return max(len(design.matrices()) for design in self.designs)

    @property
    def interactions(self) -> Interactions:
        return resolve_terms(self.names, self.order, self.terms, self._terms_field)

    @property
    def true_odds_ratios(self) -> dict[tuple[int, ...], float]:
        """By the places of their questions."""
        found = {}
        for term, ratio in self.truth.odds_ratios.items():
            parts = resolve_terms(self.names, None, [term], "truth", "odds_ratios")
            if not parts:
                message = "An odds ratio is between two or more questions."
                refuse(
                    "unknown_term", message, 'Write it like "A:B".', "truth", "odds_ratios", term
                )
            found[parts[-1]] = ratio
        return found

    @property
    def _terms_field(self) -> str:
        return "order" if self.terms is None else "terms"

    def is_long(self, rows: int) -> bool:
        return self.surveys * len(self.sizes) * cell_count(self.designs) > 4000

    @model_validator(mode="after")
    def _a_study_that_can_run(self) -> Self:
        names, designs = self.names, self.designs
        if not len(set(names)) == len(names) == len(designs) == self.truth.questions:
            refuse(
                "design_count",
                "`truth`, `design` and `questions` disagree on the number of questions.",
                "Give each question one name of its own, one design and one place in the truth.",
                "design" if isinstance(self.design, list) else "questions",
            )
        self._check_designs()
        self._check_truth()
        if self.order is not None and self.terms is not None:
            refuse("order_and_terms", "Both set the interactions.", "Send only one.", "terms")
        model = (designs, self.interactions, self.protection)
        check_size(designs, parameter_count(*model), self._terms_field)
        check_capacity(*model, self.groups, self._terms_field)
        return self

    def _check_designs(self) -> None:
        designs = self.designs
        groups = {tuple(design.matrices()) for design in designs if isinstance(design, Grouped)}
        if len(groups) > 1 or any(isinstance(d, PerRow) or d.responses > 1 for d in designs):
            message = "No design may be `per_row` or `joint`, and all must list the same groups."
            refuse("design_unsupported", message, "Describe arms with `by_group`.", "design")
        answers = self.groups * math.prod(len(design.answer_names) for design in designs)
        if max(answers, cell_count(designs)) > MAX_PROFILES or min(self.sizes) < self.groups:
            message = (
                f"A survey needs at most {MAX_PROFILES:,} profiles, and someone in each group."
            )
            refuse("model_too_large", message, "Use fewer questions, answers or groups.", "design")
        if self.protection == "none" and self.truth.theta == 0:
            return
        if any(design.evasive is None for design in designs):
            message = "In this design it is not known what a self-protective respondent says."
            refuse("evasive_profile_needed", message, "Set its `evasive_answer`.", "design")
        if models_evasion(self.designs):
            message = "A design already has its own rate of evasion."
            refuse("evasion_twice", message, "Use it without θ, or without that rate.", "design")

    def _check_truth(self) -> None:
        truth, classes = self.truth, [len(design.class_names) for design in self.designs]
        if truth.prevalence is not None and max(classes) > 2:
            message = "A question with more than two classes has no single prevalence."
            refuse("truth", message, "Give `profiles`.", "truth", "prevalence")
        for profile in truth.profiles or ():
            digits = zip(profile, classes, strict=False)
            if len(profile) != len(classes) or any(int(digit) >= most for digit, most in digits):
                message = "A profile needs the number of one true class for each question."
                refuse("invalid_profile", message, "Write 1 for yes.", "truth", "profiles", profile)
        if any(design.nuisance for design in self.designs) != (truth.nuisance_rate is not None):
            message = "This rate is needed exactly when a design estimates one."
            refuse("nuisance_rate", message, "Give it, or leave it out.", "truth", "nuisance_rate")
        if len(self.true_odds_ratios) < len(truth.odds_ratios):
            refuse("truth", "A term is given twice.", "Give it once.", "truth", "odds_ratios")

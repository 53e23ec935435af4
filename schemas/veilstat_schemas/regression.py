"""Regression with randomized responses."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    StrictBool,
    StrictFloat,
    StrictStr,
    Tag,
    model_validator,
)

from veilstat_schemas.analysis import AnalysisRequest, Input
from veilstat_schemas.base import AnswerColumn, ColumnName, Level, Strict, refuse
from veilstat_schemas.data import Data
from veilstat_schemas.designs import (
    AnchoredCrosswise,
    ListExperiment,
    RegressionDesign,
    check_identifies_rate,
    check_reads_data,
    check_response,
    design_columns,
    questions_of,
    response_columns,
)
from veilstat_schemas.forms import (
    MODEL,
    WHO,
    Form,
)
from veilstat_schemas.regression_result import Link, Model, RegressionResult, SelfProtection
from veilstat_schemas.sampling import CountedSampling
from veilstat_schemas.terms import Predictor, Predictors, columns_in, references_of, terms_of

__all__ = ["QUESTION", "Outcome", "RegressionRequest", "RegressionResult"]

QUESTION = "question"
"""With a random intercept on wide data, the predictor that tells the response columns apart."""

MOST_QUESTIONS = 100
MOST_LOGLINEAR_QUESTIONS = 8


def _one_or_list(value: object) -> str:
    return "list" if isinstance(value, list) else "one"


Questions = Annotated[
    Annotated[AnswerColumn, Tag("one")]
    | Annotated[list[AnswerColumn], Field(min_length=2, max_length=MOST_QUESTIONS), Tag("list")],
    Discriminator(_one_or_list),
]
Designs = Annotated[
    Annotated[RegressionDesign, Tag("one")]
    | Annotated[
        list[RegressionDesign], Field(min_length=2, max_length=MOST_QUESTIONS), Tag("list")
    ],
    Discriminator(_one_or_list),
]
Setting = Annotated[
    dict[ColumnName, StrictBool | StrictFloat | Annotated[StrictStr, Field(max_length=2000)]],
    Field(min_length=1, max_length=200),
    Form("Setting"),
]


class Outcome(Strict):
    """A directly asked outcome, which the true status behind `response` helps to predict."""

    column: ColumnName
    family: Literal["linear", "logistic"]
    trait_predictors: Predictors | None = None
    """The predictors of the true status, by default the outcome's. An empty list assumes that it
    is unrelated to them, which biases every effect if it is not."""


_EXAMPLE: dict[str, Any] = {
    "data": {
        "columns": {
            "answer": [1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1, 1] * 3,
            "age": [20, 30, 40, 50] * 15,
            "sex": (["woman"] * 10 + ["man"] * 10) * 3,
        }
    },
    "response": "answer",
    "design": {"type": "forced", "p_forced_yes": 0.1, "p_forced_no": 0.1},
    "predictors": ["age", {"column": "sex", "reference": "woman"}],
}


class RegressionRequest(CountedSampling, AnalysisRequest[RegressionResult]):
    """Who has the trait? Regress it on predictors, or use it as the predictor of an outcome.

    A design with several true classes gives a multinomial model. Several response columns give a
    log-linear model with predictors, or with `random_intercept` a mixed model.
    """

    form = Form(
        "Regression",
        "Which characteristics go with the trait, other things being equal.",
        step=3,
        question=WHO,
    )
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    data: Annotated[Data, Form(step=1)]
    response: Annotated[
        Questions,
        Form(
            "Answers", "The column with the answers, or one for each of several questions.", step=2
        ),
    ]
    """The column of randomized answers, or one for each of several questions."""
    design: Annotated[
        Designs,
        Form("What did the respondent do?", "One design, or one for each question.", step=3),
    ]
    """The design, or one for each question."""
    predictors: Annotated[
        Predictors, Form("Predictors", "What may go with the trait, such as age or sex.", step=4)
    ] = Field(default_factory=list)
    """Column names, or objects for a reference level, a power or an interaction. With `outcome`
    they predict the outcome, and the name of `response` stands for the true status."""
    link: Annotated[Link, Form(section=MODEL)] = "logit"
    self_protection: Annotated[SelfProtection, Form("Self-protection", section=MODEL)] = "none"
    """Over several questions, allow for people who give the evasive answer to all. Their share is
    the same for all true profiles, differs for those with any trait, or moves with their number."""
    noncompliance_predictors: Annotated[
        Predictors | None, Form("Predictors of evasion", section=MODEL)
    ] = None
    """The predictors of self-protection, or of the rate that the design estimates: honesty,
    one-sayers, cheaters, the harmless yes-rate, or a list's `misreporting`. By default there are
    none, but the share who answer an anchor at random has the trait's."""
    misreporting: Annotated[
        list[Literal["floor", "ceiling", "top_coded"]],
        Field(max_length=3),
        Form(
            "Misreporting on a list",
            "With maximum likelihood, the rates to estimate too.",
            section=MODEL,
            options={
                "floor": "Carriers say 0 for 1",
                "ceiling": "Carriers avoid the top count",
                "top_coded": "Some give the top count regardless",
            },
        ),
    ] = Field(default_factory=list)
    """For `maximum_likelihood` on a list, the rates to estimate: carriers who say 0 for 1, carriers
    who say one less than the top count, and people who give the top count whatever the truth."""
    associations: Annotated[StrictBool, Form(section=MODEL)] = True
    """For several questions without a random intercept: let each pair of traits be associated.
    Without that, self-protection mistakes association for evasion."""
    random_intercept: Annotated[
        StrictBool | ColumnName,
        Form(
            hint="Type true if each question has its own column. With a row for each answer, the "
            "column that identifies a person.",
            section=MODEL,
        ),
    ] = False
    """The column that identifies a person in long data, or true for wide data, where `response`
    is a list and the predictor "question" tells its columns apart."""
    outcome: Annotated[
        Outcome | None,
        Form(
            "Use the trait to predict an outcome",
            "The outcome was asked directly. Put the column of answers among the predictors too.",
            section=MODEL,
        ),
    ] = None
    estimator: Annotated[
        Literal["auto", "maximum_likelihood", "penalised", "linear"], Form(section=MODEL)
    ] = "auto"
    """`auto` is maximum likelihood where the data carry it, and otherwise `penalised`, which has a
    weak prior. `linear` is least squares on the unbiased scores, with robust errors. For a list,
    `auto` is `linear` with the odds ratios of `penalised`."""
    at: Annotated[
        list[Setting],
        Field(max_length=200),
        Form(
            "Predict at",
            "Values to predict at, such as an age of 30. Other predictors stay as they were "
            "observed.",
        ),
    ] = Field(default_factory=list)
    """Values to predict at, such as [{"age": 30}]. Other predictors stay as they were observed."""
    tests: Annotated[StrictBool, Form("Test each term")] = False
    """Give a likelihood-ratio test of each term."""
    intervals: Literal["auto", "wald", "profile"] = "auto"
    """`auto` is Wald's interval, or the profile likelihood's where Wald's would mislead."""
    level: Level = 0.95

    @property
    def questions(self) -> list[tuple[str | list[str], RegressionDesign]]:
        """Each response with its design. The columns of a joint design are one response."""
        if isinstance(self.design, list):
            return list(zip(self.response, self.design, strict=True))
        if isinstance(self.response, str) or self.design.responses > 1:
            return [(self.response, self.design)]
        return [(name, self.design) for name in self.response]

    @property
    def model(self) -> Model:
        if self.outcome is not None:
            return "linear_outcome" if self.outcome.family == "linear" else "logistic_outcome"
        if self.random_intercept:
            return "random_intercept"
        if len(self.questions) > 1:
            return "loglinear"
        return "multinomial" if len(self.questions[0][1].class_names) > 2 else "binary"

    @property
    def stacked(self) -> bool:
        """Whether the response columns are stacked into long form."""
        return bool(self.random_intercept) and isinstance(self.response, list)

    @property
    def rate_predictors(self) -> list[Predictor]:
        """Attention that goes with a predictor would otherwise pass for its effect on the trait."""
        if self.noncompliance_predictors is None and isinstance(self.design, AnchoredCrosswise):
            return [each for each in self.predictors if self.response not in terms_of([each])[0]]
        return self.noncompliance_predictors or []

    @property
    def predictor_lists(self) -> dict[tuple[str, ...], list[Predictor]]:
        """Every list of predictors, by its place in the request."""
        return {
            ("predictors",): self.predictors,
            ("noncompliance_predictors",): self.noncompliance_predictors or [],
            ("outcome", "trait_predictors"): (self.outcome and self.outcome.trait_predictors) or [],
        }

    def predictor_columns(self) -> dict[str, str]:
        """The data's columns that serve as predictors, by pointer."""
        derived = (QUESTION if self.stacked else None, self.response)
        return {
            pointer: name
            for at, predictors in self.predictor_lists.items()
            for pointer, name in columns_in(predictors, *at).items()
            if name not in derived
        }

    def inputs(self) -> list[Input]:
        columns = response_columns(self.response, "response")
        for at, design in self._placed_designs():
            columns |= design_columns(design, *at)
        others = {
            "/random_intercept": self.random_intercept,
            "/outcome/column": self.outcome and self.outcome.column,
        }
        columns |= {pointer: name for pointer, name in others.items() if isinstance(name, str)}
        columns |= self.predictor_columns() | self.respondent_columns()
        asked = [each for question in self.questions for each in questions_of(*question)]
        return [Input("/data", self.data, columns, questions=asked)]

    def is_long(self, rows: int) -> bool:
        # The least data is the slowest for these: their maxima are on a boundary, where every
        # interval is a profile's.
        protected = self.self_protection != "none"
        fragile = protected and (self.self_protection != "basic" or bool(self.random_intercept))
        fragile |= bool(self.misreporting)
        terms = len(self.predictors)
        effort = (terms + 5 + terms**2 // 15) * len(self.questions) ** 2
        effort *= 1 if self.model == "binary" else 10
        effort *= 10 if self.tests or self.intervals == "profile" else 1
        large = self.count_column is not None or rows * (effort + len(self.at)) > 3_000_000
        return fragile or large

    def _placed_designs(self) -> list[tuple[tuple[str | int, ...], RegressionDesign]]:
        if isinstance(self.design, list):
            return [(("design", index), design) for index, design in enumerate(self.design)]
        return [(("design",), self.design)]

    @model_validator(mode="after")
    def _a_design_for_each_question(self) -> Self:
        names = [self.response] if isinstance(self.response, str) else self.response
        if isinstance(self.design, list) and len(self.design) != len(names):
            _conflict(
                "`design` and `response` differ in length.",
                "Give one design, or one for each question.",
                "design",
            )
        if len(set(names)) < len(names):
            _conflict("`response` names a column twice.", "Name each once.", "response")
        for at, design in self._placed_designs():
            check_reads_data(design, *at)
            if not any(self.predictor_lists.values()):
                check_identifies_rate(design, *at)
        for response, design in self.questions:
            check_response(design, response, "response")
        return self

    @model_validator(mode="after")
    def _a_model_for_the_design(self) -> Self:
        is_list = isinstance(self.design, ListExperiment)
        is_alone = len(self.questions) == 1 and not self.random_intercept
        for at, design in self._placed_designs():
            if isinstance(design, ListExperiment | AnchoredCrosswise) and not is_alone:
                _conflict(
                    "A list or an anchor takes one response, and no random intercept.",
                    "Analyse each question by itself. For repeated answers, use `clusters`.",
                    *at,
                )
        is_binomial = is_list and self.estimator == "maximum_likelihood"
        if self.misreporting and not is_binomial:
            _conflict(
                "Floor, ceiling and top-coding are rates of a list's binomial model.",
                "Use them with a `list` design and `maximum_likelihood`, or leave them out.",
                "misreporting",
            )
        if not isinstance(self.design, ListExperiment):
            return self
        for field, is_set in ("outcome", self.outcome), ("link", self.link != "logit"):
            if is_set:
                _conflict(f"A list experiment takes no `{field}`.", "Leave it out.", field)
        for field in self.design.columns().keys() - {"group"} if is_binomial else ():
            _conflict(
                f"The binomial model is of a single list, and takes no `{field}`.",
                "Leave out that or `estimator`.",
                "design",
                field,
            )
        return self

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        several, designs = len(self.questions) > 1, [design for _, design in self.questions]
        if self.outcome and (isinstance(self.response, list) or self.random_intercept):
            _conflict(
                "An outcome takes one response, and no random intercept.",
                "Use `clusters` for repeated outcomes.",
                "outcome",
            )
        two_classes = all(len(d.class_names) == 2 and d.responses == 1 for d in designs)
        if not two_classes and (several or self.random_intercept or self.outcome):
            _conflict(
                "This model needs a design with two true classes for each question.",
                "Analyse a question with several classes by itself.",
                "design",
            )
        if self.random_intercept is True and not several:
            _conflict(
                "A random intercept needs several answers of each person.",
                "Name the column that identifies people, or list several `response` columns.",
                "random_intercept",
            )
        if self.link != "logit" and self.model in ("multinomial", "loglinear"):
            _conflict(f"A {self.model} model has the logit link.", "Leave out `link`.", "link")
        if self.model == "loglinear" and len(designs) > MOST_LOGLINEAR_QUESTIONS:
            _conflict(
                f"A log-linear regression takes up to {MOST_LOGLINEAR_QUESTIONS} questions.",
                "Set `random_intercept` to true, or use fewer.",
                "response",
            )
        if self.count_column and isinstance(self.random_intercept, str):
            _conflict(
                "A row of a known person stands for nobody else.",
                "Leave out `count_column`.",
                "count_column",
            )
        return self

    @model_validator(mode="after")
    def _a_model_for_least_squares(self) -> Self:
        has_rate = self.self_protection != "none" or any(d.nuisance for _, d in self.questions)
        is_plain = not (has_rate or self.outcome or self.random_intercept) and self.link == "logit"
        if self.estimator == "linear" and not is_plain:
            _conflict(
                "The linear estimator takes no link, outcome, random intercept, self-protection or "
                "rate to estimate.",
                "Leave those out, or use another estimator. For repeated answers, use `clusters`.",
                "estimator",
            )
        return self

    @model_validator(mode="after")
    def _noncompliance_can_be_estimated(self) -> Self:
        protected = self.self_protection != "none"
        rates = {design.nuisance for _, design in self.questions}
        if rates != {None} and (protected or self.model == "loglinear" or len(rates) > 1):
            _conflict(
                "A model has one kind of non-compliance, and over several questions that is "
                "self-protection, or with a random intercept one rate that all designs share.",
                "Use designs that estimate no rate of their own, with `self_protection`.",
                "design",
            )
        if (
            self.noncompliance_predictors
            and rates == {None}
            and not (protected or self.misreporting)
        ):
            _conflict(
                "The model has no non-compliance to predict.",
                "Set `self_protection` or a list's `misreporting`, or use a design with "
                "`one_sayers`, honesty, cheaters or an anchor.",
                "noncompliance_predictors",
            )
        if not protected:
            return self
        if isinstance(self.response, str) and not self.random_intercept:
            _conflict(
                "Self-protection shows only over several questions.",
                "List them in `response`, or set `one_sayers` in a design with groups.",
                "self_protection",
            )
        if self.self_protection != "basic" and self.model != "loglinear":
            _conflict(
                "Only a log-linear model lets self-protection depend on the true profile.",
                "Use `basic`.",
                "self_protection",
            )
        for at, design in self._placed_designs():
            if design.evasive is None:
                refuse(
                    "design_evasive_answer",
                    "This design has no answer that is plainly the evasive one.",
                    "Set `evasive_answer` to the answer that self-protectors give.",
                    *at,
                    "evasive_answer",
                )
        return self

    @model_validator(mode="after")
    def _predictors_are_no_answers(self) -> Self:
        answers = set(response_columns(self.response).values())
        if self.outcome and self.outcome.column in answers:
            _conflict("The outcome is the response.", "Name another column.", "outcome", "column")
        known = {QUESTION} if self.stacked else answers if self.outcome else set()
        is_own = isinstance(self.design, ListExperiment | AnchoredCrosswise)
        of_design = {name for _, d in self.questions if is_own for name in d.columns().values()}
        for at, predictors in self.predictor_lists.items():
            barred = answers
            if self.outcome:
                barred = {self.outcome.column} | (set() if at == ("predictors",) else answers)
            for index, term in enumerate(terms_of(predictors)):
                known |= set(term)
                if (barred | of_design) & set(term):
                    _conflict(
                        "A column that is being modelled cannot be a predictor too.",
                        "Remove this predictor.",
                        *at,
                        index,
                    )
        if self.outcome and self.response in list(references_of(self.predictors)):
            _conflict(
                "The true status is 0 or 1, and has no levels.",
                "Leave out its `reference`.",
                "predictors",
            )
        for index, setting in enumerate(self.at):
            for name in setting.keys() - known:
                refuse(
                    "unknown_predictor",
                    "This is none of the model's predictors.",
                    "Give values for predictors only.",
                    "at",
                    index,
                    name,
                )
        return self


def _conflict(message: str, remedy: str, *at: str | int) -> None:
    refuse("model_conflict", message, remedy, *at)

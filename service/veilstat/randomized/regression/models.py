"""From answers and predictors to a model: its parts, its likelihood and what it predicts."""

import itertools
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical, Floats, Ints
from veilstat.numerics.model_matrix import Coding, learn_coding
from veilstat.numerics.scaling import Scaling, orthonormalise
from veilstat.randomized.regression import emissions
from veilstat.randomized.regression.emissions import Emission, Known, Rate
from veilstat.randomized.regression.likelihood import Independent, Likelihood
from veilstat.randomized.regression.matrices import Matrix, Raw
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.parts import Block, Part, Role
from veilstat.randomized.regression.problem import Answers, DirectOutcome, Problem
from veilstat.randomized.regression.random_intercept import Protection, RandomIntercept
from veilstat.randomized.regression.traits import Binary, Marginal, Softmax

MOST_PARAMETERS = 500
MOST_PROFILE_CELLS = 30_000_000


@dataclass(frozen=True)
class Target:
    """Something that the model predicts for each row, such as the chance of the trait."""

    name: str
    role: Role
    """The part whose predictors explain it."""
    mixture: Mixture
    is_share: bool = True


@dataclass(frozen=True)
class Model:
    problem: Problem
    blocks: tuple[Block, ...]
    likelihood: Likelihood
    targets: tuple[Target, ...]
    start: Floats
    """(p,): a plausible point where no predictor has an effect."""

    @property
    def parts(self) -> dict[Role, Part]:
        return {block.part.role: block.part for block in self.blocks}


@dataclass
class _Layout:
    """Gives each new part its place among the parameters, and its start."""

    problem: Problem
    blocks: list[Block] = field(default_factory=list)
    start: list[float] = field(default_factory=list)

    def regression(
        self, role: Role, coding: Coding, intercept: float, equations: tuple[str, ...] = ("",)
    ) -> Block:
        raw = Raw(coding, coding.matrix(self.problem.variables, self.problem.rows))
        span = self.reserve(intercept, len(equations), len(coding.columns))
        part = Part(role, equations, coding, orthonormalise(coding, raw.values), span)
        self.blocks.append(Block(part, raw.scaled(part.scaling), self.problem.variables))
        return self.blocks[-1]

    def constants(self, role: Role, start: float, equations: tuple[str, ...] = ("",)) -> Block:
        scaling, span = Scaling(np.zeros(1), np.eye(1)), self.reserve(start, len(equations), 1)
        part = Part(role, equations, learn_coding({}, []), scaling, span)
        self.blocks.append(Block(part, Matrix(np.ones((self.problem.rows, 1))), {}))
        return self.blocks[-1]

    def reserve(self, intercept: float, equations: int, columns: int) -> slice:
        first = len(self.start)
        self.start += ([intercept] + [0.0] * (columns - 1)) * equations
        if len(self.start) > MOST_PARAMETERS:
            raise InputError(
                "too_many_coefficients",
                f"With all its equations the model has over {MOST_PARAMETERS} coefficients.",
                "Use fewer predictors, or merge categories.",
                "/predictors",
            )
        return slice(first, len(self.start))


@dataclass(frozen=True)
class _States:
    """The true states of a model, and what each of them implies."""

    answers: Answers
    """Over states: for several questions, those are the true profiles."""
    indicators: dict[str, Floats]
    """For each prevalence to report, (states,): which states have the trait."""
    trait: Binary | Softmax
    blocks: tuple[Block, ...]


def build_model(problem: Problem) -> Model:
    layout = _Layout(problem)
    states = _profiles(layout) if len(problem.questions) > 1 else _classes(layout)
    emission, rate_blocks = _answer_emission(layout, states)
    mixture = Mixture(states.trait, emission, states.blocks + rate_blocks)
    means = [
        Target(name, "trait", Mixture(states.trait, Known(indicator[:, None]), states.blocks))
        for name, indicator in states.indicators.items()
    ]
    if isinstance(emission, Rate):
        means.append(Target(problem.rate_name, "rate", _rate(mixture, emission)))
    if problem.outcome is not None:
        mixture, mean = _with_outcome(layout, states, mixture, problem.outcome)
        means.append(mean)
    likelihood: Likelihood = Independent(mixture, problem.weights)
    if problem.person is not None:
        sd = layout.constants("sd", 1.0)
        marginal = Mixture(Marginal(problem.link), means[0].mixture.emission, (*states.blocks, sd))
        means[0] = Target(means[0].name, "trait", marginal)
        likelihood = _with_random_intercept(problem, problem.person, states, mixture, sd)
    return Model(problem, tuple(layout.blocks), likelihood, tuple(means), np.array(layout.start))


def _classes(layout: _Layout) -> _States:
    """One question: a binary regression, or a multinomial one against the first class."""
    problem = layout.problem
    answers = problem.questions[0]
    own = np.eye(len(answers.classes))
    if len(own) == 2:
        block = layout.regression("trait", problem.trait, -1.0)
        return _States(answers, {"prevalence": own[1]}, Binary(problem.link), (block,))
    block = layout.regression("trait", problem.trait, -1.0, answers.classes[1:])
    indicators = dict(zip(answers.classes, own, strict=True))
    return _States(answers, indicators, Softmax(own[1:]), (block,))


def _profiles(layout: _Layout) -> _States:
    """Several questions: a log-linear model whose main effects are regressions."""
    problem = layout.problem
    names = tuple(question.name for question in problem.questions)
    if problem.rows * 2 ** len(names) > MOST_PROFILE_CELLS:
        raise InputError(
            "model_too_large",
            f"Rows times true profiles is over the limit of {MOST_PROFILE_CELLS:,}.",
            "Set `random_intercept` to true, or use fewer questions.",
            "/response",
        )
    profiles = list(itertools.product((0.0, 1.0), repeat=len(names)))
    traits = dict(zip(names, np.array(profiles).T, strict=True))
    features, blocks = [*traits.values()], [layout.regression("trait", problem.trait, -1.5, names)]
    if problem.associations:
        pairs = list(itertools.combinations(names, 2))
        features += [traits[one] * traits[other] for one, other in pairs]
        blocks.append(layout.constants("association", 0.3, tuple(map(":".join, pairs))))
    chances = reduce(
        lambda left, right: (left[:, None] * right).reshape(-1, problem.rows),
        (question.chances for question in problem.questions),
    )
    evasive = np.logical_and.reduce([question.evasive for question in problem.questions])
    answers = Answers("", tuple(map(str, profiles)), chances, None, evasive)
    return _States(answers, traits, Softmax(np.array(features)), tuple(blocks))


def _answer_emission(layout: _Layout, states: _States) -> tuple[Emission, tuple[Block, ...]]:
    problem, answers = layout.problem, states.answers
    if problem.rate is None:
        return Known(answers.chances), ()
    start = {"honesty": 1.0, "harmless_rate": 0.0}.get(problem.rate_name, -1.5)
    block = layout.regression("rate", problem.rate, start)
    at_one = answers.at_full_rate
    if at_one is None:
        at_one = answers.evasive[None].astype(float)
    elif (at_one == at_one[0]).all():
        at_one = at_one[:1]
    if problem.self_protection in ("none", "basic"):
        return Rate(answers.chances, at_one, np.ones((1, 1))), (block,)
    yeses = np.sum(list(states.indicators.values()), axis=0)
    name = "true_yeses"
    if problem.self_protection == "two_parameter":
        name, yeses = "any_true_yes", np.minimum(yeses, 1)
    emission = Rate(answers.chances, at_one, np.array([np.ones_like(yeses), yeses]))
    return emission, (block, layout.constants("rate_slope", 0.0, (name,)))


def _rate(mixture: Mixture, emission: Rate) -> Mixture:
    """The rate by itself, which rests on the trait only if it differs between true states."""
    if emission.features.size == 1:
        return Mixture(Binary("logit"), Known(np.array([[0.0], [1.0]])), mixture.blocks[-1:])
    zeros = np.zeros((len(emission.at_zero), 1))
    return Mixture(mixture.trait, Rate(zeros, zeros + 1, emission.features), mixture.blocks)


def _with_outcome(
    layout: _Layout, states: _States, mixture: Mixture, outcome: DirectOutcome
) -> tuple[Mixture, Target]:
    """The joint likelihood of answer and outcome, and the outcome's mean."""
    problem, rows = layout.problem, layout.problem.rows
    by_state = [
        {**problem.variables, states.answers.name: np.full(rows, status)} for status in (0.0, 1.0)
    ]
    matrix = np.empty((2 * rows, len(outcome.coding.columns)), order="F")
    halves = matrix[:rows], matrix[rows:]
    for half, variables in zip(halves, by_state, strict=True):
        half[:] = outcome.coding.matrix(variables)
    raws = [Raw(outcome.coding, half) for half in halves]
    linear, values = outcome.family == "linear", problem.variables[outcome.name]
    assert not isinstance(values, Categorical)
    origin, unit = (values.mean(), values.std()) if linear else (0.0, 1.0)
    scaling, span = orthonormalise(outcome.coding, matrix), layout.reserve(0, 1, matrix.shape[1])
    part = Part("outcome", ("",), outcome.coding, scaling, span, origin, unit)
    blocks = tuple(
        Block(part, raw.scaled(scaling), own) for raw, own in zip(raws, by_state, strict=True)
    )
    layout.blocks += blocks

    density: Emission = emissions.Logistic(2 * values - 1)
    mean: Emission = emissions.Logistic(np.ones(1))
    spread: tuple[Block, ...] = ()
    if linear:
        density = emissions.Normal((values - origin) / unit, unit)
        mean, spread = emissions.Mean(origin, unit), (layout.constants("log_sd", 0.0),)
    joint = emissions.Product(mixture.emission, density)
    return (
        Mixture(states.trait, joint, mixture.blocks + blocks + spread),
        Target(
            outcome.name, "outcome", Mixture(states.trait, mean, states.blocks + blocks), not linear
        ),
    )


def _with_random_intercept(
    problem: Problem, person: Ints, states: _States, mixture: Mixture, sd: Block
) -> RandomIntercept:
    protection = None
    if problem.self_protection != "none":
        # Self-protection belongs to the person, so it moves outside the integral.
        first_rows = np.unique(person, return_index=True)[1]
        all_evasive = np.bincount(person, ~states.answers.evasive) == 0
        protection = Protection(mixture.blocks[-1][first_rows], all_evasive)
        mixture = Mixture(states.trait, Known(states.answers.chances), states.blocks)
    return RandomIntercept.of(mixture, person, sd.part.span.start, problem.weights, protection)

"""From answers and predictors to a model: its parts, its likelihood and what it predicts."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from scipy.special import logit

from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical, Floats, Ints
from veilstat.numerics.model_matrix import Coding, learn_coding
from veilstat.numerics.scaling import Scaling, orthonormalise
from veilstat.randomized.designs import Transitions
from veilstat.randomized.prevalence.moments import unbiased_scores
from veilstat.randomized.regression import emissions
from veilstat.randomized.regression.emissions import Anchored, Emission, Known, Rate
from veilstat.randomized.regression.likelihood import Independent, RowLikelihood
from veilstat.randomized.regression.matrices import Matrix, Raw
from veilstat.randomized.regression.mixture import LeastSquares, Mixture
from veilstat.randomized.regression.parts import REGRESSIONS, Block, Part, Role
from veilstat.randomized.regression.problem import DirectOutcome, Problem
from veilstat.randomized.regression.random_intercept import Protection, RandomIntercept
from veilstat.randomized.regression.traits import Binary, Linear, Marginal, Softmax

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
class RowModel:
    problem: Problem
    blocks: tuple[Block, ...]
    likelihood: RowLikelihood
    targets: tuple[Target, ...]
    start: Floats
    """(p,): a plausible point where no predictor has an effect."""

    @property
    def parts(self) -> dict[Role, Part]:
        return {block.part.role: block.part for block in self.blocks}

    def categories(self) -> Floats:
        """(k, p): for each category in each equation, the direction that raises it alone."""
        blocks = {block.part: block for block in self.blocks if block.part.role in REGRESSIONS}
        identity = np.eye(len(self.start))
        return np.vstack(
            [
                block.categories() @ places.T
                for part, block in blocks.items()
                for places in part.working(identity).swapaxes(0, 1)
            ]
        )


@dataclass
class Layout:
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

    chances: Floats
    """(states, rows): of each row's answers. For several questions, states are true profiles."""
    indicators: dict[str, Floats]
    """For each prevalence to report, (states,): which states have the trait."""
    trait: Binary | Softmax
    blocks: tuple[Block, ...]


def build_model(problem: Problem) -> RowModel:
    layout = Layout(problem)
    states = _profiles(layout) if len(problem.questions) > 1 else _classes(layout)
    emission, rate_blocks = _answer_emission(layout, states)
    mixture = Mixture(states.trait, emission, states.blocks + rate_blocks)
    means = [
        Target(name, "trait", Mixture(states.trait, Known(indicator[:, None]), states.blocks))
        for name, indicator in states.indicators.items()
    ]
    if isinstance(emission, Rate):
        means.append(Target(problem.kind_of_rate.name, "rate", _rate(mixture, emission)))
    if problem.outcome is not None:
        mixture, mean = _with_outcome(layout, states, mixture, problem.outcome)
        means.append(mean)
    likelihood: RowLikelihood = Independent(mixture, problem.weights)
    if problem.person is not None:
        sd = layout.constants("sd", 1.0)
        marginal = Mixture(Marginal(problem.link), means[0].mixture.emission, (*states.blocks, sd))
        means[0] = Target(means[0].name, "trait", marginal)
        likelihood = _with_random_intercept(problem, problem.person, states, mixture, sd)
    return RowModel(problem, tuple(layout.blocks), likelihood, tuple(means), np.array(layout.start))


def build_linear_model(problem: Problem) -> RowModel:
    """Least squares on the unbiased scores: an equation a question, or a class but the first."""
    names = [each.name for each in problem.questions]
    if len(names) == 1:
        classes = problem.questions[0].classes
        names = ["", "prevalence"] if len(classes) == 2 else list(classes)
    else:
        names.insert(0, "")
    scores = np.vstack(
        [each.by_row(map(_scores, each.designs), np.nan)[1:] for each in problem.questions]
    )
    weights = problem.row_shares * ~np.isnan(scores)
    means = np.average(np.nan_to_num(scores), axis=1, weights=weights, keepdims=True)
    variances = np.average(np.nan_to_num(scores - means) ** 2, axis=1, weights=weights)
    layout, trait = Layout(problem), Linear(len(scores))
    blocks = (
        layout.regression(
            "trait", problem.trait, 0.0, tuple(names[1:]) if len(scores) > 1 else ("",)
        ),
    )
    targets = tuple(
        Target(name, "trait", Mixture(trait, Known(state[:, None]), blocks), is_share=False)
        for name, state in zip(names, np.eye(len(names)), strict=True)
        if name
    )
    # Scores that do not vary are given the variance of one answer in all that differs.
    precisions = 1 / np.maximum(variances, 1 / problem.rows)[:, None, None]
    likelihood = Independent(
        LeastSquares(trait, Known(scores), blocks, precisions), problem.weights
    )
    return RowModel(problem, blocks, likelihood, targets, np.array(layout.start))


def _scores(design: Transitions) -> Floats:
    if (scores := unbiased_scores(design)) is None:
        raise InputError(
            "model_conflict",
            "Some group of the design cannot tell the true classes apart by itself, so its answers "
            "have no unbiased score.",
            "Use another estimator.",
            "/estimator",
        )
    return scores


def _classes(layout: Layout) -> _States:
    """One question: a binary regression, or a multinomial one against the first class."""
    problem = layout.problem
    answers = problem.questions[0]
    own = np.eye(len(answers.classes))
    if len(own) == 2:
        block = layout.regression("trait", problem.trait, -1.0)
        return _States(answers.chances(), {"prevalence": own[1]}, Binary(problem.link), (block,))
    block = layout.regression("trait", problem.trait, -1.0, answers.classes[1:])
    indicators = dict(zip(answers.classes, own, strict=True))
    return _States(answers.chances(), indicators, Softmax(own[1:]), (block,))


def _profiles(layout: Layout) -> _States:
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
    profiles = problem.model.cell_classes.astype(float)
    features, blocks = [*profiles], [layout.regression("trait", problem.trait, -1.5, names)]
    if pairs := problem.model.interactions:
        features += [profiles[one] * profiles[other] for one, other in pairs]
        labels = tuple(f"{names[one]}:{names[other]}" for one, other in pairs)
        blocks.append(layout.constants("association", 0.3, labels))
    chances = reduce(
        lambda left, right: (left[:, None] * right).reshape(-1, problem.rows),
        (question.chances() for question in problem.questions),
    )
    traits = dict(zip(names, profiles, strict=True))
    return _States(chances, traits, Softmax(np.array(features)), tuple(blocks))


def _answer_emission(layout: Layout, states: _States) -> tuple[Emission, tuple[Block, ...]]:
    problem, model = layout.problem, layout.problem.model
    if problem.rate is None:
        return Known(states.chances), ()
    blocks = [layout.regression("rate", problem.rate, logit(problem.kind_of_rate.typical))]
    if model.self_protection == "none":
        at_one = problem.questions[0].chances(rate=1)
        at_one = at_one[:1] if problem.kind_of_rate.evades else at_one
    else:
        at_one = np.all([each.evasive() for each in problem.questions], axis=0)[None].astype(float)
    features = np.ones((1, 1))
    if model.protection.shape[1] > 1:
        features = model.protection[model.cell_levels].T
        blocks.append(layout.constants("rate_slope", 0.0, (model.slope_name,)))
    if problem.anchor is not None:
        anchors = np.asarray(problem.variables[problem.anchor])[None]
        return Anchored(states.chances, at_one, features, anchors), tuple(blocks)
    return Rate(states.chances, at_one, features), tuple(blocks)


def _rate(mixture: Mixture, emission: Rate) -> Mixture:
    """The rate by itself, which rests on the trait only if it differs between true states."""
    if emission.features.size == 1:
        return Mixture(Binary("logit"), Known(np.array([[0.0], [1.0]])), mixture.blocks[-1:])
    zeros = np.zeros((len(emission.at_zero), 1))
    return Mixture(mixture.trait, Rate(zeros, zeros + 1, emission.features), mixture.blocks)


def _with_outcome(
    layout: Layout, states: _States, mixture: Mixture, outcome: DirectOutcome
) -> tuple[Mixture, Target]:
    """The joint likelihood of answer and outcome, and the outcome's mean."""
    problem, rows = layout.problem, layout.problem.rows
    by_state = [
        {**problem.variables, problem.questions[0].name: np.full(rows, status)}
        for status in (0.0, 1.0)
    ]
    matrix = np.empty((2 * rows, len(outcome.coding.columns)), order="F")
    halves = matrix[:rows], matrix[rows:]
    for half, variables in zip(halves, by_state, strict=True):
        half[:] = outcome.coding.matrix(variables)
    raws = [Raw(outcome.coding, half) for half in halves]
    linear, values = outcome.family == "linear", problem.variables[outcome.name]
    assert not isinstance(values, Categorical)
    origin, unit = problem.moments(values) if linear else (0.0, 1.0)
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
    if problem.model.self_protection != "none":
        # Self-protection belongs to the person, so it moves outside the integral.
        first_rows = np.unique(person, return_index=True)[1]
        all_evasive = np.bincount(person, ~problem.questions[0].evasive()) == 0
        protection = Protection(mixture.blocks[-1][first_rows], all_evasive)
        mixture = Mixture(states.trait, Known(states.chances), states.blocks)
    return RandomIntercept.of(mixture, person, sd.part.span.start, problem.weights, protection)

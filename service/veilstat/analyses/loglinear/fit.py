"""One model fitted to one table, as the log-linear analysis and the comparison both need it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses import results
from veilstat.analyses.loglinear.table import Frequencies
from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Floats, Progress, no_progress
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.goodness import Goodness, capacity, goodness_of_fit, producible
from veilstat.randomized.loglinear.inference import Analyst, Estimates, Inference
from veilstat.randomized.loglinear.likelihood import Likelihood
from veilstat.randomized.loglinear.model import ANY, Model, interactions
from veilstat.randomized.loglinear.quantities import Quantity
from veilstat.randomized.loglinear.search import BUDGET, find_maximum
from veilstat_schemas.base import Estimate
from veilstat_schemas.loglinear import Fit, ModelEcho, Range
from veilstat_schemas.loglinear_model import (
    Interactions,
    SelfProtection,
    excess_of_parameters,
    parameter_count,
    within_limits,
)
from veilstat_schemas.loglinear_table import ANY_CLASS, EVASIVE_PROFILE_NEEDED

_ORDERS = {1: "main effects", 2: "all pairs", 3: "all triples"}


def build_likelihood(table: Frequencies, terms: Interactions, protection: str) -> Likelihood:
    if protection != "none" and any(each.evasive_answer is None for each in table.transitions):
        raise InputError(*EVASIVE_PROFILE_NEEDED, f"{table.pointer}/evasive_profile")
    zeros = [[ANY if each == ANY_CLASS else int(each) for each in zero] for zero in table.zeros]
    model = Model(table.transitions, terms, protection, zeros)
    if model.possible.sum() < 2:
        raise InputError(
            "all_profiles_impossible",
            "The structural zeros leave fewer than two true profiles, so nothing is left to "
            "estimate.",
            "List only the profiles that nobody can have.",
            f"{table.pointer}/structural_zeros",
        )
    return Likelihood(model, table.layout)


def require_fittable(
    table: Frequencies, likelihood: Likelihood, protection: SelfProtection, pointer: str
) -> None:
    """Refuse a model, named at `pointer`, that is too rich or cannot produce the answers."""
    if people := round(table.counts[~producible(likelihood)].sum() + 0.49):
        raise InputError(
            "impossible_answer",
            f"Under the designs and structural zeros, nobody can give the answers of {people:,} "
            "of the respondents.",
            "Check the answers' coding, the designs' probabilities and `structural_zeros`.",
            f"{table.pointer}/{'structural_zeros' if table.zeros else 'design'}",
        )

    def count(terms: Interactions, protection: SelfProtection) -> int:
        most = parameter_count(table.designs, terms, protection)
        if not (table.zeros and within_limits(table.designs, most)):
            return most
        return replace(likelihood.model, interactions=terms, self_protection=protection).size

    size, most = likelihood.model.size, capacity(likelihood)
    if size > most:
        cause, remedy = excess_of_parameters(size, most, len(table.questions), protection, count)
        raise InputError("too_many_parameters", cause, remedy, pointer)


@dataclass(frozen=True)
class Fitted:
    table: Frequencies
    analyst: Analyst
    inference: Inference
    goodness: Goodness

    @property
    def model(self) -> Model:
        return self.analyst.likelihood.model

    @property
    def log_likelihood(self) -> float:
        return float(self.analyst.search.maximum.value[0])

    @property
    def fit(self) -> Fit:
        fit = Fit(**vars(self.goodness))
        return fit if self.table.weighting else fit.model_copy(update={"design_effect": None})

    def names(self, which: Bools) -> list[str]:
        """Of those of the inference's quantities."""
        return [
            self.name(self.inference.quantities[each]) for each in np.flatnonzero(which).tolist()
        ]

    def estimates(self, kind: str, shares: Estimates | None = None) -> list[Estimate]:
        which = self.inference.of_kind(kind)
        return named(self.names(which), (shares or self.inference.shares)[which])

    def ranges(self) -> list[Range]:
        loose = self.inference.undetermined
        ends = self.inference.ranges[loose].tolist()
        return [
            Range(name=name, lower=lower, upper=upper)
            for name, (lower, upper) in zip(self.names(loose), ends, strict=True)
        ]

    def name(self, quantity: Quantity) -> str:
        questions, designs = self.table.questions, self.table.designs
        match quantity.kind, quantity.of:
            case "prevalence", (question, each):
                return _class_name(self.table, question, each)
            case "self_protection", (level,):
                return rate_name(self.model.self_protection, level)
            case "design_rate", (question,):
                return f"{designs[question].nuisance} ({questions[question]})"
            case "odds_ratio", pair:
                return ":".join(questions[question] for question in pair)
        return "at least one"

    def parameters(self) -> list[Estimate]:
        """With a null for each coefficient that structural zeros leave nothing to estimate by."""
        model, found = self.model, self.analyst.parameters()
        rates = ["alpha", "beta"][: model.protection.shape[1]]
        names = [*map(self._coefficient_name, model.all_columns.tolist()), *rates]
        values = np.full((4, len(names)), np.nan)
        values[:, np.append(model.estimable, np.ones(len(rates), bool))] = [*vars(found).values()]
        return named(names, Estimates(*values))

    def _coefficient_name(self, column: list[int]) -> str:
        parts = []
        for question in np.flatnonzero(column).tolist():
            if column[question] == self.model.designs[question].classes:
                return f"logit {self.name(Quantity('design_rate', (question,)))}"
            parts.append(_class_name(self.table, question, column[question] - 1))
        return ":".join(parts)


def fit_model(
    table: Frequencies,
    likelihood: Likelihood,
    level: float,
    *,
    wanted: Sequence[Quantity] = (),
    method: str = "auto",
    curve: Sequence[float] = (),
    pairs: Sequence[Quantity] = (),
    hints: Floats | None = None,
    budget: float = BUDGET,
    progress: Progress = no_progress,
) -> Fitted:
    """The maximum, with intervals for the prevalences, θ and any other shares `wanted`."""
    model = likelihood.model
    search = find_maximum(
        likelihood,
        table.counts,
        hints=hints,
        budget=budget,
        progress=lambda done: progress(done / 2),
    )
    analyst = Analyst(likelihood, table.counts, search, level, table.weighting)
    wanted = [*quantities.prevalences(model), *quantities.protection_rates(model), *wanted]
    inference = analyst.infer(wanted, method, curve, pairs)
    progress(1)
    goodness = goodness_of_fit(likelihood, table.counts, search.maximum, table.weighting)
    return Fitted(table, analyst, inference, goodness)


def named(names: Sequence[str], estimates: Estimates) -> list[Estimate]:
    return results.estimates(names, *vars(estimates).values())


def model_echo(
    questions: Sequence[str], terms: Interactions, protection: SelfProtection
) -> ModelEcho:
    order = max(map(len, terms), default=1)
    if terms == interactions(len(questions), order):
        name = _ORDERS.get(order, f"order {order}")
    else:
        largest = [term for term in terms if not any(set(term) < set(other) for other in terms)]
        name = " + ".join(":".join(questions[each] for each in term) for term in largest)
    return ModelEcho(
        name=f"{protection}, {name}",
        self_protection=protection,
        terms=[[questions[each] for each in term] for term in terms],
    )


def _class_name(table: Frequencies, question: int, each: int) -> str:
    name, classes = table.questions[question], table.designs[question].class_names
    return name if len(classes) == 2 else f"{name}={classes[each]}"


def rate_name(protection: str, level: int) -> str:
    if protection == "basic":
        return "theta"
    if level == 0:
        return "theta (no trait)"
    if protection == "two_parameter":
        return "theta (any trait)"
    return f"theta ({level} trait{'s' * (level > 1)})"

"""One model fitted to one table, for every analysis that needs one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from veilstat.analyses.loglinear.table import Frequencies
from veilstat.analyses.results import keyed
from veilstat.errors import InputError
from veilstat.inference.estimates import Estimates
from veilstat.inference.intervals import Inference
from veilstat.inference.quantities import Contrasts
from veilstat.numerics.arrays import Bools, Floats, Progress, no_progress
from veilstat.randomized.designs import RATES
from veilstat.randomized.loglinear.fit import TableFit, TableShares, fit_table, infer_shares
from veilstat.randomized.loglinear.goodness import Goodness, capacity, goodness_of_fit, producible
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat.randomized.loglinear.one_question import concave_shares
from veilstat.randomized.loglinear.quantities import Quantity, main_shares
from veilstat.randomized.model import ANY, Model
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat_schemas.base import Estimate, KeyedEstimate
from veilstat_schemas.designs import Discrete
from veilstat_schemas.loglinear import Fit, ModelEcho, Range
from veilstat_schemas.loglinear_model import (
    Interactions,
    SelfProtection,
    excess_of_parameters,
    parameter_count,
    rate_name,
    terms_name,
    within_limits,
)
from veilstat_schemas.loglinear_table import ANY_CLASS, EVASIVE_PROFILE_NEEDED


def build_evaluator(table: Frequencies, terms: Interactions, protection: str) -> TableEvaluator:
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
    return TableEvaluator(model, table.layout)


def require_fittable(
    table: Frequencies, evaluator: TableEvaluator, protection: SelfProtection, pointer: str
) -> None:
    """Refuse a model, named at `pointer`, that is too rich or cannot produce the answers."""
    if people := round(table.counts[~producible(evaluator)].sum() + 0.49):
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
        return replace(evaluator.model, interactions=terms, self_protection=protection).size

    size, most = evaluator.model.size, capacity(evaluator)
    if size > most:
        cause, remedy = excess_of_parameters(size, most, len(table.questions), protection, count)
        raise InputError("too_many_parameters", cause, remedy, pointer)


@dataclass(frozen=True)
class Fitted:
    table: Frequencies
    maximum: TableFit
    shares: TableShares
    level: float
    concave: Tabulation | None
    """One question's own table, where the shares come from that."""

    @property
    def model(self) -> Model:
        return self.maximum.evaluator.model

    @property
    def point(self) -> Floats:
        return self.maximum.fit.point

    @property
    def boundary(self) -> bool:
        if self.concave is None:
            return self.maximum.on_boundary
        return bool(np.isin(self.shares.estimates.values, (0, 1)).any())

    @property
    def identified(self) -> bool:
        return not self.shares.estimates.free[self.shares.of_kind("prevalence")].any()

    @cached_property
    def goodness(self) -> Goodness:
        return goodness_of_fit(self.maximum)

    @property
    def fit(self) -> Fit:
        return Fit(**asdict(self.goodness))

    @cached_property
    def keys(self) -> list[dict[str, Any]]:
        table = self.table
        return [
            key_of(each, table.questions, table.designs, self.model)
            for each in self.shares.quantities
        ]

    def names(self, which: Bools) -> list[str]:
        return [key["name"] for key in compress(self.keys, which)]

    def estimates(self, kind: str, found: Estimates | None = None) -> list[KeyedEstimate]:
        """Of a kind of the shares, or of other figures that were `found` for them."""
        which = np.flatnonzero(self.shares.of_kind(kind))
        return keyed(
            KeyedEstimate,
            (self.keys[place] for place in which),
            (found or self.shares.estimates)[which],
        )

    def ranges(self) -> list[Range]:
        loose = self.shares.estimates.free & ~self.shares.of_kind("odds_ratio")
        ends = self.shares.estimates.ranges[loose].tolist()
        return [
            Range(name=name, lower=lower, upper=upper)
            for name, (lower, upper) in zip(self.names(loose), ends, strict=True)
        ]

    def parameters(self) -> list[Estimate]:
        """With a null for each coefficient that structural zeros leave nothing to estimate by."""
        model, rates = self.model, ["alpha", "beta"][: self.model.protection.shape[1]]
        names = [*map(self._coefficient_name, model.all_columns.tolist()), *rates]
        found = Estimates(*np.full((4, len(names)), np.nan))
        inference = Inference(self.maximum.fit, Contrasts(np.eye(model.size)), self.level)
        found.overwrite(
            np.append(model.estimable, np.ones(len(rates), bool)), inference.estimates("wald")
        )
        return keyed(Estimate, ({"name": name} for name in names), found)

    def _coefficient_name(self, column: list[int]) -> str:
        parts = []
        for place in np.flatnonzero(column).tolist():
            question, design = self.table.questions[place], self.table.designs[place]
            if column[place] == len(design.class_names):
                return f"logit {design.nuisance} ({question})"
            is_yes_no = len(design.class_names) == 2
            parts.append(
                question if is_yes_no else f"{question}={design.class_names[column[place] - 1]}"
            )
        return ":".join(parts)


def fit_model(
    table: Frequencies,
    evaluator: TableEvaluator,
    level: float,
    *,
    wanted: Sequence[Quantity] | None = None,
    method: str = "auto",
    curve: Sequence[float] = (),
    hints: Floats | None = None,
    effort: float = 1.0,
    progress: Progress = no_progress,
) -> Fitted:
    """The maximum, with intervals for the shares `wanted`: by default the prevalences and θ."""
    model = evaluator.model
    maximum = fit_table(
        evaluator,
        table.counts,
        table.sampled,
        hints=hints,
        effort=effort,
        progress=lambda done: progress(done / 2),
    )
    wanted, concave = wanted or main_shares(model), None
    is_concave = model.questions == 1 and not model.zeros and model.protection.shape[1] < 2
    if (
        is_concave
        and method == "auto"
        and not (model.protection.size and model.designs[0].nuisance)
    ):
        responses = table.responses[0]
        if model.protection.size:
            responses = replace(responses, transitions=responses.transitions.with_one_sayers())
        concave = table.people.tabulate(responses)
    shares = infer_shares(maximum, wanted, level, method, curve)
    if concave is not None:
        shares = concave_shares(shares, concave, level)
    progress(1)
    return Fitted(table, maximum, shares, level, concave)


def key_of(
    quantity: Quantity, questions: Sequence[str], designs: Sequence[Discrete], model: Model
) -> dict[str, Any]:
    """The fields of a `KeyedEstimate` that say what it is of."""
    key: dict[str, Any] = {"estimand": quantity.kind, "among": "everybody"}
    match quantity.kind, quantity.of:
        case "prevalence", (place, each):
            design, name = designs[place], questions[place]
            key |= {"name": name, "question": name}
            if len(design.class_names) > 2:
                key |= {
                    "name": f"{name}={design.class_names[each]}",
                    "category": design.class_names[each],
                }
            if design.nuisance:
                key["among"] = RATES[design.nuisance].among
        case "self_protection", (traits,):
            key |= {"name": rate_name(model.self_protection, traits)}
            key["traits"] = None if model.self_protection == "basic" else traits
        case "design_rate", (place,):
            rate, name = RATES[str(designs[place].nuisance)], questions[place]
            key = {"name": f"{rate.name} ({name})", "question": name}
            key |= {"estimand": rate.name, "among": rate.share_of}
        case "odds_ratio", (one, other):
            key["name"] = f"{questions[one]}:{questions[other]}"
            key |= {"question": questions[one], "other_question": questions[other]}
        case "mean_protection", _:
            key |= {"name": "self_protection", "estimand": "self_protection"}
        case _:
            key["name"] = "at least one"
    return key


def model_echo(
    questions: Sequence[str], terms: Interactions, protection: SelfProtection
) -> ModelEcho:
    named = [[questions[each] for each in term] for term in terms]
    name = f"{protection}, {terms_name(questions, named)}"
    return ModelEcho(name=name, self_protection=protection, terms=named)

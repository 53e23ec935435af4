"""A log-linear model's terms and self-protection, and whether a table can carry them."""

import itertools
import math
import string
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, get_args

from pydantic import Field

from veilstat_schemas.base import Name, refuse
from veilstat_schemas.designs import Discrete

MAX_QUESTIONS = 16
MAX_CELLS = 2**16
MAX_PARAMETERS = 512
# Cells times parameters, which allows sixteen questions with all pairs.
MAX_ENTRIES = 160 * MAX_CELLS

SelfProtection = Literal["none", "basic", "two_parameter", "multiple_parameter"]
SELF_PROTECTIONS: tuple[SelfProtection, ...] = get_args(SelfProtection)
PROTECTION_PARAMETERS = {"none": 0, "basic": 1, "two_parameter": 2, "multiple_parameter": 2}

Order = Annotated[int, Field(ge=1, le=MAX_QUESTIONS, strict=True)]
Terms = Annotated[
    list[Annotated[list[Name], Field(min_length=1, max_length=MAX_QUESTIONS)] | Name],
    Field(max_length=MAX_PARAMETERS),
]
"""Interactions, each as ["A", "B"] or "A:B", or as "AB" where every name is one letter."""

Interactions = tuple[tuple[int, ...], ...]


def default_questions(count: int) -> list[str]:
    return list(string.ascii_uppercase[:count])


def resolve_terms(
    questions: Sequence[str], order: int | None, terms: Terms | None, *at: str | int
) -> Interactions:
    """The interactions as places among `questions`, with all their parts. By default all pairs.

    In a validator, `at` is the field of whichever was given.
    """
    if terms is None:
        size = min(order or 2, len(questions))
        largest = list(itertools.combinations(range(len(questions)), size))
    else:
        largest = [_places(questions, term, *at, index) for index, term in enumerate(terms)]
    found: set[tuple[int, ...]] = set()
    for term in largest:
        for size in range(2, len(term) + 1):
            found.update(itertools.combinations(term, size))
            if len(found) > MAX_PARAMETERS:
                _refuse_size(*at)
    return tuple(sorted(found, key=lambda term: (len(term), term)))


def _places(questions: Sequence[str], term: list[str] | str, *at: str | int) -> tuple[int, ...]:
    names = term
    if isinstance(term, str):
        letters = all(len(name) == 1 for name in questions) and ":" not in term
        names = [term] if term in questions else list(term) if letters else term.split(":")
    if not set(names) <= set(questions) or len(set(names)) < len(names):
        refuse(
            "unknown_term",
            "A term names something that is not one of the questions, or names one twice.",
            f'Write it like ["A", "B"], with names from: {", ".join(questions)}.',
            *at,
        )
    return tuple(sorted(questions.index(name) for name in names))


def parameter_count(
    designs: Sequence[Discrete], interactions: Interactions, self_protection: str
) -> int:
    """Before structural zeros take any away."""
    contrasts = [len(design.class_names) - 1 for design in designs]
    joint = sum(math.prod(contrasts[place] for place in term) for term in interactions)
    rates = sum(design.nuisance is not None for design in designs)
    return sum(contrasts) + joint + rates + PROTECTION_PARAMETERS[self_protection]


def cell_count(designs: Sequence[Discrete]) -> int:
    """The true profiles, doubled for each rate that a design leaves to estimate."""
    return math.prod(len(each.class_names) * (2 if each.nuisance else 1) for each in designs)


def models_evasion(designs: Sequence[Discrete]) -> bool:
    """Whether some design estimates its own rate of evasive answers."""
    return any(design.nuisance in ("one_sayers", "cheaters") for design in designs)


def within_limits(designs: Sequence[Discrete], parameters: int) -> bool:
    return parameters <= MAX_PARAMETERS and parameters * cell_count(designs) <= MAX_ENTRIES


def check_size(designs: Sequence[Discrete], parameters: int, *at: str | int) -> None:
    if not within_limits(designs, parameters):
        _refuse_size(*at)


def _refuse_size(*at: str | int) -> None:
    refuse(
        "model_too_large",
        f"A model may have at most {MAX_PARAMETERS} parameters, and with 15 or 16 questions at "
        f"most {2 * MAX_ENTRIES // MAX_CELLS} or {MAX_ENTRIES // MAX_CELLS}.",
        "Lower `order`, or list the interactions that matter in `terms`.",
        *at,
    )


def excess_of_parameters(
    parameters: int,
    capacity: int,
    questions: int,
    self_protection: SelfProtection,
    count: Callable[[Interactions, SelfProtection], int],
) -> tuple[str, str]:
    """Why a model is refused, and the richest that the table can carry. `count` sizes a model."""
    simpler = SELF_PROTECTIONS[: PROTECTION_PARAMETERS[self_protection]]
    richest: dict[int, SelfProtection] = {}
    for protection in (self_protection, *reversed(simpler)):
        order, interactions = 0, tuple[tuple[int, ...], ...]()
        while order < questions and len(interactions) <= MAX_PARAMETERS:
            if count(interactions, protection) > capacity:
                break
            order += 1
            interactions += tuple(itertools.combinations(range(questions), order + 1))
        if order > max(richest, default=0):
            richest[order] = protection
    options = " or ".join(
        f"`order` {order} with `self_protection` {protection}"
        for order, protection in richest.items()
    )
    return (
        f"The model has {parameters} parameters, and the table can carry only {capacity}.",
        f"The richest that it can carry is {options}."
        if options
        else "Even main effects are too many: add subsamples with other probabilities.",
    )


def check_capacity(
    designs: Sequence[Discrete],
    interactions: Interactions,
    self_protection: SelfProtection,
    subsamples: int,
    *at: str | int,
) -> None:
    """In a validator: refuse a model with more parameters than the table has free counts."""
    capacity = subsamples * (math.prod(len(design.answer_names) for design in designs) - 1)
    parameters = parameter_count(designs, interactions, self_protection)
    if parameters > capacity:
        message, remedy = excess_of_parameters(
            parameters,
            capacity,
            len(designs),
            self_protection,
            lambda terms, protection: parameter_count(designs, terms, protection),
        )
        refuse("too_many_parameters", message, remedy, *at)


def carriers_of(self_protection: str, traits: int) -> str:
    """The people whom a rate of self-protection is for, such as "any trait"."""
    if traits == 0:
        return "no trait"
    if self_protection == "two_parameter":
        return "any trait"
    return "1 trait" if traits == 1 else f"{traits} traits"


def rate_name(self_protection: str, traits: int, symbol: str = "theta") -> str:
    if self_protection == "basic":
        return symbol
    return f"{symbol} ({carriers_of(self_protection, traits)})"


def terms_name(questions: Sequence[str], terms: Sequence[Sequence[str]]) -> str:
    """Such as "all pairs" or "A:B + C:D", for interactions that hold all their own parts."""
    order = max(map(len, terms), default=1)
    if len(terms) == sum(math.comb(len(questions), size) for size in range(2, order + 1)):
        return {1: "main effects", 2: "all pairs", 3: "all triples"}.get(order, f"order {order}")
    largest = [term for term in terms if not any(set(term) < set(other) for other in terms)]
    return " + ".join(map(":".join, largest))

"""Named variables and terms to a model matrix. `scaling` prepares that matrix for a fit.

Column 0 is always the intercept. Variables hold no missing values: drop those rows first.
"""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable

Term = tuple[str, ...]
"""The variables that are multiplied: ("age", "sex") is an interaction, ("age", "age") a square."""

MOST_COLUMNS = 500
MOST_CELLS = 100_000_000
# Products of columns up to this length stay finite.
_LARGEST_LENGTH = 1e100


class Factor(NamedTuple):
    """A numeric variable to a power, or the indicator of one level."""

    variable: str
    power: int = 1
    level: str | None = None

    @property
    def name(self) -> str:
        if self.level is not None:
            return f"{self.variable}[{self.level}]"
        return self.variable if self.power == 1 else f"{self.variable}^{self.power}"

    def values(self, variable: Variable, rows: slice) -> Floats | Bools | float:
        if not isinstance(variable, Categorical):
            return variable[rows] if self.power == 1 else variable[rows] ** self.power
        if self.level not in variable.levels:
            return 0.0
        return np.equal(variable.codes[rows], variable.levels.index(self.level))


class Column(NamedTuple):
    """A product of factors, from one term. The intercept has no factors and the empty term."""

    term: Term
    factors: tuple[Factor, ...]

    @property
    def name(self) -> str:
        return ":".join([factor.name for factor in self.factors]) or "intercept"


@dataclass(frozen=True)
class Coding:
    """How variables become columns. `levels` lists each category's levels, the reference first."""

    columns: tuple[Column, ...]
    levels: Mapping[str, tuple[str, ...]]
    pointer: str | None = None
    """The field of the request that errors point at."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def indicators(self) -> Bools:
        """(columns,): which are 0 or 1 by construction, the intercept among them."""
        return np.array([all(f.level is not None for f in c.factors) for c in self.columns])

    @property
    def terms(self) -> list[Term]:
        """But for the intercept."""
        return list(dict.fromkeys(column.term for column in self.columns[1:]))

    def columns_of(self, term: Term) -> Ints:
        return np.flatnonzero([sorted(column.term) == sorted(term) for column in self.columns])

    def without(self, columns: Collection[int]) -> "Coding":
        kept = (column for index, column in enumerate(self.columns) if index not in columns)
        return replace(self, columns=tuple(kept))

    def matrix(self, variables: Mapping[str, Variable], rows: int | None = None) -> Floats:
        """(rows, columns), column by column in memory. `rows` is needed if there is no variable.

        These may be new rows. Levels are matched by their text, and one that the coding does not
        know is coded like the reference: `also` in `learn_coding` gives it a column.
        """
        if rows is None:
            first = next(iter(variables.values()))
            rows = len(first.codes if isinstance(first, Categorical) else first)
        if rows * len(self.columns) > MOST_CELLS:
            raise InputError(
                "model_too_large",
                f"{rows:,} rows by {len(self.columns)} coefficients is over the limit of "
                f"{MOST_CELLS:,} cells.",
                "Use fewer predictors, or merge categories.",
                self.pointer,
            )
        matrix = np.empty((rows, len(self.columns)), order="F")
        with np.errstate(over="ignore", invalid="ignore"):
            fill_columns(matrix.T, self.columns, variables)
            fitting = np.vecdot(matrix.T, matrix.T) < _LARGEST_LENGTH**2
        if not fitting.all():
            name = term_name(self.columns[fitting.argmin()].term)
            raise InputError(
                "predictor_too_large",
                f"The predictor `{name}` has values too large to compute with.",
                "Express it in larger units, and declare any missing-value codes.",
                self.pointer,
            )
        return matrix


def fill_columns(
    out: Floats,
    columns: Sequence[Column],
    variables: Mapping[str, Variable],
    rows: slice = slice(None),
) -> Floats:
    """Write the columns at these rows into `out` (columns, rows) and return it, with no check."""
    for column, values in zip(columns, out, strict=True):
        parts = [factor.values(variables[factor.variable], rows) for factor in column.factors]
        values[:] = parts[0] if parts else 1.0
        for part in parts[1:]:
            values *= part
    return out


def term_name(term: Term) -> str:
    """Such as "age^2:region". It holds no level's text, so an error may quote it."""
    return Column(term, _powers(term)).name


def _powers(term: Term) -> tuple[Factor, ...]:
    return tuple([Factor(name, term.count(name)) for name in dict.fromkeys(term)])


def learn_coding(
    variables: Mapping[str, Variable],
    terms: Sequence[Term],
    references: Mapping[str, str] | None = None,
    *,
    also: Mapping[str, Variable] | None = None,
    pointer: str | None = None,
) -> Coding:
    """Treatment coding: the intercept, then each term's columns in the order given.

    The reference is the first level unless `references` names another. `also` holds other rows,
    whose further levels get columns too (all zero for `variables`, so only a prior can fit them).
    """
    levels = {}
    for name in dict.fromkeys(itertools.chain(*terms)):
        variable, other = variables[name], (also or {}).get(name)
        if isinstance(variable, Categorical):
            further = other.levels if isinstance(other, Categorical) else ()
            levels[name] = tuple(dict.fromkeys(variable.levels + further))
    for name, reference in (references or {}).items():
        if reference not in levels.get(name, ()):
            raise InputError(
                "unknown_level",
                f"The reference level of `{name}` does not occur in the rows that are used.",
                "Name a level that occurs, spelled as in the data.",
                pointer,
            )
        levels[name] = tuple(dict.fromkeys((reference, *levels[name])))
    present = {tuple(sorted(term)) for term in [(), *terms]}
    columns = [Column((), ())]
    for term in terms:
        columns += _term_columns(term, levels, present, MOST_COLUMNS - len(columns), pointer)
    return Coding(tuple(columns), levels, pointer)


def _term_columns(
    term: Term,
    levels: Mapping[str, tuple[str, ...]],
    present: set[Term],
    room: int,
    pointer: str | None,
) -> list[Column]:
    choices = []
    for name, power, _ in _powers(term):
        if name not in levels:
            choices.append([Factor(name, power)])
            continue
        if power > 1:
            raise InputError(
                "power_of_category",
                f"`{name}` holds categories, which have no powers.",
                "Leave out the power, or make the column numeric.",
                pointer,
            )
        # As in R, the reference keeps its column unless the term without this variable stands in
        # for it. So age:sex without age gives each sex a slope.
        stood_in = tuple(sorted(other for other in term if other != name)) in present
        kept = levels[name][1:] if stood_in else levels[name]
        choices.append([Factor(name, level=level) for level in kept])
    if math.prod(map(len, choices)) > room:
        raise InputError(
            "too_many_coefficients",
            f"With `{term_name(term)}` the model has over {MOST_COLUMNS} coefficients.",
            "Merge categories, and check that no column of numbers or ids was read as categories.",
            pointer,
        )
    columns = [Column(term, factors) for factors in itertools.product(*choices)]
    every_cell = len(columns) == math.prod(len(levels.get(name, ())) for name in term)
    # A column for every cell would add up to the intercept.
    return columns[1:] if every_cell else columns

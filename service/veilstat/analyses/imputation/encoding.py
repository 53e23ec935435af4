"""Columns that may have missing values, as a model matrix that leaves no row out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.errors import InputError
from veilstat.imputation.observations import FEWEST_DONORS
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.numerics.model_matrix import Coding, Term, learn_coding
from veilstat.numerics.scaling import find_dependencies
from veilstat.tables.rows import is_missing

MOST_COEFFICIENTS = 100


@dataclass(frozen=True)
class Encoded:
    matrix: Floats
    """(rows, p), in the columns' own units."""
    coding: Coding
    dropped: list[str]
    """Columns of the terms that are constant or collinear."""
    sources: list[set[str]]
    """For each of the p columns, the variables that it is made from."""

    @property
    def indicators(self) -> Bools:
        """(p,): levels, and numbers with two values."""
        low, high = self.matrix.min(axis=0), self.matrix.max(axis=0)
        two_valued = ((self.matrix == low) | (self.matrix == high)).all(axis=0)
        return np.asarray(self.coding.indicators | two_valued)

    def made_from(self, names: Collection[str]) -> Bools:
        return np.array([not each.isdisjoint(names) for each in self.sources])


def encode(
    variables: Mapping[str, Variable],
    rows: int,
    terms: Sequence[Term],
    donors: Ints,
    references: Mapping[str, str],
    further: Mapping[str, Variable] | None = None,
) -> Encoded:
    """The `terms` of `variables`, then each of `further` as a term that the user did not name.

    A missing number is the donors' median, and a missing category the mix of the others. Where five
    donors lack a value, that has an effect of its own. A category's reference is the commonest
    among the `donors` (their places), unless `references` names one that occurs.
    """
    asked, variables = set(terms), {**variables, **(further or {})}
    terms = [*terms, *((name,) for name in further or {})]
    filled, chosen, source, unknown = {}, {}, {}, {}
    for name in dict.fromkeys(name for term in list(terms) for name in term):
        column, missing = variables[name], is_missing(variables[name])
        filled[name] = column = _filled(column, missing, donors)
        if isinstance(column, Categorical):
            commonest = column.levels[np.bincount(column.codes[donors]).argmax()]
            chosen[name] = references[name] if references.get(name) in column.levels else commonest
            unknown[name] = missing
        if np.count_nonzero(missing[donors]) >= FEWEST_DONORS:
            marker = unused_name(f"{name} missing", variables)
            filled[marker], source[marker] = missing.astype(float), name
            terms.append((marker,))
    coding = learn_coding(filled, terms, chosen, pointer="/covariates")
    _require_few([column for column in coding.columns if column.term in asked])
    matrix = coding.matrix(filled, rows)
    for place, each in enumerate(coding.columns):
        for missing in (unknown[name] for name in each.term if name in unknown):
            matrix[missing, place] = matrix[~missing, place].mean()
    redundant = [found.column for found in find_dependencies(matrix)]
    dropped = [coding.names[each] for each in redundant if coding.columns[each].term in asked]
    coding = coding.without(redundant)
    sources = [{source.get(name, name) for name in column.term} for column in coding.columns]
    matrix = np.delete(matrix, redundant, axis=1) if redundant else matrix
    return Encoded(matrix, coding, dropped, sources)


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "'"
    return name


def _filled(column: Variable, missing: Bools, donors: Ints) -> Variable:
    if not missing.any():
        return column
    if missing.all():
        return np.zeros(len(missing))
    seen = donors[~missing[donors]]
    seen = seen if len(seen) else np.flatnonzero(~missing)
    if isinstance(column, Categorical):
        commonest = np.bincount(column.codes[seen]).argmax()
        return Categorical(np.where(missing, commonest, column.codes), column.levels)
    return np.where(missing, np.quantile(column[seen], 0.5, method="lower"), column)


def _require_few(columns: Sequence[object]) -> None:
    if len(columns) >= MOST_COEFFICIENTS:
        raise InputError(
            "too_many_coefficients",
            f"The covariates need {len(columns) + 1} coefficients, and the limit is "
            f"{MOST_COEFFICIENTS}.",
            "Merge categories, and check that no column of numbers or ids was read as categories.",
            "/covariates",
        )

"""What every family of imputation models is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from veilstat.imputation.observations import Observations
from veilstat.numerics.arrays import Bools, Floats, Ints, Progress

CountFamily = Literal["poisson", "negative_binomial", "hurdle_negative_binomial"]

Values = NDArray[Any]
"""(copies, rows) of any numeric type. Real data is one copy."""

Rows = slice | Ints


@dataclass(frozen=True)
class Problem:
    """Donors to learn from, and recipients to draw for. Column 0 is the intercept."""

    donors: Observations
    recipients: Floats
    """(rows, p)"""
    recipient_weights: Floats
    """(rows,)"""
    indicators: Bools
    """(p,): the columns that mark a level."""
    screened: Bools
    """(p,): those of kept columns, which enter as straight lines."""
    reported: Bools
    """(p,): those of a linked report, whose effect may be far larger than a covariate's."""
    ordered: bool = False
    """Whether the values are codes of categories, with nothing between them."""


class Margin(Protocol):
    """Each row's distribution in each copy. Arrays are, or broadcast to, (copies, rows)."""

    @property
    def family(self) -> str: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def mean(self) -> Floats: ...

    @property
    def variance(self) -> Floats: ...

    def draw(self, rng: np.random.Generator) -> Values: ...

    def quantile(self, tails: Floats) -> Values:
        """The smallest value that is exceeded with a probability of at most `tails`."""

    def tails(self, values: Values) -> tuple[Floats, Floats]:
        """P(value > values) and P(value ≥ values)."""


class Model(Protocol):
    """A fitted family, bound to the recipients and to its draws of the parameters."""

    @property
    def family(self) -> str: ...

    def margin(self, copies: slice, rows: Rows) -> Margin:
        """Under those copies' parameters. `copies` holds whole nests."""

    def at_mode(self, copies: int, rows: Rows) -> Margin:
        """Under the best estimate of the parameters, the same in each of `copies`."""


class Family(Protocol):
    """A module that fits models. Its problems come with the guards applied."""

    def fit_to_perturb(self, problem: Problem) -> Model:
        """The rule for perturbed values needs no draws of the parameters."""

    def fit_to_correct(
        self,
        problem: Problem,
        nests: int,
        copies_per_nest: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Model:
        """With one draw of the parameters for each nest."""


def standardised(values: Values, margin: Margin) -> Floats:
    """Pearson residuals."""
    return np.asarray((values - margin.mean) / np.sqrt(np.maximum(margin.variance, 1e-100)))


def spread_rows(rows: int, most: int) -> Ints:
    """All rows, or `most` of them at even steps."""
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(np.int64)


def stratified_choice(statistic: Floats, count: int, rng: np.random.Generator) -> Ints:
    """One candidate from each of `count` strata of `statistic` (candidates,), in random order.

    Each is as likely as before, but the statistic's spread over them depends less on the seed.
    """
    positions = (rng.permutation(count) + rng.random(count)) * (len(statistic) / count)
    return np.argsort(statistic, kind="stable")[positions.astype(np.intp)]

"""The prevalence from a list experiment, as a difference in means (Miller, 1984)."""

from dataclasses import replace
from typing import Literal

from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats
from veilstat.randomized.lists.means import Cells, Mean
from veilstat.randomized.prevalence.totals import totals_of

Careless = Literal["top_coded", "uniform"]

CARELESS: dict[Careless, float] = {"top_coded": 1.0, "uniform": 0.5}
"""The difference between the arms among people who give the top count, or any count."""


def prevalence(cells: Cells, arm: int = 1) -> Mean:
    """Unbiased, and so not held to [0, 1].

    With a direct question it is Aronow, Coppock, Crawford and Green's (2015): the share who admit
    the trait, plus the others' share times the difference among them.
    """
    answers = cells.answers
    if answers.admitted is None:
        return cells.difference(answers.scores, arm=arm)
    direct, hidden = admitting(cells), among_deniers(cells)
    linearised = direct.times(1 - hidden.values) + hidden.times(1 - direct.values)
    return replace(linearised, values=direct.values + (1 - direct.values) * hidden.values)


def admitting(cells: Cells) -> Mean:
    assert cells.answers.admitted is not None
    return cells.mean(cells.answers.admitted)


def among_deniers(cells: Cells) -> Mean:
    return cells.difference(cells.answers.scores, cells.answers.admitted == 0)


def carriers(cells: Cells, mean: Mean, level: float) -> tuple[Estimates, Floats]:
    """How many people have the trait (D, 1), and each domain's population (D,)."""
    assert cells.sampled is not None
    scores = (mean.values[cells.owners] + mean.influences * cells.sizes[cells.owners])[:, None]
    return totals_of(cells.sampled, scores, 0 * scores, level)


def without_careless(cells: Cells, found: Estimates, rate: float, kind: Careless) -> Estimates:
    """The estimates of one domain if a `rate` of people count carelessly (Blair and others, 2019).

    A direct answer is taken to be sound.
    """
    admitted = 0.0 if cells.answers.admitted is None else admitting(cells).values[0]
    shift = rate * (admitted + (1 - admitted) * CARELESS[kind])
    return found.transformed(lambda x: (x - shift) / (1 - rate), lambda x: x * 0 + 1 / (1 - rate))

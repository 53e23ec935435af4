"""The likelihood of people who each give several answers, with a normal random intercept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.mixture import CACHE_CELLS, Mixture
from veilstat.randomized.regression.parts import (
    Block,
    add_gradient,
    add_hessian,
    linear_predictors,
)
from veilstat.randomized.regression.traits import Grid, logit

LARGEST_SD = 18.0
"""Beyond it 99% of the latent variance lies between people, and the integrand is a step."""

_COARSEST = Grid(0.75)


@dataclass(frozen=True)
class Protection:
    """Self-protection: some people give the evasive answer to every question."""

    block: Block
    """The predictors of doing so, with a row for each person."""
    all_evasive: Bools
    """(people,)"""

    def __getitem__(self, people: Ints) -> "Protection":
        return Protection(self.block[people], self.all_evasive[people])


@dataclass(frozen=True)
class _Panel:
    """People with equally many answers. The mixture's rows are laid out (answers, people)."""

    people: Ints
    mixture: Mixture
    weights: Floats
    protection: Protection | None


@dataclass(frozen=True)
class _Terms:
    """A panel's values (batch, people), scores (batch, p, people) and information (batch, p, p)."""

    values: Floats
    scores: Floats
    information: Floats


@dataclass(frozen=True)
class RandomIntercept:
    """Given the intercept, a person's answers are independent. Make one with `of`."""

    panels: tuple[_Panel, ...]
    sd: int
    """The place of the standard deviation among the parameters. Its sign means nothing."""
    grid: Grid = _COARSEST
    wall: float = LARGEST_SD
    """Past this SD there is a penalty, so that a search for the maximum comes to an end."""

    @classmethod
    def of(
        cls,
        mixture: Mixture,
        person: Ints,
        sd: int,
        weights: Floats | None,
        protection: Protection | None,
    ) -> "RandomIntercept":
        """`person` (rows,) numbers people from 0, and `weights` is (people,)."""
        order, sizes = np.argsort(person, kind="stable"), np.bincount(person)
        firsts = np.cumsum(sizes) - sizes
        weights = np.ones(len(sizes)) if weights is None else weights
        panels = []
        for size in np.unique(sizes).tolist():
            alike = np.flatnonzero(sizes == size)
            at_a_time = max(CACHE_CELLS // (size * len(_COARSEST.nodes)), 1)
            for some in row_blocks(len(alike), at_a_time):
                people = alike[some]
                rows = order[(firsts[people] + np.arange(size)[:, None]).ravel()]
                own = protection and protection[people]
                panels.append(_Panel(people, mixture[rows], weights[people], own))
        return cls(tuple(panels), sd)

    @cached_property
    def counts(self) -> Floats:
        return self._in_order([panel.weights for panel in self.panels])

    @property
    def extent(self) -> int:
        return sum(panel.mixture.rows for panel in self.panels) * len(self.grid.nodes)

    def thinned(self, step: int) -> "RandomIntercept":
        return replace(self, panels=self.panels[::step])

    def finer(self) -> "RandomIntercept":
        return replace(self, grid=Grid(self.grid.spacing / 1.5))

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        batch, size = parameters.shape
        value, gradient = np.zeros(batch), np.zeros((batch, size))
        information = np.zeros((batch, size, size))
        for panel, some, terms in self._terms(parameters, 2):
            value[some] += terms.values @ panel.weights
            gradient[some] += terms.scores @ panel.weights
            information[some] += terms.information
        return self._walled((value, gradient, information), parameters)

    def _walled(self, total: Derivatives, parameters: Floats) -> Derivatives:
        sd = parameters[:, self.sd]
        excess = sd - sd.clip(-self.wall, self.wall)
        total[0][:] -= excess**2
        total[1][:, self.sd] -= 2 * excess
        total[2][:, self.sd, self.sd] += 2 * (excess != 0)
        return total

    def values(self, parameters: Floats) -> Floats:
        value = -(np.maximum(np.abs(parameters[:, self.sd]) - self.wall, 0) ** 2)
        with np.errstate(all="ignore"):
            for panel, some, terms in self._terms(parameters, 0):
                value[some] += terms.values @ panel.weights
        return np.asarray(value)

    def scores(self, point: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self._in_order([terms.scores[0].T for *_, terms in self._terms(point[None], 1)])

    def complete_information(self, point: Floats) -> Floats:
        """None: the intercepts are a model's draws, which no census would reveal."""
        return np.zeros((len(point), len(point)))

    def _in_order(self, by_panel: list[Floats]) -> Floats:
        people = np.concatenate([panel.people for panel in self.panels])
        return np.asarray(np.concatenate(by_panel)[people.argsort()])

    def _terms(self, parameters: Floats, order: int) -> Iterator[tuple[_Panel, slice, _Terms]]:
        for panel in self.panels:
            at_a_time = max(CACHE_CELLS // (panel.mixture.rows * len(self.grid.nodes)), 1)
            for some in row_blocks(len(parameters), at_a_time):
                yield panel, some, self._integrate(panel, parameters[some], order)

    def _integrate(self, panel: _Panel, parameters: Floats, order: int) -> _Terms:
        nodes, (batch, size) = self.grid.nodes, parameters.shape
        shape = (batch, len(nodes), -1, len(panel.people))
        predictors = linear_predictors(panel.mixture.blocks, parameters)[:, :, None]
        at_nodes = predictors.repeat(len(nodes), axis=2)
        at_nodes[0] += parameters[:, self.sd, None, None] * nodes[:, None]
        jet = panel.mixture.log_jet(at_nodes.reshape(len(at_nodes), batch * len(nodes), -1), order)

        joint = jet.value.reshape(shape).sum(axis=2) + np.log(self.grid.weights)[:, None]
        highest = joint.max(axis=1)
        posterior = np.exp(joint - highest[:, None])
        total = posterior.sum(axis=1)
        values, complies = _with_protection(panel.protection, parameters, highest + np.log(total))
        if not order:
            return _Terms(values, jet.first, jet.second)
        posterior *= (complies / total)[:, None]

        by_node = np.zeros((batch, len(nodes), size, len(panel.people)))
        for block, first in zip(panel.mixture.blocks, jet.first, strict=True):
            columns = block.columns.reshape(len(block.columns), *shape[2:])
            by_node[:, :, block.part.span] = np.einsum(
                "bqan,can->bqcn", first.reshape(shape), columns
            )
        by_node[:, :, self.sd] = nodes[:, None] * by_node[:, :, 0]
        scores = np.einsum("bqn,bqcn->bcn", posterior, by_node)
        if order == 1:
            return _Terms(values, _with_own_scores(scores, panel, parameters, complies), jet.second)

        # Louis's identity: the information is the posterior mean of what it would be with the
        # intercept known, less the posterior variance of the score.
        posterior *= panel.weights
        hessian = ((by_node * posterior[:, :, None]) @ by_node.swapaxes(2, 3)).sum(axis=1)
        hessian -= (scores * panel.weights) @ scores.swapaxes(1, 2)
        second = jet.second.reshape(*jet.second.shape[:2], *shape) * posterior[:, :, None]
        self._add_known(hessian, panel.mixture, second.reshape(*second.shape[:4], -1))
        _add_protection(hessian, scores, panel, parameters, complies)
        return _Terms(values, _with_own_scores(scores, panel, parameters, complies), -hessian)

    def _add_known(self, hessian: Floats, mixture: Mixture, second: Floats) -> None:
        """Add the Hessian with the intercept known, from weighted (M, M, batch, nodes, rows)."""
        moments = self.grid.powers @ second
        add_hessian(hessian, mixture.blocks, moments[..., 0, :])
        cross = np.zeros(hessian.shape[:2])
        add_gradient(cross, mixture.blocks, moments[0, ..., 1, :])
        hessian[:, self.sd] += cross
        hessian[:, :, self.sd] += cross
        hessian[:, self.sd, self.sd] += moments[0, 0, :, 2].sum(axis=1)


def _with_protection(
    protection: Protection | None, parameters: Floats, compliant: Floats
) -> tuple[Floats, Floats]:
    """Log-likelihoods (batch, people) from those of complying, and the chance that each did."""
    if protection is None:
        return compliant, np.ones_like(compliant)
    no, yes, _, _ = logit(protection.block.predictors(parameters)[0], 0)
    compliant = compliant + np.log(no)
    values = np.where(protection.all_evasive, np.logaddexp(compliant, np.log(yes)), compliant)
    return values, np.exp(compliant - values)


def _add_protection(
    hessian: Floats, scores: Floats, panel: _Panel, parameters: Floats, complies: Floats
) -> None:
    if panel.protection is None:
        return
    block = panel.protection.block
    density = logit(block.predictors(parameters)[0], 1)[2]
    cross = block.matrix.sums(scores * ((complies - 1) * panel.weights)[:, None])
    hessian[:, :, block.part.span] += cross
    hessian[:, block.part.span] += cross.swapaxes(1, 2)
    own = (complies * (1 - complies) - density) * panel.weights
    add_hessian(hessian, [block], own[None, None])


def _with_own_scores(scores: Floats, panel: _Panel, parameters: Floats, complies: Floats) -> Floats:
    """The scores (batch, p, people) with those of self-protection filled in."""
    if panel.protection:
        block = panel.protection.block
        rate = logit(block.predictors(parameters)[0], 0)[1]
        scores[:, block.part.span] = (1 - complies - rate)[:, None] * block.columns
    return scores

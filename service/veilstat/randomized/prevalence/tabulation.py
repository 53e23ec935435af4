"""Rows counted into tables of domains by groups by answers, and the variances of their fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import renumber
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.designs import Responses, Transitions
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.differences import correlations_of
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains

_LARGEST_BLOCK = 250_000
"""Domains × cells × classes. Past this, each domain gets a table of only the groups that it has."""


@dataclass(frozen=True)
class Tabulation:
    blocks: list[Block]
    sizes: Floats
    """(domains,): respondents."""
    sampled: Domains | None
    """Its cells are all blocks' (domain, cell) pairs. None for a simple random sample."""
    repeats: int = 1
    """After `evaded`, the whole sample is each of this many domains, and `sampled` has it once."""
    pairs: Floats | None = None
    """(domains, answers, answers): the people by their answers to a question and to its anchor."""

    @cached_property
    def people(self) -> Floats:
        """(domains,). With an anchor, `sizes` counts each of them twice."""
        if not self.blocks[0].transitions.is_anchored:
            return self.sizes
        return np.concatenate([block.counts[:, 0].sum(axis=1).round() for block in self.blocks])

    @cached_property
    def kish(self) -> Floats:
        """(domains,): the design effect of the weights alone."""
        return np.ones(len(self.sizes)) * (self.sampled.kish if self.sampled else 1)

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """(domains,), infinite for a simple random sample."""
        own = self.sampled.degrees_of_freedom if self.sampled else np.inf
        return np.ones(len(self.sizes)) * own

    def plain_variances(self, influences: list[Floats]) -> Floats:
        """(domains, Q): the variances if the counts came from a simple random sample."""
        pairs = zip(self.blocks, influences, strict=True)
        return np.concatenate([np.vecmat(block.likelihood.counts, x**2) for block, x in pairs])

    def variances(
        self, sampled: Domains, influences: list[Floats], first: int = 0
    ) -> tuple[Floats, Floats]:
        """Under a sampling design, (domains, Q), and the correlations with the `first` domains."""
        influences = [np.where(np.isnan(part), 0, part) for part in influences]
        variances, covariances = sampled.covariances(self._scores(influences), first)
        if sampled.sample.fractions.any():
            pairs = zip(self.blocks, influences, strict=True)
            variances += sampled.restored(self._scores([block.noise(x) for block, x in pairs]))
        return variances.reshape(len(self.sizes), -1), correlations_of(variances, covariances)

    def _scores(self, parts: list[Floats]) -> Floats:
        """(cells of `sampled`, repeats × Q), from each block's (D, cells, Q)."""
        width = parts[0].shape[2]
        scores = np.concatenate([part.reshape(-1, width) for part in parts])
        return np.hstack(list(scores.reshape(self.repeats, -1, width)))

    def evaded(self, rates: Sequence[float], *, carriers_only: bool) -> "Tabulation":
        """The whole sample's answers, as one domain for each known share that may evade."""
        design, counts = self.blocks[0].transitions, self.blocks[0].counts

        def blocks(step: int) -> list[Block]:
            batches = (np.array(rates[batch]) for batch in row_blocks(len(rates), step))
            return [
                Block(
                    design, counts.repeat(len(x), 0), design.evaded(x, carriers_only=carriers_only)
                )
                for x in batches
            ]

        found = blocks(max(1, _LARGEST_BLOCK // 8 // design.matrices.size))
        if any(block.scores is None for block in found) and self.blocks[0].scores is not None:
            # A rate at which the answers say nothing must not take the others' scores with it.
            found = blocks(1)
        return replace(self, blocks=found, sizes=self.sizes.repeat(len(rates)), repeats=len(rates))


def tabulate(
    responses: Responses,
    domains: Ints | None = None,
    *,
    frequencies: Floats | None = None,
    sample: Sample | None = None,
) -> Tabulation:
    """Count complete rows. `domains` (rows,) numbers subgroups from 0, and none of them is empty.

    A row stands for `frequencies` (rows,) respondents, or else is one respondent of `sample`.
    """
    if responses.anchors is not None:
        return _with_anchors(responses, responses.anchors, domains, frequencies, sample)
    design, cells = responses.transitions, responses.cells
    if domains is None:
        sizes = np.array([len(cells) if frequencies is None else frequencies.sum()], float)
    else:
        sizes = np.bincount(domains, frequencies).astype(float)
    if domains is None or len(sizes) * design.matrices.size <= _LARGEST_BLOCK:
        width = design.groups * design.answers
        places = cells if domains is None else domains.astype(np.intp, copy=False) * width + cells
        designs, owners = [design], np.arange(len(sizes)).repeat(width)
    else:
        designs, places = _a_table_each(responses, domains)
        owners = np.arange(len(sizes)).repeat([each.groups * each.answers for each in designs])

    sampled = None if sample is None else Domains(sample, places, owners, sizes)
    counts = (
        sampled.counts if sampled else np.bincount(places, frequencies, len(owners)).astype(float)
    )
    cuts = list(accumulate(each.groups * each.answers for each in designs[:-1]))
    blocks = [
        Block(each, counts[start:end].reshape(-1, each.groups, each.answers))
        for each, (start, end) in zip(designs, pairwise([0, *cuts, None]), strict=True)
    ]
    return Tabulation(blocks, sizes, sampled)


def _with_anchors(
    responses: Responses,
    anchors: Ints,
    domains: Ints | None,
    frequencies: Floats | None,
    sample: Sample | None,
) -> Tabulation:
    """Each person twice, so that the likelihood is the product of the two questions' own."""
    people, answers = np.arange(len(anchors)), responses.answers
    domains, twice = np.zeros_like(people) if domains is None else domains, np.tile(people, 2)
    if sample and sample.clusters is None and not sample.replicates:
        sample = replace(sample, clusters=people)
    groups = np.repeat([0, 1], len(people))
    table = tabulate(
        Responses(responses.transitions, groups, np.append(answers, anchors)),
        domains[twice],
        frequencies=None if frequencies is None else frequencies[twice],
        sample=sample and sample[twice],
    )
    pairs = np.bincount(4 * domains + 2 * answers + anchors, frequencies, 4 * len(table.sizes))
    return replace(table, pairs=pairs.reshape(-1, 2, 2).astype(float))


def _a_table_each(responses: Responses, domains: Ints) -> tuple[list[Transitions], Ints]:
    """For each domain the design with only its groups, and each row's place in all their cells."""
    design = responses.transitions
    places, pairs = renumber(domains.astype(np.intp) * design.groups + responses.groups)
    owners, groups = np.divmod(pairs, design.groups)
    designs = [design[part] for part in np.split(groups, np.bincount(owners).cumsum()[:-1])]
    return designs, places * design.answers + responses.answers

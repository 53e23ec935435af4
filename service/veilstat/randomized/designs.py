"""The array form of a design, which every likelihood and simulator uses."""

from dataclasses import dataclass, replace

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Rate:
    """A kind of share that is estimated beside the trait. Code asks for these, and not its name."""

    name: str
    typical: float
    """Where a search for it starts."""
    compliant: float | None
    """Its value if everybody follows the instructions. None if it is no matter of following."""
    evades: bool = False
    """Whether the people whom it counts give an answer that says nothing of their trait."""
    of_carriers: bool = False
    """Whether it is a share of those with the trait."""
    bounds_trait: bool = False
    """Whether those who evade are not taken to be like the others."""
    anchored: bool = False
    """Whether the design's two groups are a question and its anchor, which everybody answers."""
    among: str = "everybody"
    """The people whom a model's prevalence describes."""

    @property
    def share_of(self) -> str:
        return "carriers" if self.of_carriers else "everybody"


RATES = {
    rate.name: rate
    for rate in [
        Rate("harmless_rate", 0.5, None),
        Rate("honesty", 0.75, 1.0, of_carriers=True),
        Rate("one_sayers", 0.2, 0.0, evades=True, among="non_one_sayers"),
        Rate("cheaters", 0.2, 0.0, evades=True, bounds_trait=True, among="non_cheaters"),
        Rate("inattentive", 0.2, 0.0, evades=True, anchored=True),
        Rate("self_protection", 0.2, 0.0, evades=True),
    ]
}


@dataclass(frozen=True)
class Nuisance:
    """A rate in [0, 1] that moves a design's matrices linearly."""

    rate: Rate
    shift: Floats
    """(groups, answers, classes): the matrices at rate 1 minus those at rate 0."""


@dataclass(frozen=True)
class Transitions:
    """P(answer | true class) in each group. Of two classes, the second is the trait."""

    matrices: Floats
    """(groups, answers, classes), with the nuisance rate at 0. Each column sums to 1.

    After `evaded` with several rates, there is an axis for those in front.
    """
    evasive_answer: int | None = None
    nuisance: Nuisance | None = None
    counted: bool = False
    """Whether the answer is a count of repeated draws."""

    @property
    def groups(self) -> int:
        return int(self.matrices.shape[-3])

    @property
    def answers(self) -> int:
        return int(self.matrices.shape[-2])

    @property
    def classes(self) -> int:
        return int(self.matrices.shape[-1])

    @property
    def is_anchored(self) -> bool:
        return self.nuisance is not None and self.nuisance.rate.anchored

    def at(self, rate: float) -> "Transitions":
        """The design with its nuisance rate, if it has one, known."""
        if self.nuisance is None:
            return self
        return replace(self, matrices=self.matrices + rate * self.nuisance.shift, nuisance=None)

    def __getitem__(self, groups: Ints) -> "Transitions":
        nuisance = self.nuisance and replace(self.nuisance, shift=self.nuisance.shift[groups])
        return replace(self, matrices=self.matrices[groups], nuisance=nuisance)

    def possible(self) -> Bools:
        """(groups, answers): whether anybody can give the answer."""
        chances: Floats = self.at(0.5).matrices @ np.ones(self.classes)
        return chances > 0

    def evasion_shift(self) -> Floats:
        """(groups, answers, classes): what moves if everybody evades.

        Where the design has no evasive answer, people evade by answering at random.
        """
        if self.evasive_answer is None:
            return 1 / self.answers - self.matrices
        shift = -self.matrices
        shift[:, self.evasive_answer] += 1
        return shift

    def with_one_sayers(self) -> "Transitions":
        """The design with the share who always give the evasive answer as its nuisance rate."""
        return replace(self, nuisance=Nuisance(RATES["one_sayers"], self.evasion_shift()))

    def evaded(self, rate: float | Floats, *, carriers_only: bool = False) -> "Transitions":
        """The design when a known share evades whatever the device says.

        With `carriers_only` that is a share of the people outside the first class.
        """
        rates = np.asarray(rate)[..., None, None, None] * (np.arange(self.classes) >= carriers_only)
        nuisance = self.nuisance and replace(self.nuisance, shift=self.nuisance.shift * (1 - rates))
        matrices = self.matrices + rates * self.evasion_shift()
        return replace(self, matrices=matrices, nuisance=nuisance)


@dataclass(frozen=True)
class Responses:
    """Each row's group and answer under a design. Either is -1 where it is missing."""

    transitions: Transitions
    groups: Ints
    """(rows,)"""
    answers: Ints
    """(rows,)"""
    anchors: Ints | None = None
    """(rows,): the same people's answers to an anchor, which is the design's second group."""

    def __getitem__(self, rows: Bools | Ints | slice) -> "Responses":
        anchors = None if self.anchors is None else self.anchors[rows]
        return Responses(self.transitions, self.groups[rows], self.answers[rows], anchors)

    def without_anchor(self) -> "Responses":
        """The question alone, as if nobody answered at random."""
        groups = np.where(self.groups == 0, 0, -1)
        return Responses(Transitions(self.transitions.matrices[:1]), groups, self.answers)

    @property
    def given(self) -> Bools:
        """(rows,): whether both are known."""
        return (self.answers >= 0) & (self.groups >= 0)

    @property
    def cells(self) -> Ints:
        """(rows,): each row's place in the flattened (groups, answers) table."""
        if self.transitions.groups == 1:
            return self.answers
        return self.groups * self.transitions.answers + self.answers


@dataclass(frozen=True)
class Scrambling:
    """The answer to amount y has mean slope·y + offset, and mean square polyval(square, y)."""

    slope: float
    offset: float
    square: tuple[float, float, float]

    def scores(self, answers: Floats) -> Floats:
        """Unbiased for each respondent's true amount."""
        return (answers - self.offset) / self.slope

    def squares(self, answers: Floats) -> Floats:
        """Unbiased for the square of each respondent's true amount."""
        quadratic, linear, constant = self.square
        return (answers**2 - linear * self.scores(answers) - constant) / quadratic

"""The designs whose probabilities differ between groups of respondents."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field, StrictBool

from veilstat_schemas.base import ColumnName, Name, Probability, refuse
from veilstat_schemas.design_base import (
    MAX_GROUPS,
    ONE_GROUP,
    Discrete,
    Matrix,
    NuisanceName,
    independent,
    numbered,
    yes_no,
)
from veilstat_schemas.designs_arms import ArmDesign, lie_detector
from veilstat_schemas.designs_single import check_forced_share, unrelated_question
from veilstat_schemas.forms import (
    Form,
)

ByGroupProbability = Annotated[
    dict[Name, Annotated[Probability, Form("Chance")]],
    Field(min_length=2, max_length=MAX_GROUPS),
    Form(codes_of="group", keys="Group"),
]
_EVADERS = ("one_sayers", "cheaters")
OneSayers = Annotated[
    StrictBool,
    Field(description="Estimate the share of people who always give the evasive answer."),
    Form("Estimate one-sayers"),
]


def _mixed(low: Matrix, high: Matrix, rate: float) -> Matrix:
    return [
        [x + rate * (y - x) for x, y in zip(*rows, strict=True)]
        for rows in zip(low, high, strict=True)
    ]


class Grouped(Discrete):
    group: Annotated[
        ColumnName | None,
        Form("Column of groups", "It says which instructions each respondent had.", step=1),
    ] = None
    """The column that holds each respondent's group. Not needed with counts, or for planning."""

    def columns(self) -> dict[str, str]:
        return {} if self.group is None else {"group": self.group}

    @property
    def identifies_rate(self) -> bool:
        return self.nuisance is None or independent(self._derivatives())

    def _derivatives(self) -> list[Sequence[float]]:
        """Of the answers, in each class and then the rate, at a point that is nothing special."""
        lows, highs = self.matrices().values(), self.nuisance_matrices().values()
        low, high = ([row for matrix in side for row in matrix] for side in (lows, highs))
        by_rate = [
            sum((y - x) / (2.1 + k) for k, (x, y) in enumerate(zip(*rows, strict=True)))
            for rows in zip(low, high, strict=True)
        ]
        return [*zip(*_mixed(low, high, 0.37), strict=True), by_rate]

    def _check_information(self) -> None:
        if self.nuisance is None:
            return super()._check_information()
        if self.nuisance in _EVADERS and self.evasive is None:
            refuse(
                "design_evasive_answer",
                "This design has no answer that is plainly the evasive one.",
                f"Set `evasive_answer` to the answer that {self.nuisance.replace('_', '-')} give.",
                "evasive_answer",
            )
        *by_class, by_rate = self._derivatives()
        if not (independent(by_class) and independent([by_rate])):
            refuse(
                "design_uninformative",
                "With these probabilities the answers do not depend on both the truth and the "
                f"rate `{self.nuisance}`.",
                "Check them against the survey's instructions.",
                self.blame,
            )
        return None


class ExtendedCrosswise(Grouped):
    """Crosswise in groups whose harmless yes-rates differ, usually p and 1 - p. 1 is "the same"."""

    form = Form(
        "Extended crosswise",
        "Answered crosswise, with a harmless question that differed between groups.",
    )
    blame: ClassVar[str] = "p_harmless_yes"
    type: Literal["extended_crosswise"]
    p_harmless_yes: Annotated[
        ByGroupProbability, Form("Share who say yes to the harmless question", "")
    ]
    """For each group, the known yes-rate of its harmless question."""
    one_sayers: Annotated[StrictBool, Form("Estimate one-sayers")] = False
    """Estimate the share of people who always answer "different", or else `evasive_answer`."""

    def matrices(self) -> dict[str, Matrix]:
        return {group: yes_no(1 - p, p) for group, p in self.p_harmless_yes.items()}

    @property
    def nuisance(self) -> NuisanceName | None:
        return "one_sayers" if self.one_sayers else None

    def _natural_evasive(self) -> int | None:
        return 0 if self.one_sayers else None


class UnrelatedUnknown(Grouped):
    """A device picks the sensitive question or a harmless one whose yes-rate is estimated."""

    form = Form(
        "Unrelated question, rate unknown",
        "Let chance pick the sensitive question or a harmless one whose yes-rate is not known.",
    )
    blame: ClassVar[str] = "p_sensitive"
    type: Literal["unrelated_unknown"]
    p_sensitive: Annotated[ByGroupProbability, Form("Chance of the sensitive question", "")]
    """For each group, the chance of the sensitive question."""

    def matrices(self) -> dict[str, Matrix]:
        return {group: unrelated_question(p, 0.0) for group, p in self.p_sensitive.items()}

    def nuisance_matrices(self) -> dict[str, Matrix]:
        return {group: unrelated_question(p, 1.0) for group, p in self.p_sensitive.items()}

    @property
    def nuisance(self) -> NuisanceName:
        return "harmless_rate"


class LieDetector(Grouped):
    """The stochastic lie detector: Mangat's design, where only some with the trait own up to it."""

    form = Form(
        "Stochastic lie detector",
        "Was asked to say yes if they had the trait, and otherwise used a device that "
        "differed between groups.",
    )
    blame: ClassVar[str] = "p_sensitive"
    type: Literal["lie_detector"]
    p_sensitive: Annotated[ByGroupProbability, Form("Chance of the sensitive statement")]
    """For each group, the chance of "I have the trait", to which those without it say no."""

    def matrices(self) -> dict[str, Matrix]:
        return {group: lie_detector(p, 0.0) for group, p in self.p_sensitive.items()}

    def nuisance_matrices(self) -> dict[str, Matrix]:
        return {group: lie_detector(p, 1.0) for group, p in self.p_sensitive.items()}

    @property
    def nuisance(self) -> NuisanceName:
        return "honesty"

    def _natural_evasive(self) -> int:
        return 0


class CheaterDetection(Grouped):
    """Forced response in groups, where cheaters say no whatever they are told."""

    form = Form(
        "Cheater detection", "Was told to say yes with a chance that differed between groups."
    )
    blame: ClassVar[str] = "p_forced_yes"
    type: Literal["cheater_detection"]
    p_forced_yes: Annotated[ByGroupProbability, Form("Chance of being told to say yes")]
    p_forced_no: Annotated[ByGroupProbability | None, Form("Chance of being told to say no")] = None
    """For the same groups. By default nobody is told to say no."""

    def matrices(self) -> dict[str, Matrix]:
        return {
            group: yes_no(p, 1 - (self.p_forced_no or {}).get(group, 0.0))
            for group, p in self.p_forced_yes.items()
        }

    @property
    def nuisance(self) -> NuisanceName:
        return "cheaters"

    def _check_parameters(self) -> None:
        forced_no = self.p_forced_no or dict.fromkeys(self.p_forced_yes, 0.0)
        if forced_no.keys() != self.p_forced_yes.keys():
            refuse(
                "design_groups",
                "`p_forced_no` and `p_forced_yes` name different groups.",
                "Give both probabilities for every group.",
                "p_forced_no",
            )
        for group, p in self.p_forced_yes.items():
            check_forced_share(p + forced_no[group], "p_forced_yes", group)


class ByGroup(Grouped):
    """Each subsample has a design of its own, such as forced response beside a direct arm."""

    form = Form(
        "A design for each group",
        "Was put in one of several groups, each with its own design, such as a direct arm.",
    )
    blame: ClassVar[str] = "designs"
    type: Literal["by_group"]
    designs: Annotated[
        dict[Name, ArmDesign],
        Field(min_length=1, max_length=MAX_GROUPS),
        Form(
            "Each group's design",
            "All need the same answers and true classes.",
            codes_of="group",
            keys="Group",
        ),
    ]
    """For each group, its design. All have the same answers and true classes. Those that estimate
    a rate take plain probabilities here, and share that rate."""
    one_sayers: OneSayers = False

    def matrices(self) -> dict[str, Matrix]:
        return {group: design.matrix() for group, design in self.designs.items()}

    def nuisance_matrices(self) -> dict[str, Matrix]:
        """Those who evade do so in every group. Another rate moves only the groups that have it."""
        if self.nuisance in _EVADERS:
            return super().nuisance_matrices()
        return {
            group: design.nuisance_matrices()[ONE_GROUP] if design.nuisance else design.matrix()
            for group, design in self.designs.items()
        }

    @property
    def nuisance(self) -> NuisanceName | None:
        rates = (design.nuisance for design in self.designs.values() if design.nuisance)
        return "one_sayers" if self.one_sayers else next(rates, None)

    @property
    def responses(self) -> int:
        return next(iter(self.designs.values())).responses

    @property
    def answer_names(self) -> tuple[str, ...]:
        return next(iter(self.designs.values())).answer_names

    @property
    def class_names(self) -> tuple[str, ...]:
        return next(iter(self.designs.values())).class_names

    def _natural_evasive(self) -> int | None:
        answers = {design.evasive for design in self.designs.values()}
        return answers.pop() if len(answers) == 1 else None

    def _check_parameters(self) -> None:
        shared = (self.responses, self.answer_names, self.class_names)
        for group, design in self.designs.items():
            if (design.responses, design.answer_names, design.class_names) != shared:
                refuse(
                    "design_groups",
                    "This group's answers or true classes differ from those of the first group.",
                    "Use designs with the same ones, or analyse the groups apart.",
                    "designs",
                    group,
                )
            if design.nuisance not in (None, self.nuisance):
                refuse(
                    "design_rates",
                    f"A design estimates one rate, and this one has both `{self.nuisance}` and "
                    f"`{design.nuisance}`.",
                    "Keep one of them, or analyse the groups apart with the data's `where`.",
                    "designs",
                    group,
                )


class PerRow(Discrete):
    """Two columns hold each respondent's probabilities. A direct answer has 1 and 0."""

    form = Form(
        "Chances in columns", "Had chances of their own, which two columns of the data hold."
    )
    type: Literal["per_row"]
    p_yes_if_yes: Annotated[ColumnName, Form("Chance of yes with the trait")]
    """The column with the chance of answer 1 from someone with the trait."""
    p_yes_if_no: Annotated[ColumnName, Form("Chance of yes without it")]
    """The column with the chance of answer 1 from someone without it."""
    one_sayers: OneSayers = False

    def matrices(self) -> dict[str, Matrix]:
        """None is known before the data is read."""
        return {}

    @property
    def nuisance(self) -> NuisanceName | None:
        return "one_sayers" if self.one_sayers else None

    @property
    def answer_names(self) -> tuple[str, ...]:
        return numbered(2)

    def columns(self) -> dict[str, str]:
        return {"p_yes_if_yes": self.p_yes_if_yes, "p_yes_if_no": self.p_yes_if_no}

    def _natural_evasive(self) -> int | None:
        return 0 if self.one_sayers else None

    def _check_information(self) -> None:
        if self.p_yes_if_yes == self.p_yes_if_no:
            refuse(
                "design_uninformative",
                "Both probabilities come from one column, so the answers say nothing of the trait.",
                "Name a column for each.",
                "p_yes_if_no",
            )


AnyGrouped = ExtendedCrosswise | UnrelatedUnknown | LieDetector | CheaterDetection | ByGroup

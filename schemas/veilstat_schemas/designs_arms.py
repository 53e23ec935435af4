"""One group of a design that has several, as `by_group` takes it: with plain probabilities."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from veilstat_schemas.base import Probability, refuse
from veilstat_schemas.design_base import ONE_GROUP, Matrix, NuisanceName, yes_no
from veilstat_schemas.designs_joint import Joint
from veilstat_schemas.designs_single import (
    AnySingle,
    Single,
    check_forced_share,
    unrelated_question,
)
from veilstat_schemas.forms import (
    Form,
)


def lie_detector(p_sensitive: float, honesty: float) -> Matrix:
    return yes_no(1 - p_sensitive, honesty)


class Arm(Single):
    @model_validator(mode="before")
    @classmethod
    def _one_group(cls, given: object) -> object:
        for field, value in given.items() if isinstance(given, dict) else ():
            if field.startswith("p_") and isinstance(value, dict):
                refuse(
                    "design_groups",
                    "Inside `by_group`, a design is that of one group.",
                    "Give each group its own entry in `designs`, with a plain probability.",
                    field,
                )
        return given

    def _check_information(self) -> None:
        """Only all groups together need to tell the classes apart."""


class ExtendedCrosswiseArm(Arm):
    """A group of the extended crosswise design. 1 is "the same"."""

    form = Form(
        "Extended crosswise",
        "Answered crosswise, with a harmless question that differed between groups.",
    )
    type: Literal["extended_crosswise"]
    p_harmless_yes: Annotated[Probability, Form("Share who say yes to the harmless question", "")]
    """The known yes-rate of this group's harmless question."""

    def matrix(self) -> Matrix:
        return yes_no(1 - self.p_harmless_yes, self.p_harmless_yes)

    def _natural_evasive(self) -> None:
        return None


class UnrelatedUnknownArm(Arm):
    """A group whose harmless question has a yes-rate that is estimated."""

    form = Form(
        "Unrelated question, rate unknown",
        "Let chance pick the sensitive question or a harmless one whose yes-rate is not known.",
    )
    type: Literal["unrelated_unknown"]
    p_sensitive: Annotated[Probability, Form("Chance of the sensitive question", "")]
    """The chance of the sensitive question."""

    def matrix(self) -> Matrix:
        return unrelated_question(self.p_sensitive, 0.0)

    def nuisance_matrices(self) -> dict[str, Matrix]:
        return {ONE_GROUP: unrelated_question(self.p_sensitive, 1.0)}

    @property
    def nuisance(self) -> NuisanceName:
        return "harmless_rate"


class LieDetectorArm(Arm):
    """A group of the stochastic lie detector."""

    form = Form(
        "Stochastic lie detector",
        "Was asked to say yes if they had the trait, and otherwise used a device that "
        "differed between groups.",
    )
    type: Literal["lie_detector"]
    p_sensitive: Annotated[Probability, Form("Chance of the sensitive statement")]
    """The chance of "I have the trait", to which those without it say no."""

    def matrix(self) -> Matrix:
        return lie_detector(self.p_sensitive, 0.0)

    def nuisance_matrices(self) -> dict[str, Matrix]:
        return {ONE_GROUP: lie_detector(self.p_sensitive, 1.0)}

    @property
    def nuisance(self) -> NuisanceName:
        return "honesty"

    def _natural_evasive(self) -> int:
        return 0


class CheaterDetectionArm(Arm):
    """A group of the cheater detection design. Cheaters say no in the other groups too."""

    form = Form(
        "Cheater detection", "Was told to say yes with a chance that differed between groups."
    )
    type: Literal["cheater_detection"]
    p_forced_yes: Annotated[Probability, Form("Chance of being told to say yes")]
    p_forced_no: Annotated[Probability, Form("Chance of being told to say no")] = 0.0

    def matrix(self) -> Matrix:
        return yes_no(self.p_forced_yes, 1 - self.p_forced_no)

    @property
    def nuisance(self) -> NuisanceName:
        return "cheaters"

    def _check_parameters(self) -> None:
        check_forced_share(self.p_forced_yes + self.p_forced_no, "p_forced_yes")


ArmDesign = Annotated[
    AnySingle
    | Joint
    | ExtendedCrosswiseArm
    | UnrelatedUnknownArm
    | LieDetectorArm
    | CheaterDetectionArm,
    Field(discriminator="type"),
    Form("Design"),
]

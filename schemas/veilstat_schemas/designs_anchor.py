"""The crosswise design with an anchor question (Atsusaka and Stevenson, 2023)."""

from typing import Annotated, ClassVar, Literal

from veilstat_schemas.base import AnswerColumn, Probability, refuse
from veilstat_schemas.design_base import LEAST_CONTRAST, Discrete, Matrix, NuisanceName, yes_no
from veilstat_schemas.forms import Form


class AnchoredCrosswise(Discrete):
    """A second crosswise question, whose true answer is known, shows how many answer at random.

    1 is "the same" in both. Counts are given for the groups "question" and "anchor".
    """

    form = Form(
        "Crosswise with an anchor",
        "Answered a crosswise question, and a second one whose true answer is known.",
        step=7,
    )

    blame: ClassVar[str] = "p_harmless_yes"
    type: Literal["anchored_crosswise"]
    p_harmless_yes: Annotated[Probability, Form("Share who say yes to the harmless question", "")]
    """The known yes-rate of the harmless question."""
    anchor: Annotated[AnswerColumn | None, Form("Answers to the anchor question", step=1)] = None
    """The column of answers to the anchor question. Not needed with counts."""
    anchor_p_harmless_yes: Annotated[Probability, Form("The same share for the anchor", "")]
    """The known yes-rate of the anchor's harmless question."""
    anchor_prevalence: Annotated[Probability, Form("Share who have the anchor's trait")] = 0.0
    """The known share for whom the anchor's statement is true."""
    evasive_answer: Annotated[None, Form(rare=True)] = None

    @property
    def _same_on_anchor(self) -> float:
        harmless, trait = self.anchor_p_harmless_yes, self.anchor_prevalence
        return trait * harmless + (1 - trait) * (1 - harmless)

    def matrices(self) -> dict[str, Matrix]:
        return {
            "question": yes_no(1 - self.p_harmless_yes, self.p_harmless_yes),
            "anchor": yes_no(self._same_on_anchor, self._same_on_anchor),
        }

    def nuisance_matrices(self) -> dict[str, Matrix]:
        return dict.fromkeys(self.matrices(), yes_no(0.5, 0.5))

    @property
    def nuisance(self) -> NuisanceName:
        return "inattentive"

    def columns(self) -> dict[str, str]:
        return {} if self.anchor is None else {"anchor": self.anchor}

    def _natural_evasive(self) -> None:
        return None

    def _check_parameters(self) -> None:
        if abs(self._same_on_anchor - 0.5) < LEAST_CONTRAST:
            refuse(
                "design_uninformative",
                'Half of all people would say "the same" to this anchor, attentive or not.',
                "Check its probabilities against the survey's instructions.",
                "anchor_p_harmless_yes",
            )

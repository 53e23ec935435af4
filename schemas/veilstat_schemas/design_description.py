"""A design in words, so that it can be checked against the questionnaire before it is used."""

from typing import Annotated

from pydantic import ConfigDict, Field

from veilstat_schemas.base import Output, Strict
from veilstat_schemas.designs import RegressionDesign, Scrambled


class DesignToDescribe(Strict):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"design": {"type": "crosswise", "p_harmless_yes": 0.25}}]}
    )

    design: Annotated[RegressionDesign | Scrambled, Field(discriminator="type")]


class Labelled(Output):
    name: str
    """As `counts` has it."""
    label: str


class Chances(Output):
    who: str
    """A true class, within a group if the design has groups."""
    of_answers: list[float]
    """In the order of `answers`."""


class DesignDescription(Output):
    answers: list[Labelled]
    """Empty where counts cannot stand for the rows."""
    groups: list[Labelled] | None
    """Null where `counts` has no groups."""
    chances: list[Chances]
    note: str | None

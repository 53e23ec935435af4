"""Population totals, which a prevalence gives on request."""

from typing import Annotated, Self

from pydantic import StrictBool, model_validator

from veilstat_schemas.base import Number, refuse
from veilstat_schemas.forms import (
    SAMPLING,
    Form,
)
from veilstat_schemas.sampling import CountedSampling
from veilstat_schemas.subgroups import SubgroupEstimate


class Totalling(CountedSampling):
    totals: Annotated[StrictBool, Form("Population totals", section=SAMPLING)] = False
    """Also estimate how many people in the population have the trait, or the sum of an amount.
    Each weight must then be the number of people whom its row stands for."""

    @model_validator(mode="after")
    def _totals_need_a_population(self) -> Self:
        if self.totals and self.weights is None and self.population_size is None:
            refuse(
                "totals_need_weights",
                "A total needs to know how many people each respondent stands for.",
                "Give `weights` that sum to the population, or `population_size`.",
                "totals",
            )
        return self


class Total(SubgroupEstimate):
    """The weighted sum of unbiased scores, with Student's interval. It is held to no bounds."""

    population: Number
    """The sum of the weights of those who answered."""

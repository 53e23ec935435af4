"""The population totals that stand beside prevalences and means."""

from collections.abc import Sequence

import numpy as np

from veilstat.analyses.prevalence.subgroups import Subgroups
from veilstat.analyses.respondents import Respondents
from veilstat.analyses.results import keyed
from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats
from veilstat.randomized.designs import Responses, Scrambling
from veilstat.randomized.prevalence import totals
from veilstat_schemas.base import KeyedEstimate
from veilstat_schemas.totals import Total, Totalling

_FIGURES = {"estimate", "se", "lower", "upper"}


def population_totals(
    request: Totalling,
    answers: Responses | tuple[Scrambling, Floats],
    people: Respondents,
    subgroups: Subgroups | None,
    moment: Sequence[KeyedEstimate],
    level: float,
) -> list[Total]:
    """One for each of the `moment` estimates: overall, and then in each subgroup."""
    if not request.totals or people.sample is None:
        return []
    found: list[tuple[Estimates, Floats]] = []
    everybody = np.zeros(len(people.sample.weights), np.intp)
    for codes in [everybody] if subgroups is None else [everybody, subgroups.codes]:
        if isinstance(answers, Responses):
            found.append(totals.carriers(people.tabulate(answers, codes), level))
        else:
            scrambling, amounts = answers
            known = codes >= 0
            sample = people.sample[known]
            found.append(totals.amounts(scrambling, amounts[known], codes[known], sample, level))
    return listed_totals(found, moment)


def listed_totals(
    found: Sequence[tuple[Estimates, Floats]], moment: Sequence[KeyedEstimate]
) -> list[Total]:
    """From the totals and the populations of everybody, and then of any subgroups."""
    keys = (each.model_dump(exclude=_FIGURES) | {"estimand": "total"} for each in moment)
    listed = []
    for estimates, populations in found:
        sizes = populations.repeat(estimates.values.shape[1]).tolist()
        listed += keyed(Total, [next(keys) | {"population": size} for size in sizes], estimates)
    return listed

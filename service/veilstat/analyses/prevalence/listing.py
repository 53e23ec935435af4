"""A prevalence's lists of estimates, as the overall ones and then the subgroups' are added."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from veilstat.analyses.results import keyed
from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats
from veilstat.randomized.prevalence.differences import ByDomain
from veilstat.randomized.prevalence.mixture import Mixture
from veilstat_schemas.base import KeyedEstimate
from veilstat_schemas.prevalence import Difference, Subgroup

Key = dict[str, Any]


@dataclass
class Listing:
    keys: Sequence[Key]
    """Of the engine's quantities, with the `name` that each has overall."""
    classes: int = 1
    """How many of the first are prevalences."""
    prevalence: list[KeyedEstimate] = field(default_factory=list)
    moment: list[KeyedEstimate] = field(default_factory=list)
    nuisance: list[KeyedEstimate] = field(default_factory=list)
    among_non_cheaters: list[KeyedEstimate] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)

    @classmethod
    def of(cls, mixture: Mixture, classes: Sequence[str], question: str | None) -> "Listing":
        keys = []
        for place, (estimand, among) in enumerate(
            zip(mixture.estimands, mixture.among, strict=True)
        ):
            category = classes[place] if place < mixture.prevalences > 1 else None
            name = category or (estimand if place and estimand != "prevalence" else "")
            parts = {"estimand": estimand, "question": question, "category": category}
            keys.append({"name": name, "among": among, **parts})
        return cls(keys, mixture.prevalences)

    def prevalences(self, found: Estimates, subgroups: Sequence[str | None]) -> list[KeyedEstimate]:
        """From arrays (subgroups, quantities), where None is everybody."""
        return self._listed(found, subgroups, range(self.classes))

    def add(self, subgroups: Sequence[str | None], best: Estimates, moment: Estimates) -> None:
        self.prevalence += self.prevalences(best, subgroups)
        self.moment += self.prevalences(moment, subgroups)
        others = range(self.classes, len(self.keys))
        rates = [place for place in others if self.keys[place]["estimand"] != "prevalence"]
        self.nuisance += self._listed(best, subgroups, rates)
        self.among_non_cheaters += self._listed(best, subgroups, others[len(rates) :])

    def add_subgroups(
        self, names: Sequence[str], sizes: Floats, best: ByDomain, moment: Estimates, level: float
    ) -> None:
        self.add(names, best.estimates, moment)
        self.subgroups = [Subgroup(name=n, n=int(s)) for n, s in zip(names, sizes, strict=True)]
        later, earlier = best.pairs()
        differences, p_values = best.differences(later, earlier, level)
        keys = [
            key
            | {
                "name": _name(f"{names[a]} - {names[b]}", key),
                "subgroup": names[a],
                "reference": names[b],
                "p_value": p_value,
            }
            for a, b, row in zip(later.tolist(), earlier.tolist(), p_values.tolist(), strict=True)
            for key, p_value in zip(self.keys[: self.classes], row, strict=False)
        ]
        self.differences = keyed(Difference, keys, differences[:, : self.classes])

    def _listed(
        self, found: Estimates, subgroups: Sequence[str | None], places: Sequence[int]
    ) -> list[KeyedEstimate]:
        if not places:
            return []
        keys = [
            self.keys[place] | {"name": _name(subgroup, self.keys[place]), "subgroup": subgroup}
            for subgroup in subgroups
            for place in places
        ]
        return keyed(KeyedEstimate, keys, found[: len(subgroups), np.array(places)])


def _name(subgroup: str | None, key: Key) -> str:
    return ": ".join(filter(None, [subgroup, key["name"]])) or "overall"

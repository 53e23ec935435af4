"""A prevalence's lists of estimates, as the overall ones and then the subgroups' are added."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from veilstat.analyses.prevalence.subgroups import Subgroups
from veilstat.analyses.results import keyed
from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats
from veilstat.randomized.prevalence.differences import ByDomain
from veilstat.randomized.prevalence.mixture import Mixture
from veilstat.survey.sample import Sample
from veilstat_schemas.subgroups import Difference, Homogeneity, Subgroup, SubgroupEstimate

Key = dict[str, Any]

_EVERYBODY: Sequence[Key] = ({},)


@dataclass
class Listing:
    keys: Sequence[Key]
    """Of the engine's quantities, with the `name` that each has overall."""
    classes: int = 1
    """How many of the first are prevalences."""
    item: str | None = None
    """What each name begins with, where the request has several items."""
    prevalence: list[SubgroupEstimate] = field(default_factory=list)
    moment: list[SubgroupEstimate] = field(default_factory=list)
    nuisance: list[SubgroupEstimate] = field(default_factory=list)
    among_non_cheaters: list[SubgroupEstimate] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    homogeneity: list[Homogeneity] = field(default_factory=list)

    @classmethod
    def of(
        cls, mixture: Mixture, classes: Sequence[str], question: str | None, item: str | None
    ) -> "Listing":
        keys = []
        for place, (estimand, among) in enumerate(
            zip(mixture.estimands, mixture.among, strict=True)
        ):
            category = classes[place] if place < mixture.prevalences > 1 else None
            name = category or (estimand if place and estimand != "prevalence" else "")
            parts = {"estimand": estimand, "question": question, "category": category}
            keys.append({"name": name, "among": among, **parts})
        return cls(keys, mixture.prevalences, item)

    def prevalences(
        self, found: Estimates, cells: Sequence[Key] = _EVERYBODY
    ) -> list[SubgroupEstimate]:
        """From arrays (cells, quantities)."""
        return self._listed(found, cells, range(self.classes))

    def add(self, best: Estimates, moment: Estimates, cells: Sequence[Key] = _EVERYBODY) -> None:
        self.prevalence += self.prevalences(best, cells)
        self.moment += self.prevalences(moment, cells)
        others = range(self.classes, len(self.keys))
        rates = [place for place in others if self.keys[place]["estimand"] != "prevalence"]
        self.nuisance += self._listed(best, cells, rates)
        self.among_non_cheaters += self._listed(best, cells, others[len(rates) :])

    def add_subgroups(
        self,
        subgroups: Subgroups,
        sizes: Floats,
        best: ByDomain,
        moment: Estimates,
        level: float,
        sample: Sample | None,
        shown: Estimates | None = None,
    ) -> None:
        """The `best` estimates are compared, and are listed unless others are to be `shown`."""
        cells = subgroups.keys
        self.add(shown or best.estimates, moment, cells)
        question = self.keys[0]["question"]
        self.subgroups = [
            Subgroup(name=cell["subgroup"], n=int(size), question=question, levels=cell["levels"])
            for cell, size in zip(cells, sizes, strict=True)
        ]
        self._add_differences(subgroups, cells, best, level)
        design_df = sample.degrees_of_freedom if sample else np.inf
        self.homogeneity = [
            Homogeneity(
                question=question,
                category=key.get("category"),
                within=subgroups.within(family[0]),
                **best.homogeneity(np.array(family), place, level, design_df)._asdict(),
            )
            for family in subgroups.families
            if len(family) > 1
            for place, key in enumerate(self.keys[: self.classes])
        ]

    def _add_differences(
        self, subgroups: Subgroups, cells: Sequence[Key], best: ByDomain, level: float
    ) -> None:
        first, second = np.array(subgroups.pairs, np.intp).reshape(-1, 2).T
        differences, p_values = best.differences(first, second, level)
        compared = [each[subgroups.compared] for each in subgroups.levels]
        keys = [
            key
            | cells[a]
            | {
                "name": self._name(
                    key, ", ".join(subgroups.within(a).values()), f"{compared[a]} - {compared[b]}"
                ),
                "reference": subgroups.names[b],
                "reference_level": compared[b],
                "p_value": p_value,
            }
            for (a, b), row in zip(subgroups.pairs, p_values.tolist(), strict=True)
            for key, p_value in zip(self.keys[: self.classes], row, strict=False)
        ]
        self.differences = keyed(Difference, keys, differences[:, : self.classes])

    def _listed(
        self, found: Estimates, cells: Sequence[Key], places: Sequence[int]
    ) -> list[SubgroupEstimate]:
        if not places:
            return []
        keys = [
            self.keys[place] | cell | {"name": self._name(self.keys[place], cell.get("subgroup"))}
            for cell in cells
            for place in places
        ]
        return keyed(SubgroupEstimate, keys, found[: len(cells), np.array(places)])

    def _name(self, key: Key, *parts: str | None) -> str:
        return ": ".join(filter(None, [self.item, *parts, key["name"]])) or "overall"

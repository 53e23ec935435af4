"""A regression's coefficients by name, such as "age^2:sex[man]", in a reader's words and units."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from veilstat.numerics.model_matrix import Factor, Term
from veilstat.reports.wording import listed, named, short
from veilstat_schemas.terms import Predictor, terms_of

_POWERS = dict(enumerate(["", "²", "³", "⁴", "⁵", "⁶"], 1))


def predictors_in_words(predictors: Sequence[Predictor]) -> str:
    """Empty where there are none."""
    return listed((Terms().quoted(_factors(term)) for term in terms_of(predictors)), 30)


def _factors(term: Term) -> list[Factor]:
    return [Factor(name, term.count(name)) for name in dict.fromkeys(term)]


@dataclass(frozen=True)
class Terms:
    terms: Sequence[Term] = ()
    references: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, float] = field(default_factory=dict)
    """Of the numbers for which a step of 1 is far too small or too large to read."""

    def factors(self, name: str) -> list[Factor]:
        """Of a coefficient or a term. The intercept is its own factor."""
        for term in (each for each in self.terms if name.startswith(each[0])):
            own = _factors(term)
            pattern = ":".join(re.escape(each.name) + r"(?:\[(.*)\])?" for each in own)
            if found := re.fullmatch(pattern, name, re.DOTALL):
                return [x._replace(level=y) for x, y in zip(own, found.groups(), strict=True)]
        return [Factor(name)]

    def step(self, factors: Sequence[Factor]) -> float:
        """What a coefficient is multiplied by to be in the reader's units."""
        return math.prod(self.units.get(each.variable, 1) ** each.power for each in factors)

    def label(self, factors: Sequence[Factor]) -> str:
        """For a table or a plot: "sex: man vs woman", or "income (per 10,000) × age²"."""
        parts = []
        for name, power, level in factors:
            part = f"{name} (per {short(self.units[name])})" if name in self.units else name
            if level is not None:
                part += f": {level}"
            if level is not None and len(factors) == 1 and name in self.references:
                part += f" vs {self.references[name]}"
            parts.append(part + _POWERS[power])
        return " × ".join(parts)

    def relabelled(self, name: str) -> str:
        return self.label(self.factors(name))

    def quoted(self, factors: Sequence[Factor]) -> str:
        """For a sentence: "“sex” being “man” rather than “woman”", or "“income” × “age”²"."""
        parts = [
            named(name) + (_POWERS[power] if level is None else f" being {named(level)}")
            for name, power, level in factors
        ]
        name, _, level = factors[0]
        if level is None or len(factors) > 1:
            return " × ".join(parts)
        reference = self.references.get(name)
        return f"{parts[0]} rather than {named(reference) if reference else 'its reference level'}"

"""How a column was coded and labelled in the main survey, so that the files can give it back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.imputation.family import Values


@dataclass(frozen=True)
class Legend:
    """A stored value is a number, or a level's place. Pairs are in rising order of the first."""

    label: str = ""
    texts: Sequence[tuple[float, str]] = ()
    """What the CSV file has for stored numbers, such as "yes" for 1."""
    codes: Sequence[tuple[float, float]] = ()
    """What the Stata file has for each stored value, where that is another number."""
    value_labels: Sequence[tuple[float, str]] = ()
    """By the Stata file's code."""

    def coded(self, values: Values) -> Values:
        """`values` (rows,) as the Stata file has them. What becomes of NaN is not defined."""
        if not self.codes:
            return values
        stored, codes = np.array(self.codes).T
        return np.asarray(codes.take(np.searchsorted(stored, values), mode="clip"))

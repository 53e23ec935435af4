"""The rows that `where` keeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.notices.shaping import UNMATCHED_CODES
from veilstat.numerics.arrays import Bools
from veilstat.tables.names import listed
from veilstat.tables.values import Code, Values
from veilstat_schemas.base import Notice, json_pointer


@dataclass(frozen=True)
class Filter:
    pointer: str
    matching: dict[str, Bools]
    """(rows,) for each column of `where`."""
    warnings: list[Notice]

    @classmethod
    def of(
        cls,
        where: Mapping[str, Sequence[Code]],
        pointer: str,
        readings: Callable[[str], Sequence[Values]],
    ) -> "Filter":
        """`readings` gives a column as it is analysed, and then as it was before any recoding.

        A code is looked for in the first of them that has it. A missing value matches none.
        """
        matching, unmatched = {}, []
        for name, codes in where.items():
            forms = readings(name)
            kept = np.zeros(len(forms[0].numbers), bool)
            for place, code in enumerate(codes):
                found = next(filter(np.any, (form.matches([code]) for form in forms)), None)
                if found is None:
                    unmatched.append(pointer + json_pointer(name, place))
                else:
                    kept |= found
            matching[name] = forms[0].rows_with(kept & forms[0].present)
        warnings = [UNMATCHED_CODES(pointers=listed(unmatched))] if unmatched else []
        return cls(pointer, matching, warnings)

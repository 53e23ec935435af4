"""How many copies to draw, and from which random numbers."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from veilstat.analyses.imputation.groups import Group
from veilstat.analyses.imputation.surveys import Surveys
from veilstat.errors import InputError
from veilstat.imputation.copies import Plan
from veilstat.imputation.donors.margin import narrowest_type
from veilstat.numerics.arrays import Categorical, Variable
from veilstat_schemas.imputation import MOST_COPIES, MOST_NESTS, ImputationRequest

NESTS, PERTURBED_COPIES = 250, 100
# The more of these, where the files stay within so many cells.
COPIES_IN_FILES, _FILE_CELLS = (100, 500), 100_000_000
MOST_DRAWS = 250_000_000
MOST_SENSITIVITY_DRAWS = 1_000_000_000
# Small surveys have wilder nests, and get as many more as cost no more than 1,000 rows do.
_NESTED_ROWS = 1000 * NESTS
_MOST_PER_NEST, _FEWEST_COPIES = 20, 20
# By default: the draws up to which a nest gets more than two copies, and one variable's bytes.
_AMPLE_DRAWS, _DEFAULT_BYTES = 10_000_000, 200_000_000


def plan_of(request: ImputationRequest, surveys: Surveys, groups: Sequence[Group]) -> Plan:
    rows = len(surveys.main.ids)
    values = np.concatenate([survey.values for survey in surveys.both])
    size = max(2, narrowest_type(values[~np.isnan(values)]).itemsize)
    affordable = min(max(_DEFAULT_BYTES // (rows * size), _FEWEST_COPIES), MOST_COPIES)
    ample = request.nests or int(np.clip(_NESTED_ROWS // len(values), NESTS, MOST_NESTS))
    each = request.copies_per_nest or _copies_per_nest(request, groups, rows, ample)
    wanted = ample * each if surveys.validation else PERTURBED_COPIES
    if request.validation_in_main:
        wanted = NESTS
    nests = request.nests or max(2, min(wanted, affordable) // each)
    in_files = np.clip(_FILE_CELLS // (rows * (len(surveys.released) + 5)), *COPIES_IN_FILES)
    released = nests * each if request.nests else min(nests, int(in_files) // each) * each
    draws = rows * nests * each
    if draws > MOST_DRAWS or draws * len(request.sensitivity) > MOST_SENSITIVITY_DRAWS:
        raise InputError(
            "too_many_draws",
            f"Rows times copies may not exceed {MOST_DRAWS:,}, or {MOST_SENSITIVITY_DRAWS:,} "
            "over the sensitivity table.",
            "Ask for fewer copies or correlations, or impute the survey in parts.",
            "/nests",
        )
    if request.validation_in_main:
        # Rubin's rule needs a draw of the parameters for each copy.
        nests, each = nests * each, 1
    return Plan(nests, each, released, request.correlation, request.draw == "conditional")


def _copies_per_nest(
    request: ImputationRequest, groups: Sequence[Group], rows: int, nests: int
) -> int:
    """The two-stage variance subtracts the noise within nests, which is large beside what is left
    when the validation survey is large beside the main one.
    """
    ratios = [len(x.validation.places) / len(x.main.places) for x in groups if x.validation]
    if request.linked or not ratios:
        return 2
    most = min(_MOST_PER_NEST, _AMPLE_DRAWS // (rows * nests), MOST_COPIES // nests)
    return max(2, min(round(2 + 6 * max(ratios)), most))


class Stream(IntEnum):
    """Each use of random numbers has its own stream, so that one option does not move the rest."""

    REPORTED = auto()
    ACCURATE = auto()
    COPIES = auto()
    CHECKS = auto()
    RISK = auto()
    SENSITIVITY = auto()
    CLUSTERS = auto()
    ORDER = auto()


@dataclass(frozen=True)
class Streams:
    """Keyed by the seed and the real data together.

    From the seed alone, someone could replay the draws and the shuffle, and put the rows back.
    """

    key: int
    group: int = 0

    def keyed_by(self, columns: Iterable[Variable]) -> "Streams":
        digest = hashlib.sha256(self.key.to_bytes(32))
        for column in columns:
            values = column.codes if isinstance(column, Categorical) else column
            digest.update(np.nan_to_num(values.astype("<f8"), nan=-0.5).tobytes())
        return Streams(int.from_bytes(digest.digest()), self.group)

    def __call__(self, stream: Stream, *further: int) -> np.random.Generator:
        key = (self.group, stream, *further)
        return np.random.default_rng(np.random.SeedSequence(self.key, spawn_key=key))

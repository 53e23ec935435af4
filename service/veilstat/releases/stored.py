"""An imputation's row-level output as named parts: format 3.

"manifest" is JSON. The other parts are pieces, "NAME/0", "NAME/1" and so on, of arrays in numpy's
.npy format, compressed with zstd. Rows are in the files' order.

- "column/0", ...: the released columns, as doubles or as codes. "levels/0", ...: the UTF-8 of a
  JSON list of the texts that those codes stand for. "legends": likewise, each column's `Legend`.
- "id" and "row": each row's `.id`, and its number in the main survey.
- "weights", "strata", "clusters", "drawn" and "fractions": the sampling design, if there is one.
- "replicate/0", ... and "replicate_scales": replicate weights, if the manifest has "replication".
- "corrected/0", "perturbed/0", ...: a batch of whole copies each.

Formats 1 and 2 have no "row" and no "legends", and their manifest lacks the fields that have
defaults. Their "real" values and their "skewness" are never read.

Stored jobs outlive releases. A change of layout needs a new version, and a reader for each old one.
"""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilstat.errors import ConflictError
from veilstat.imputation.family import Values
from veilstat.imputation.pooling import Rule
from veilstat.numerics.arrays import Categorical, Ints, Variable
from veilstat.numerics.scaling import row_blocks
from veilstat.releases.legend import Legend
from veilstat.survey.replicates import Replicates
from veilstat.survey.sample import Sample
from veilstat_schemas.imputation import INDEX_COLUMNS
from veilstat_schemas.imputation_result import VariableType

Imputed = Literal["corrected", "perturbed"]

VERSION = 3
_PIECE_BYTES = 30_000_000
_BATCH_CELLS = 2_000_000
_DESIGN = ("weights", "strata", "clusters", "drawn", "fractions")


@dataclass(frozen=True)
class Manifest:
    count: str
    by: str | None
    terms: list[list[str]]
    """The models' terms, each as the columns that it multiplies."""
    imputed: list[Imputed]
    nests: int
    copies_per_nest: int
    conditional: bool
    """Whether each corrected value rests on the row's own report."""
    weights: str | None
    """The name of the weights' column."""
    variable_type: VariableType = "count"
    limits: Sequence[float | None] = (0, None)
    """Of the variable's mean."""
    corrected_rule: Rule = "reiter_2008"
    copies_in_files: int | None = None
    informed_by: dict[Imputed, list[str]] | None = None
    """The columns that each variable's models have in every group, if not just those of `terms`."""
    partly_informed_by: dict[Imputed, list[str]] = field(default_factory=dict)
    """Those that they have in some groups only."""
    filtered_on: list[str] = field(default_factory=list)
    """The columns of the main survey's `where`."""
    design_factor: float | None = None
    """Multiplies the variances from perturbed copies, under replicate weights."""

    @property
    def copies(self) -> int:
        return self.nests * self.copies_per_nest

    @property
    def released(self) -> int:
        """The copies in the files. Only the corrected variable has more."""
        return self.copies_in_files or self.copies

    @property
    def imputed_names(self) -> list[str]:
        return [f"{self.count}_{imputed}" for imputed in self.imputed]

    def informing(self, imputed: Imputed) -> set[str]:
        """The columns that this variable's models have in every group."""
        by = {self.by} if self.by else set()
        if self.informed_by is None:
            return by | {name for term in self.terms for name in term}
        return by | set(self.informed_by[imputed])

    def nest_of(self, copy: int) -> int:
        """Both count from 1. A perturbed variable has no nests, so alone each copy is its own."""
        return (copy - 1) // self.copies_per_nest + 1 if "corrected" in self.imputed else copy


@dataclass(frozen=True)
class Frame:
    """The imputed rows, in the files' order. Each array is (rows,)."""

    ids: Ints
    rows: Ints
    """Their numbers in the main survey, from 1."""
    columns: Mapping[str, Variable]
    legends: Mapping[str, Legend]
    sample: Sample | None


def store(
    manifest: Manifest,
    frame: Frame,
    groups: Sequence[Ints],
    copies: Mapping[Imputed, Sequence[Values]],
) -> dict[str, bytes]:
    """`copies` has (copies, rows) for each group, whose places in the frame are in `groups`."""
    rows, parts, arrays = len(frame.ids), {}, {}

    def put(name: str, array: NDArray[Any]) -> None:
        plain = io.BytesIO()
        np.save(plain, array, allow_pickle=False)
        packed = pa.compress(plain.getbuffer(), "zstd", asbytes=True)
        spans = list(row_blocks(len(packed), _PIECE_BYTES))
        parts.update({f"{name}/{piece}": packed[span] for piece, span in enumerate(spans)})
        arrays[name] = {"pieces": len(spans), "bytes": plain.tell()}

    for number, column in enumerate(frame.columns.values()):
        if isinstance(column, Categorical):
            put(f"levels/{number}", np.frombuffer(json.dumps(column.levels).encode(), np.uint8))
        put(f"column/{number}", column.codes if isinstance(column, Categorical) else column)
    put("id", frame.ids)
    put("row", frame.rows)
    legends = {name: asdict(legend) for name, legend in frame.legends.items()}
    put("legends", np.frombuffer(json.dumps(legends).encode(), np.uint8))
    for part in _DESIGN:
        if (array := getattr(frame.sample, part, None)) is not None:
            put(part, array)
    replication = None
    if replicates := frame.sample and frame.sample.replicates:
        for number, weights in enumerate(replicates.each()):
            put(f"replicate/{number}", weights)
        put("replicate_scales", replicates.scales)
        replication = {name: getattr(replicates, name) for name in ("method", "mse", "stated_df")}
    order = np.concatenate(groups).argsort(kind="stable")
    for imputed, by_group in copies.items():
        for number, batch in enumerate(row_blocks(len(by_group[0]), max(1, _BATCH_CELLS // rows))):
            whole = np.concatenate([values[batch] for values in by_group], axis=1)
            put(f"{imputed}/{number}", whole.take(order, axis=1))
    layout = {
        "version": VERSION,
        "imputation": asdict(manifest),
        "rows": rows,
        "columns": list(frame.columns),
        "arrays": arrays,
        "replication": replication,
    }
    return parts | {"manifest": json.dumps(layout).encode()}


class Stored:
    """Reads the parts back, each only when it is needed."""

    def __init__(self, parts: Mapping[str, bytes]) -> None:
        self._parts = parts
        self._layout = json.loads(parts["manifest"])
        if self._layout["version"] > VERSION:
            raise ConflictError(
                "newer_format",
                "A later release of veilstat stored this imputation.",
                "Upgrade, or run the imputation again.",
            )
        self._layout["imputation"].pop("skewness", None)
        self.manifest = Manifest(**self._layout["imputation"])
        self.rows: int = self._layout["rows"]
        self.names: list[str] = self._layout["columns"]
        self._numbers = {name: number for number, name in enumerate(self.names)}

    @property
    def header(self) -> list[str]:
        """The columns of the files."""
        return [*INDEX_COLUMNS, *self.names, *self.manifest.imputed_names]

    def ids(self) -> Ints:
        return self._array("id")

    def column(self, name: str) -> Variable:
        number = self._numbers[name]
        values = self._array(f"column/{number}")
        if f"levels/{number}" not in self._layout["arrays"]:
            return values
        return Categorical(values, tuple(json.loads(self._array(f"levels/{number}").tobytes())))

    def survey_rows(self) -> Ints:
        """Each row's number in the main survey. No release may hold it."""
        return self._array("row")

    def legend(self, name: str) -> Legend:
        return Legend(**self._legends.get(name, {}))

    @cached_property
    def _legends(self) -> dict[str, Any]:
        is_stored = "legends" in self._layout["arrays"]
        return json.loads(self._array("legends").tobytes()) if is_stored else {}

    def sample(self) -> Sample | None:
        arrays: dict[str, Any] = {
            part: self._array(part) if part in self._layout["arrays"] else None for part in _DESIGN
        }
        if replication := self._layout.get("replication"):
            scales = self._array("replicate_scales")
            source = np.empty((len(scales), self.rows))
            for number, weights in enumerate(source):
                weights[:] = self._array(f"replicate/{number}")
            arrays["replicates"] = Replicates(source=source, scales=scales, **replication)
        return None if arrays["weights"] is None else Sample(**arrays)

    def batches(self, imputed: Imputed, copies: int) -> Iterator[Values]:
        """The first `copies` (copies, rows), a few at a time."""
        number = 0
        while copies > 0:
            batch = self._array(f"{imputed}/{number}")[:copies]
            number, copies = number + 1, copies - len(batch)
            yield batch

    def copies(self) -> Iterator[tuple[Values, ...]]:
        """The imputed columns (rows,) of each copy in the files, in the manifest's order."""
        manifest = self.manifest
        columns = (self.batches(imputed, manifest.released) for imputed in manifest.imputed)
        return zip(*map(chain.from_iterable, columns), strict=True)

    def _array(self, name: str) -> NDArray[Any]:
        entry = self._layout["arrays"][name]
        packed = b"".join(self._parts[f"{name}/{piece}"] for piece in range(entry["pieces"]))
        plain = pa.decompress(packed, entry["bytes"], "zstd", asbytes=True)
        return np.asarray(np.load(io.BytesIO(plain), allow_pickle=False))

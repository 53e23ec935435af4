"""An imputation's row-level output as named parts: format 2.

"manifest" is JSON. The other parts are pieces, "NAME/0", "NAME/1" and so on, of arrays in numpy's
.npy format, compressed with zstd:

- "column/0", ...: the released columns, as doubles or as codes. "levels/0", ...: the UTF-8 of a
  JSON list of the texts that those codes stand for.
- "id" and "real": each row's number in the main survey, and its real count.
- "weights", "strata", "clusters", "drawn" and "fractions": the sampling design, if there is one.
- "corrected/0", "perturbed/0", ...: a batch of whole copies each.

Stored jobs outlive releases. A change of layout needs a new version, and a reader for each old one.
"""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilstat.errors import ConflictError
from veilstat.imputation.copies import Counts
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable
from veilstat.numerics.scaling import row_blocks
from veilstat.survey.sample import Sample
from veilstat_schemas.imputation import INDEX_COLUMNS

Imputed = Literal["corrected", "perturbed"]

VERSION = 2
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
    weights: str | None
    """The name of the weights' column."""
    skewness: dict[str, float] = field(default_factory=dict)
    """Of each group's corrected mean. Format 1 lacks it, and is otherwise the same."""

    @property
    def copies(self) -> int:
        return self.nests * self.copies_per_nest

    @property
    def imputed_names(self) -> list[str]:
        return [f"{self.count}_{imputed}" for imputed in self.imputed]

    def nest_of(self, copy: int) -> int:
        """Both count from 1. A perturbed count has no nests, so alone each copy is its own."""
        return (copy - 1) // self.copies_per_nest + 1 if "corrected" in self.imputed else copy


@dataclass(frozen=True)
class Frame:
    """The imputed rows, in the main survey's order. Each array is (rows,)."""

    ids: Ints
    columns: Mapping[str, Variable]
    real: Floats
    sample: Sample | None


def store(
    manifest: Manifest,
    frame: Frame,
    groups: Sequence[Ints],
    copies: Mapping[Imputed, Sequence[Counts]],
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
    put("real", frame.real)
    for part in _DESIGN:
        if (array := getattr(frame.sample, part, None)) is not None:
            put(part, array)
    batches = list(row_blocks(manifest.copies, max(1, _BATCH_CELLS // rows)))
    order = np.concatenate(groups).argsort(kind="stable")
    for imputed, by_group in copies.items():
        for number, batch in enumerate(batches):
            whole = np.concatenate([counts[batch] for counts in by_group], axis=1)
            whole = whole.astype(np.min_scalar_type(whole.max())).take(order, axis=1)
            put(f"{imputed}/{number}", whole)
    layout = {
        "version": VERSION,
        "imputation": asdict(manifest),
        "rows": rows,
        "columns": list(frame.columns),
        "batches": len(batches),
        "arrays": arrays,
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
        self.manifest = Manifest(**self._layout["imputation"])
        self.rows: int = self._layout["rows"]
        self.names: list[str] = self._layout["columns"]

    @property
    def header(self) -> list[str]:
        """The columns of the files."""
        return [*INDEX_COLUMNS, *self.names, *self.manifest.imputed_names]

    def ids(self) -> Ints:
        return self._array("id")

    def column(self, name: str) -> Variable:
        number = self.names.index(name)
        values = self._array(f"column/{number}")
        if f"levels/{number}" not in self._layout["arrays"]:
            return values
        return Categorical(values, tuple(json.loads(self._array(f"levels/{number}").tobytes())))

    def real(self) -> Floats:
        """NaN where it is missing. No file may hold it."""
        return self._array("real")

    def sample(self) -> Sample | None:
        arrays: dict[str, Any] = {
            part: self._array(part) if part in self._layout["arrays"] else None for part in _DESIGN
        }
        return None if arrays["weights"] is None else Sample(**arrays)

    def batches(self, imputed: Imputed) -> Iterator[Counts]:
        """(copies, rows), a few copies at a time."""
        return (self._array(f"{imputed}/{number}") for number in range(self._layout["batches"]))

    def copies(self) -> Iterator[tuple[Counts, ...]]:
        """Each copy's imputed columns (rows,), in the manifest's order."""
        for batch in zip(*map(self.batches, self.manifest.imputed), strict=True):
            yield from zip(*batch, strict=True)

    def _array(self, name: str) -> NDArray[Any]:
        entry = self._layout["arrays"][name]
        packed = b"".join(self._parts[f"{name}/{piece}"] for piece in range(entry["pieces"]))
        plain = pa.decompress(packed, entry["bytes"], "zstd", asbytes=True)
        return np.asarray(np.load(io.BytesIO(plain), allow_pickle=False))

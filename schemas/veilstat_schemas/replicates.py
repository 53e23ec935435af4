"""Replicate weights, which official surveys publish in place of their strata and clusters."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, StrictBool, Tag, field_validator, model_validator

from veilstat_schemas.base import ColumnName, Output, Strict, refuse
from veilstat_schemas.forms import (
    Form,
)

MAX_REPLICATES = 1000
Method = Literal["brr", "fay", "jk1", "jk2", "jkn", "successive_differences", "bootstrap", "other"]


class NumberedColumns(Strict):
    """Columns such as `repwt1` to `repwt80`."""

    form = Form("Numbered columns")
    prefix: Annotated[str, Field(min_length=1, max_length=200)]
    count: Annotated[int, Field(ge=2, le=MAX_REPLICATES, strict=True)]
    digits: Annotated[int, Field(ge=1, le=6, strict=True)] = 1
    """Numbers are padded with zeros to this width: 3 gives `repwt001`."""


class ReplicateWeights(Strict):
    """The variance is `scale` times the sum of `rscales` times the replicates' squared errors."""

    type: Annotated[
        Method,
        Form(
            hint="The survey's manual says which.",
            options={
                "brr": "Balanced repeated replication",
                "fay": "Fay's method",
                "jk1": "Jackknife, one cluster at a time (JK1)",
                "jk2": "Jackknife for pairs (JK2)",
                "jkn": "Jackknife within strata (JKn)",
            },
        ),
    ]
    """`jk1` drops one cluster at a time, `jkn` does so within strata, and `jk2` is for pairs."""
    columns: Annotated[
        Annotated[list[ColumnName], Field(min_length=2, max_length=MAX_REPLICATES), Tag("names")]
        | Annotated[NumberedColumns, Tag("NumberedColumns")],
        Discriminator(lambda value: "names" if isinstance(value, list) else "NumberedColumns"),
        Form(hint="Pick them, or give their common prefix and how many there are."),
    ]
    """Their names, or `{"prefix": "repwt", "count": 80}`."""
    rho: Annotated[float, Field(ge=0, le=0.99, strict=True)] | None = None
    """Fay's coefficient: the factor on the half that a replicate weights down."""
    scale: Annotated[float, Field(ge=1e-9, le=1e6, strict=True)] | None = None
    """In place of the type's own. `other` needs it."""
    rscales: Annotated[
        Annotated[
            list[Annotated[float, Field(ge=0, le=1e6, strict=True)]],
            Field(max_length=MAX_REPLICATES),
        ]
        | None,
        Form("Factor for each replicate"),
    ] = None
    """A factor for each replicate. `jkn` needs them: (n - 1)/n, for a stratum of n clusters."""
    mse: Annotated[StrictBool, Form("Mean squared error")] = False
    """Measure the replicates from the full sample's estimate, and not from their own mean."""
    combined: StrictBool = True
    """False where the columns are factors that multiply `weights`."""
    degrees_of_freedom: Annotated[int, Field(ge=1, le=10**6, strict=True)] | None = None
    """The producer's figure, in place of the replicate weights' rank less 1."""

    @property
    def names(self) -> list[str]:
        if isinstance(columns := self.columns, list):
            return columns
        return [f"{columns.prefix}{n:0{columns.digits}}" for n in range(1, columns.count + 1)]

    @property
    def scales(self) -> list[float]:
        """What multiplies each replicate's squared error."""
        count = len(self.names)
        own = {
            "brr": 1 / count,
            "fay": 1 / (count * (1 - (self.rho or 0)) ** 2),
            "jk1": (count - 1) / count,
            "successive_differences": 4 / count,
            "bootstrap": 1 / (count - 1),
        }
        scale = self.scale or own.get(self.type, 1.0)
        return [scale * each for each in self.rscales or [1.0] * count]

    @field_validator("columns", mode="before")
    @classmethod
    def _is_no_pattern(cls, columns: Any) -> Any:
        if isinstance(columns, str):
            remedy = 'List their names, or send {"prefix": "repwt", "count": 80}.'
            refuse("replicate_weights", "One text cannot name the replicates' columns.", remedy)
        return columns

    @model_validator(mode="after")
    def _has_what_its_type_needs(self) -> Self:
        count = len(self.names)
        needed = {"fay": "rho", "jkn": "rscales", "other": "scale"}.get(self.type)
        if needed and getattr(self, needed) is None:
            message = f"Replicate weights of the type `{self.type}` need `{needed}`."
            refuse("replicate_weights", message, "Take it from the survey's manual.", needed)
        if self.rho is not None and self.type != "fay":
            message = "Only Fay's replicate weights have a `rho`."
            refuse("replicate_weights", message, "Use the type `fay`, or leave it out.", "rho")
        if self.rscales is not None and (len(self.rscales) != count or not any(self.rscales)):
            message = f"`rscales` must have {count:,} numbers, and not all may be 0."
            refuse("replicate_weights", message, "Give one for each column, in order.", "rscales")
        if len(set(self.names)) < count:
            refuse("replicate_weights", "A column is named twice.", "Name each once.", "columns")
        return self


class ReplicatesSummary(Output):
    type: str
    count: int
    scale: float | None
    """What multiplies each replicate's squared error. Null where that differs between them."""
    mse: bool

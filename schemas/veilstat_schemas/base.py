"""What every schema is built from."""

import math
import secrets
from typing import Annotated, ClassVar, NoReturn

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError

from veilstat_schemas import describe_fields
from veilstat_schemas.forms import Form


class Strict(BaseModel):
    """Part of a request: unknown fields and NaN are refused, and errors never quote the input."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=describe_fields,
        defer_build=True,
    )
    form: ClassVar[Form]
    """Its marks. They are not inherited."""

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        described = handler(schema)
        if "form" in vars(cls):
            own = handler.resolve_ref_schema(described)
            own.update(cls.form.marked(own))
        return described


class Output(BaseModel):
    """Part of an answer. Stored results are read through these, so a new field needs a default."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=describe_fields, defer_build=True
    )


def refuse(code: str, message: str, remedy: str, *at: str | int) -> NoReturn:
    """Fail a validator. `at` leads from the value being validated to the part that is at fault."""
    raise PydanticCustomError(
        code, "{message} {remedy}", {"at": at, "remedy": remedy, "message": message}
    )


def json_pointer(*parts: str | int) -> str:
    """The RFC 6901 pointer to a field of a request."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in parts)


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Number = Annotated[float | None, AfterValidator(_finite_or_none)]
"""A figure in a result. The engines' NaN and infinity become null."""

Name = Annotated[str, Field(min_length=1, max_length=2000)]
"""A user's name for a column, question or group. Some platforms use a whole question as one."""

ColumnName = Annotated[Name, Form(holds="column")]
AnswerColumn = Annotated[Name, Form(holds="answers")]

Probability = Annotated[float, Field(ge=0, le=1, strict=True)]

Level = Annotated[
    float,
    Field(ge=0.5, le=0.9999, strict=True, description="The confidence level of intervals."),
    Form("Confidence level", ""),
]

Seed = Annotated[
    int, Field(ge=0, lt=2**53, strict=True, description="Makes the random draws repeatable.")
]


def choose_seed(seed: int | None) -> int:
    """The request's seed, or a fresh one that JavaScript and R can hold exactly."""
    return secrets.randbelow(2**53) if seed is None else seed


class Estimate(Output):
    """A quantity with its standard error and interval. Where one is null, a warning says why."""

    name: str
    estimate: Number
    se: Number
    lower: Number
    upper: Number


class KeyedEstimate(Estimate):
    """An estimate that says in fields what it is of. Results of 0.2.0 have null in them."""

    estimand: str | None = None
    """Such as "prevalence", "self_protection" or the name of a design's rate."""
    among: str | None = None
    """Whom it describes: "everybody", "carriers", "non_one_sayers" or "non_cheaters"."""
    question: str | None = None
    other_question: str | None = None
    """Of an odds ratio."""
    category: str | None = None
    """The true class, where there are more than two."""
    subgroup: str | None = None
    traits: int | None = None
    """Of a rate of self-protection that depends on it: the number of traits, or 1 for any."""


class Notice(Output):
    """Something that a reader must know, with a stable code and a message in plain words."""

    code: str
    message: str

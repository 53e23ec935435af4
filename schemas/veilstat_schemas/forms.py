"""What a form needs to know of a request beside its types. In JSON Schema it is `x-form`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Literal

from pydantic import GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

HOW_MANY = "How many?"
WHO = "Who?"
TOGETHER = "How do they go together?"
HOW_LARGE = "How large a sample?"
RELEASE = "Correct and release a variable"

SAMPLING = "Weights and sampling"
MODEL = "Model"

Holding = Literal[
    "column",
    "answers",
    "data",
    "dataset",
    "rows",
    "design",
    "meanings",
    "counts",
    "profile_counts",
]


@dataclass(frozen=True, eq=False)
class Form:
    """Marks a type or a field, inside `Annotated`, or a whole model, as its `form`.

    A mark never changes what is valid. A field without one is asked up front if it is required,
    and is otherwise folded away, under its own name and description.
    """

    label: str | None = None
    hint: str | None = None
    """For someone who writes no JSON, in place of the description. Of a design: what the
    respondent did."""
    step: int | None = None
    """Ask it up front, in this place. Of a model: its place among those to choose from."""
    section: str | None = None
    """The fold that it goes in."""
    rare: bool | None = None
    """Show it only where a request already has it."""
    holds: Holding | None = None
    """`answers` is a column of randomized answers, and `rows` is respondent data itself."""
    columns_of: str | None = None
    """The field with the data that its columns are in, if that is not the nearest."""
    codes_of: str | None = None
    """The field that names the column whose values its texts or keys are."""
    instead_of: str | None = None
    """The field that it is the alternative to. A form shows one of the two."""
    or_name: bool | None = None
    """Without data, its columns are mere names."""
    keys: str | None = None
    """Of a mapping: what its keys are."""
    options: Mapping[str, str] | None = None
    """Words for a choice's values."""
    question: str | None = None
    """Of an analysis: the question that it answers."""

    def marked(self, schema: JsonSchemaValue) -> JsonSchemaValue:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return schema | {"x-form": schema.get("x-form", {}) | given}

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return self.marked(handler(schema))

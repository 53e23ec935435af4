"""The list experiment, or item count technique."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, StrictInt, model_validator

from veilstat_schemas.base import AnswerColumn, ColumnName, Name, refuse
from veilstat_schemas.design_base import MAX_CATEGORIES, Discrete, Matrix, numbered
from veilstat_schemas.forms import Form

MAX_LONG_LISTS = 20

ControlItems = Annotated[int, Field(ge=1, le=MAX_CATEGORIES - 2, strict=True)]
Code = Name | StrictInt


def too_high(control_items: int, *, is_long: bool) -> tuple[str, str]:
    """The fault and the remedy, for a count above what its list allows."""
    fault = (
        f"a count above {control_items + is_long} on the {'long' if is_long else 'short'} list, "
        f"which has {control_items + is_long} items"
    )
    return fault, (
        "`control_items` is the length of the short list. Check it, and list a code for no answer "
        "in the data's `missing`. If the file's codes start at 1 for none, recode them in "
        "`mapping_by_column`."
    )


SWAPPED = (
    "a count that only the long list allows on the short list, and never on the long one,",
    "The arms seem swapped: group 1, or yes, must have had the long list. Name the arms in "
    "`short_list` and `long_list`.",
)


class ListExperiment(Discrete):
    """One random arm counts how many control items are true of them. The other's list also has the
    sensitive item. The response is that count."""

    form = Form("List experiment", "Said how many items on a list were true of them.", step=4)

    type: Literal["list"]
    control_items: Annotated[ControlItems, Form("Items on the short list", "")]
    """The number of items on the short list."""
    group: Annotated[
        ColumnName | None,
        Form("Arm", "The column that says who had which list: 1 or yes for the long one.", step=1),
    ] = None
    """The column of arms, where 1 or yes had the long list. Not needed with counts."""
    short_list: Annotated[Code | None, Form("Code of the short list", codes_of="group")] = None
    """With `long_list`, for arms that are not coded 0 and 1: the value of `group` for this one."""
    long_list: Annotated[
        Code | Annotated[list[Code], Field(min_length=1, max_length=MAX_LONG_LISTS)] | None,
        Form("Code of the long list", "Or one for each sensitive item.", codes_of="group"),
    ] = None
    """The value of `group` for the long list, or one for each of several sensitive items."""
    second_list: Annotated[ColumnName | None, Form("Counts on a second list")] = None
    """In a double list: the column of counts on the other list, which had the sensitive item for
    those whose first list was the short one."""
    second_control_items: Annotated[ControlItems | None, Form("Its control items")] = None
    """If the second list has another number of them."""
    direct: Annotated[AnswerColumn | None, Form("Answers to a direct question")] = None
    """The column of answers to a direct question on the same trait, to combine with the list."""
    careless_rates: Annotated[
        list[Annotated[float, Field(ge=0, le=0.5, strict=True)]],
        Field(max_length=10),
        Form("Shares of careless answers to try"),
    ] = Field(default=[0.03, 0.05, 0.1])
    """The shares who count carelessly to assume in a prevalence's `sensitivity`."""
    evasive_answer: Annotated[None, Form(rare=True)] = None

    @model_validator(mode="before")
    @classmethod
    def _has_a_length(cls, given: object) -> object:
        if isinstance(given, dict) and "control_items" not in given:
            refuse(
                "missing",
                "The design does not say how many items the short list has.",
                "Give that number. The answers cannot show it, as nobody need have counted all.",
                "control_items",
            )
        return given

    def matrices(self) -> dict[str, Matrix]:
        """They depend on how the control items are spread, which is not known."""
        return {}

    @property
    def group_names(self) -> list[str]:
        """The short list first."""
        if self.long_list is None:
            return ["0", "1"]
        long = self.long_list if isinstance(self.long_list, list) else [self.long_list]
        return list(map(str, [self.short_list, *long]))

    @property
    def answer_names(self) -> tuple[str, ...]:
        return numbered(self.control_items + 2)

    @property
    def has_several_items(self) -> bool:
        return len(self.group_names) > 2

    def columns(self) -> dict[str, str]:
        fields = {"group": self.group, "second_list": self.second_list, "direct": self.direct}
        return {field: name for field, name in fields.items() if name is not None}

    def check_counts(self, counts: Mapping[str, Mapping[str, int]]) -> None:
        """In the validator of a request that has `counts` by arm."""
        for field in self.columns().keys() - {"group"}:
            refuse(
                "needs_rows",
                f"`{field}` names a column, and `counts` has none.",
                "Send `data`. A table with a row for each combination takes `count_column`.",
                "design",
                field,
            )
        top = str(self.control_items + 1)
        is_swapped = not any(counts.get(arm, {}).get(top) for arm in self.group_names[1:])
        for place, arm in enumerate(self.group_names):
            for count, people in counts.get(arm, {}).items():
                if people and count.isdecimal() and float(count) > self.control_items + (place > 0):
                    fault, remedy = too_high(self.control_items, is_long=place > 0)
                    code = "count_too_high"
                    if count == top and is_swapped:
                        code, (fault, remedy) = "arms_swapped", SWAPPED
                    refuse(code, f"There is {fault.rstrip(',')}.", remedy, "counts", arm, count)

    def _natural_evasive(self) -> None:
        return None

    def _check_information(self) -> None:
        if (self.short_list is None) != (self.long_list is None):
            field = "short_list" if self.short_list is None else "long_list"
            refuse("design_groups", "Only one arm is named.", "Name both, or neither.", field)
        if len({name.casefold() for name in self.group_names}) < len(self.group_names):
            refuse("design_groups", "Two arms have one code.", "Give each its own.", "long_list")
        for field in self.columns().keys() - {"group"} if self.has_several_items else ():
            refuse(
                "design_groups",
                f"`{field}` is about one sensitive item, and the design has several.",
                "Analyse that item by itself: keep its arm and the short list with `where`.",
                field,
            )
        if len(set(self.columns().values())) < len(self.columns()):
            refuse("repeated_column", "The design names a column twice.", "Name each once.")
        if self.second_control_items and not self.second_list:
            remedy = "Name its column, or leave out `second_control_items`."
            refuse("design_groups", "There is no second list.", remedy, "second_list")

"""A list experiment that is yet to be fielded, and what its plan has beside any other's."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from veilstat_schemas.base import Number, Output, Strict, refuse
from veilstat_schemas.design_base import MAX_CATEGORIES
from veilstat_schemas.designs_list import ControlItems
from veilstat_schemas.forms import Form

LEAST_VARIANCE = 0.01

_Share = Annotated[float, Field(ge=0.001, le=0.999, strict=True)]
_People = Annotated[float, Field(ge=0, le=1e9, strict=True)]
_Correlation = Annotated[float, Field(ge=-0.95, le=0.95, strict=True)]
_KNOWN = ("control_prevalences", "control_distribution", "control_variance")
_PAIR = re.compile(r"([0-9]{1,2}):([0-9]{1,2})")


class PlannedList(Strict):
    """A list experiment with two equal arms. Describe its control items in one of three ways."""

    form = Form("List experiment", "Will say how many items on a list are true of them.", step=4)
    type: Literal["list"]
    control_items: Annotated[ControlItems, Form("Items on the short list", step=1)]
    """The harmless items on a list."""
    control_prevalences: Annotated[
        list[_Share] | None,
        Field(max_length=MAX_CATEGORIES),
        Form(
            "Share who hold each control item",
            "Or give a pilot's counts, or the count's variance.",
            step=2,
        ),
    ] = None
    """The share who hold each item."""
    control_correlation: Annotated[
        _Correlation | None,
        Form("Correlation of the control items", "Tetrachoric. 0 if they are unrelated.", step=3),
    ] = None
    """With `control_prevalences`: the tetrachoric correlation of any two items."""
    pair_correlations: Annotated[
        dict[Annotated[str, Field(max_length=20)], _Correlation],
        Field(max_length=MAX_CATEGORIES**2),
        Form("Pairs with another correlation", keys="Items, such as 1:2"),
    ] = Field(default={})
    """Pairs that differ from `control_correlation`, by their places from 1: `{"1:2": -0.6}`."""
    control_distribution: Annotated[
        list[_People] | None,
        Field(max_length=MAX_CATEGORIES),
        Form("A pilot's counts", "How many people counted 0, 1, 2 and so on of the control items."),
    ] = None
    """The people, or their shares, who counted 0, 1, 2... control items in a pilot."""
    control_variance: Annotated[
        Annotated[float, Field(ge=LEAST_VARIANCE, strict=True)] | None,
        Form("Variance of the control count"),
    ] = None
    """Of the count. It gives the precision, but not who is exposed."""
    double: Annotated[StrictBool, Form("Double list", step=4)] = False
    """Everybody counts two lists with controls alike, and each arm has the item on one of them."""
    list_correlation: Annotated[_Correlation, Form("Correlation of the two lists' counts")] = 0.0
    """Of a double list's two control counts. A positive one saves respondents."""

    @property
    def pairs(self) -> dict[tuple[int, int], float]:
        """`pair_correlations`, by the items' places from 0."""
        pairs: dict[tuple[int, int], float] = {}
        for key, correlation in self.pair_correlations.items():
            found = _PAIR.fullmatch(key)
            first, second = sorted(int(each) - 1 for each in found.groups()) if found else (0, 0)
            if not 0 <= first < second < self.control_items or (first, second) in pairs:
                remedy = 'Name each pair once, by two places from 1, such as "1:2".'
                _refuse("This is not a new pair of the items.", remedy, "pair_correlations", key)
            pairs[first, second] = correlation
        return pairs

    @model_validator(mode="after")
    def _described_once(self) -> Self:
        given = [name for name in _KNOWN if getattr(self, name) is not None]
        if len(given) != 1:
            _refuse(
                "A list's precision depends on how much the count of its control items varies.",
                "Give just one of `control_prevalences`, a pilot's `control_distribution` and "
                "`control_variance`.",
                given[-1] if given else _KNOWN[0],
            )
        if self.list_correlation and not self.double:
            _refuse("A single list has no second count.", "Set `double`.", "list_correlation")
        self._check_items()
        self._check_count()
        return self

    def _check_items(self) -> None:
        if self.control_prevalences is None:
            for name in ("control_correlation", "pair_correlations"):
                if getattr(self, name):
                    _refuse("This goes with `control_prevalences`.", "Leave it out.", name)
        elif len(self.control_prevalences) != self.control_items:
            message = "There are not as many shares as `control_items`."
            _refuse(message, "Give one for each item.", "control_prevalences")
        elif not self.pairs and self.control_correlation is None and self.control_items > 1:
            _refuse(
                "Control items that go together need a larger sample: at a correlation of 0.4, "
                "about half as large again.",
                "Give the correlation that you expect, or 0 for unrelated items.",
                "control_correlation",
            )

    def _check_count(self) -> None:
        items, people = self.control_items, self.control_distribution
        if people is not None and len(people) != items + 1:
            remedy = f"Give {items + 1} numbers, for the counts from 0 to {items}."
            _refuse("This does not match `control_items`.", remedy, "control_distribution")
        if people is not None and max(people) >= (1 - LEAST_VARIANCE) * sum(people):
            message = "All but everybody has one count, so the list would hide nothing."
            _refuse(message, "Choose control items on which people differ.", "control_distribution")
        if (self.control_variance or 0) > items**2 / 4:
            message = f"A count from 0 to {items} has a variance of at most {items**2 / 4:g}."
            _refuse(message, "Check it, and `control_items`.", "control_variance")


def _refuse(message: str, remedy: str, *at: str) -> None:
    refuse("list_controls", message, remedy, *at)


class ListFigures(Output):
    """All but the variance are null where only that was given."""

    double: bool
    control_variance: float
    control_distribution: list[float] | None
    """The chance of each count of control items, from 0."""
    long_list_exposed: Number
    """The share of all who count a long list whose count proves that they have the trait."""
    epsilon_between_the_ends: Number
    """ε among the long list's counts that prove nothing, each taken by itself."""

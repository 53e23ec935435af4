"""The sensitive variable: its type, and its values as numbers in either survey."""

from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses.imputation.columns import legend_of
from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Categorical, Floats
from veilstat.releases.legend import Legend
from veilstat.tables.names import quoted
from veilstat.tables.table import Table
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.imputation_result import VariableType

SPECIAL_CODES = (989, 999)
PILE_OF_CODES = 5
LARGEST_COUNT = 1_000_000
LARGEST_VALUE = 1e15
_BELOW_THE_CODES = 900


@dataclass(frozen=True)
class Scale:
    """What the variable's numbers stand for."""

    type: VariableType
    legend: Legend
    """Its `texts` are the categories, if it has any."""

    @property
    def is_count(self) -> bool:
        return self.type == "count"

    @property
    def has_categories(self) -> bool:
        return self.type in ("binary", "ordered")

    @property
    def limits(self) -> tuple[float, float]:
        """Of a mean."""
        if self.legend.texts:
            return self.legend.texts[0][0], self.legend.texts[-1][0]
        return {"count": (0, np.inf), "binary": (0, 1)}.get(self.type, (-np.inf, np.inf))

    def admitting(self, values: Floats) -> "Scale":
        """The narrowest type that holds these further numbers too."""
        if self.legend.texts:
            return self
        order: list[VariableType] = ["binary", "count", "continuous"]
        return replace(self, type=max(self.type, _type_of(values), key=order.index))


def read_variable(table: Table, request: ImputationRequest) -> tuple[Floats, Scale]:
    """The main survey's values (rows,), with NaN where they are missing."""
    name = request.reported_name
    label = Legend(table.labelling(name).label)
    if request.levels:
        first = 0 if len(request.levels) == 2 else 1
        scale = _of_categories(dict(enumerate(request.levels, first)), label)
        return read_like(table, name, scale, request), scale
    column = _numbers(table, name, request) if request.count else table.variable(name)
    if isinstance(column, Categorical):
        scale = _of_categories(_ordered_levels(table, name, column), label)
        codes = np.array([*(code for code, _ in scale.legend.texts), np.nan])
        return codes[column.codes], scale
    legend = label if request.count else legend_of(table, name, column)
    if len(legend.texts) < 2:
        legend = replace(legend, texts=(), codes=())
    values = column if legend.texts else _numbers(table, name, request)
    return values, Scale(_type_of(column), legend)


def read_like(table: Table, name: str, scale: Scale, request: ImputationRequest) -> Floats:
    """(rows,) of another column or survey, on the same scale."""
    if not scale.legend.texts:
        return _numbers(table, name, request)
    if scale.type == "binary" and not request.levels:
        column, codes = table.variable(name), [code for code, _ in scale.legend.texts]
        if not isinstance(column, Categorical) and np.isin(column[~np.isnan(column)], codes).all():
            return column
    codes, labels = map(list, zip(*scale.legend.texts, strict=True))
    remedy = "Spell the categories alike everywhere, and list them all in `levels`, lowest first."
    return np.array([*codes, np.nan])[table.places(name, labels, "unknown_category", remedy)]


def _type_of(values: Floats) -> VariableType:
    known = values[~np.isnan(values)]
    if (known < 0).any() or (known != np.round(known)).any():
        return "continuous"
    return "count" if (known > 1).any() else "binary"


def _of_categories(labels: dict[float, str] | dict[int, str], legend: Legend) -> Scale:
    pairs = [(float(code), label) for code, label in labels.items()]
    legend = replace(legend, texts=pairs, value_labels=pairs)
    return Scale("binary" if len(pairs) <= 2 else "ordered", legend)


def _ordered_levels(table: Table, name: str, column: Categorical) -> dict[float, str]:
    """By the file's own codes. Two texts have no order to get wrong, and become 0 and 1."""
    codes = table.labelling(name).codes
    if codes is None and len(column.levels) > 2:
        raise InputError(
            "unordered_categories",
            f"Column {quoted([name])} holds texts, and their order is not known.",
            "List them in `levels`, from lowest to highest. Categories with no order cannot be "
            "imputed as one variable.",
            table.pointer(name),
        )
    return dict(zip(codes or (0.0, 1.0), column.levels, strict=False))


def _numbers(table: Table, name: str, request: ImputationRequest) -> Floats:
    if request.count or request.is_parametric:
        counts = table.counts(name)
        values, largest = np.where(counts < 0, np.nan, counts), float(LARGEST_COUNT)
    else:
        values, largest = table.numbers(name), LARGEST_VALUE
    table.refuse_rows(
        name,
        np.abs(values) > largest,
        "count_too_large",
        f"a value beyond {largest:,.0f}",
        "Correct it, or list what means no answer in the data's `missing`.",
    )
    return values


def refuse_special_codes(table: Table, name: str, values: Floats, survey: str) -> None:
    """Even one 999 among 500 counts adds 2 to their mean.

    They are no codes if as many values lie just under them. A few, which chance can put there, are
    none either if as many lie above them.
    """
    low, high = SPECIAL_CODES
    suspect: Bools = (values >= low) & (values <= high)
    neighbours = (values >= _BELOW_THE_CODES) & (values < low)
    if suspect.sum() < PILE_OF_CODES:
        neighbours |= values > high
    if suspect.sum() > neighbours.sum():
        table.refuse_rows(
            name,
            suspect,
            "special_codes",
            f"likely special codes, from {low} to {high}, in the {survey} survey,",
            f'Declare [{{"min": {low}, "max": {high}}}] for the column in the `missing_by_column` '
            f"of `{survey}`, or set `confirm_counts` if they are counts.",
        )

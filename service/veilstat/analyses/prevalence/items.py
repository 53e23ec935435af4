"""One result from those of the request's items, each of which was fitted by itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from veilstat.errors import InputError
from veilstat.inference.tests import holm
from veilstat.tables.description import LEAST_PEOPLE
from veilstat.tables.names import quoted
from veilstat_schemas.base import Notice
from veilstat_schemas.prevalence import Item, PrevalenceResult

_LISTS = (
    *("prevalence", "moment", "nuisance", "among_non_cheaters", "totals", "subgroups"),
    *("differences", "homogeneity", "tests", "answers", "uncorrected", "list_experiment"),
)


def joined(results: dict[str, PrevalenceResult], **of_all: Any) -> PrevalenceResult:
    """Of results by item. `of_all` holds the fields that describe those who answered any."""
    parts = list(results.values())
    fields: dict[str, Any] = {
        name: [each for part in parts for each in getattr(part, name)] for name in _LISTS
    }
    fields["sensitivity"] = [
        same[0].model_copy(update={"prevalence": [x for at in same for x in at.prevalence]})
        for same in zip(*(part.sensitivity for part in parts), strict=True)
    ]
    own = Item.model_fields.keys() - {"question"}
    fields |= {
        "items": [
            Item(question=item, **{name: getattr(part, name) for name in own})
            for item, part in results.items()
        ],
        "log_likelihood": None,
        "boundary": any(part.boundary for part in parts),
        "interval_method": "; or ".join(dict.fromkeys(part.interval_method for part in parts)),
        "reference": next((part.reference for part in parts if _has_reference(part)), None)
        or parts[0].reference,
        "warnings": _warnings(results),
    }
    return parts[0].model_copy(update=fields | of_all)


def _warnings(results: dict[str, PrevalenceResult]) -> list[Notice]:
    """Each once, with the items that it is about unless those are all."""
    about: dict[Notice, list[str]] = {}
    for item, result in results.items():
        for warning in dict.fromkeys(result.warnings):
            about.setdefault(warning, []).append(item)
    return [
        warning
        if len(items) == len(results)
        else warning.model_copy(update={"message": f"For {quoted(items)}: {warning.message}"})
        for warning, items in about.items()
    ]


def _has_reference(result: PrevalenceResult) -> bool:
    return any(each.levels[result.compared or ""] == result.reference for each in result.subgroups)


def check_reference(results: Sequence[PrevalenceResult]) -> None:
    """A level that is too rare to name gets the same answer as one that nobody has."""
    if results[0].reference is not None and not any(map(_has_reference, results)):
        column = results[0].compared or ""
        levels = dict.fromkeys(x.levels[column] for each in results for x in each.subgroups)
        raise InputError(
            "unknown_reference",
            f"No subgroup of {LEAST_PEOPLE} or more people has the reference as its level of "
            f"{quoted([column])}.",
            f"Choose one of {quoted(list(levels))}, or for another column of `by` send "
            '{"COLUMN": "LEVEL"}.',
            "/reference",
        )


def with_holm(result: PrevalenceResult) -> PrevalenceResult:
    if not result.differences:
        return result
    adjusted = holm(np.array([each.p_value for each in result.differences], float)).tolist()
    differences = [
        each if each.p_value is None else each.model_copy(update={"p_holm": p_value})
        for each, p_value in zip(result.differences, adjusted, strict=True)
    ]
    return result.model_copy(update={"differences": differences})

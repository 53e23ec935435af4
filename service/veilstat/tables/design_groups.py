"""Refusing a recode that would give one group's answers the design of another."""

import numpy as np

from veilstat.errors import InputError
from veilstat.tables.column import cell_name
from veilstat.tables.names import Names, quoted
from veilstat.tables.values import Values, number_of
from veilstat_schemas.analysis import Input
from veilstat_schemas.base import json_pointer
from veilstat_schemas.design_base import Discrete


def refuse_merged_groups(input: Input, names: Names) -> None:
    """Such a recode sends a group that the design names to another, and none to it."""
    mappings = input.data.mapping_by_column
    for _, design in input.questions if mappings else ():
        group = design.columns().get("group")
        for name, mapping in mappings.items():
            if not group or names.find(name) != names.find(group):
                continue
            groups = list(design.matrices())
            old, new = (
                _places(list(x), groups) for x in (mapping, map(cell_name, mapping.values()))
            )
            for code, left, joined in zip(mapping, old, new, strict=True):
                if min(left, joined) < 0 or left in new:
                    continue
                if _device(design, groups[left]) != _device(design, groups[joined]):
                    raise InputError(
                        "design_groups_merged",
                        f"This recodes the design's group {quoted([groups[left]])} as "
                        f"{quoted([groups[joined]])}, whose probabilities differ, so its answers "
                        "would be read under the wrong design.",
                        "Leave the group column as it is. For a predictor or `by`, make a recoded "
                        "copy with `recode` in the data's `derive`.",
                        input.pointer + json_pointer("mapping_by_column", name, code),
                    )


def _places(codes: list[str], groups: list[str]) -> list[int]:
    """Of each code among the groups, matched as a cell would be, or -1."""
    numbers, texts = np.array([number_of(code) for code in codes]), np.array(codes, object)
    places: list[int] = (
        Values(None, numbers, texts, np.full(len(codes), "", object)).find(groups).tolist()
    )
    return places


def _device(design: Discrete, group: str) -> object:
    return design.matrices()[group], design.nuisance and design.nuisance_matrices()[group]

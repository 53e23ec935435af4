"""From a request's design and its table to arrays, and back to the result's echo."""

import math
from dataclasses import replace

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import renumber
from veilstat.randomized.designs import RATES, Nuisance, Responses, Scrambling, Transitions
from veilstat.tables.rows import RowTally
from veilstat.tables.table import Table
from veilstat_schemas.design_base import LEAST_CONTRAST, MAX_GROUPS, GroupMatrix
from veilstat_schemas.designs import (
    AnchoredCrosswise,
    DesignEcho,
    Discrete,
    Grouped,
    ListExperiment,
    PerRow,
    Scrambled,
    Scrambler,
)
from veilstat_schemas.designs_single import Kuk

_LARGEST_AMOUNT = 1e50
"""A variance of products takes fourth powers, which must not overflow."""


def transitions_of(design: Discrete) -> Transitions:
    """The arrays of any design but `per_row`, with groups in the order of `design.matrices()`."""
    matrices = np.array(list(design.matrices().values()))
    nuisance = None
    if design.nuisance is not None:
        shift = np.array(list(design.nuisance_matrices().values())) - matrices
        nuisance = Nuisance(RATES[design.nuisance], shift)
    return Transitions(matrices, design.evasive, nuisance, counted=isinstance(design, Kuk))


def scrambling_of(design: Scrambled) -> Scrambling:
    shares = np.array([design.p_true_amount, design.p_scrambled, design.p_replaced])
    true, scrambled, replaced = (shares / shares.sum()).tolist()
    multiplier, addend = design.multiplier, design.addend
    replacement = design.replacement or Scrambler(mean=0.0, sd=0.0)

    def mean_square(number: Scrambler) -> float:
        return number.mean**2 + number.sd**2

    return Scrambling(
        slope=true + scrambled * multiplier.mean,
        offset=scrambled * addend.mean + replaced * replacement.mean,
        square=(
            true + scrambled * mean_square(multiplier),
            2 * scrambled * multiplier.mean * addend.mean,
            scrambled * mean_square(addend) + replaced * mean_square(replacement),
        ),
    )


def read_groups(table: Table, design: Discrete) -> tuple[Transitions, Ints]:
    """The design's arrays, and each row's group (rows,), which is -1 where it is missing."""
    if isinstance(design, PerRow):
        return _read_probabilities(table, design)
    if isinstance(design, Grouped) and design.group is not None:
        remedy = (
            "Name every group in the design. To leave a group out, list the others in the "
            "data's `where`."
        )
        groups = table.places(design.group, list(design.matrices()), "unknown_group", remedy)
        return transitions_of(design), groups
    return transitions_of(design), np.zeros(table.rows, np.intp)


def read_responses(
    table: Table, design: Discrete, response: str | list[str], tally: RowTally | None = None
) -> Responses:
    """Every row's group and answer. Rows that lack either are dropped from `tally`."""
    if isinstance(response, str):
        names, answers = [response], table.answers(response, design.answer_names)
    else:
        digits = np.array([table.yes_no(name) for name in response], np.intp)
        profiles = 2 ** np.arange(len(digits))[::-1] @ digits
        names, answers = response, np.where((digits < 0).any(axis=0), -1, profiles)
    responses = Responses(*read_groups(table, design), answers.astype(np.intp))
    if isinstance(design, AnchoredCrosswise) and design.anchor is not None:
        anchors = table.yes_no(design.anchor).astype(np.intp)
        responses = replace(responses, groups=np.minimum(anchors, 0), anchors=anchors)
    if tally is not None:
        tally.drop(answers < 0, "missing " + " or ".join(names))
        if columns := design.columns().values():
            tally.drop(responses.groups < 0, "missing " + " or ".join(columns))

    possible = responses.transitions.possible()
    if not possible.all():
        table.refuse_rows(
            names[0],
            responses.given & ~possible[responses.groups, answers],
            "impossible_answer",
            "an answer that the design never gives",
            "Check the answers' coding and the design's probabilities.",
        )
    return responses


def read_amounts(table: Table, column: str, tally: RowTally) -> Floats:
    """Every row's number. Rows that lack one are dropped from `tally`."""
    amounts = table.numbers(column)
    table.refuse_rows(
        column,
        np.abs(amounts) > _LARGEST_AMOUNT,
        "number_too_large",
        "a number beyond 1e50",
        "Rescale the column, or list what means no answer in the data's `missing`.",
    )
    tally.drop_missing({column: amounts})
    return amounts


def group_names(design: Discrete, transitions: Transitions) -> list[str]:
    """Groups by row are numbered from 1, and have no names if there are too many to list."""
    numbers = range(1, transitions.groups + 1) if transitions.groups <= MAX_GROUPS else []
    return list(design.matrices()) or [str(number) for number in numbers]


def echo(
    design: Discrete | Scrambled, transitions: Transitions | None = None, rate: float = 0.0
) -> DesignEcho:
    """The design for a result, at an estimated nuisance `rate`. `per_row` needs `transitions`.

    A rate without an estimate is shown at a half.
    """
    if isinstance(design, Scrambled):
        return DesignEcho(type=design.type, answers=[], classes=[], matrices=[])
    if isinstance(design, ListExperiment):
        answers, classes = list(design.answer_names), list(design.class_names)
        return DesignEcho(type=design.type, answers=answers, classes=classes, matrices=[])
    transitions = transitions or transitions_of(design)
    names = group_names(design, transitions)
    matrices = transitions.at(0.5 if math.isnan(rate) else rate).matrices[: len(names)]
    return DesignEcho(
        type=design.model_dump(include={"type"})["type"],
        answers=list(design.answer_names),
        classes=list(design.class_names),
        matrices=[
            GroupMatrix(group=name, matrix=matrix)
            for name, matrix in zip(names, matrices.round(12).tolist(), strict=True)
        ],
        nuisance=design.nuisance,
        evasive_answer=design.evasive,
    )


def _read_probability(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    table.refuse_rows(
        column,
        (values < 0) | (values > 1),
        "design_impossible",
        "a probability outside 0 to 1",
        "Give probabilities as shares, such as 0.25 and not 25.",
    )
    return values


def _read_probabilities(table: Table, design: PerRow) -> tuple[Transitions, Ints]:
    """Rows with the same pair of probabilities form a group."""
    if_no = _read_probability(table, design.p_yes_if_no)
    if_yes = _read_probability(table, design.p_yes_if_yes)
    table.refuse_rows(
        design.p_yes_if_no,
        np.abs(if_yes - if_no) < LEAST_CONTRAST,
        "design_uninformative",
        "the same probability as `p_yes_if_yes`",
        "Such an answer says nothing of the trait. Correct those rows, or leave them empty.",
    )
    known = ~np.isnan(if_no + if_yes)
    (lows, low), (highs, high) = (
        np.unique(values[known], return_inverse=True) for values in (if_no, if_yes)
    )
    groups = np.full(table.rows, -1)
    groups[known], pairs = renumber(low * len(highs) + high)
    yes = np.column_stack([lows[pairs // len(highs)], highs[pairs % len(highs)]])
    transitions = Transitions(np.stack([1 - yes, yes], axis=1), design.evasive)
    return (transitions.with_one_sayers() if design.one_sayers else transitions), groups

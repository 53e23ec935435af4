"""From a request's counts or rows to a frequency table for the log-linear engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses.designs import read_groups, transitions_of
from veilstat.analyses.sampling import read_sample
from veilstat.errors import InputError
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import distinct_rows
from veilstat.randomized.designs import Transitions
from veilstat.randomized.loglinear.layout import SKIPPED, Layout
from veilstat.randomized.loglinear.weighting import Weighting
from veilstat.tables.table import Table
from veilstat_schemas.data import RowCount
from veilstat_schemas.designs import Discrete, Grouped, PerRow
from veilstat_schemas.loglinear_table import MAX_RESPONDENTS, SKIP, ProfileTable
from veilstat_schemas.sampling import Sampling


@dataclass(frozen=True)
class Frequencies:
    pointer: str
    """Where the table stands in the request."""
    questions: Sequence[str]
    designs: Sequence[Discrete]
    transitions: Sequence[Transitions]
    zeros: Sequence[str]
    layout: Layout
    """The profiles that somebody gave."""
    counts: Floats
    """(rows of the layout,). With weights, they sum to the number of respondents."""
    rows: RowCount | None = None
    weighting: Weighting | None = None

    @property
    def n(self) -> int:
        return round(float(self.counts.sum()))


@dataclass(frozen=True)
class _Rows:
    """Each question's design, and its group and answer in each row."""

    transitions: Sequence[Transitions]
    groups: Sequence[Ints]
    answers: Sequence[Ints]
    people: Floats
    """(rows,): how many each row stands for."""
    tally: RowCount | None = None


def tabulate(
    source: ProfileTable, table: Table | None, pointer: str = "", drop_skipped: bool = False
) -> Frequencies:
    """The table at `pointer` in a request. `table` holds its `data`, if it has any."""
    weighting = None
    if table is None:
        rows = _from_counts(source, drop_skipped)
        sample = None
    else:
        rows, tally = _from_data(source, table), table.tally()
        for design, groups, answers in zip(source.designs, rows.groups, rows.answers, strict=True):
            columns = " or ".join(design.columns().values())
            tally.drop((groups < 0) & (answers != SKIPPED), f"missing {columns}")
        if drop_skipped:
            tally.drop_missing(dict(zip(source.names, rows.answers, strict=True)))
        tally.drop(np.max(rows.answers, axis=0) == SKIPPED, "no question answered")
        sample = read_sample(table, source, tally) if isinstance(source, Sampling) else None
        rows = _kept(replace(rows, tally=tally.count()), tally.kept)

    if not 0 < rows.people.sum() <= MAX_RESPONDENTS:
        raise InputError(
            "too_many_respondents" if rows.people.any() else "empty_table",
            f"The counts that are used must add up to between 1 and {MAX_RESPONDENTS:,}.",
            "Check the counts.",
            f"{pointer}/{'counts' if table is None else 'count_column'}",
        )
    rows = _kept(rows, rows.people > 0)
    layout, places = Layout.of(rows.groups, rows.answers)
    if sample is not None:
        weighting = Weighting(sample.normalised(), places)
    people = rows.people if weighting is None else weighting.sample.weights
    transitions = [*map(_with_evasive, source.designs, rows.transitions, source.evasive_answers)]
    return Frequencies(
        pointer,
        source.names,
        source.designs,
        transitions,
        source.structural_zeros,
        layout,
        np.bincount(places, people).astype(float),
        rows.tally,
        weighting,
    )


def _with_evasive(design: Discrete, arrays: Transitions, answer: int | None) -> Transitions:
    """Under probabilities by row the evasive answer is 0 by default, if it is safe in every row."""
    if answer is None and isinstance(design, PerRow):
        answer = 0 if (arrays.matrices[:, 0, 0] > arrays.matrices[:, 0, 1]).all() else None
    return replace(arrays, evasive_answer=answer)


def _kept(rows: _Rows, kept: np.ndarray) -> _Rows:
    if kept.all():
        return rows
    groups, answers = [each[kept] for each in rows.groups], [each[kept] for each in rows.answers]
    return replace(rows, groups=groups, answers=answers, people=rows.people[kept])


def _digits(profiles: Sequence[str], questions: int) -> Ints:
    """(questions, profiles): the answers in profiles such as "01?0"."""
    characters = np.frombuffer("".join(profiles).encode(), np.int8).reshape(-1, questions).T
    return np.where(characters == ord(SKIP), SKIPPED, characters - ord("0"))


def _from_counts(source: ProfileTable, drop_skipped: bool) -> _Rows:
    tables, designs = source.count_tables, source.designs
    answers = _digits([profile for table in tables.values() for profile in table], len(designs))
    people = np.array([count for table in tables.values() for count in table.values()], float)
    lengths = [len(table) for table in tables.values()]
    groups = [
        np.repeat([[*design.matrices()].index(str(name)) for name in tables], lengths)
        if isinstance(design, Grouped)
        else np.zeros(len(people), np.intp)
        for design in designs
    ]
    if drop_skipped:
        people *= (answers != SKIPPED).all(axis=0)
    return _Rows([transitions_of(design) for design in designs], groups, list(answers), people)


def _from_data(source: ProfileTable, table: Table) -> _Rows:
    designs = source.designs
    # One design for all questions is read once.
    read = {id(design): design for design in designs}
    grouped = {key: read_groups(table, design) for key, design in read.items()}
    transitions, groups = zip(*(grouped[id(design)] for design in designs), strict=True)
    if source.profile_column is None:
        answers = [
            table.answers(name, design.answer_names)
            for name, design in zip(source.names, designs, strict=True)
        ]
    else:
        answers = _from_profiles(source.profile_column, designs, table)
    people = np.ones(table.rows)
    if source.count_column is not None:
        people = table.frequencies(source.count_column).astype(float)
        if source.profile_column is not None:
            _refuse_repeats(table, source.profile_column, groups, answers)
    return _Rows(transitions, groups, answers, people)


def _from_profiles(column: str, designs: Sequence[Discrete], table: Table) -> list[Ints]:
    profiles = table.profiles(column, len(designs))
    by_level = _digits([*profiles.levels, SKIP * len(designs)], len(designs))
    sizes = np.array([len(design.answer_names) for design in designs])
    unknown = np.asarray((by_level >= sizes[:, None]).any(axis=0))
    table.refuse_rows(
        column,
        unknown[profiles.codes],
        "invalid_profile",
        "a profile with a digit that is no answer of its question",
        "Write 1 for yes and 0 for no, or each category's number from 0.",
    )
    return list(by_level[:, profiles.codes])


def _refuse_repeats(
    table: Table, column: str, groups: Sequence[Ints], answers: Sequence[Ints]
) -> None:
    """Two rows for one profile usually belong to two tables, which must not be added unawares."""
    numbers = distinct_rows([*groups, *answers], table.rows)[0]
    repeat = answers[0] != SKIPPED
    repeat[np.unique(numbers, return_index=True)[1]] = False
    remedy = "Give each profile one row, and send separate tables separately."
    table.refuse_rows(column, repeat, "repeated_profile", "the profile of an earlier row", remedy)

"""From a request's counts or rows to a frequency table for the log-linear engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.analyses.designs import read_groups, transitions_of
from veilstat.analyses.respondents import Respondents, read_respondents
from veilstat.errors import InputError
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import distinct_rows
from veilstat.randomized.designs import Responses, Transitions
from veilstat.randomized.loglinear.layout import SKIPPED, Layout
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.survey.variance import Domains
from veilstat.tables.table import Table
from veilstat_schemas.designs import Discrete, Grouped, PerRow
from veilstat_schemas.loglinear_table import SKIP, ProfileTable


@dataclass(frozen=True)
class Frequencies:
    """How many gave each profile of answers. Make one with `of`."""

    questions: Sequence[str]
    designs: Sequence[Discrete]
    responses: Sequence[Responses]
    """To each question, by entry of `people`."""
    people: Respondents
    layout: Layout
    """The profiles that somebody gave."""
    counts: Floats
    """(rows of the layout,). With weights, they sum to the number of respondents."""
    sampled: Domains | None
    zeros: Sequence[str] = ()
    pointer: str = ""
    """Where the table stands in the request."""

    @classmethod
    def of(
        cls,
        questions: Sequence[str],
        designs: Sequence[Discrete],
        responses: Sequence[Responses],
        people: Respondents,
    ) -> "Frequencies":
        answers = [np.where(each.given, each.answers, SKIPPED) for each in responses]
        layout, places = Layout.of([each.groups for each in responses], answers)
        sampled = Domains.whole(people.sample, places, layout.rows) if people.sample else None
        counts = (
            sampled.counts if sampled else np.bincount(places, people.frequencies).astype(float)
        )
        return cls(questions, designs, responses, people, layout, counts, sampled)

    @property
    def n(self) -> int:
        return round(float(self.counts.sum()))

    @property
    def transitions(self) -> list[Transitions]:
        return [each.transitions for each in self.responses]

    @cached_property
    def margins(self) -> list[Tabulation | None]:
        """Each question by itself, unless everybody skipped it."""
        return [self.people.tabulate(each) if each.given.any() else None for each in self.responses]


def read_frequencies(
    source: ProfileTable, table: Table | None, pointer: str = "", drop_skipped: bool = False
) -> Frequencies:
    """The table at `pointer` in a request. `table` holds its `data`, if it has any."""
    if table is None:
        responses, counts = _from_counts(source, drop_skipped)
        _require_people(counts, f"{pointer}/counts")
        people = Respondents.of_counts(counts, source.population_size)
    else:
        responses, tally = _from_data(source, table), table.tally()
        for design, each in zip(source.designs, responses, strict=True):
            columns = " or ".join(design.columns().values())
            tally.drop((each.groups < 0) & (each.answers != SKIPPED), f"missing {columns}")
        answers = [each.answers for each in responses]
        if drop_skipped:
            tally.drop_missing(dict(zip(source.names, answers, strict=True)))
        tally.drop(np.max(answers, axis=0) == SKIPPED, "no question answered")
        if source.count_column is not None and tally.kept.any():
            _require_people(
                table.frequencies(source.count_column)[tally.kept], f"{pointer}/count_column"
            )
        people = read_respondents(table, source, tally, "too_many_respondents")
    responses = [
        replace(each[people.source], transitions=_with_evasive(design, each.transitions, answer))
        for each, design, answer in zip(
            responses, source.designs, source.evasive_answers, strict=True
        )
    ]
    found = Frequencies.of(source.names, source.designs, responses, people)
    return replace(found, zeros=source.structural_zeros, pointer=pointer)


def _require_people(counts: Floats | Ints, pointer: str) -> None:
    if not counts.any():
        raise InputError(
            "empty_table", "The counts that are used are all 0.", "Check them.", pointer
        )


def _with_evasive(design: Discrete, arrays: Transitions, answer: int | None) -> Transitions:
    """Under probabilities by row the evasive answer is 0 by default, if it is safe in every row."""
    if answer is None and isinstance(design, PerRow):
        answer = 0 if (arrays.matrices[:, 0, 0] > arrays.matrices[:, 0, 1]).all() else None
    return replace(arrays, evasive_answer=answer)


def _digits(profiles: Sequence[str], questions: int) -> Ints:
    """(questions, profiles): the answers in profiles such as "01?0"."""
    characters = np.frombuffer("".join(profiles).encode(), np.int8).reshape(-1, questions).T
    return np.where(characters == ord(SKIP), SKIPPED, characters - ord("0"))


def _from_counts(source: ProfileTable, drop_skipped: bool) -> tuple[list[Responses], Floats]:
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
    return list(map(Responses, map(transitions_of, designs), groups, answers)), people


def _from_data(source: ProfileTable, table: Table) -> list[Responses]:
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
        if source.count_column is not None:
            _refuse_repeats(table, source.profile_column, groups, answers)
    return list(map(Responses, transitions, groups, answers))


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

"""A table of answers to several questions, as counts or as rows, and the designs behind it."""

import math
import re
from typing import Annotated, Self

from pydantic import Discriminator, Field, Tag, model_validator

from veilstat_schemas.analysis import Input
from veilstat_schemas.base import AnswerColumn, ColumnName, Name, json_pointer, refuse
from veilstat_schemas.data import Data
from veilstat_schemas.design_base import MAX_GROUPS
from veilstat_schemas.designs import (
    Design,
    Discrete,
    Grouped,
    PerRow,
    check_reads_data,
    design_columns,
)
from veilstat_schemas.forms import (
    MODEL,
    Form,
)
from veilstat_schemas.loglinear_model import (
    MAX_CELLS,
    MAX_QUESTIONS,
    cell_count,
    default_questions,
    models_evasion,
)
from veilstat_schemas.sampling import MAX_RESPONDENTS, Count, CountedSampling

MAX_PROFILES = 2 * MAX_CELLS
SKIP, ANY_CLASS = "?", "*"
EVASIVE_PROFILE_NEEDED = (
    "evasive_profile_needed",
    "In this design no answer is plainly the safe one, so it is not known what a self-protective "
    "respondent says.",
    'Give `evasive_profile`, such as "0000" for always "different" in a crosswise design, or set '
    "`self_protection` to none.",
)

Counts = Annotated[
    dict[str, Count],
    Field(max_length=MAX_PROFILES),
]
Profile = Annotated[str, Field(min_length=1, max_length=MAX_QUESTIONS)]


def _counts_form(counts: object) -> str:
    first = next(iter(counts.values()), None) if isinstance(counts, dict) else None
    return "grouped" if isinstance(first, dict) else "flat"


class ProfileTable(CountedSampling):
    """Give `counts`, or `data` with `questions`."""

    design: Annotated[
        Annotated[Design, Tag("one")]
        | Annotated[list[Design], Field(min_length=1, max_length=MAX_QUESTIONS), Tag("each")],
        Discriminator(lambda design: "each" if isinstance(design, list) else "one"),
        Form("What did the respondent do?", "One design, or one for each question.", step=3),
    ]
    """One design for all questions, or a list with one for each."""
    counts: Annotated[
        Annotated[
            Annotated[Counts, Tag("flat")]
            | Annotated[dict[Name, Counts], Field(max_length=MAX_GROUPS), Tag("grouped")],
            Discriminator(_counts_form),
        ]
        | None,
        Form(
            "Typed counts",
            "A line for each pattern of answers and its count, such as 0010 142, where 1 is "
            "yes and ? is skipped. If the design has groups, begin with the group. You can "
            "paste from a spreadsheet.",
            step=4,
            holds="profile_counts",
            instead_of="data",
        ),
    ] = None
    """How many gave each profile, such as "0010". The first character is the first question, 1 is
    yes and ? is skipped. A profile left out counts 0. With groups in a design, a table each."""
    data: Annotated[Data | None, Form(step=1)] = None
    """One row a respondent, or with `count_column` a frequency table."""
    questions: Annotated[
        Annotated[list[AnswerColumn], Field(min_length=1, max_length=MAX_QUESTIONS)] | None,
        Form(
            "Questions",
            "The columns with the answers. With typed counts, their names: by default A, B, C"
            " and so on.",
            step=2,
            or_name=True,
        ),
    ] = None
    """The questions' columns in `data`. With `counts` or `profile_column`, just their names, by
    default A, B, C and so on."""
    profile_column: Annotated[ColumnName | None, Form("Column of whole patterns")] = None
    """The column of `data` that holds whole profiles, in place of one column a question."""
    evasive_profile: Annotated[
        Profile | None, Form("Answers of someone who evades", section=MODEL)
    ] = None
    """What a self-protective respondent answers, such as "0000". By default each design's
    `evasive_answer`. Warner and crosswise designs have no default."""
    structural_zeros: Annotated[
        list[Profile], Field(max_length=256), Form("Impossible patterns", section=MODEL)
    ] = Field([])
    """True profiles that nobody can have, where * is any: "01*" rules out B without A."""

    @property
    def count_tables(self) -> dict[str | None, dict[str, int]]:
        """`counts` by group, or under None where it has no groups."""
        if _counts_form(self.counts) == "flat":
            return {None: self.counts or {}}  # type: ignore[dict-item]
        return self.counts  # type: ignore[return-value]

    @property
    def names(self) -> list[str]:
        if self.questions is not None:
            return self.questions
        if isinstance(self.design, list):
            return default_questions(len(self.design))
        first = next(profile for table in self.count_tables.values() for profile in table)
        return default_questions(min(max(len(first), 1), MAX_QUESTIONS))

    @property
    def designs(self) -> list[Discrete]:
        return [*self.design] if isinstance(self.design, list) else [self.design] * len(self.names)

    @property
    def evasive_answers(self) -> list[int | None]:
        if self.evasive_profile is None:
            return [design.evasive for design in self.designs]
        return [int(digit) for digit in self.evasive_profile]

    @property
    def evasion_in_design(self) -> bool:
        return models_evasion(self.designs)

    @property
    def known_subsamples(self) -> int | None:
        """How many subsamples the table has, if that and its free counts need no data."""
        by_row = any(isinstance(design, Grouped | PerRow) for design in self.designs)
        if self.structural_zeros or (self.data is not None and by_row):
            return None
        return len(self.count_tables)

    def input(self, *at: str | int) -> list[Input]:
        """The data of this table, which stands at `at`."""
        if self.data is None:
            return []
        named = self.respondent_columns(*at)
        if self.profile_column is not None:
            named[json_pointer(*at, "profile_column")] = self.profile_column
        else:
            named |= {json_pointer(*at, "questions", n): name for n, name in enumerate(self.names)}
        for place, design in enumerate(self.designs):
            named |= design_columns(design, *at, *self._design_field(place))
        asked = list(zip(self.names, self.designs, strict=False))
        return [Input(json_pointer(*at, "data"), self.data, named, questions=asked)]

    def check_bootstrap(self) -> None:
        """In the validator of a request that asks for one."""
        if self.is_complex:
            refuse(
                "bootstrap_with_sampling",
                "A parametric bootstrap draws simple random samples.",
                "Leave it out: the intervals and tests already allow for the sampling design.",
                "bootstrap",
            )

    def check_evasive(self, *at: str | int) -> None:
        """In a validator, for a model with self-protection."""
        if self.evasion_in_design:
            refuse(
                "evasion_twice",
                "A design already estimates its own rate of evasion.",
                "Set `self_protection` to none, or use the design without that rate.",
                *at,
                "design",
            )
        for design, answer in zip(self.designs, self.evasive_answers, strict=True):
            if answer is None and not isinstance(design, PerRow):
                refuse(*EVASIVE_PROFILE_NEEDED, *at, "evasive_profile")

    @model_validator(mode="after")
    def _a_usable_table(self) -> Self:
        self._check_source()
        self._check_questions()
        if self.counts is not None:
            self._check_groups()
            self._check_counts()
        answers = [len(design.answer_names) for design in self.designs]
        if self.evasive_profile is not None and not _form(answers).fullmatch(self.evasive_profile):
            _refuse_profile(answers, "", "evasive_profile")
        classes = [len(design.class_names) for design in self.designs]
        for index, pattern in enumerate(self.structural_zeros):
            if not _form(classes, ANY_CLASS).fullmatch(pattern):
                _refuse_profile(classes, ", or * for either", "structural_zeros", index)
        return self

    def _design_field(self, question: int) -> tuple[str | int, ...]:
        return ("design", question) if isinstance(self.design, list) else ("design",)

    def _check_source(self) -> None:
        if (self.counts is None) == (self.data is None):
            refuse(
                "data_source",
                "The answers come from exactly one of `counts` and `data`.",
                "Send one and leave out the other.",
                "counts",
            )
        if self.data is not None and self.questions is None:
            refuse(
                "questions_needed",
                "With `data`, `questions` is required.",
                "List each question's column, or with `profile_column` a name for each question.",
                "questions",
            )
        if self.data is not None:
            return
        columns = {"profile_column": self.profile_column, "count_column": self.count_column}
        for field, name in (columns | self.sampling_fields()).items():
            if name is not None:
                refuse("needs_data", f"`{field}` names a column of `data`.", "Leave it out.", field)
        total = sum(sum(table.values()) for table in self.count_tables.values())
        self.check_total(total, "too_many_respondents" if total else "empty_table")

    def _check_questions(self) -> None:
        names, designs = self.names, self.designs
        for index, name in enumerate(names):
            if name in names[:index] or name == self.count_column:
                message = "A question is listed twice, or is also the column of counts."
                refuse("repeated_question", message, "Name each once.", "questions", index)
        if len(designs) != len(names):
            refuse(
                "design_count",
                f"There are {len(names)} questions and {len(designs)} designs.",
                "Give one design for all questions, or one for each.",
                "design",
            )
        for index, design in enumerate(designs):
            if design.responses > 1:
                refuse(
                    "design_unsupported",
                    "A log-linear model takes each question of a joint design by itself.",
                    "Give each its own design, and the impossible profiles in `structural_zeros`.",
                    *self._design_field(index),
                )
            if self.data is not None:
                check_reads_data(design, *self._design_field(index))
        profiles = math.prod(len(design.answer_names) for design in designs)
        if cell_count(designs) > MAX_CELLS or profiles > MAX_RESPONDENTS:
            refuse(
                "model_too_large",
                f"There may be at most {MAX_CELLS:,} true profiles, where a rate that a design "
                f"estimates counts as a question, and {MAX_RESPONDENTS:,} profiles of answers.",
                "Use fewer questions, or fewer categories.",
                "design",
            )

    def _check_groups(self) -> None:
        grouped = [design for design in self.designs if isinstance(design, Grouped)]
        if any(isinstance(design, PerRow) for design in self.designs):
            refuse(
                "needs_data",
                "A `per_row` design reads its probabilities from columns.",
                "Send `data`, or use a design with groups and give `counts` by group.",
                "design",
            )
        for group in self.count_tables:
            if not all(group in design.matrices() for design in grouped) or (group and not grouped):
                refuse(
                    "counts_groups",
                    "Counts go by group exactly when a design has groups, and under their names.",
                    'For groups write {"first": {"00": 40, ...}, "second": {...}}, with the names '
                    "that each such design uses. Otherwise give one table.",
                    "counts",
                )

    def _check_counts(self) -> None:
        answers = [len(design.answer_names) for design in self.designs]
        form, tables = _form(answers, SKIP), self.count_tables
        if sum(map(len, tables.values())) > MAX_PROFILES:
            message = f"`counts` may list at most {MAX_PROFILES:,} profiles."
            refuse("too_many_profiles", message, "Leave out those with count 0.", "counts")
        for group, table in tables.items():
            for profile in table:
                if not form.fullmatch(profile) or not profile.strip(SKIP):
                    place = (profile,) if group is None else (group, profile)
                    _refuse_profile(answers, ", or ? for some that were skipped", "counts", *place)


def _form(sizes: list[int], other: str = "") -> re.Pattern[str]:
    return re.compile("".join(f"[0-{min(size, 10) - 1}{other}]" for size in sizes))


def _refuse_profile(sizes: list[int], other: str, *at: str | int) -> None:
    digits = "1 for yes and 0 for no" if max(sizes) == 2 else "each category's number from 0"
    refuse(
        "invalid_profile",
        f"A profile needs one character for each of the {len(sizes)} questions, and there may be "
        f"1 to {MAX_QUESTIONS} questions.",
        f"Write {digits}{other}.",
        *at,
    )

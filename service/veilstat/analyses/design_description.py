"""What a design implies, in words."""

from veilstat.analyses.designs import scrambling_of
from veilstat_schemas.design_base import NuisanceName
from veilstat_schemas.design_description import (
    Chances,
    DesignDescription,
    DesignToDescribe,
    Labelled,
)
from veilstat_schemas.designs import Discrete, Grouped, PerRow, Scrambled
from veilstat_schemas.designs_list import ListExperiment

_CROSSWISE = ("Different", "The same")
_TWO_ANSWERS = {
    "crosswise": _CROSSWISE,
    "extended_crosswise": _CROSSWISE,
    "anchored_crosswise": _CROSSWISE,
    "triangular": ("Both no", "At least one yes"),
    "warner": ("False", "True"),
    "kuk": ("Not red", "Red"),
}
_ASSUMED: dict[NuisanceName, str] = {
    "harmless_rate": "nobody says yes to the harmless question",
    "honesty": "nobody with the trait owns up to it",
    "one_sayers": "nobody always gives one answer",
    "cheaters": "nobody cheats",
    "inattentive": "nobody answers at random",
}


def describe(request: DesignToDescribe) -> DesignDescription:
    design = request.design
    if isinstance(design, Scrambled):
        scrambling = scrambling_of(design)
        return _of_rows(
            f"On average, an answer is {scrambling.slope:g} times the true amount, "
            f"plus {scrambling.offset:g}."
        )
    if isinstance(design, PerRow):
        return _of_rows("Each respondent's chances are read from the data.")
    groups = _groups(design)
    prefixes = {group.name: f"{group.label}, " for group in groups or []}
    chances = [
        Chances(
            who=prefixes[group] + who if groups else who[0].upper() + who[1:],
            of_answers=[round(row[place], 12) for row in matrix],
        )
        for group, matrix in design.matrices().items()
        for place, who in _classes(design)
    ]
    return DesignDescription(
        answers=_answers(design), groups=groups, chances=chances, note=_note(design)
    )


def _groups(design: Discrete) -> list[Labelled] | None:
    names = design.group_names
    if isinstance(design, ListExperiment):
        return [
            Labelled(name=name, label=f"{'Long' if place else 'Short'} list ({name})")
            for place, name in enumerate(names)
        ]
    if isinstance(design, Grouped):
        return [Labelled(name=name, label=f"Group {name}") for name in names]
    return [Labelled(name=name, label=name.capitalize()) for name in names] if names[1:] else None


def _note(design: Discrete) -> str | None:
    if isinstance(design, ListExperiment):
        most = design.control_items
        return f"Answers run from 0 to {most} on the short list, and to {most + 1} on the long one."
    if design.nuisance is None:
        return None
    return f"These hold if {_ASSUMED[design.nuisance]}. The analysis estimates how many do."


def _of_rows(note: str) -> DesignDescription:
    return DesignDescription(answers=[], groups=None, chances=[], note=note)


def _classes(design: Discrete) -> list[tuple[int, str]]:
    """Each with its column of the matrix."""
    if design.class_names == ("0", "1"):
        return [(1, "with the trait"), (0, "without the trait")]
    return [(place, f"truly {name}") for place, name in enumerate(design.class_names)]


def _answers(design: Discrete) -> list[Labelled]:
    names = design.answer_names
    arms = getattr(design, "designs", {"": design}).values()
    wordings = {_TWO_ANSWERS.get(arm.type, ("No", "Yes")) for arm in arms}
    if names != ("0", "1") or len(wordings) > 1:
        return [Labelled(name=name, label=name) for name in names]
    return [
        Labelled(name=name, label=f"{words} ({name})")
        for name, words in zip(names, wordings.pop(), strict=True)
    ]

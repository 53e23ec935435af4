import re
from typing import get_args

import numpy as np
import pytest
from pydantic import TypeAdapter

from tests.design_cases import near, refusal, run
from tests.oracles.designs import BY_ROW, DESIGNS, DIRECT, FORCED
from tests.shared import ROOT
from veilstat.analyses.designs import transitions_of
from veilstat_schemas.designs import AnyDesign

PEOPLE = 40_000
RNG = np.random.default_rng(5)


def chance(p):
    return RNG.random(PEOPLE) < p


def forced(trait, yes, no):
    device = RNG.random(PEOPLE)
    return np.where(device < yes, 1, np.where(device < yes + no, 0, trait))


def red_cards(trait, draws):
    return sum(chance(0.8 if trait else 0.2).astype(int) for _ in range(draws))


# What respondents with one true class do in one group, by the instructions and not by any formula.
INSTRUCTIONS = {
    "direct": lambda trait, group: np.full(PEOPLE, trait),
    "warner": lambda trait, group: np.where(chance(0.7), trait, not trait),
    "crosswise": lambda trait, group: chance(0.25) == trait,
    "triangular": lambda trait, group: chance(0.25) | trait,
    "mangat": lambda trait, group: np.where(chance(0.75), trait, not trait) | trait,
    "forced": lambda trait, group: forced(trait, 1 / 6, 1 / 12),
    "forced_categories": lambda truth, group: np.where(
        chance(0.3), RNG.integers(3, size=PEOPLE), truth
    ),
    "unrelated": lambda trait, group: np.where(chance(0.7), trait, chance(1 / 12)),
    "kuk": lambda trait, group: red_cards(trait, 1),
    "kuk, 3 draws": lambda trait, group: red_cards(trait, 3),
    "joint": lambda truth, group: (
        2 * forced(truth > 0, 1 / 6, 1 / 12) + forced(truth > 1, 1 / 6, 1 / 12)
    ),
    "extended_crosswise": lambda trait, group: chance([0.2, 0.8][group]) == trait,
    "extended_crosswise, one-sayers": lambda trait, group: (
        (chance([0.2, 0.8][group]) == trait) & ~chance(0.1)
    ),
    "unrelated_unknown": lambda trait, group: np.where(
        chance([0.8, 0.2][group]), trait, chance(0.4)
    ),
    "lie_detector": lambda trait, group: chance(0.7) if trait else ~chance([1 / 6, 5 / 6][group]),
    "cheater_detection": lambda trait, group: forced(trait, [0.25, 0.75][group], 0) * ~chance(0.2),
    "by_group": lambda trait, group: forced(trait, *[(1 / 6, 1 / 12), (0, 0)][group]),
}


def arrays(design):
    return transitions_of(TypeAdapter(AnyDesign).validate_python(design))


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_the_matrix_is_what_the_instructions_produce(name):
    design, rate = DESIGNS[name]
    transitions = arrays(design).at(rate)
    for group, truth in np.ndindex(transitions.groups, transitions.classes):
        answers = INSTRUCTIONS[name](truth, group).astype(int)
        shares = np.bincount(answers, minlength=transitions.answers) / PEOPLE
        assert transitions.matrices[group, :, truth] == near(shares, 0.011)


def test_the_docs_list_every_design_with_its_fields_and_probabilities():
    page = (ROOT / "docs/designs.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|(.*)\|$", page, re.MULTILINE)
    listed = {name: (set(re.findall(r"`(\w+)`", fields)), rest) for name, fields, rest in rows}
    for model in get_args(get_args(AnyDesign)[0]):
        (name,) = get_args(model.model_fields["type"].annotation)
        assert listed[name][0] == set(model.model_fields) - {"type", "evasive_answer", "group"}

    # The table gives each yes or no design an example, and the chances of a yes that follow.
    examples = re.findall(
        r"^\| `(\w+)` \| (.*?) \|.* = ([\d.]+) \|.* = ([\d.]+) \|$", page, re.MULTILINE
    )
    assert len(examples) == 8
    for name, fields, if_no, if_yes in examples:
        values = {field: float(p) for field, p in re.findall(r"`(\w+)` \w = ([\d.]+)", fields)}
        yes = arrays({"type": name, **values}).matrices[0, 1]
        assert yes == near([float(if_no), float(if_yes)], 1e-12)


def two(first, second):
    return {"a": first, "b": second}


@pytest.mark.parametrize(
    ("design", "code", "field"),
    [
        (FORCED | {"p_forced_yes": 1.2}, "less_than_equal", "p_forced_yes"),
        (FORCED | {"p_forced_yes": "0.2"}, "float_type", "p_forced_yes"),
        (FORCED | {"p_forced_yes": 0.6, "p_forced_no": 0.5}, "design_impossible", "p_forced_no"),
        (FORCED | {"evasive_answer": 2}, "design_evasive_answer", "evasive_answer"),
        ({"type": "warner", "p_sensitive": 0.5}, "design_uninformative", "p_sensitive"),
        ({"type": "triangular", "p_harmless_yes": 1}, "design_uninformative", "p_harmless_yes"),
        (DESIGNS["kuk"][0] | {"p_yes_if_no": 0.8}, "design_uninformative", "p_yes_if_no"),
        ({"type": "forced_categories", "p_forced": [0.5, 0.5]}, "design_impossible", "p_forced"),
        (
            DESIGNS["forced_categories"][0] | {"categories": ["a", "b"]},
            "design_labels",
            "categories",
        ),
        (
            {"type": "matrix", "p_answer_if_class": [[0.9, 0.1], [0.2, 0.8]]},
            "design_impossible",
            "p_answer_if_class",
        ),
        (
            {"type": "matrix", "p_answer_if_class": [[0.9, 0.5, 0.1], [0.1, 0.5, 0.9]]},
            "design_uninformative",
            "p_answer_if_class",
        ),
        (
            {"type": "lie_detector", "p_sensitive": two(0.3, 0.3)},
            "design_uninformative",
            "p_sensitive",
        ),
        (
            {
                "type": "cheater_detection",
                "p_forced_yes": two(0.3, 0.6),
                "p_forced_no": two(0, 0.4),
            },
            "design_impossible",
            "p_forced_yes/b",
        ),
        (
            {"type": "by_group", "designs": two(FORCED, DESIGNS["kuk, 3 draws"][0])},
            "design_groups",
            "designs/b",
        ),
        (
            {"type": "by_group", "designs": two(FORCED, FORCED), "one_sayers": True},
            "design_uninformative",
            "designs",
        ),
        (DESIGNS["joint"][0] | {"classes": two("00", "101")}, "design_labels", "classes/b"),
        (DESIGNS["joint"][0] | {"classes": two("01", "01")}, "design_uninformative", "classes"),
        ({"type": "scrambled", "p_true_amount": 0.5}, "design_impossible", "p_scrambled"),
        (
            {"type": "scrambled", "multiplier": {"mean": 0, "sd": 1}},
            "design_uninformative",
            "multiplier",
        ),
        (BY_ROW | {"p_yes_if_no": "if_yes"}, "design_uninformative", "p_yes_if_no"),
        ({"type": "lie_detector", "p_sensitive": two(0.2, 0.8)}, "design_group_column", "group"),
    ],
)
def test_impossible_parameters_are_refused_at_their_field(design, code, field):
    found = refusal("prevalence", {"y": [0, 1]}, response="y", design=design)
    assert found == (code, f"/design/{field}")


@pytest.mark.parametrize(
    ("design", "columns", "code", "pointer"),
    [
        (
            BY_ROW,
            {"if_no": [0.2, 25], "if_yes": [1, 1]},
            "design_impossible",
            "/design/p_yes_if_no",
        ),
        (
            BY_ROW,
            {"if_no": [0, 0.5], "if_yes": [1, 0.5]},
            "design_uninformative",
            "/design/p_yes_if_no",
        ),
        (DESIGNS["lie_detector"][0], {"group": [0, 7]}, "unknown_group", "/design/group"),
        (
            {"type": "matrix", "p_answer_if_class": [[0.8, 0.1], [0, 0], [0.2, 0.9]]},
            {},
            "impossible_answer",
            "/response",
        ),
    ],
)
def test_rows_that_contradict_the_design_are_refused(design, columns, code, pointer):
    found = refusal("prevalence", {"y": [0, 1], **columns}, response="y", design=design)
    assert found == (code, pointer)


def test_groups_are_found_by_number_or_in_any_case_and_no_mapping_touches_them():
    design = {"type": "by_group", "group": "arm", "designs": {"1.0": FORCED, "Direct": DIRECT}}
    columns = {"y": [1, 2, 2, 1, 1], "arm": [1, "direct", 1, 1, None]}
    coding = {"mapping": {"1": "yes", "2": "no"}}
    result = run("prevalence", columns, coding, response="y", design=design)
    assert [each.observed for each in result.answers] == [1, 2, 1, 0]
    assert [(each.reason, each.rows) for each in result.rows.dropped] == [("missing arm", 1)]

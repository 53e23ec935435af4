"""With any one value of its example replaced by an extreme, an analysis answers or refuses."""

import copy
import json
import random

import pytest

import veilstat
from tests.requests import example
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe
from veilstat.reports.page import to_html

NUMBERS = [0, 1, -1, 2, 0.5, 1e-300, 1 - 1e-12, 10**6, 1e300, 10**400, None]
TEXTS = ["", "0", "x" * 2000, "<b>=$\0\n", None]


def places(node):
    """Each (container, key) of a document, with only the ends of a long list."""
    keys = list(node) if isinstance(node, dict) else sorted({0, len(node) - 1})
    for key in keys if node else []:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutated(document, rng):
    document = copy.deepcopy(document)
    container, key = rng.choice(list(places(document)))
    old = container[key]
    if isinstance(old, list):
        same = [[value] * len(old) for value in [*old[:1], None, 0, 1e300]]
        container[key] = rng.choice([[], old[:1], old[::-1], *same])
    elif isinstance(old, dict):
        container[key] = rng.choice([{}, dict(list(old.items())[:1]), dict.fromkeys(old, 1)])
    else:
        container[key] = rng.choice(TEXTS if isinstance(old, str) else NUMBERS)
    return document


def answers(kind, document, parent=None):
    """False if it is refused. Any other exception would be a 500."""
    try:
        request = validate(kind.request, document)
        result = veilstat.perform(request, parent=parent).result
    except veilstat.VeilstatError:
        return False
    stored = kind.result.model_validate_json(result.model_dump_json())
    json.dumps(stored.model_dump(), allow_nan=False)
    return "<b>=" not in to_html(describe(request, stored)) or pytest.fail("a label became markup")


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_an_extreme_value_gets_an_answer_or_a_refusal(kind):
    rng = random.Random(1)
    parent = kind.parent and veilstat.perform(KINDS[kind.parent].request(**example(kind.parent)))
    outcomes = [answers(kind, mutated(example(kind.name), rng), parent) for _ in range(15)]
    assert False in outcomes
    assert answers(kind, example(kind.name), parent)

"""How often a default regression finds effects that do not exist, and how often it covers.

python -m benchmarks.calibration [WORD ...]    runs the cells whose names hold one of the words
"""

import itertools
import sys
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from benchmarks.harness import SHARED, print_table
from tests.oracles.regression import Case
from tests.oracles.surveys import DESIGNS, MODELS, Survey
from veilstat.errors import VeilstatError

SIZES, PREVALENCES, SLOPES = (250, 500, 1000, 3000), (0.05, 0.3), (3, 6, 10, 15)
NULL_EFFECTS, RUNS = 2000, 384


@dataclass
class Tally:
    """A null, or a fit that failed, is a miss. For a null effect that counts as a false finding."""

    held: dict = field(default_factory=lambda: defaultdict(list))
    runs: int = 0
    penalised: int = 0
    not_finite: int = 0

    def add(self, case):
        try:
            result = case.fit()
        except VeilstatError:
            result = None
        self.runs += 1
        self.penalised += result is not None and result.estimator == "penalised"
        estimates = result and [*result.coefficients, *result.prevalence, *result.marginal_effects]
        self.not_finite += not estimates or any(each.estimate is None for each in estimates)
        for group, truths in case.truth.items():
            found = {
                (each.of, each.name) if group == "marginal_effects" else each.name: each
                for each in getattr(result, group, [])
            }
            for name, truth in truths.items():
                each = found.get(name)
                ends = (each.lower, each.upper) if each else (None, None)
                self.held[_kind(group, name, truth)].append(
                    None not in ends and ends[0] <= truth <= ends[1]
                )

    @property
    def null_effects(self):
        return len(self.held["null effects"])

    @property
    def coverage(self):
        return {kind: np.mean(held) for kind, held in self.held.items() if held}

    @property
    def false_findings(self):
        return 1 - min(self.coverage["null effects"], self.coverage["null slopes"])

    def row(self, name):
        coverage = self.coverage
        worst = min(coverage, key=coverage.get)
        shares = [self.penalised / self.runs, self.false_findings, np.mean([*coverage.values()])]
        lowest = f"{100 * coverage[worst]:.1f} ({worst})"
        return [
            name,
            self.runs,
            f"{self.null_effects:,}",
            *(f"{100 * x:.1f}" for x in shares),
            lowest,
            self.not_finite,
        ]


def _kind(group, name, truth):
    if group == "prevalence":
        return group
    if group != "marginal_effects" and name.endswith("intercept"):
        return "intercepts"
    kind = "effects" if group == "marginal_effects" else "slopes"
    if kind == "slopes" and abs(truth) >= (1.5 if "[" in name else 0.75):
        return "large slopes"
    return f"real {kind}" if truth else f"null {kind}"


def surveys(people, designs=DESIGNS, prevalences=PREVALENCES, **fields):
    """Every number and kind of slopes, with and without effects."""
    choices = itertools.product(designs, prevalences, SLOPES, (False, True), (False, True))
    return [Survey(people, *each, **fields).draw for each in choices]


def shuffled(name, response, design, predictors, rows=None, query=None):
    """A real file's predictors, with its answers and their designs dealt to other people."""
    data = pd.read_csv(SHARED / f"data/{name}.csv")
    moved = [
        response,
        *(design[key] for key in ("group", "p_yes_if_yes", "p_yes_if_no") if key in design),
    ]
    names = [each if isinstance(each, str) else each["column"] for each in predictors]
    data = (data.query(query) if query else data)[[*dict.fromkeys(names + moved)]].dropna()
    fields = {"response": response, "design": design, "predictors": predictors}

    def draw(rng):
        some = data.sample(rows or len(data), random_state=rng)
        order = rng.permutation(len(some))
        case = Case(
            {k: v.to_numpy()[order] if k in moved else v.to_numpy() for k, v in some.items()},
            fields,
        )
        # Any fit that always exists names the terms.
        named = case.fit(estimator="penalised")
        effects = {(each.of, each.name): 0 for each in named.marginal_effects}
        slopes = {each.name: 0 for each in named.coefficients if each.term}
        return replace(case, truth={"coefficients": slopes, "marginal_effects": effects})

    return [draw]


def real_files():
    dice = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 6}
    by_row = {"type": "per_row", "p_yes_if_yes": "p_yes_if_yes", "p_yes_if_no": "p_yes_if_no"}
    detector = {"type": "lie_detector", "group": "group", "p_sensitive": {"1": 1 / 6, "2": 5 / 6}}
    nigeria = ["assets", "married", "age", {"column": "age", "power": 2}, "education", "female"]
    yield "Nigeria, shuffled", shuffled("nigeria", "response", dice, nigeria)
    yield "Nigeria, 250 shuffled", shuffled("nigeria", "response", dice, nigeria, 250)
    yield (
        "minarets, shuffled",
        shuffled("minarets", "response", detector, ["age", "left_right"], query="group > 0"),
    )
    students = ["female", "age"]
    query = "crosswise == 1 and item == 'severe'"
    yield "plagiarism, shuffled", shuffled("plagiarism", "response", by_row, students, query=query)
    workers = ["male", "age", "conscientiousness", {"column": "dicegame", "categorical": True}]
    query = "design == 'Crosswise' and item == 'tax'"
    yield "MTurk, 260 shuffled", shuffled("mturk", "response", by_row, workers, 260, query)
    yield (
        "MTurk by state, shuffled",
        shuffled("mturk", "response", by_row, [*workers, "region"], query=query),
    )
    crosswise = {
        "type": "extended_crosswise",
        "group": "doping_p",
        "p_harmless_yes": {"0.2": 0.2, "0.8": 0.8},
    }
    athletes = ["age", "gender", "difficulty", "time"]
    yield "athletes, shuffled", shuffled("ecwm_substance", "doping_same", crosswise, athletes)


def cells():
    for people, design, prevalence in itertools.product(SIZES, DESIGNS, PREVALENCES):
        yield (
            f"logit, {design}, {prevalence}, n = {people:,}",
            surveys(people, [design], [prevalence]),
        )
    for sampling, people in itertools.product(("weights", "clusters"), SIZES):
        yield f"{sampling}, n = {people:,}", surveys(people, sampling=sampling)
    for model, people in itertools.product(MODELS[1:], SIZES):
        yield f"{model}, n = {people:,}", surveys(people, model=model)
    if SHARED.exists():
        yield from real_files()


def study(draws, null_effects=NULL_EFFECTS, runs=RUNS, seed=1):
    """Whole rounds of the `draws`, until there are so many null effects and runs."""
    tally, rng = Tally(), np.random.default_rng(seed)
    while tally.null_effects < null_effects or tally.runs < runs:
        for draw in draws:
            tally.add(draw(rng))
    return tally


def main(words):
    header = ["cell", "runs", "null effects", "penalised, %", "found, %", "mean coverage, %"]
    chosen = (each for each in cells() if not words or any(word in each[0] for word in words))
    rows = (study(draws).row(name) for name, draws in chosen)
    print_table("Default regressions", [*header, "lowest, %", "not finite"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])

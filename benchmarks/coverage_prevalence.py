"""How often the 95% intervals of prevalence and correlation hold the truth.

python -m benchmarks.coverage_prevalence [THOUSANDS_OF_SURVEYS]
"""

import sys

import numpy as np
from pydantic import TypeAdapter

import veilstat
from benchmarks.harness import print_table
from tests.oracles.designs import BY_ROW, DESIGNS, DIRECT, FORCED, SCRAMBLED, force, scramble
from veilstat.analyses.designs import transitions_of
from veilstat_schemas.correlation import CorrelationRequest
from veilstat_schemas.designs import Design
from veilstat_schemas.prevalence import PrevalenceRequest


def _covered(estimates, truth):
    return [each.lower is not None and each.lower <= truth <= each.upper for each in estimates]


def _by_survey(design, columns, **fields):
    """Many surveys in one request, as its subgroups."""
    request = PrevalenceRequest(
        design=design, data={"dataset_id": "all"}, by="survey", evasion_rates=[], **fields
    )
    return veilstat.run(request, {"all": columns})


def simulated_surveys(name, prevalence, n, surveys, rng):
    """For up to 500 surveys: the estimates of the last class's share, and of the nuisance rate."""
    design, rate = DESIGNS["by_group" if name == "per_row" else name]
    model = TypeAdapter(Design).validate_python(design)
    matrices = transitions_of(model).at(rate).matrices
    groups, _, classes = matrices.shape
    shares = np.append(np.full(classes - 1, (1 - prevalence) / (classes - 1)), prevalence)
    counts = rng.multinomial(n // groups, matrices @ shares, (surveys, groups))
    survey, group, answer = np.indices(counts.shape).reshape(3, -1)
    columns = {"survey": survey, "group": group, "answer": answer, "count": counts.ravel()}
    response = "answer"
    if name == "joint":
        columns["ever"], columns["last year"] = np.divmod(answer, 2)
        response = ["ever", "last year"]
    if name == "per_row":
        design, (columns["if_no"], columns["if_yes"]) = BY_ROW, matrices[group, 1].T
    result = _by_survey(design, columns, response=response, count_column="count")
    each, rates = len(result.prevalence) // (surveys + 1), len(result.nuisance) // (surveys + 1)
    return result.prevalence[2 * each - 1 :: each], result.nuisance[rates::rates] if rates else []


def design_coverage(name, prevalence, n, surveys, rng):
    """Which intervals of `simulated_surveys` hold the truth."""
    rate = DESIGNS[name][1] if name in DESIGNS else 0
    prevalences, rates = simulated_surveys(name, prevalence, n, surveys, rng)
    # Cheaters count as not having the trait.
    truth = prevalence * (1 - rate * (name == "cheater_detection"))
    return _covered(prevalences, truth), _covered(rates, rate)


def amount_coverage(prevalence, n, surveys, rng):
    """The amount is a count that this share of people have at all."""
    amounts = (rng.random(surveys * n) < prevalence) * (1 + rng.poisson(2, surveys * n))
    columns = {"survey": np.arange(surveys).repeat(n), "answer": scramble(amounts, rng)}
    return _covered(
        _by_survey(SCRAMBLED, columns, response="answer").prevalence[1:], 3 * prevalence
    )


def clustered_coverage(design, prevalence, n, surveys, rng):
    """40 clusters that differ in prevalence (correlation 0.03), in 4 strata, with weights."""
    cluster = np.arange(40 * surveys).repeat(n // 40)
    rates = rng.beta(32 * prevalence, 32 * (1 - prevalence), 40 * surveys)
    traits = (rng.random(len(cluster)) < rates[cluster]).astype(int)
    columns = {
        "survey": cluster // 40,
        "stratum": cluster // 10,
        "cluster": cluster % 10,
        "weight": rng.lognormal(0, 0.5, len(cluster)),
        "answer": force(traits, rng) if design is FORCED else traits,
    }
    sampling = {"weights": "weight", "strata": "stratum", "clusters": "cluster"}
    result = _by_survey(design, columns, response="answer", **sampling)
    return _covered(result.prevalence[1:], prevalence)


def correlation_coverage(prevalence, n, surveys, rng):
    """(surveys, 3): two forced traits and a direct number. All true correlations are known."""
    variables = [{"column": "a", "design": FORCED}, {"column": "b", "design": FORCED}]
    request = CorrelationRequest(
        data={"dataset_id": "all"}, variables=[*variables, {"column": "x"}]
    )
    covered = []
    for _ in range(surveys):
        first, other = rng.random((2, n)) < prevalence
        second = np.where(rng.random(n) < 0.4, first, other)
        number = 0.3 * first / np.sqrt(prevalence * (1 - prevalence)) + rng.normal(0, 0.91**0.5, n)
        columns = {"a": force(first, rng), "b": force(second, rng), "x": number}
        found = veilstat.run(request, {"all": columns}).correlations
        # An estimate that does not exist makes no claim.
        covered.append(
            [
                each.estimate is None or _covered([each], truth)[0]
                for each, truth in zip(found, [0.4, 0.3, 0.12], strict=True)
            ]
        )
    return covered


def main(thousands):
    rng = np.random.default_rng(2024)
    cases = [(prevalence, n) for n in (200, 1000) for prevalence in (0.01, 0.1, 0.5)]
    header = ["design", *(f"{prevalence}, n = {n}" for prevalence, n in cases)]

    def percent(covered):
        return f"{100 * np.mean(covered):.1f}"

    def row(name, study, *first):
        shares = ([study(*first, *case, 500, rng) for _ in range(2 * thousands)] for case in cases)
        return [name, *map(percent, shares)]

    rows, rate_rows = [], []
    for name in [*DESIGNS, "per_row"]:
        found = [
            list(
                zip(
                    *(design_coverage(name, *case, 500, rng) for _ in range(2 * thousands)),
                    strict=True,
                )
            )
            for case in cases
        ]
        rows.append([name, *(percent(each[0]) for each in found)])
        if found[0][1][0]:
            rate_rows.append([name, *(percent(each[1]) for each in found)])
    rows.append(row("scrambled", amount_coverage))
    rows.append(row("forced, clustered and weighted", clustered_coverage, FORCED))
    rows.append(row("direct, clustered and weighted", clustered_coverage, DIRECT))
    print_table("Prevalence: coverage in %, by true prevalence and sample size", header, rows)
    print_table("Nuisance rates", header, rate_rows)
    found = np.array([correlation_coverage(*case, 500 * thousands, rng) for case in cases])
    pairs = ["two forced, 0.4", "forced and direct, 0.3", "forced and direct, 0.12"]
    rows = [[pair, *map(percent, found[..., index])] for index, pair in enumerate(pairs)]
    print_table("Correlation", ["pair", *header[1:]], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4)

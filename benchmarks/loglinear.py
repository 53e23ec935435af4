"""The log-linear engine beside the thesis's method, R's nlm with steps capped at 1.

python -m benchmarks.loglinear
"""

import resource

import numpy as np

import veilstat
from benchmarks.harness import cpu_seconds, print_table, run_r
from tests.oracles.loglinear import TABLES, THESIS, PlainModel, as_counts, survey, tally
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.batch import draw_tables, fit_tables
from veilstat.randomized.loglinear.fit import fit_table, infer_shares
from veilstat_schemas.comparison import ComparisonRequest
from veilstat_schemas.loglinear import SOCIAL_WELFARE_2002, LoglinearRequest


def bootstrap(rng):
    plain = PlainModel(4)
    likelihood = plain.evaluator()
    estimate = fit_table(likelihood, TABLES["2002"]).fit.point[None]
    tables = draw_tables(
        likelihood.layout, likelihood.answer_probabilities(estimate)[0], [1760], 1000, rng
    )
    starts = estimate.repeat(1000, axis=0)
    seconds, maxima = cpu_seconds(lambda: fit_tables(plain.evaluator(), tables, starts).value)
    case = {"matrix": plain.design, "order": plain.order, "self_protection": plain.self_protection}
    (peer,) = run_r("loglinear_nlm.R", {"cases": [case | {"counts": tables, "starts": starts}]})
    as_good = np.mean(maxima > np.array(peer["values"]) - 1e-3)
    figures = [seconds, peer["seconds"], peer["seconds"] / seconds, 20, f"{as_good:.1%}"]
    return ["1,000 bootstrap refits of 2002", *figures]


def beside_a_whole_job(label, counts, rng):
    """With standard errors and profile intervals. nlm gets as many starts as our searches take."""
    plain = PlainModel(len(counts).bit_length() - 1)
    without_theta = PlainModel(plain.questions, self_protection="none")

    def estimates():
        table = fit_table(plain.evaluator(), counts)
        return infer_shares(table, quantities.main_shares(table.evaluator.model), 0.95)

    request = LoglinearRequest(**plain.request(counts))
    whole, result = cpu_seconds(lambda: veilstat.run(request), repeats=5)
    first, _ = cpu_seconds(estimates, repeats=5)
    uncorrected = fit_table(without_theta.evaluator(), counts).fit.search
    given = {
        "matrix": plain.design,
        "counts": counts,
        "starts": rng.normal(0, 0.5, (result.search.starts, plain.size)),
        "starts_without_theta": rng.normal(0, 0.5, (uncorrected.starts, without_theta.size)),
    }
    peer = run_r("loglinear_job.R", given)
    rest, theirs = peer["rest"], peer["seconds"]

    ends = [[each.lower, each.upper] for each in [*result.prevalence, *result.self_protection]]
    for ratio in result.odds_ratios:
        ends.append([1 if end is None else end / (1 + end) for end in (ratio.lower, ratio.upper)])
    others = [*peer["shares"], *rest["odds_ratios"]]
    assert abs(result.log_likelihood - peer["value"]) < 1e-3
    if abs(uncorrected.maximum.value[0] - rest["value"]) < 1e-3:
        ends += [[each.lower, each.upper] for each in result.uncorrected_prevalence]
        others += rest["uncorrected"]
    # An end is the furthest point within the deviance, so a shorter one stopped at a local maximum.
    further = (np.array(ends) - np.array(others)[:, 2:]) * [-1, 1]
    total, counted = theirs + rest["seconds"], [(further > 1e-3).sum(), (further < -1e-3).sum()]
    return [label, whole, total, total / whole, first, theirs, theirs / first, *counted]


def whole_jobs(rng):
    requests = {
        "the 2002 table": LoglinearRequest(**SOCIAL_WELFARE_2002),
        "the same with 1,000 bootstrap replicates": LoglinearRequest(
            **SOCIAL_WELFARE_2002, bootstrap=1000
        ),
        "the thesis's 24 fits with 28 bootstrap tests": ComparisonRequest(**THESIS),
    }
    for questions, people in [(6, 2000), (8, 2000), (12, 5000)]:
        counts = as_counts(tally(survey(questions, people, rng)))
        request = LoglinearRequest(design=SOCIAL_WELFARE_2002["design"], counts=counts)
        requests[f"{questions} questions, all pairs, n = {people:,}"] = request
    for name, request in requests.items():
        seconds, _ = cpu_seconds(lambda request=request: veilstat.run(request), repeats=1)
        yield [name, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024]


def main():
    rng = np.random.default_rng(1)
    header = ["work", "veilstat, s", "nlm, s", "times faster", "target", "maximum as good"]
    print_table("Log-linear fits beside nlm", header, [bootstrap(rng)])
    tables = {year: TABLES[year] for year in ("2002", "2004")}
    for questions, people in [(3, 1500), (4, 1500), (4, 15_000), (5, 2000)]:
        tables[f"{questions} questions, n = {people:,}"] = tally(survey(questions, people, rng))
    header = ["table", "whole job, s", "nlm, s", "times faster", "first part, s", "nlm, s"]
    header += ["times faster", "ends that nlm cut short", "ends that we cut short"]
    print_table(
        "Jobs beside nlm", header, (beside_a_whole_job(*each, rng) for each in tables.items())
    )
    print_table("Whole jobs, with intervals", ["job", "CPU s", "peak MB so far"], whole_jobs(rng))


if __name__ == "__main__":
    main()

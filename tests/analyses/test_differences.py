"""Several items and crossed subgroups, beside fits one by one and tests from elsewhere."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import FORCED
from tests.shared import shared
from veilstat.inference.binomial import mid_p
from veilstat.reports import describe
from veilstat_schemas.prevalence import PrevalenceRequest

DIRECT = {"type": "direct"}
BY_ROW = {"type": "per_row", "p_yes_if_yes": "p_yes_if_yes", "p_yes_if_no": "p_yes_if_no"}
FIGURES = "estimate", "se", "lower", "upper"


def figures(estimates, *more):
    return [getattr(each, name) for each in estimates for name in (*FIGURES, *more)]


def survey(people=900):
    rng, row = np.random.default_rng(3), np.arange(people)
    table = pd.DataFrame({"arm": row % 3, "sex": np.where(row // 3 % 2, "f", "m")})
    table["school"], table["weight"] = row // 30, rng.uniform(1, 3, people)
    chance = 0.25 + 0.3 * rng.random(people)[table["school"]] + 0.05 * table["arm"]
    for item in "tax", "theft":
        table[item] = 1.0 * (rng.random(people) < chance)
    table.loc[:40, "theft"] = np.nan
    return table


def counted(cells, **fields):
    """From the noes and yeses of each cell, whose letters are its levels of `a` and `b`."""
    rows = [(*cell, y, n) for cell, counts in cells.items() for y, n in enumerate(counts)]
    table = pd.DataFrame(rows, columns=["a", "b", "y", "n"])
    return {"columns": table, "response": "y", "count_column": "n", "design": DIRECT} | fields


def test_mturk_gives_every_item_under_every_design_as_its_cells_do_one_by_one():
    table = pd.read_csv(shared("data/mturk.csv"))
    asked = {"response": "response", "design": BY_ROW}
    result = run("prevalence", table, by=["item", "design"], reference={"design": "DQ"}, **asked)
    alone = {
        cell: run("prevalence", rows, **asked).prevalence[0]
        for cell, rows in table.groupby(["item", "design"])
    }
    cells = {(x.levels["item"], x.levels["design"]): x for x in result.prevalence[1:]}
    assert figures(cells[cell] for cell in alone) == near(figures(alone.values()), 1e-5)
    assert (len(cells), len(result.differences), len(result.homogeneity)) == (16, 12, 4)
    for each in result.differences:
        own, direct = alone[tuple(each.levels.values())], alone[each.levels["item"], "DQ"]
        assert each.estimate == near(own.estimate - direct.estimate, 1e-6)
        assert own.se is None or each.se == near(np.hypot(own.se, direct.se), 1e-6)
        assert each.se > 0
        assert (each.p_value < 0.05) == (each.lower > 0 or each.upper < 0)


@pytest.mark.parametrize("design", [FORCED, {"type": "scrambled", "addend": {"mean": 0, "sd": 1}}])
@pytest.mark.parametrize("sampling", [{}, {"weights": "weight", "clusters": "school"}])
def test_items_and_crossed_columns_equal_requests_of_their_own(design, sampling):
    table, fields = survey(), {"design": design, "reference": {"arm": 2}, **sampling}
    fields["totals"] = bool(sampling)
    result = run("prevalence", table, response=["tax", "theft"], by=["arm", "sex"], **fields)
    assert (result.n, [each.n for each in result.items]) == (900, [900, 859])
    assert result.differences[0].name == "tax: f: 0 - 2"
    if sampling:
        assert [(x.name, x.levels) for x in result.totals] == [
            (x.name, x.levels) for x in result.moment
        ]
    for item, sex in ("tax", "f"), ("theft", "m"):
        alone = run(
            "prevalence", table, {"where": {"sex": [sex]}}, response=item, by="arm", **fields
        )
        own = [x for x in result.differences if (x.question, x.levels["sex"]) == (item, sex)]
        assert figures(own, "p_value") == near(figures(alone.differences, "p_value"), 1e-7)
        (test,) = (x for x in result.homogeneity if (x.question, x.within) == (item, {"sex": sex}))
        assert test.p_value == near(alone.homogeneity[0].p_value, 1e-7)


def test_holms_adjustment_follows_its_definition():
    result = run("prevalence", survey(), response=["tax", "theft"], by="arm", design=DIRECT)
    rising = sorted(each.p_value for each in result.differences)
    for each in result.differences:
        steps = [(6 - rank) * p for rank, p in enumerate(rising) if p <= each.p_value]
        assert each.p_holm == near(min(1, max(steps)), 1e-12)


def test_the_test_of_all_levels_is_close_to_pearsons_and_for_two_is_their_difference():
    cells = {"ax": (700, 300), "ay": (670, 330), "az": (650, 350), "bx": (50, 0), "by": (44, 6)}
    result = run("prevalence", **counted(cells, by=["a", "b"]))
    three, two = result.homogeneity
    expected = stats.chi2_contingency(list(cells.values())[:3])
    assert (three.df, three.statistic) == (2, pytest.approx(expected.statistic, rel=0.01))
    assert two.p_value == near(result.differences[-1].p_value, 1e-9)
    assert result.differences[-1].se > 0


def test_mid_p_ends_leave_the_tail_that_defines_them():
    (lower,), (upper,) = mid_p(np.array([3.0]), np.array([37.0]), 0.95)
    assert stats.binom.sf(3, 40, lower) + stats.binom.pmf(3, 40, lower) / 2 == near(0.025, 1e-8)
    assert stats.binom.cdf(2, 40, upper) + stats.binom.pmf(3, 40, upper) / 2 == near(0.025, 1e-8)


def test_a_noisy_estimate_near_0_is_no_evidence_of_a_difference():
    design = {"type": "by_group", "group": "b", "designs": {"x": DIRECT, "y": FORCED}}
    yes = round(200 * FORCED["p_forced_yes"]) + 3
    cells = {"ax": (4995, 5), "ay": (200 - yes, yes)}
    (found,) = run("prevalence", **counted(cells, by="b", design=design)).differences
    assert found.p_value == near(2 * stats.norm.sf(found.estimate / found.se), 0.01)


def test_a_lone_person_cannot_be_found_by_subtracting_the_other_cells():
    cells = {"ax": (20, 20), "ay": (0, 1), "bx": (30, 30), "by": (5, 5)}
    result = run("prevalence", **counted(cells, by=["a", "b"]))
    assert [(each.name, each.n) for each in result.subgroups] == [("a, x", 40), ("b, x", 60)]
    assert (result.n, result.differences, "small_cells" in codes(result)) == (111, [], True)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"by": ["a", "a"]}, ("repeated_column", "/by")),
        ({"response": ["y", "y"]}, ("repeated_column", "/response")),
        ({"by": list("abcde")}, ("column_count", "/by")),
        ({"by": []}, ("column_count", "/by")),
        ({"response": []}, ("response_columns", "/response")),
        ({"reference": "x"}, ("reference_column", "/reference")),
        ({"by": "a", "reference": {}}, ("reference_column", "/reference")),
        ({"by": "a", "reference": {"b": "x"}}, ("reference_column", "/reference")),
        ({"by": ["a", "b"], "reference": "a"}, ("unknown_reference", "/reference")),
        ({"by": ["a", "b"]}, ("identifying_column", "/by")),
    ],
)
def test_refusals(fields, expected):
    each = (2, 2) if expected[0] == "identifying_column" else (9, 9)
    cells = dict.fromkeys(["ax", "ay", "bx", "by"], each)
    assert refusal("prevalence", **counted(cells, **fields)) == expected


def report_of(coding, **fields):
    request = PrevalenceRequest(data={"dataset_id": "given", **coding}, design=FORCED, **fields)
    result = run("prevalence", survey(), coding, design=FORCED, **fields)
    return result, describe(request, result)


def test_the_report_has_items_by_methods_in_one_table_and_one_plot():
    result, report = report_of({}, response=["tax", "theft"], by="arm", reference=2)
    table, figure, listing = report.sections[0].blocks
    shown = table.excerpt()
    assert shown.headings[2:] == figure.legend == ["2", "0", "1"]
    assert [label for label, _ in figure.panels[0].rows] == ["tax", "theft"]
    assert shown.rows[4][:3] == ["theft", "Less 2", ""]
    expected = f"{100 * result.differences[2].estimate:.1f} (".replace("-", "−")
    assert shown.rows[4][3].startswith(expected)
    assert [row["n"] for row in listing.rows] == [900, 300, 300, 300, 859, 286, 286, 287]


def test_the_report_of_a_domain_counts_its_own_clusters():
    _, report = report_of({"where": {"school": [1, 2, 3]}}, response="tax", clusters="school")
    assert "90 responses in 3 clusters" in report.subject

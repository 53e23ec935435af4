"""Small requests that release 0.2.0 got wrong, each with the right outcome."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.imputation.cases import analyse, case, codes, copies_of, download, matrix_of
from tests.shared import shared
from veilstat import VeilstatError

FAMILIES = pytest.mark.parametrize("family", ["auto", "poisson", "negative_binomial"])


def test_kept_columns_that_hold_the_count_are_refused_by_name():
    with pytest.raises(VeilstatError, match='"numwomen", "nummen"') as error:
        case("kept-columns-hold-the-count")
    assert (error.value.code, error.value.pointer) == ("count_released", "/keep/0")


def test_no_variance_gives_a_real_count():
    _, outcome = case("variance-gives-real-count")
    copies = copies_of(outcome)
    for threshold in 37, 38, 12:
        result = analyse(outcome, outcome="y_perturbed", at_least=threshold, by="region")
        by_copy = (copies.y_perturbed >= threshold).groupby(copies[".imp"])
        assert result.estimates[0].within == pytest.approx((by_copy.sem() ** 2).mean())
        assert "island" not in result.model_dump_json()
    assert "island" not in outcome.result.model_dump_json()
    assert "island" in set(copies.region)
    assert not any(name.startswith("real") for name in outcome.parts)


def test_the_rows_order_tells_nothing_and_the_seed_does_not_give_it():
    main, outcome = case("row-order-gives-rank")
    ids = copies_of(outcome)[".id"][:60].to_numpy()
    assert abs(main.y.corr(pd.Series(ids), method="spearman")) < 0.3
    columns = main.assign(y=[*main.y[:-1], main.y.max() + 1]).to_dict("list")
    other = case("row-order-gives-rank", main={"columns": columns})[1]
    assert np.mean(copies_of(other)[".id"][:60].to_numpy() == ids) < 0.1


@FAMILIES
def test_an_extreme_covariate_does_not_decide_its_own_copies(family):
    main, outcome = case("extreme-covariate", family=family, nests=200)
    copies = matrix_of(outcome, "y_perturbed")
    neighbours = main.income.nlargest(5).index[1:]
    assert copies[:, 0].mean() == pytest.approx(copies[:, neighbours].mean(), rel=0.25)
    assert np.median(copies[:, 0]) < 25
    assert family != "auto" or copies.max() <= 55


@FAMILIES
def test_a_lone_validation_respondent_gives_their_level_no_effect(family):
    _, outcome = case("lone-validation-respondent", family=family)
    means = copies_of(outcome).groupby("a").y_corrected.mean()
    assert means["v"] < 2 * means[["u", "w"]].max()
    assert "rare_level" in codes(outcome.result)


def test_a_heap_is_kept():
    main, outcome = case("heaped-count")
    found = analyse(outcome, outcome="y_perturbed", at_least=20).estimates[0]
    assert found.lower < 0.1375 < found.upper
    assert found.estimate == pytest.approx((main.y >= 20).mean(), abs=0.005)


def test_yes_and_no_stay_0_and_1():
    copies = copies_of(case("yes-no-as-count", nests=20)[1])
    assert set(copies.y_corrected) == set(copies.y_perturbed) == {0, 1}


def test_a_month_has_30_days():
    assert 20 < matrix_of(case("days-in-a-month")[1], "y_perturbed").max() <= 30


def test_the_seed_does_not_decide():
    means = [case("seed-decides", seed=seed)[1].result.pooling[0] for seed in range(1, 11)]
    errors = np.array([mean.se for mean in means])
    assert errors.max() / errors.min() < 1.15
    assert min(mean.lower for mean in means) > 0
    assert errors.std() < 1.2 * means[0].se_mcse
    assert np.std([mean.estimate for mean in means]) < 1.2 * means[0].mcse


def test_the_release_reproduces_the_weighted_estimate():
    main, outcome = case("weights-left-out")
    copies = copies_of(outcome)
    assert copies.w[:60].tolist() == main.w.tolist()
    mean = np.average(copies.y_perturbed, weights=copies.w)
    assert mean == pytest.approx(outcome.result.groups[0].perturbed_mean.estimate)


@FAMILIES
def test_rows_with_a_missing_covariate_are_imputed(family):
    _, outcome = case("missing-covariate", family=family)
    assert outcome.result.rows.used == 60
    assert np.isfinite(matrix_of(outcome, "y_perturbed")).all()
    assert copies_of(outcome).income[:60].isna().sum() == 15


def test_a_covariate_that_validation_lacks_informs_the_perturbed_count():
    main, outcome = case("covariate-only-in-main")
    request = {"model": "linear", "predictors": ["insured"]}
    slope = analyse(outcome, outcome="y_perturbed", **request).estimates[1]
    assert abs(slope.estimate - main.groupby("insured").y.mean().diff()[1]) < slope.se
    with pytest.raises(VeilstatError, match="false zero"):
        analyse(outcome, outcome="y_corrected", **request)


def test_the_stata_file_keeps_codes_labels_and_names(tmp_path):
    _, outcome = case("stata-codes-and-labels")
    (tmp_path / "release.dta").write_bytes(download(outcome, "release.dta"))
    table, found = pyreadstat.read_dta(tmp_path / "release.dta")
    given, wanted = pyreadstat.read_dta(shared("cases/imputation/labelled.dta"))
    names = ["id", "age", "health", "insured"]
    first = table[table.imp == 1].sort_values("id")
    np.testing.assert_array_equal(first[names], given[names])
    assert found.variable_value_labels == wanted.variable_value_labels
    assert found.column_names_to_labels["health"] == "Self-rated health"
    assert set(copies_of(outcome).insured) == {"Yes", "No"}

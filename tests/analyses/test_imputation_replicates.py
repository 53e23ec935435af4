"""Replicate weights in an imputation, its pooled analyses and its release."""

import subprocess

import numpy as np
import pytest
from scipy.linalg import hadamard

from tests.imputation.cases import (
    FEW,
    analyse,
    copies_of,
    download,
    impute,
    read_csv,
    surveys,
)
from tests.shared import program

NAMES = [f"rep{k}" for k in range(32)]
FAY = {"type": "fay", "rho": 0.5, "columns": NAMES, "mse": True}
SAMPLING = {"weights": "weight", "replicate_weights": FAY}
R_FIGURES = """
suppressMessages(library(survey))
design <- function(rows) {
  svrepdesign(data = rows, weights = ~weight, repweights = "rep[0-9]+",
              type = "Fay", rho = 0.5, mse = TRUE)
}
observed <- svyby(~partners, ~sex, design(read.csv("main.csv")), svymean, covmat = TRUE)
long <- read.csv("release.csv")
within <- sapply(split(long, long$.imp)[-1], function(copy) {
  copy <- design(copy)
  c(vcov(svymean(~partners_perturbed, copy)), vcov(svyglm(partners_perturbed ~ age, copy))[2, 2])
})
cat(format(c(SE(observed), rowMeans(within)), digits = 12))
"""


def with_replicates(table):
    signs = hadamard(32)[:, table.stratum] * (2 * table.psu.to_numpy() - 3)
    return table.assign(**dict(zip(NAMES, table.weight.to_numpy() * (1 + signs / 2), strict=True)))


def impute_with_replicates(**fields):
    return impute(with_replicates(surveys()[0]), **FEW, **SAMPLING, **fields)


def test_observed_and_pooled_errors_match_r(tmp_path):
    outcome = impute_with_replicates(keep=NAMES)
    with_replicates(surveys()[0]).to_csv(tmp_path / "main.csv")
    (tmp_path / "release.csv").write_bytes(download(outcome, "release.csv"))
    (tmp_path / "figures.R").write_text(R_FIGURES)
    done = subprocess.run(
        [program("Rscript"), "figures.R"], cwd=tmp_path, check=True, capture_output=True
    )
    *observed, of_mean, of_slope = map(float, done.stdout.split())
    assert [each.observed_mean.se for each in outcome.result.groups] == pytest.approx(observed)
    mean = analyse(outcome, model="mean", outcome="partners_perturbed")
    assert mean.estimates[0].within == pytest.approx(of_mean * mean.design_factor)
    assert mean.sampling == outcome.result.sampling
    # R refits each replicate, which agrees to the first order.
    linear = analyse(outcome, model="linear", outcome="partners_perturbed", predictors=["age"])
    assert linear.estimates[1].within == pytest.approx(of_slope * mean.design_factor, rel=0.05)


def test_a_release_holds_no_trace_of_the_replicate_weights():
    outcome, plain = impute_with_replicates(), impute(surveys()[0], weights="weight", **FEW)
    assert list(read_csv(outcome, "release.csv")) == list(read_csv(plain, "release.csv"))
    assert not any(b"rep1" in download(outcome, name) for name in outcome.result.files)
    assert b"32 replicate weights" in download(outcome, "codebook.txt")


def test_kept_replicate_weights_follow_their_rows_and_inform_no_model():
    outcome = impute_with_replicates(keep=NAMES)
    first = copies_of(outcome).query("`.imp` == 1")
    assert first[NAMES].to_numpy() == pytest.approx(with_replicates(surveys()[0])[NAMES].to_numpy())
    assert not any(each.informs for each in outcome.result.columns if each.name in NAMES)


def test_the_variable_cannot_be_a_replicate_weight():
    with pytest.raises(ValueError, match="real values in the release"):
        impute(None, weights="weight", replicate_weights=FAY | {"columns": ["partners", "rep1"]})


def test_a_clustered_validation_survey_widens_the_corrected_mean_as_its_clusters_do():
    main, validation = surveys(800, 600)
    effects = np.random.default_rng(1).integers(0, 25, 64)
    validation["partners"] += effects[2 * validation.stratum + validation.psu]
    validation = with_replicates(validation)
    replicated, clustered, neither = (
        impute(main, validation, by=None, nests=100, validation_sampling={"weights": "weight"} | x)
        .result.groups[0]
        .corrected_mean.se
        for x in ({"replicate_weights": FAY}, {"strata": "stratum", "clusters": "psu"}, {})
    )
    assert replicated == pytest.approx(clustered, rel=0.3)
    assert replicated > 1.5 * neither


def test_perturbed_means_keep_the_variance_of_clusters_that_only_replicates_show(tmp_path):
    main = surveys(800)[0]
    main["partners"] += np.random.default_rng(1).integers(0, 40, 64)[2 * main.stratum + main.psu]
    outcome = impute(with_replicates(main), by=None, nests=10, copies_per_nest=2, **SAMPLING)
    group = outcome.result.groups[0]
    assert outcome.result.design_factor > 2
    pooled = analyse(outcome, outcome="partners_perturbed").estimates[0]
    assert group.perturbed_mean.se == pytest.approx(pooled.se)
    assert pooled.se == pytest.approx(group.observed_mean.se, rel=0.15)

    # A reader of the files has the weights and the codebook's factor, and no replicates.
    factor = outcome.result.design_factor_in_files
    assert f"design_factor = {factor:g})".encode() in download(outcome, "codebook.txt")
    for name in "release.csv", "pool.R":
        (tmp_path / name).write_bytes(download(outcome, name))
    reading = f"""source("pool.R")
    mean_of <- function(copy) survey::svymean(
      ~partners_perturbed, survey::svydesign(~1, weights = ~weight, data = copy))
    long <- read_copies("release.csv")
    cat(pool_copies(long, mean_of, "reiter_2003", design_factor = {factor})$se)
    """
    se = subprocess.check_output([program("Rscript"), "-"], input=reading.encode(), cwd=tmp_path)
    assert float(se) == pytest.approx(group.observed_mean.se, rel=0.15)

import numpy as np
import pytest

from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains

ROW = np.arange(60)
VALUES = np.column_stack([ROW * 7 % 11, ROW * ROW % 5]).astype(float)
STRATA = np.where(ROW >= 57, 3, ROW % 3)
# Cluster numbers repeat across strata, and the last stratum has one cluster.
DESIGN = {
    "weights": 1.0 + ROW * 3 % 4,
    "strata": STRATA,
    "clusters": np.where(ROW >= 57, 0, ROW // 3 % 4),
    "population": 40.0 + 20 * STRATA,
}
DOMAINS = np.where(ROW < 7, 2, ROW // 2 % 2)

# From R's survey 4.1.1 with survey.lonely.psu = "adjust": svymean's first mean, vcov and degf.
FROM_R = [
    ("weights", [5.093333333, 0.1977045574, -0.004203389831, 0.05694915254], 59),
    ("weights strata", [5.093333333, 0.2072672378, -0.006356378601, 0.05770864198], 56),
    ("weights clusters", [5.093333333, 0.1197350769, 0.04109274074, 0.01706666667], 3),
    ("weights strata clusters", [5.093333333, 0.05727323128, 0.01266291358, 0.01102222222], 9),
    ("strata population", [5.408521303, 0.5690735297, 0.02180855491, 0.1400990729], 56),
    (
        "weights strata clusters population",
        [5.093333333, 0.05347187897, 0.01192412444, 0.01055822222],
        9,
    ),
]


def sample_with(parts):
    return Sample.of(60, **{part: DESIGN[part] for part in parts.split()})


def figures(sample, values):
    means, covariance = sample.means(values)
    return [means[0], *covariance[np.triu_indices(2)]], sample.degrees_of_freedom


@pytest.mark.parametrize(("parts", "expected", "df"), FROM_R)
def test_means_match_r(parts, expected, df):
    assert figures(sample_with(parts), VALUES) == (pytest.approx(expected), df)


def test_a_domain_keeps_the_clusters_in_which_it_has_no_row():
    # From R's subset() of the design.
    expected, df = [5.444444444, 1.377762536, 0.2372351776, 0.5099070264], 4
    domain = sample_with("weights strata clusters")[DOMAINS == 2]
    assert figures(domain, VALUES[DOMAINS == 2]) == (pytest.approx(expected), df)


@pytest.mark.parametrize("in_cells", [False, True])
@pytest.mark.parametrize("parts", [case[0] for case in FROM_R])
def test_many_domains_at_once_equal_a_column_for_each(parts, in_cells):
    sample, values, sizes = sample_with(parts), VALUES[:, 0] % 2, np.bincount(DOMAINS) * 1.0
    totals = np.bincount(DOMAINS, sample.weights)
    means = np.bincount(DOMAINS, sample.weights * values) / totals
    scores = values - means[DOMAINS]
    expected = sample.covariance((np.eye(3) * sizes / totals)[DOMAINS] * scores[:, None])
    domains = Domains(sample, None, DOMAINS, sizes)
    if in_cells:
        domains = Domains(sample, 2 * DOMAINS + values.astype(int), np.arange(3).repeat(2), sizes)
        scores = ([0, 1] - means[:, None]).ravel()
    variances, covariances = domains.covariances(scores[:, None], 2)
    assert variances[:, 0] == pytest.approx(np.diag(expected))
    pairs = np.triu_indices(3, 1)
    assert covariances[..., 0][pairs] == pytest.approx(expected[pairs])
    each = [sample[domain == DOMAINS].degrees_of_freedom for domain in range(3)]
    assert domains.degrees_of_freedom.tolist() == each


def test_a_plain_sample_gives_the_textbook_variance_even_far_from_zero():
    values = np.random.default_rng(1).normal(1e7, 1, (100_000, 2))
    assert Sample.of(100_000).means(values)[1] == pytest.approx(np.cov(values.T) / 100_000)

"""What an imputation reports. `group` is a level of `by`, or "all" where there is no `by`."""

from typing import Literal

from veilstat_schemas.analysis import AnalysisResult
from veilstat_schemas.base import Estimate, Number, Output
from veilstat_schemas.data import RowCount
from veilstat_schemas.pooling import PooledEstimate, Rule
from veilstat_schemas.sampling import SamplingSummary

Family = Literal["poisson", "negative_binomial", "hurdle_negative_binomial"]
Draw = Literal["joint", "conditional"]
Source = Literal["observed", "corrected", "perturbed", "validation"]


class Group(Output):
    name: str
    rows: int
    """The main survey's rows that were imputed."""
    validation_rows: int | None
    observed_mean: Estimate
    corrected_mean: Estimate | None
    """Null without a validation survey."""
    perturbed_mean: Estimate
    validation_mean: Estimate | None
    synthetic_se_ratio: Number
    """The standard error of the mean in a perturbed copy, over that of the real count."""
    outside_validation_share: Number
    """The share of rows with a level that validation lacks, or a number outside its range."""
    levels_not_in_validation: list[str]


class PooledMean(PooledEstimate):
    """The working behind a group's corrected or perturbed mean."""

    rule: Rule


class Contrast(Output):
    """The first group against the second. A valid measure of partners shows no gap."""

    source: Source
    first: str
    second: str
    gap: Estimate
    ratio: Estimate
    """Its interval is symmetric on the log scale."""
    log_gap: Estimate
    """The difference in the mean of log(count + 0.5), which the t-test judges."""
    t: Number
    df: Number
    p_value: Number


class ChiSquareTest(Output):
    statistic: Number
    df: Number
    p_value: Number


class Balance(Output):
    name: str
    standardised_difference: Number
    """Main less validation, in pooled standard deviations."""


class ScoreBin(Output):
    """Propensity scores above `lower` and up to `upper`. The outer bins run to 0 and 1."""

    lower: float
    upper: float
    main: float
    validation: float


class Comparability(Output):
    """Whether the covariates tell the surveys apart."""

    group: str | None
    """Null for all groups together, which comes first."""
    comparable: bool
    """False if the likelihood-ratio test rejects at 5% and a difference exceeds 0.1."""
    coefficients: list[Estimate]
    """Of the logistic model for being in the main survey."""
    likelihood_ratio: ChiSquareTest
    """Under weights, strata or clusters, with Rao and Scott's second-order correction."""
    decile_test: ChiSquareTest
    """The paper's test. It rejects too often, so `comparable` does not use it."""
    deciles: list[ScoreBin]
    """Rows of each survey."""
    balance: list[Balance]
    overlap: Number
    """The area that the two histograms of the score share, from 0 to 1."""
    outside_support_share: Number
    """The share of the main survey whose score lies outside the validation survey's range."""
    histogram: list[ScoreBin]
    """Shares of each survey."""


class Parameter(Output):
    """The raw posterior of a coefficient, in its covariate's own units, or of `log_size`.

    The names of a hurdle's log-odds of a positive count start with "positive:".
    """

    name: str
    mean: Number
    sd: Number
    lower: Number
    median: Number
    upper: Number
    widened_sd: Number
    """The spread of the draws that the copies come from."""
    mcse: Number
    """The Monte Carlo error of `mean`."""
    rhat: Number
    ess_bulk: Number
    ess_tail: Number


class Trace(Output):
    name: str
    chains: list[list[float]]
    """100 evenly spaced draws of each chain."""
    autocorrelations: list[Number]
    """At lags 0 to 20."""
    grid: list[float]
    density: list[float]


class PredictiveCheck(Output):
    """A statistic of the real counts, beside its spread in data simulated from the posterior."""

    name: Literal["zeros", "spread", "tail"]
    """The share of zeros, the standard deviation, or the share over two of them above the mean."""
    observed: Number
    predicted: Number
    lower: Number
    upper: Number
    p_value: Number
    """Two-sided."""


class CountModel(Output):
    group: str
    survey: Literal["main", "validation"]
    family: Family
    rows: int
    hurdle_gain: Number
    """Under `auto`: the hurdle's cross-validated log-likelihood less the negative binomial's."""
    hurdle_gain_se: Number
    kernel: Literal["independence", "hamiltonian"]
    chains: int
    draws: int
    """Of each chain."""
    thin: int
    acceptance: float
    widening: Number
    """The largest factor by which the sandwich stretched the draws in any direction."""
    top_variance_share: Number
    """The share of the mean's variance that three respondents carry."""
    parameters: list[Parameter]
    checks: list[PredictiveCheck]
    traces: list[Trace]
    """In a large job, only of the parameters that mixed worst."""


class Dependence(Output):
    """Correlations and covariances are given the covariates, averaged over the rows."""

    group: str
    model: Literal["bivariate_poisson", "gaussian_copula"]
    achieved: Number
    """Pearson's correlation of the two counts in the copies."""
    capped_share: Number
    """The share of rows whose means do not allow the correlation asked for."""
    lowest: Number
    highest: Number
    """The range of Pearson's correlation that the model can reach with these margins."""
    covariance_bound: Number
    """No joint distribution has a covariance beyond this, in either direction."""


class SensitivityRow(Output):
    correlation: float
    achieved: Number
    capped_share: Number
    corrected_means: list[Estimate]
    """One for each group, named after it."""
    gap: Estimate | None
    ratio: Estimate | None
    gap_mcse: Number
    """The Monte Carlo error that separates this row from others, which share its parameters."""
    smallest_gap: bool


class Sensitivity(Output):
    rows: list[SensitivityRow]
    smallest_gap_differs: bool | None
    """Whether it differs from the mean of the others at 5%, allowing for its having been picked."""
    p_value: Number


class HistogramBin(Output):
    """Weighted shares of a group. Each bin holds five or more real counts."""

    group: str
    lower: int
    upper: int | None
    """Included. Null in the top bin."""
    observed: float
    corrected: float | None
    perturbed: float


class Overlap(Output):
    """An estimate from the real count, and from the perturbed copies as their user would get it."""

    group: str
    name: str
    """"mean", or a coefficient of the linear regression of the count on the covariates."""
    real: Estimate
    perturbed: Estimate
    overlap: Number
    """Of the two normal intervals: 1 if they coincide, and below 0 if they do not meet."""
    overlap_same_se: Number
    """With the real standard error for both, as R's synthpop has it."""


class Distinguishability(Output):
    """How well a logistic model tells real from perturbed rows, averaged over five copies."""

    group: str
    pmse: Number
    pmse_ratio: Number
    """Over what two independent draws from one model would give. So it is near 1 at best."""
    specks: Number
    """The Kolmogorov-Smirnov distance between the two sets' scores."""


class InformationLoss(Output):
    overlaps: list[Overlap]
    pmse: list[Distinguishability]


class Risk(Output):
    """How well one way of guessing finds the real count. Null for fewer than five rows."""

    group: str
    rows_considered: Literal["all", "unique"]
    """`unique` rows share their covariates with nobody in their group."""
    guess_from: Literal["covariates", "perturbed", "corrected"]
    """A model of the other respondents, or all copies of one imputed column."""
    rows: int
    exact_share: Number
    """Where the most frequent value is the real count."""
    close_share: Number
    """Where the median is within 1, or within 20%, of the real count."""
    mean_absolute_error: Number
    """Of the median."""
    partial_correlation: Number
    """Between the copies' mean and the real count, as log(1 + count), given the covariates."""


class FileColumn(Output):
    name: str
    stata_name: str
    role: Literal["index", "covariate", "group", "kept", "corrected", "perturbed"]
    type: Literal["number", "text"]


class PriorsUsed(Output):
    intercept_mean: float
    intercept_sd: float
    coefficient_sd: float
    log_size_mean: float
    log_size_sd: float


class ImputationResult(AnalysisResult):
    count: str
    by: str | None
    terms: list[str]
    """The covariates, powers and interactions in the models."""
    seed: int
    """Keep it out of anything that you release."""
    level: float
    draw: Draw
    correlation: float
    nests: int
    copies_per_nest: int
    priors: PriorsUsed
    widened: bool
    calibrated: bool
    rows: RowCount
    validation_rows: RowCount | None
    sampling: SamplingSummary | None
    validation_sampling: SamplingSummary | None
    groups: list[Group]
    pooling: list[PooledMean]
    contrasts: list[Contrast]
    """Empty unless there are two groups, or `compare` names two."""
    comparability: list[Comparability]
    models: list[CountModel]
    dependence: list[Dependence]
    sensitivity: Sensitivity | None
    histograms: list[HistogramBin]
    information_loss: InformationLoss
    disclosure_risk: list[Risk]
    columns: list[FileColumn]
    files: list[str]
    """Each is at `/v1/jobs/{id}/files/{name}`."""

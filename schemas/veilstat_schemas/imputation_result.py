"""What an imputation reports. `group` is a level of `by`, or "all" where there is no `by`."""

from typing import Literal

from pydantic import Field

from veilstat_schemas.analysis import AnalysisResult
from veilstat_schemas.base import Estimate, Number, Output
from veilstat_schemas.data import RowCount
from veilstat_schemas.pooling import PooledEstimate, Rule
from veilstat_schemas.sampling import SamplingSummary

CountFamily = Literal["poisson", "negative_binomial", "hurdle_negative_binomial"]
Family = Literal["donors", CountFamily]
VariableType = Literal["count", "binary", "ordered", "continuous"]
Role = Literal[
    "index", "covariate", "group", "weights", "strata", "clusters", "kept", "corrected", "perturbed"
]
Draw = Literal["joint", "conditional"]
Source = Literal["observed", "corrected", "perturbed", "validation"]

_TITLES = {"donors": "tilted donors", "poisson": "Poisson"}


def family_title(family: Family) -> str:
    """Its name in a sentence."""
    return _TITLES.get(family, family.replace("_", " "))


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
    """The standard error of the mean in a perturbed copy, over that of the real values."""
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
    log_gap: Estimate | None
    """For a count, the difference in the mean of log(count + 0.5). The t-test judges this, and for
    other variables the gap."""
    gap_mcse: Number = None
    """For imputed values, the Monte Carlo error of the gap."""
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
    """A statistic of the counts, beside its spread in data simulated from the posterior."""

    name: Literal["zeros", "spread", "tail"]
    """The share of zeros, the standard deviation, or the share over two of them above the mean."""
    observed: Number
    predicted: Number
    lower: Number
    upper: Number
    p_value: Number
    """Two-sided."""


class FittedModel(Output):
    """One group's model of one survey. `donors` has no chains, so the fields on those are empty."""

    group: str
    survey: Literal["main", "validation"]
    family: Family
    rows: int
    top_variance_share: Number
    """The share of the mean's variance that three respondents carry."""
    kept_columns: list[str] = Field(default=[])
    """Those of `keep` that passed the screening, with the strongest first."""
    classes: int | None = None
    """For `donors`: the classes of values whose odds the covariates tilt."""
    intracluster_correlation: Number = None
    """For a main survey with clusters: that of the copies, on the latent normal scale."""
    hurdle_gain: Number = None
    """Under `auto`: the hurdle's cross-validated log-likelihood less the negative binomial's."""
    hurdle_gain_se: Number = None
    kernel: Literal["independence", "hamiltonian"] | None = None
    chains: int | None = None
    draws: int | None = None
    """Of each chain."""
    thin: int | None = None
    acceptance: Number = None
    widening: Number = None
    """The largest factor by which the sandwich stretched the draws in any direction."""
    parameters: list[Parameter] = Field(default=[])
    checks: list[PredictiveCheck] = Field(default=[])
    traces: list[Trace] = Field(default=[])
    """In a large job, only of the parameters that mixed worst."""


class Dependence(Output):
    """Correlations and covariances are given the covariates, averaged over the rows."""

    group: str
    model: Literal["bivariate_poisson", "gaussian_copula"]
    achieved: Number
    """Pearson's correlation of the two variables in the copies."""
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
    """Weighted shares of a group. Each bin holds five or more real values."""

    group: str
    lower: int | float | None
    """Null in the bottom bin, except for a count."""
    upper: int | float | None
    """Included for a count, and otherwise the next bin's `lower`. Null in the top bin."""
    label: str | None = None
    """For a variable that is no count: the bin's values or categories, in words."""
    observed: float
    corrected: float | None
    perturbed: float


class Overlap(Output):
    """An estimate from the real values, and from the perturbed copies as their user gets it."""

    group: str
    name: str
    """"mean", or a coefficient of the linear regression of the variable on the covariates."""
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
    """How well one way of guessing finds the real value. Null for fewer than five rows."""

    group: str
    rows_considered: Literal["all", "unique"]
    """`unique` rows share their covariates with nobody in their group."""
    guess_from: Literal["covariates", "columns", "perturbed", "corrected"]
    """A model of the other respondents on the covariates, the best use that was found of any
    released column, or all copies of one imputed column."""
    rows: int
    exact_share: Number
    """Where the most frequent value is the real one."""
    close_share: Number
    """Where the median is within 1 or 20% of a real count, or a fifth of an SD of other values."""
    mean_absolute_error: Number
    """Of the median."""
    partial_correlation: Number
    """Between the copies' mean and the real value, given the model's terms. A count is
    taken as log(1 + count)."""


class FileColumn(Output):
    name: str
    stata_name: str
    role: Role
    type: Literal["number", "text"]
    informs: list[Literal["corrected", "perturbed"]] = Field(default=[])
    """The imputed columns whose models have it in every group."""
    partly_informs: list[Literal["corrected", "perturbed"]] = Field(default=[])
    """Those whose models have it in some groups only."""


class Category(Output):
    code: float
    """What means, regressions and `at_least` take it for."""
    label: str


class PriorsUsed(Output):
    intercept_mean: float
    intercept_sd: float
    coefficient_sd: float
    log_size_mean: float
    log_size_sd: float


class ImputationResult(AnalysisResult):
    count: str
    """The variable's name, whatever its type."""
    variable_type: VariableType = "count"
    categories: list[Category] = Field(default=[])
    """Of a variable with labels, from lowest to highest."""
    linked: bool = False
    validation_in_main: bool = False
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
    copies_in_files: int | None = None
    """The first whole nests, which are all the perturbed copies. Null if there are no others."""
    priors: PriorsUsed | None
    """Null for `donors`."""
    guarded: bool = False
    """Whether extreme values and rare covariates were kept from deciding their own copies."""
    widened: bool
    calibrated: bool
    rows: RowCount
    validation_rows: RowCount | None
    sampling: SamplingSummary | None
    design_factor: float | None = None
    """Under replicate weights the copies have no cluster effects, so variances from the perturbed
    ones are multiplied by this. It gives their mean the design variance of the reported one."""
    design_factor_in_files: float | None = None
    """The same for a reader of the files, who has the replicate weights only if they are kept."""
    validation_sampling: SamplingSummary | None
    groups: list[Group]
    pooling: list[PooledMean]
    contrasts: list[Contrast]
    """Empty unless there are two groups, or `compare` names two."""
    comparability: list[Comparability]
    models: list[FittedModel]
    dependence: list[Dependence]
    sensitivity: Sensitivity | None
    histograms: list[HistogramBin]
    information_loss: InformationLoss
    disclosure_risk: list[Risk]
    columns: list[FileColumn]
    files: list[str]
    """Each is at `/v1/jobs/{id}/files/{name}`."""
    levels: list[str] = Field(default=[])
    """The covariates' categories that this result names."""
    release_format: int = 2
    """The version of the files' layout and of the codebook."""

    @property
    def in_house(self) -> bool:
        """Whether the copies depend on each row's own report, so that they protect nobody."""
        return self.linked or self.draw == "conditional"

    @property
    def corrected_rule(self) -> Rule:
        return "rubin" if self.validation_in_main else "reiter_2008"

    @property
    def released_copies(self) -> int:
        return self.copies_in_files or self.nests * self.copies_per_nest

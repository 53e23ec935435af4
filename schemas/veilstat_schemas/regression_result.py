"""What a regression gives."""

from typing import Literal

from pydantic import Field

from veilstat_schemas.analysis import AnalysisResult
from veilstat_schemas.base import KeyedEstimate, Number, Output
from veilstat_schemas.data import RowCount
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.lists import ListSummary
from veilstat_schemas.sampling import SamplingSummary

Link = Literal["logit", "probit", "cloglog"]
SelfProtection = Literal["none", "basic", "two_parameter", "multiple_parameter"]
Model = Literal[
    "binary", "multinomial", "loglinear", "random_intercept", "linear_outcome", "logistic_outcome"
]


class Quantity(KeyedEstimate):
    """An estimate that names its interval. A null end is unbounded, and a warning says so."""

    interval: Literal["wald", "profile", "profile_widened", "wilson", "exact", "newcombe"]
    """Wald's is on the logit scale for a share, and on the log scale for a ratio or an SD. Under
    `auto`, neither arm of a share's is shorter than on the plain scale. Without predictors, or with
    one of categories alone, shares and differences have the intervals of the other analyses."""


class Coefficient(Quantity):
    equation: str | None
    """The class or question that it belongs to, where there are several."""
    term: str | None
    """The predictor that it comes from. Null for an intercept."""
    levels: dict[str, str] = Field(default={})
    """The level that it is for, of each of the term's columns that has categories."""
    p_value: Number
    """That the coefficient is 0, or the odds ratio 1: by Wald's test, or beside a slope's profile
    interval by the likelihood ratio."""


class MarginalEffect(Quantity):
    """The mean change in `of` when a predictor changes for every respondent."""

    of: str
    """A name from `prevalence` or `noncompliance`, or the outcome's column."""
    term: str
    level: str | None = None
    """The one that is compared with the reference level."""
    change: Literal["slope", "difference"]
    """A slope is per unit. A difference is from the reference level, or from 0 to 1."""
    p_value: Number


class Prediction(Quantity):
    """The mean of `of` if every respondent had the values `at`."""

    of: str
    at: dict[str, bool | float | str]


class TermTest(Output):
    """A likelihood-ratio test of a term, after all terms that do not contain it."""

    part: Literal["trait", "noncompliance", "outcome", "controls"]
    term: str
    statistic: Number
    df: int
    p_value: Number
    method: Literal["likelihood_ratio", "rao_scott"]
    """With a sampling design, the statistic is over its mean design effect and referred to F."""


class Covariance(Output):
    """Of the coefficients as they are reported. Its diagonal is their squared standard errors."""

    names: list[str]
    """Those of `coefficients`, and then of `trait_coefficients`, `noncompliance_coefficients` and
    `associations`, which start with "trait: ", "noncompliance: " and "association: ". A list's
    `control_coefficients` come last, and start with "controls: "."""
    matrix: list[list[Number]]
    """In the order of `names`. Null for a coefficient that has no standard error."""


class Search(Output):
    """How the maximum was found. The starts are fixed, so a fit needs no seed to be repeated."""

    starts: int
    other_maxima: list[float]
    """The log-likelihoods of the next highest local maxima."""


class Uncorrected(Output):
    """The same regression if nobody answered at random."""

    coefficients: list[Coefficient]
    prevalence: list[Quantity]
    marginal_effects: list[MarginalEffect]


class RegressionResult(AnalysisResult):
    model: Model
    estimator: Literal["maximum_likelihood", "penalised", "linear"] = "maximum_likelihood"
    estimator_reason: str | None = None
    """Why that one was used, as a sentence."""
    information_per_slope: Number = None
    """What the answers say of the trait's logit before any predictor is looked at, over the number
    of slopes. For a direct question it is about the events for each slope."""
    link: Link | Literal["identity"]
    """The trait's link."""
    self_protection: SelfProtection
    n: int
    """The rows in the likelihood: respondents, or in long or stacked data their answers."""
    people: int
    """With a random intercept, its groups if those are people. Otherwise `n`."""
    groups: int | None = None
    """Those that share a random intercept."""
    log_likelihood: Number
    """With weights, the weighted sum at weights of mean 1. It holds no penalty."""
    aic: Number
    """Null with weights or another estimator than maximum likelihood, as is `bic`."""
    bic: Number
    coefficients: list[Coefficient]
    """The intercept and then the predictors, of the trait, or else of the outcome."""
    odds_ratios: list[Coefficient]
    """For each of `coefficients` that is a logit's slope. Beside a list's linear model under
    `auto`, those of the penalised logit."""
    control_coefficients: list[Coefficient] = Field(default=[])
    """Of a list: the regression of the control count, or in the binomial model of its logit."""
    list_experiment: list[ListSummary] = Field(default=[])
    """For each sensitive item of a list: the difference in means, the counts and the tests."""
    uncorrected: Uncorrected | None = None
    """With an anchor."""
    trait_coefficients: list[Coefficient]
    """With an outcome, the regression of the true status."""
    noncompliance_coefficients: list[Coefficient]
    """The logistic regression of the rate in `noncompliance`."""
    associations: list[Coefficient]
    """In a log-linear model, the log odds ratio of each pair of traits, given all else."""
    covariance: Covariance | None = None
    """Null where no coefficient has a standard error."""
    variation: list[Quantity]
    """`random_intercept_sd` and `intraclass_correlation`, or `residual_sd`."""
    prevalence: list[Quantity]
    """The mean over the sample, for the trait or each class or question. `among` says of whom."""
    noncompliance: list[Quantity]
    """The mean rate of honesty, one-sayers, cheaters, harmless yeses or self-protection."""
    marginal_effects: list[MarginalEffect]
    predictions: list[Prediction]
    tests: list[TermTest]
    reference_levels: dict[str, str]
    standard_errors: Literal["observed_information", "sandwich", "refits"]
    """`refits` are those under each set of replicate weights."""
    level: float
    boundary: bool
    """Whether a fitted chance, or the random intercept's SD, is at the end of its range."""
    identified: bool
    search: Search
    designs: list[DesignEcho]
    """One, or as many as the request lists."""
    sampling: SamplingSummary | None
    rows: RowCount

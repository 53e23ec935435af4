"""Warnings about randomized answers and the models that are fitted to them.

Those of the first part are given alike by every analysis that fits the model.
"""

from dataclasses import replace

from veilstat.notices import Entry

RATE_OUT_OF_RANGE = Entry(
    "rate_out_of_range",
    "{observed:.1%} gave answer {answer}{where}, but the design can only produce {least:.1%} to "
    "{most:.1%}. Most likely {causes}. Do not report the estimate until this is explained.",
)
CHECK_CODING = Entry(
    "check_coding",
    "Most people are estimated to have the trait{of}. Crosswise answers are coded both ways, and "
    'here 1 must be "the same". If it is "different", the prevalence is 1 minus this.',
)
DESIGN_MISFIT = Entry(
    "lack_of_fit",
    "The answers do not fit the design (p = {p_value:.2g}), so the prevalence may be biased. Some "
    "people may not have followed the instructions.{remedy}",
)
MODEL_MISFIT = Entry(
    "lack_of_fit",
    "The model does not fit the table of answers well (p {p_value}), so the estimates may be "
    "biased. Try more terms or other self-protection, and check the designs' probabilities.",
)
AMONG_NON_CHEATERS = Entry(
    "among_non_cheaters",
    "Under cheater detection {which} is the prevalence among those who do not cheat. Over "
    "everybody it lies between that × (1 - cheaters) and the same plus cheaters.",
)
SHARE_AT_BOUNDARY = Entry(
    "boundary",
    "The estimate of {names} is 0 or 1, the edge of what is possible, where it has no standard "
    "error, and nor has what is derived from it, but for a difference between subgroups. Report "
    "the interval, which holds there.",
)
TABLE_AT_BOUNDARY = Entry(
    "boundary",
    "The maximum is on the boundary: {reasons}. Parameters and odds ratios that are infinite there "
    "are null, as is the standard error of a share of 0 or 1. The prevalences and their intervals "
    "hold; prefer those to the standard errors.",
)
NOT_IDENTIFIED = Entry(
    "not_identified",
    "The data cannot tell these values apart, as all fit equally well: {spans}. So no one of them "
    "is the estimate, and there is no standard error. Report the range or the interval, or fit "
    "fewer terms or simpler self-protection.",
)
RATE_NOT_IDENTIFIED = replace(NOT_IDENTIFIED, code="rate_not_identified")
WEAKLY_IDENTIFIED = Entry(
    "weakly_identified",
    "A wide range of prevalences of {names} fits almost as well as the estimate, so its standard "
    "error is too small. Report the interval, or fit simpler self-protection.",
)
LOCAL_MAXIMA = Entry(
    "local_maxima",
    "The likelihood may have many local maxima: {starts} starts found {maxima}. The highest is "
    "reported, but a search of this size cannot rule out a higher one. A model with fewer terms "
    "has fewer.",
)
APPROXIMATE_INTERVALS = Entry(
    "approximate_intervals",
    "The intervals are Wilson-type ones, from the information, and tend to be wide. "
    "Profile-likelihood intervals can be asked for, and take longer.",
)
WIDENED_INTERVALS = Entry(
    "widened_intervals",
    "With this many terms and a maximum on the boundary, profile-likelihood intervals are too "
    "narrow. Each is widened to hold that of a fit which is kept off the boundary, and the "
    "standard errors allow for it too. Fewer terms give narrower intervals.",
)
INTERVAL_NOT_FOUND = Entry(
    "interval_not_found",
    "The search for an end of the interval of {names} did not converge, so that end is null. Ask "
    "for another kind of interval.",
)
SELF_PROTECTION_ASSUMED = Entry(
    "self_protection_assumed",
    "With two questions, or without interactions, association between the traits is taken for "
    "evasion. That can double the prevalences while the fit looks perfect. Compare them with a fit "
    "without self-protection, unless the traits are known to be independent.",
)
SKIPPED_QUESTIONS = Entry(
    "skipped_questions",
    "{people:,} of the respondents skipped some questions, and count with the answers that they "
    "gave. That assumes that skipping says nothing more about a trait than those answers do.",
)

LOGLINEAR_CODES = {
    RATE_OUT_OF_RANGE.code: "impossible_rate",
    SELF_PROTECTION_ASSUMED.code: "evasion_confounded",
}
"""What a log-linear analysis and a comparison call two of those."""

# Prevalence

BOUNDS_ONLY = Entry(
    "bounds_only",
    "Cheaters reveal nothing of themselves, so the true prevalence lies between `prevalence` and "
    "`prevalence_with_cheaters`. Report both.",
)
CERTAIN_EVASION = Entry(
    "certain_evasion",
    "Some answers are impossible unless people evade, so the statistic of the compliance test is "
    "infinite, and its p-value 0.",
)
NOT_ESTIMABLE = Entry(
    "not_estimable",
    "There is no estimate of {names}. It rests on one person, on too few of the design's groups, "
    "or on a class that is estimated to be empty. An interval, if given, is the range that the "
    "answers allow. Merge small subgroups.",
)
NO_STANDARD_ERROR = Entry(
    "no_standard_error",
    "There is no standard error for {names}: those respondents share one cluster in each stratum, "
    "or gave too few different answers. Merge small subgroups.",
)
MISSING_SUBGROUP = Entry(
    "missing_subgroup",
    "Rows without a subgroup: {rows:,}. They count in the overall estimate only.",
)
EQUAL_SAY = Entry(
    "overall_by_moments",
    "The subgroups differ both in their designs and in their estimates. So the overall prevalence "
    "is the mean of the unbiased scores, which counts everybody alike, and not the likelihood's.",
)
UNEQUAL_DESIGNS = Entry(
    "unequal_designs",
    "The subgroups differ both in their designs and in their estimates, so the overall "
    "`prevalence` leans to those whose answers are most precise. These answers give no "
    "unbiased estimate with an interval in its place: report the subgroups.",
)
SENSITIVITY_BOUNDARY = Entry(
    "sensitivity_boundary",
    "With {rates} evading, the prevalence is 0 or 1 or cannot be estimated, so it has no standard "
    "error in `sensitivity`. The answers may not allow that much evasion.",
)

# Correlation

NO_VARIANCE = Entry(
    "no_variance",
    "With the device's noise taken out, {names} shows no variation, so it has no correlations. The "
    "trait may be too rare for this sample, or the design's probabilities wrong.",
)
CORRELATION_AT_BOUNDARY = Entry(
    "boundary",
    "The estimate for {names} fell outside -1 to 1 and is put at the edge. It has no interval if "
    "no correlation fits. Check that each question had its own throw of the device.",
)
UNINFORMATIVE = Entry(
    "uninformative", "The data allows any correlation for {names}. A larger sample is needed."
)
FEW_ROWS = Entry("small_sample", "With under {rows} rows the intervals may be too narrow.")

# Log-linear models and their comparison

SATURATED = Entry(
    "saturated",
    "The model has as many parameters as the table can carry, so Pearson's test of fit has no "
    "degree of freedom and its p-value is null.",
)
SPARSE_CELLS = Entry(
    "sparse_cells",
    "{small:.0%} of the profiles have an expected count under 5, so the p-value of the test of fit "
    "is rough.{remedy}",
)
ALIASED_TERMS = Entry(
    "aliased_terms",
    "The structural zeros leave nothing to estimate {count} of the coefficients by. Those are "
    "null, and do not count as parameters.",
)
PSEUDO_LIKELIHOOD = Entry(
    "pseudo_likelihood",
    "With a sampling design the log-likelihood is a weighted one, so AIC and BIC do not exist. The "
    "intervals and the tests are corrected for the design effect.",
)
SELF_PROTECTION_NOT_MODELLED = Entry(
    "self_protection_not_modelled",
    "One or two questions cannot tell evasion from the traits and their association, so the model "
    "has none. If some people evade, the prevalences are too low. Three or more questions allow it "
    "to be estimated.",
)
NO_UNCORRECTED_FIT = Entry(
    "no_uncorrected_fit",
    "No model without self-protection could be fitted to this table, so there is no uncorrected "
    "prevalence to compare with.",
)
MODEL_LEFT_OUT = Entry("model_left_out", '"{model}" was left out. {cause}')
FITS_NOT_IDENTIFIED = Entry(
    "not_identified",
    "These fits are not identified: {fits}. Their estimates are one of many that fit equally well, "
    "and have no standard error. Report their `ranges`.",
)
APPROXIMATE_TESTS = Entry(
    "approximate_tests",
    "Some tests use χ², as the table is large or comes from a complex sample. That is not exact on "
    "the boundary, and usually errs towards the simpler model. For a simple random sample, "
    "`bootstrap` gives tests that hold there.",
)

# Regression

PENALISED = Entry(
    "penalised",
    "The estimates are penalised: {reason} A weak prior draws the slopes towards 0, so they are "
    "finite and their intervals hold, but large effects come out smaller than they are. AIC and "
    "BIC are null.",
)
LEAST_SQUARES = Entry(
    "least_squares",
    "The linear estimator has no likelihood, so the log-likelihood, AIC and BIC are null. Its "
    "coefficients are changes in a chance, and its predictions may leave 0 to 1.",
)
LITTLE_INFORMATION = Entry(
    "little_information",
    "The answers have {information:.1f} units of information for each slope, and maximum "
    "likelihood needs about {enough:.0f}. It then finds effects where there are none.{remedy}",
)
STEP = Entry(
    "separation",
    "The answers fit best with a chance that jumps to 0 or 1 along {names}. Such a fit follows "
    "single answers, so it has no standard errors, intervals, tests, means or effects.{remedy}",
)
SEPARATION = Entry(
    "separation",
    "The answers fit best with a chance of exactly 0 or 1 in some categories, so there is no "
    "finite estimate for {names}, and no standard error for means that rest on those respondents. "
    "A null end of an interval is unbounded or unknown.{remedy}",
)
COEFFICIENTS_AT_BOUNDARY = Entry(
    "boundary",
    "The answers fit best with a rate or a true profile's chance at exactly 0 or 1, so there is no "
    "finite estimate for {names}. Standard errors take that as known, or are null. Report the "
    "intervals, in which a null end is unbounded.",
)
COEFFICIENTS_NOT_IDENTIFIED = Entry(
    "not_identified",
    "Many values fit equally well, so there is no estimate for {names}, nor for what depends on "
    "them. The intervals show the range. Use a simpler model.",
)
RATE_LEFT_OPEN = Entry(
    "not_identified",
    "Neither the design's groups nor the predictors identify `{rate}`, so it has no estimate, nor "
    "has what depends on it. That takes groups with different probabilities that the predictors "
    "do not tell apart, or a numeric predictor with a strong effect.",
)
RATE_FROM_SHAPE = Entry(
    "rate_from_shape",
    "The design's groups do not identify `{rate}` beside these predictors. Its estimate rests on "
    "the shape of the model, and so do the trait's: another link or another term can change them "
    "by more than their intervals show.",
)
NO_VARIATION = Entry(
    "boundary",
    "The random intercept's SD is estimated at 0, so it has no standard error: the answers within "
    "a group are no more alike than those of different groups. Report its interval.",
)
SKEWED_LIKELIHOOD = Entry(
    "skewed_likelihood",
    "The data on {names} is thin or skewed, so the interval and the p-value are the profile "
    "likelihood's, and do not follow from the standard error.",
)
UNBOUNDED_INTERVAL = Entry(
    "unbounded_interval",
    "The interval has a null end for {names}: the data sets no limit that could be found on that "
    "side. Do not rely on the estimate's size.",
)
RIVAL_MAXIMUM = Entry(
    "rival_maximum",
    "Another maximum of the likelihood, with other coefficients, is only {gap:.2f} lower. Standard "
    "errors and Wald's intervals ignore it, and profile intervals do not. Consider fewer "
    "predictors.",
)
TEST_NOT_CONVERGED = Entry(
    "test_not_converged",
    "The model without {names} did not converge, so that test is null. Use the coefficient's "
    "interval.",
)
DOUBTFUL_CODING = Entry(
    "doubtful_coding",
    "{names} went in as numbers, but the data's `mapping` makes the lower of those codes yes. If "
    "they mean yes and no, the signs are reversed: map them in `mapping_by_column`. If they are "
    "numbers, list them in `numeric`.",
)
WEIGHTED_LIKELIHOOD = Entry(
    "weighted_likelihood",
    "With weights the log-likelihood is not a true one, so AIC and BIC are null. Compare models "
    "with `tests`, which allows for the design.",
)

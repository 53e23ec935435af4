"""Warnings of an imputation, of analyses of its copies, and of pooling. Each lists its places."""

from veilstat.notices import Entry

ROWS_NOT_IMPUTED = Entry(
    "rows_not_imputed",
    "Some rows of the main survey were not imputed and are not in the files: {places}. Give them a "
    "positive weight, a stratum and a cluster to include them.",
)
MISSING_VALUES_IMPUTED = Entry(
    "missing_counts_imputed",
    "{places} rows have no reported value. They take no part in the models or the observed means, "
    "and get imputed values like every other row with their covariates.",
)
ROWS_WITHOUT_GROUP = Entry(
    "rows_without_group",
    "{places} rows have no `by`. They are shared out among the groups' models and are in the "
    "files, but in no group's figures.",
)
PERTURBATION_ONLY = Entry(
    "perturbation_only",
    "There is no validation survey, so {places} is perturbed but not corrected, and every "
    "corrected figure is null.",
)
VALIDATION_UNWEIGHTED = Entry(
    "validation_unweighted",
    "The main survey is weighted by {places} and the validation survey is not. If it has weights "
    "too, name them in `validation_sampling`.",
)
IN_HOUSE_ONLY = Entry(
    "in_house_only",
    "The corrected values rest on each row's own {places}, so the files leak it, the more so when "
    "copies are averaged. Never release them.",
)
GUARDS_OFF = Entry(
    "guards_off",
    "Under diffuse priors nothing keeps a respondent with an extreme {places}, or with rare "
    "covariates, from deciding their own copies. For a release leave out `priors`.",
)
KEPT_COLUMNS = Entry(
    "kept_columns",
    "The files hold {places} unchanged. Check that these columns identify nobody.",
)
COLUMNS_NOT_IN_MODEL = Entry(
    "columns_not_in_model",
    "Some imputed values were drawn without regard to {places}, so an analysis against such a "
    "column may find a false zero. The codebook says so. To study one, make it a covariate.",
)
COVARIATE_DROPPED = Entry(
    "covariate_dropped",
    "These columns are constant or collinear, so the models leave them out: {places}. The other "
    "columns carry their effect.",
)
COVARIATE_ONLY_IN_MAIN = Entry(
    "covariate_only_in_main",
    "The validation survey has no values of {places}. Such a covariate informs the perturbed "
    "values and not the corrected ones. If it is there under another name, rename it.",
)
LEVEL_NOT_IN_VALIDATION = Entry(
    "level_not_in_validation",
    "The validation survey has no row with {places}. The corrected values of those respondents "
    "rest on the prior. Merge such a level with a similar one.",
)
COVARIATE_NOT_IN_VALIDATION = Entry(
    "covariate_not_in_validation",
    "The validation survey cannot tell the effect of {places}. Leave the covariate out, or find a "
    "broader validation survey.",
)
OUTSIDE_VALIDATION_RANGE = Entry(
    "outside_validation_range",
    "Part of the main survey has covariates outside the validation survey's range: {places}. No "
    "validation respondent is like them, so their corrected values may be biased.",
)
RARE_LEVEL = Entry(
    "rare_level",
    "Under five donors have, or lack, {places}. Such a level gets no effect from their values, so "
    "the copies say nothing about it. Merge it with a similar one.",
)
NOT_COMPARABLE = Entry(
    "not_comparable",
    "The two surveys differ in their covariates: {places}. The models adjust for these covariates, "
    "but a difference in anything else would bias the corrected values.",
)
PROPENSITY_SEPARATED = Entry(
    "propensity_separated",
    "A level occurs in one survey only, so the propensity model has no finite coefficient for "
    "{places}.",
)
POOR_PREDICTIVE_FIT = Entry(
    "poor_predictive_fit",
    "Data simulated from a model differ from the real counts in {places}. Do not use the copies to "
    "study those features, or use the family `donors`.",
)
FEW_VALUES_DOMINATE = Entry(
    "few_counts_dominate",
    "Three respondents carry over half of the variance of the mean in {places}. Intervals may "
    "cover less often than they state. Check those values, or top-code them.",
)
FEW_DONORS = Entry(
    "few_donors",
    "There are under 50 donors in {places}, so blurring the five highest and lowest values hides "
    "much of the tails. For a count with a long tail, a count model's wider intervals cover more.",
)
UNSTABLE_IMPUTATION = Entry(
    "unstable_imputation",
    "The standard error is over half the mean for {places}: a few values or draws dominate. Use "
    "the default family, merge small groups, or use fewer covariates.",
)
GROUP_IN_ONE_CLUSTER = Entry(
    "no_degrees_of_freedom",
    "No stratum has two clusters in {places}, so standard errors are null there and the models "
    "cannot allow for the clustering. Merge groups or strata.",
)
RATIO_UNDEFINED = Entry(
    "ratio_undefined",
    "A group's mean is not positive in some copy, so the {places} ratio is null. Use the gap.",
)
CORRELATION_CAPPED = Entry(
    "correlation_capped",
    "The two Poisson means are too unequal for that correlation in {places}. Those rows get the "
    "largest that is possible: see `dependence`.",
)
SMALLEST_GAP_IS_NOISE = Entry(
    "smallest_gap_is_noise",
    "The gap is smallest at a correlation of {places}, but differs from the others by no more than "
    "Monte Carlo error. It is no reason to choose that correlation.",
)
INFORMATION_LOSS = Entry(
    "information_loss",
    "The perturbed values are easy to tell from the real ones in {places}. Analyses of them may "
    "mislead: see `information_loss`.",
)
DISCLOSURE_RISK = Entry(
    "disclosure_risk",
    "The files help to guess real values, beyond the covariates, in {places}: see "
    "`disclosure_risk`. For a release use fewer columns, the joint draw and larger groups.",
)
FEW_UNIQUE_ROWS = Entry(
    "few_unique_rows",
    "Under five rows are unique on the model's columns in {places}, so the risk for such rows is "
    "null.",
)

WEAKENED_BY_REPORT = Entry(
    "weakened_association",
    "The corrected values are related to {places} only through the report and the covariates, so "
    "that association is weakened. Impute again with such a column among the `covariates`.",
)
WEAKENED_IN_GROUPS = Entry(
    "weakened_association",
    "Some groups were too small for their models to have {places}, so that association is "
    "weakened. Impute again with such a column among the `covariates`.",
)
TERM_NOT_IN_MODEL = Entry(
    "term_not_in_model",
    "The imputation's models had no term for {places}, so the copies show only what the other "
    "terms imply. To study it, impute again with that term among the `covariates`.",
)
SEPARATION = Entry(
    "separation",
    "In most copies the outcome does not vary within a level, so {places} has no finite "
    "estimate. Merge sparse levels.",
)
SOME_COPIES_SEPARATED = Entry(
    "separation",
    "In some copies {places} has no finite maximum, so those copies were fitted under a weak "
    "prior. The estimate leans a little towards 0. Merge sparse levels to avoid that.",
)
BEYOND_THE_COPIES = Entry(
    "beyond_the_copies",
    "For {places} the threshold lies beyond every copy, where real values were blurred. So the "
    "share is only bounded, and has no standard error. Report its interval.",
)
NO_STANDARD_ERROR = Entry(
    "no_degrees_of_freedom",
    "Too few respondents or clusters inform {places}, so it has no standard error.",
)
TEST_UNDEFINED = Entry(
    "test_undefined",
    "The joint test of {places} is null, as a coefficient is null or their covariance is singular. "
    "Test fewer coefficients at once, or use more copies.",
)

VARIANCE_NOT_POSITIVE = Entry(
    "variance_not_positive",
    "The two-stage variance was not positive for {places}, so the variance between nests took its "
    "place. The interval errs on the wide side. More nests and copies make this rare.",
)
FEW_DEGREES_OF_FREEDOM = Entry(
    "few_degrees_of_freedom",
    "There are under 2 degrees of freedom for {places}, so the interval is very wide, or null. Use "
    "more completed sets, and check that the rule fits the way they were made.",
)
NO_VARIANCE = Entry(
    "no_variance",
    "There is no variance for {places}, as when all copies agree or a quantile lies well inside a "
    "heap. So the interval has no width, and a test has no meaning.",
)
MONTE_CARLO_ERROR = Entry(
    "monte_carlo_error",
    "Another seed could move the standard error of {places} by well over a tenth. Impute again "
    "with more `nests` or `copies_per_nest`.",
)

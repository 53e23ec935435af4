"""Warnings about list experiments and the crosswise anchor."""

from veilstat.notices import Entry

ARMS_SWAPPED = Entry(
    "arms_swapped",
    "The long list's mean is clearly below the short list's, which no prevalence can give. Check "
    "that the arms are not swapped. If they are not, people counted the lists differently, or the "
    "trait is very rare and this is chance. Do not report the estimate until this is explained.",
)
DIFFERENCE_ABOVE_ONE = Entry(
    "difference_above_one",
    "The long list's mean is clearly more than 1 above the short list's, which one more item "
    "cannot give. Check that the lists differ in that item alone, and the coding of the counts.",
)
INTERVAL_OUTSIDE = Entry(
    "interval_outside",
    "There is no interval for {names}: before it is cut to 0 and 1 it lies wholly outside them, so "
    "no prevalence agrees with the answers.",
)
THIN_ARM = Entry(
    "not_estimable",
    "There is no estimate of {names}, which has under two people in an arm or under {least} in "
    "all. Merge small subgroups.",
)
CARELESS_BOUNDARY = Entry(
    "sensitivity_boundary",
    "With {rates} counting carelessly, the prevalence may be 0 or 1, where it has no standard "
    "error in `sensitivity`. It has no interval if the answers do not allow that many.",
)
DESIGN_EFFECT = Entry(
    "design_effect",
    "The counts on the {list} imply a negative share of people (p = {p_value:.2g}). The "
    "sensitive item seems to change how the others are counted, which biases every estimate.",
)
PLACEBO_ADMITTERS = Entry(
    "placebo_failed",
    "Among those who admit the trait, the arms do not differ by 1 (p = {p_value:.2g}). Some of "
    "them lack it or do not count it, which biases the combined estimate.",
)
PLACEBO_BALANCE = Entry(
    "placebo_failed",
    "The share who admit the trait differs between the arms (p = {p_value:.2g}). The list "
    "seems to change the direct answer, which biases the combined estimate.",
)
LISTS_AGREE = Entry(
    "lists_disagree",
    "The two lists give different prevalences (p = {p_value:.2g}), so at least one is biased, "
    "and so is their mean. Report both.",
)
BINOMIAL_CONTROLS = Entry(
    "not_binomial",
    "The control counts are not binomial (p = {p_value:.2g}), so the binomial model's "
    "estimates are biased and its intervals do not hold. Leave out `estimator`.",
)
ASSUMPTION_REJECTED = {
    "design_effect": DESIGN_EFFECT,
    "placebo_admitters": PLACEBO_ADMITTERS,
    "placebo_balance": PLACEBO_BALANCE,
    "lists_agree": LISTS_AGREE,
    "binomial_controls": BINOMIAL_CONTROLS,
}
"""By the name of the test."""
UNTESTED = Entry(
    "untested",
    "These tests are null, as too few people or too few different counts stand behind them: "
    "{names}.",
)
MANY_AT_CEILING = Entry(
    "many_at_ceiling",
    "{share:.0%} of those with the short version of the {list} counted every item. On the long "
    "version such a person cannot admit the trait in secret, so the prevalence may be too low.",
)
BINOMIAL_MODEL = Entry(
    "binomial_model",
    "The binomial model is for reproducing publications. With control items as they are usually "
    "chosen, its 95% intervals held the true prevalence about half of the time. Report it beside "
    "the difference in means and the test in `list_experiment`.",
)
PRIOR_ON_RATES = Entry(
    "prior_on_rates",
    "The regression of the misreporting rates has a weak prior, without which it fits as a step. "
    "The log-likelihood does not hold it, and AIC and BIC are null.",
)
LINEAR_LIST = Entry(
    "least_squares",
    "A list's linear model has no likelihood, so the log-likelihood, AIC and BIC are null. Its "
    "coefficients are changes in a chance. Its prevalence and predictions are cut to 0 and 1, "
    "where they have no standard error.",
)
LOGIT_ON_SCORES = Entry(
    "penalised",
    "The odds ratios are those of a penalised logit, whose prior draws large effects towards 1. It "
    "has no likelihood, AIC or BIC. The marginal effects are the linear model's.",
)
NO_ATTENTION = Entry(
    "no_attention",
    "The answers to the anchor are no further from a half than chance allows, or are on the wrong "
    "side of it. Everybody may have answered at random, so the corrected figures say next to "
    'nothing. Check that 1 is "the same" in the anchor too, and its probabilities.',
)

"""Warnings about plans and simulation studies."""

from veilstat.notices import Entry

OUT_OF_REACH = Entry(
    "out_of_reach",
    "With {names} that power cannot be reached: the sample is too small for any effect, or evasion "
    "hides the effect. Figures that need the missing number are null.",
)
ANSWER_REVEALS = Entry(
    "answer_reveals",
    "With {names} some answer proves whether a person has the trait, so ε is infinite and given as "
    "null. `disclosure` shows which answer.",
)
PRIVACY_UNKNOWN = Entry(
    "privacy_unknown",
    "For {names} there is no prevalence, and ε and what an answer reveals are null: they depend on "
    "more than the scrambling numbers' means and standard deviations.",
)
FEW_AMOUNTS = Entry(
    "small_sample",
    "With {names} there are under {least} respondents, so the normal approximation may overstate "
    "the power. Allow a few more.",
)
FEW_ANSWERS = Entry(
    "few_answers",
    "With {names} some answer is expected under {least} times at the baseline, so the normal "
    "approximation is rough. Allow a larger sample.",
)
BIASED = Entry(
    "biased",
    "With {names} evasion biases the estimate, by `bias`. Power that comes from bias is no "
    "evidence of the trait.",
)
PRIVACY_LIMIT_UNREACHABLE = Entry(
    "privacy_limit_unreachable",
    "No design is known to be within the privacy limit. That needs a prevalence, given or "
    "detectable, and a limit above it.",
)
REFITS_LEFT_OUT = Entry(
    "refits_left_out",
    "Fits that did not converge ({fits:,}) and intervals without an end ({ends:,}) are left out of "
    "the figures.",
)
LOW_COVERAGE = Entry(
    "low_coverage",
    "Intervals miss the truth too often for {names}. The fitted model may lack terms, or a kind of "
    "self-protection, that the truth has.",
)
FEW_SURVEYS = Entry(
    "few_surveys",
    "With under {least} surveys, coverage and power are rough. Use more for a figure to publish.",
)

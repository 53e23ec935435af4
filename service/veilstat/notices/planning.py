"""Warnings about plans and simulation studies."""

from veilstat.notices import Entry

OUT_OF_REACH = Entry(
    "out_of_reach",
    "With {names} that power cannot be reached: the sample is too small for any effect, evasion "
    "hides the effect, or it needs over 10¹² respondents. Figures that need the missing number "
    "are null.",
)
ANSWER_REVEALS = Entry(
    "answer_reveals",
    "With {names} some answer rules out a true status, so ε is unbounded and given as null. "
    "`disclosure` shows what each answer reveals.",
)
LIST_REVEALS = Entry(
    "answer_reveals",
    "With {names} the highest count on a long list proves that a person has the trait, and the "
    "lowest that they do not. So ε is unbounded and given as null.",
)
EXPOSURE_UNKNOWN = Entry(
    "privacy_unknown",
    "For {names} the shares that are exposed or cleared are null, as a variance does not give "
    "them. `control_prevalences` or a pilot's `control_distribution` does.",
)
PRIVACY_UNKNOWN = Entry(
    "privacy_unknown",
    "For {names} there is no prevalence, and ε and what an answer reveals are null: they depend on "
    "more than the scrambling numbers' means and standard deviations.",
)
FEW_AMOUNTS = Entry(
    "small_sample",
    "With {names} there are under {least} respondents, where power depends on the shape of the "
    "amounts' distribution. The plan takes it to be normal.",
)
FEW_ANSWERS = Entry(
    "few_answers",
    "With {names} some answer is expected under {least} times at the baseline, so the power is a "
    "rough approximation, which may err in either direction.",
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

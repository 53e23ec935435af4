"""What the reports say of a log-linear model, whether it is fitted, compared or simulated."""

from collections.abc import Sequence
from math import comb

from veilstat.reports.document import Column, Row, record
from veilstat.reports.figures import Interval
from veilstat.reports.methods import among_in_words
from veilstat.reports.wording import (
    Style,
    by_name,
    estimates_in_words,
    fixed,
    for_interval,
    listed,
    named,
    p_value,
    percent,
    short_percent,
    with_interval,
)
from veilstat_schemas.base import Estimate
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.loglinear import Range
from veilstat_schemas.loglinear_model import (
    MAX_QUESTIONS,
    SELF_PROTECTIONS,
    SelfProtection,
    carriers_of,
    rate_name,
)

Ridges = dict[str, tuple[float, float]]
"""By a quantity's name: the least and the most of its values that fit equally well."""

SOURCE = "(Cruyff, van den Hout, van der Heijden and Böckenholt, 2007; de Hoop, 2009)"
INTERVALS = {
    "exact": "Clopper-Pearson",
    "newcombe": "Newcombe",
    "profile": "profile-likelihood",
    "profile_widened": "widened profile-likelihood",
    "wilson": "Wilson-type",
    "wald": "Wald",
}
PROTECTIONS = {
    "none": "no allowance for self-protective answers",
    "basic": "one probability θ of answering self-protectively, whatever the true status",
    "two_parameter": "one probability θ of answering self-protectively for people with none of "
    "the traits and another for the rest",
    "multiple_parameter": "a probability θ of answering self-protectively whose logit is linear "
    "in the number of traits",
}
_MOST_NAMED = 6
_THETAS = {
    rate_name(protection, traits): rate_name(protection, traits, "θ")
    for protection in SELF_PROTECTIONS
    for traits in range(MAX_QUESTIONS + 1)
}
RIDGE_COLUMNS = [
    Column("equally_good_from", "Equally good from", percent, optional=True),
    Column("equally_good_to", "to", percent, optional=True),
]
RIDGE_NOTE = "A thick bar spans values that all fit equally well: no single estimate exists there."
SHARE_NULLS = (
    "a share of 0 or 1 has no standard error, and one that is not identified has no estimate either"
)


def fit_columns(prefix: str = "") -> list[Column]:
    return [
        Column("log_likelihood", None if prefix else "Log-likelihood", fixed(2), late=True),
        Column(f"{prefix}pearson", "X²", fixed(2), late=bool(prefix)),
        Column(f"{prefix}g2", "G²", fixed(2), late=True),
        Column(f"{prefix}df", "df", late=bool(prefix)),
        Column(f"{prefix}p_value", "p", p_value),
        Column(f"{prefix}aic", "AIC", fixed(1)),
        Column(f"{prefix}bic", "BIC", fixed(1)),
        Column(f"{prefix}design_effect", "Design effect", fixed(2), optional=True),
    ]


def terms_in_words(questions: Sequence[str], terms: Sequence[Sequence[str]]) -> str:
    order = max(map(len, terms), default=1)
    if order == 1:
        return "main effects only"
    if len(terms) == sum(comb(len(questions), size) for size in range(2, order + 1)):
        which = "two-way interactions" if order == 2 else f"interactions of up to {order} questions"
        return f"main effects and all {which}"
    names = (" × ".join(map(named, term)) for term in terms)
    return f"main effects and the interaction{'s' * (len(terms) > 1)} {listed(names, 20)}"


def ridges_of(ranges: Sequence[Range]) -> Ridges:
    return {each.name: (each.lower, each.upper) for each in ranges}


def share_row(estimate: Estimate, ridges: Ridges, **more: str) -> Row:
    """Where many values fit equally well, their range stands in place of the estimate."""
    row = record(estimate, **more)
    if estimate.name not in ridges:
        return row
    least, most = ridges[estimate.name]
    return row | {"estimate": None, "equally_good_from": least, "equally_good_to": most}


def share_interval(estimate: Estimate, ridges: Ridges) -> Interval:
    return Interval.of(estimate, ridges.get(estimate.name))


def shares_in_words(shares: Sequence[tuple[Estimate, str]], loose: bool, level: float) -> str:
    """Only their intervals if they are `loose`, that is not identified or only weakly."""
    words = _range_in_words if loose else with_interval
    return estimates_in_words(shares, percent, level, _MOST_NAMED, words=words)


def _range_in_words(share: Estimate, style: Style, level: float | None, *, unit: str) -> str:
    if share.lower is None or share.upper is None:
        return "unknown"
    style = for_interval(style, share.lower, share.upper)
    what = f" ({short_percent(level)} interval)" if level else ""
    return f"somewhere from {style(share.lower)} to {style(share.upper)}{unit}{what}"


def prevalences_in_words(
    shares: Sequence[Estimate], designs: Sequence[DesignEcho], loose: bool, level: float
) -> str:
    """Such as "the prevalence is estimated at 4.8% (...) for “A”". Of many, the two extremes."""
    said = by_name(shares)
    if len(shares) > _MOST_NAMED and not loose:
        lowest, *_, highest = sorted(said, key=lambda each: each[0].estimate or 0)
        said = [
            (lowest[0], f"{lowest[1]} (the lowest)"),
            (highest[0], f"{highest[1]} (the highest)"),
        ]
    return (
        f"the prevalence{among_in_words(designs)} is {'estimated at ' * (not loose)}"
        + shares_in_words(said, loose, level)
    )


def rates_in_words(
    rates: Sequence[Estimate], protection: SelfProtection, loose: bool, level: float
) -> str:
    """Of θ: the one, or those for the fewest and the most traits."""
    ends = [
        (rates[traits], f"among people with {carriers_of(protection, traits)}" * (len(rates) > 1))
        for traits in sorted({0, len(rates) - 1})
    ]
    return shares_in_words(ends, loose, level)


def with_theta(name: str) -> str:
    return _THETAS.get(name, name)

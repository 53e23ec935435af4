"""A comparison's finding: the recommended model, its estimates, and the evidence against it."""

from collections.abc import Sequence

from veilstat.analyses.comparison.choice import MISFIT, SIGNIFICANT, pooled_p_value
from veilstat.reports.kinds.loglinear_model import (
    PROTECTIONS,
    prevalences_in_words,
    rates_in_words,
    terms_in_words,
)
from veilstat.reports.wording import counted, listed, named, p_is, plain, sentences
from veilstat_schemas.comparison import ComparedFit, ComparisonResult, RatioTest
from veilstat_schemas.loglinear import ModelEcho
from veilstat_schemas.loglinear_model import terms_name

_UNSOUND = {
    "not_identified": "is not identified",
    "weakly_identified": "is only weakly identified",
    "evasion_confounded": "cannot tell evasion from association",
}
_MOST_TABLES = 6
_MOST_RIVALS = 4


def label(result: ComparisonResult, name: str) -> str:
    model = _model(result, name)
    return f"{plain(model.self_protection)}, {terms_name(result.questions, model.terms)}"


def fits_of(result: ComparisonResult, name: str) -> list[ComparedFit]:
    return [fit for fit in result.fits if fit.model == name]


def together(fits: Sequence[ComparedFit]) -> float | None:
    """The p-value of one model's test of fit over all tables. A saturated model has none."""
    p_value = pooled_p_value(fits)
    return p_value if p_value >= 0 else None


def finding(result: ComparisonResult) -> list[str]:
    name = result.recommended.model
    model, fits = _model(result, name), fits_of(result, name)
    own, count = named(label(result, name)), len(result.models)
    opening = (
        f"Of {count:,} log-linear models, the recommended one is {own}, with"
        if count > 1
        else f"The only log-linear model that was fitted is {own}, with"
    )
    flaws = _flaws(result, fits)
    others = [
        f"{named(label(result, each.model))} for {named(each.table or '')}"
        for each in result.recommended_by_table
        if each.model != name
    ]
    loose = sum(not fit.identified for fit in result.fits)
    return [
        sentences(
            f"{opening} {terms_in_words(result.questions, model.terms)}, and "
            f"{PROTECTIONS[model.self_protection]}.",
            flaws and f"No model is well identified in every table, and {own} {flaws}.",
            _fit_found(result, fits, own),
        ),
        *(_estimates_found(result, fit, own) for fit in fits[:_MOST_TABLES]),
        sentences(
            *_rivals_found(result, own),
            bool(others)
            and f"From one table alone, the recommended model would be {listed(others)}.",
            loose
            and f"Of {counted(len(result.fits), 'fit')} of a model to a table, {loose:,} "
            f"{'is' if loose == 1 else 'are'} not identified, with ranges in place of estimates.",
        ),
    ]


def _model(result: ComparisonResult, name: str) -> ModelEcho:
    return next(each for each in result.models if each.name == name)


def _in(result: ComparisonResult, *tables: str) -> str:
    if len(result.tables) == 1:
        return ""
    return f" in table{'s' * (len(tables) > 1)} {listed(map(named, tables))}"


def _flaws(result: ComparisonResult, fits: Sequence[ComparedFit]) -> str:
    """Those that rule a model out while another has none."""
    return listed(
        words + _in(result, *tables)
        for code, words in _UNSOUND.items()
        if (tables := [fit.table for fit in fits if code in fit.warnings])
    )


def _fit_found(result: ComparisonResult, fits: Sequence[ComparedFit], own: str) -> str:
    """In one sentence, since the verdicts at the two levels mislead apart."""
    if (p_value := together(fits)) is None:
        return f"The model {own} is saturated, so the answers cannot test it."
    over = f" over the {len(fits)} tables together" * (len(fits) > 1)
    if p_value < MISFIT:
        return (
            f"The test of fit rejects the model {own}{over} even at the 1% level "
            f"({p_is(p_value)}), so its estimates may be biased."
        )
    rejected = [fit for fit in fits if "lack_of_fit" in fit.warnings]
    if not rejected:
        at = "5%" if p_value >= SIGNIFICANT else "1%"
        sparse = any("sparse_cells" in fit.warnings for fit in fits)
        return (
            f"The test of fit does not reject the model {own}{over} at the {at} level "
            f"({p_is(p_value)}){', but sparse cells make that test unreliable' * sparse}."
        )
    where = listed(f"{_in(result, x.table)} ({p_is(x.fit.p_value)})".lstrip() for x in rejected)
    return (
        f"The test of fit rejects the model {own} at the 5% level {where}; it is kept because a "
        f"model is ruled out only at the 1% level{over}" + f" ({p_is(p_value)})" * bool(over) + "."
    )


def _estimates_found(result: ComparisonResult, fit: ComparedFit, own: str) -> str:
    loose = not fit.identified or "weakly_identified" in fit.warnings
    ridges, level = {each.name for each in fit.ranges}, result.level
    designs = next(each.designs for each in result.tables if each.name == fit.table)
    shares, rates = fit.prevalence, fit.self_protection
    under = f"Under the model {own}{_in(result, fit.table)}"
    under += ", where its test of fit rejects it at 5%" * ("lack_of_fit" in fit.warnings)
    found = prevalences_in_words(
        shares, designs, loose or any(x.name in ridges for x in shares), level
    )
    if not rates:
        return f"{under}, {found}."
    protection = _model(result, fit.model).self_protection
    return (
        f"{under}, {found}; the share θ who answer self-protectively is "
        f"{rates_in_words(rates, protection, loose or bool(ridges), level)}."
    )


def _rivals_found(result: ComparisonResult, own: str) -> list[str]:
    """Each extension of the recommended model that a test favours, and why it was passed over."""
    tests = [each for each in result.tests if each.null == result.recommended.model]
    rivals: dict[str, list[RatioTest]] = {}
    for test in tests:
        if test.p_value is not None and test.p_value <= SIGNIFICANT:
            rivals.setdefault(test.alternative, []).append(test)
    if tests and not rivals:
        anywhere = " in any table" * (len(result.tables) > 1)
        return [
            f"No model that was tested against {own} fits significantly better at 5%{anywhere}."
        ]
    return [
        f"The model {named(label(result, name))} fits significantly better than {own} at 5% "
        + listed(f"{_in(result, x.table)} ({p_is(x.p_value)})".lstrip() for x in favouring)
        + f", but is passed over because {_objection(result, name)}."
        for name, favouring in list(rivals.items())[:_MOST_RIVALS]
    ]


def _objection(result: ComparisonResult, name: str) -> str:
    """In the order of the sieves in `recommend`."""
    fits, best = fits_of(result, name), fits_of(result, result.recommended.model)
    if (flaws := _flaws(result, fits)) and not _flaws(result, best):
        return f"it {flaws}"
    p_value, own = pooled_p_value(fits), pooled_p_value(best)
    if p_value < MISFIT and not own < MISFIT:
        return f"its own test of fit rejects it at the 1% level ({p_is(p_value)})"
    return f"with {len(fits)} tables a test must reach 5% divided by {len(fits)}"

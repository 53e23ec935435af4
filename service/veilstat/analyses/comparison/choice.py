"""Which model of a comparison to use, and why."""

from collections.abc import Sequence

from veilstat.inference.tests import chi_squared
from veilstat_schemas.comparison import ComparedFit, RatioTest, Recommendation

MISFIT = 0.01
SIGNIFICANT = 0.05
# Within this much AIC for each table, the data has no preference.
_AIC_TIE = 2
_UNSOUND = {"not_identified", "weakly_identified", "evasion_confounded"}


def recommend(
    table: str | None, fits: Sequence[ComparedFit], tests: Sequence[RatioTest]
) -> Recommendation:
    """For one table or for all: the simplest model that is identified, fits and is not beaten.

    A sieve that would leave no model is passed over, and the reason says so.
    """
    models: dict[str, list[ComparedFit]] = {}
    for fit in fits:
        if table in (None, fit.table):
            models.setdefault(fit.model, []).append(fit)
    tables = len(next(iter(models.values())))

    sound = [name for name, own in models.items() if not any(_UNSOUND & {*f.warnings} for f in own)]
    left = sound or list(models)
    fitting = [name for name in left if not pooled_p_value(models[name]) < MISFIT]
    left = fitting or left
    beaten = {
        test.null
        for test in tests
        if table in (None, test.table)
        and test.alternative in left
        and (test.p_value or 0) * tables <= SIGNIFICANT + 1e-12
    }
    left = [name for name in left if name not in beaten]

    aic = {
        name: sum(fit.fit.aic or fit.fit.design_aic or 0 for fit in models[name]) for name in left
    }
    close = [name for name in left if aic[name] <= min(aic.values()) + _AIC_TIE * tables]
    chosen = min(close, key=lambda name: (models[name][0].parameters, aic[name]))
    reason = [
        "It is identified." if sound else "No model is well identified, so read the intervals.",
        _fit_in_words(models[chosen], bool(fitting)),
        f"No {'well identified ' * bool(sound)}model that {'fits and ' * bool(fitting)}extends it "
        f"is significantly better at 5%{f' divided by the {tables} tables' * (tables > 1)}.",
        f"Of {len(left)} such models it is the simplest whose AIC is near the lowest."
        if len(left) > 1
        else "It is the only such model.",
    ]
    return Recommendation(table=table, model=chosen, reason=" ".join(reason))


def pooled_p_value(fits: Sequence[ComparedFit]) -> float:
    """Of Pearson's statistic summed over the tables, and NaN at 0 degrees of freedom."""
    df = sum(fit.fit.df for fit in fits)
    return chi_squared(sum(fit.fit.pearson or 0 for fit in fits), df).p_value


def _fit_in_words(fits: Sequence[ComparedFit], does_fit: bool) -> str:
    test = "Pearson's test" + f" of the {len(fits)} tables together" * (len(fits) > 1)
    if not does_fit:
        return f"{test} rejects it at the 1% level, so the estimates may be biased."
    if (p_value := pooled_p_value(fits)) >= 0:
        return f"{test} does not reject it at the 1% level (p = {p_value:.3f})."
    return "It is saturated, so its fit cannot be tested."

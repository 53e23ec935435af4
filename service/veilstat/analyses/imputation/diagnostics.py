"""What a reader needs to judge the models: comparability, posteriors, checks and dependence."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from veilstat.analyses.imputation.fitting import Imputed, Stream
from veilstat.analyses.imputation.groups import Encoded, Group, Side, encode
from veilstat.analyses.pooling import estimates_of
from veilstat.imputation import comparability
from veilstat.imputation.checks import predictive_checks, spread_rows, top_variance_share
from veilstat.imputation.dependence import feasible_bounds
from veilstat.imputation.margins import margin_of
from veilstat.imputation.models import CountModel
from veilstat.imputation.observations import Observations
from veilstat.inference.mcmc.diagnostics import autocorrelations
from veilstat.numerics.arrays import Categorical, Floats
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.imputation import ImputationRequest

_NOTABLE_DIFFERENCE = 0.1
_TRACE_POINTS, _LAGS, _DENSITY_BINS = 100, 20, 30
_BOUND_ROWS = 100


def comparability_of(
    groups: Sequence[Group], request: ImputationRequest
) -> Iterator[schema.Comparability]:
    first = groups[0]
    if first.validation is not None and len(groups) > 1:
        main, validation = Side.of(first.main.survey, None), Side.of(first.validation.survey, None)
        encoded = encode(main, validation, request)
        yield _comparability(None, main, validation, encoded, request.level)
    for group in groups:
        if group.validation is not None:
            yield _comparability(
                group.name, group.main, group.validation, group.encoded, request.level
            )


def _comparability(
    group: str | None, main: Side, validation: Side, encoded: Encoded, level: float
) -> schema.Comparability:
    samples = main.sample.normalised(), validation.sample.normalised()
    complex_design = main.survey.design is not None or validation.survey.design is not None
    found = comparability.compare_surveys(
        encoded.matrix, encoded.scaling, *samples, complex_design=complex_design
    )
    balance = [
        schema.Balance(
            name=name,
            standardised_difference=comparability.standardised_difference(values, *samples),
        )
        for name, values in _balance_columns(main, validation)
    ]
    notable = any(abs(each.standardised_difference or 0) > _NOTABLE_DIFFERENCE for each in balance)
    return schema.Comparability(
        group=group,
        comparable=not (found.likelihood_ratio.p_value < 0.05 and (notable or found.overlap == 0)),
        coefficients=estimates_of(encoded.coding.names, found.coefficients, level),
        likelihood_ratio=_test(found.likelihood_ratio),
        decile_test=_test(found.decile_test),
        deciles=_bins(found.deciles),
        balance=balance,
        overlap=found.overlap,
        outside_support_share=found.outside_support_share,
        histogram=_bins(found.histogram),
    )


def _balance_columns(main: Side, validation: Side) -> Iterator[tuple[str, Floats]]:
    """Each number and each level's indicator, the reference's too, over both surveys."""
    for name, own in main.covariates.items():
        other = validation.covariates[name]
        if isinstance(own, Categorical) and isinstance(other, Categorical):
            for level in dict.fromkeys(own.levels + other.levels):
                has = [(np.array(each.levels) == level)[each.codes] for each in (own, other)]
                yield f"{name}[{level}]", np.concatenate(has).astype(float)
        elif isinstance(own, np.ndarray) and isinstance(other, np.ndarray):
            yield name, np.concatenate([own, other])


def _test(test: comparability.ChiSquare) -> schema.ChiSquareTest:
    return schema.ChiSquareTest(statistic=test.statistic, df=test.df, p_value=test.p_value)


def _bins(binned: comparability.Binned) -> list[schema.ScoreBin]:
    columns = zip(binned.edges[:-1], binned.edges[1:], *binned.totals, strict=True)
    return [
        schema.ScoreBin(lower=lower, upper=upper, main=main, validation=validation)
        for lower, upper, main, validation in columns
    ]


def models_of(imputed: Imputed, level: float, most_traces: int) -> list[schema.CountModel]:
    group, rng = imputed.group, imputed.streams(Stream.CHECKS)
    fits: dict[Literal["main", "validation"], tuple[CountModel | None, Observations | None]] = {
        "main": (imputed.reported, group.reported),
        "validation": (imputed.accurate, group.accurate),
    }
    summaries = []
    for survey, (model, data) in fits.items():
        if model is None or data is None:
            continue
        chains = _in_own_units(model.chains, group.encoded)
        parameters = _parameters(model, chains, group.encoded, level)
        worst = np.argsort([parameter.ess_bulk or 0 for parameter in parameters])[:most_traces]
        worst.sort()
        hamiltonian = any(part.kernel == "hamiltonian" for part in model.parts)
        summaries.append(
            schema.CountModel(
                group=group.name,
                survey=survey,
                family=model.family,
                rows=len(data.counts),
                hurdle_gain=model.hurdle_gain[0],
                hurdle_gain_se=model.hurdle_gain[1],
                kernel="hamiltonian" if hamiltonian else "independence",
                chains=chains.shape[0],
                draws=chains.shape[1],
                thin=max(part.thin for part in model.parts),
                acceptance=min(part.acceptance for part in model.parts),
                widening=model.widening,
                top_variance_share=top_variance_share(data),
                parameters=parameters,
                checks=_checks(model, data, level, rng),
                traces=_traces([parameters[each].name for each in worst], chains[:, :, worst]),
            )
        )
    return summaries


def _in_own_units(draws: Floats, encoded: Encoded) -> Floats:
    """(..., k), with the coefficients taken off the standardised scale."""
    width = encoded.matrix.shape[1]
    raw = draws.copy()
    for start in range(0, draws.shape[-1], width + 1):
        block = slice(start, start + width)
        raw[..., block] = encoded.scaling.coefficients(draws[..., block])
    return raw


def _parameters(
    model: CountModel, chains: Floats, encoded: Encoded, level: float
) -> list[schema.Parameter]:
    """The diagnostics are those that the sampler passed, so the intercept's is at the centre."""
    columns = encoded.coding.names
    names = [*columns, "log_size", *(f"positive:{name}" for name in columns)]
    draws = chains.reshape(-1, chains.shape[2])
    lower, median, upper = np.quantile(draws, [0.5 - level / 2, 0.5, 0.5 + level / 2], axis=0)
    rhat, bulk, tail = np.hstack(
        [
            (each.rhat, each.bulk_size, each.tail_size)
            for each in (part.diagnostics for part in model.parts)
        ]
    )
    mean, sd = draws.mean(axis=0), draws.std(axis=0, ddof=1)
    widened_sd = _in_own_units(model.adjusted, encoded).std(axis=0, ddof=1)
    return [
        schema.Parameter(
            name=names[each],
            mean=mean[each],
            sd=sd[each],
            lower=lower[each],
            median=median[each],
            upper=upper[each],
            widened_sd=widened_sd[each],
            mcse=sd[each] / np.sqrt(bulk[each]),
            rhat=rhat[each],
            ess_bulk=bulk[each],
            ess_tail=tail[each],
        )
        for each in range(len(mean))
    ]


def _checks(
    model: CountModel, data: Observations, level: float, rng: np.random.Generator
) -> list[schema.PredictiveCheck]:
    checks = predictive_checks(model, data, rng)
    lower, median, upper = np.quantile(
        checks.replicated, [0.5 - level / 2, 0.5, 0.5 + level / 2], axis=0
    )
    names: list[Literal["zeros", "spread", "tail"]] = ["zeros", "spread", "tail"]
    return [
        schema.PredictiveCheck(
            name=name,
            observed=checks.observed[each],
            predicted=median[each],
            lower=lower[each],
            upper=upper[each],
            p_value=checks.p_values[each],
        )
        for each, name in enumerate(names)
    ]


def _traces(names: Sequence[str], chains: Floats) -> list[schema.Trace]:
    """Of (chains, draws, names), rounded to what a plot can show."""
    shown = chains[:, spread_rows(chains.shape[1], _TRACE_POINTS)].transpose(2, 0, 1)
    correlations = autocorrelations(chains, _LAGS).round(3).tolist()
    draws = chains.reshape(-1, len(names)).T.copy()
    low, width = (
        draws.min(axis=1, keepdims=True),
        np.ptp(draws, axis=1, keepdims=True) / _DENSITY_BINS,
    )
    bins = np.minimum(((draws - low) / width).astype(np.intp), _DENSITY_BINS - 1)
    grids = low + width * (np.arange(_DENSITY_BINS) + 0.5)
    densities = np.array([np.bincount(each) for each in bins]) / (width * draws.shape[1])
    return [
        schema.Trace(
            name=names[each],
            chains=shown[each].round(digits).tolist(),
            autocorrelations=correlations[each],
            grid=grids[each].round(digits).tolist(),
            density=densities[each].round(7 - digits).tolist(),
        )
        for each, digits in enumerate(3 - np.floor(np.log10(draws.std(axis=1))).astype(int))
    ]


def dependence_of(imputed: Imputed) -> list[schema.Dependence]:
    if imputed.accurate is None:
        return []
    # Quantiles of large counts are slow to find, and their bounds hardly differ between rows.
    most = _BOUND_ROWS if imputed.group.reported.counts.mean() < 100 else 5
    matrix = imputed.group.matrix[spread_rows(len(imputed.group.matrix), most)]
    bounds = feasible_bounds(
        margin_of(imputed.accurate.mode[None], matrix),
        margin_of(imputed.reported.mode[None], matrix),
    )
    return [
        schema.Dependence(
            group=imputed.group.name,
            model="bivariate_poisson"
            if imputed.accurate.family == "poisson"
            else "gaussian_copula",
            achieved=imputed.copies.achieved,
            capped_share=imputed.copies.capped_share,
            lowest=bounds.lowest,
            highest=bounds.highest,
            covariance_bound=bounds.covariance,
        )
    ]

"""What a reader needs to judge the models: comparability, posteriors, checks and dependence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, cast

import numpy as np

from veilstat.analyses.imputation.designs import shared_covariates, shared_terms
from veilstat.analyses.imputation.encoding import encode
from veilstat.analyses.imputation.families import Fitted, Posterior
from veilstat.analyses.imputation.fitting import Imputed
from veilstat.analyses.imputation.groups import Side
from veilstat.analyses.imputation.plan import Stream
from veilstat.analyses.imputation.surveys import Surveys
from veilstat.analyses.pooling import estimates_of
from veilstat.imputation import comparability
from veilstat.imputation.counts.checks import predictive_checks
from veilstat.imputation.counts.prior_scale import to_prior_scale
from veilstat.imputation.dependence import QUANTILE_POINTS, Pair
from veilstat.imputation.donors.model import DonorModel
from veilstat.imputation.family import spread_rows
from veilstat.inference.mcmc.diagnostics import autocorrelations
from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.imputation import ImputationRequest

_NOTABLE_DIFFERENCE = 0.1
_TRACE_POINTS, _LAGS, _DENSITY_BINS = 100, 20, 30
_BOUND_ROWS = 100


def comparability_of(
    imputed: Sequence[Imputed], surveys: Surveys, request: ImputationRequest
) -> Iterator[schema.Comparability]:
    if surveys.validation is not None and len(imputed) > 1:
        whole = Side.whole(surveys.main), Side.whole(surveys.validation)
        yield _comparability(None, *whole, surveys, request)
    for group in (each.group for each in imputed):
        if group.validation is not None:
            yield _comparability(group.name, group.main, group.validation, surveys, request)


def _comparability(
    group: str | None, main: Side, validation: Side, surveys: Surveys, request: ImputationRequest
) -> schema.Comparability:
    variables, terms = shared_covariates(main, validation), shared_terms(request, validation.survey)
    rows, level = len(main.places) + len(validation.places), request.level
    encoded = encode(variables, rows, terms, np.arange(len(main.places)), surveys.references)
    scaling = to_prior_scale(encoded.matrix, encoded.coding)
    samples = main.sample.normalised(), validation.sample.normalised()
    complex_design = main.survey.design is not None or validation.survey.design is not None
    found = comparability.compare_surveys(
        encoded.matrix, scaling, *samples, complex_design=complex_design
    )
    balance = [
        schema.Balance(
            name=name,
            standardised_difference=comparability.standardised_difference(values, *samples),
        )
        for name, values in _balance_columns(variables)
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


def _balance_columns(variables: Mapping[str, Variable]) -> Iterator[tuple[str, Floats]]:
    """Each number and each level's indicator, the reference's too, with NaN where it is missing."""
    for name, column in variables.items():
        if not isinstance(column, Categorical):
            yield name, column
            continue
        for code, level in enumerate(column.levels):
            yield f"{name}[{level}]", np.where(column.codes < 0, np.nan, column.codes == code)


def _test(test: comparability.ChiSquare) -> schema.ChiSquareTest:
    return schema.ChiSquareTest(statistic=test.statistic, df=test.df, p_value=test.p_value)


def _bins(binned: comparability.Binned) -> list[schema.ScoreBin]:
    columns = zip(binned.edges[:-1], binned.edges[1:], *binned.totals, strict=True)
    return [
        schema.ScoreBin(lower=lower, upper=upper, main=main, validation=validation)
        for lower, upper, main, validation in columns
    ]


def models_of(imputed: Imputed, level: float, most_traces: int) -> list[schema.FittedModel]:
    fits: dict[Literal["main", "validation"], Fitted | None] = {
        "main": imputed.reported,
        "validation": imputed.accurate,
    }
    summaries, rng = [], imputed.streams(Stream.CHECKS)
    for survey, fitted in fits.items():
        if fitted is None:
            continue
        model, donors = fitted.model, fitted.design.problem.donors
        correlation = None
        if survey == "main" and donors.sample.clusters is not None:
            clustering = imputed.models.clustering
            correlation = clustering.correlation if clustering else 0.0
        summary = schema.FittedModel(
            group=imputed.group.name,
            survey=survey,
            family=cast(schema.Family, model.family),
            rows=len(donors.values),
            top_variance_share=donors.top_variance_share,
            kept_columns=fitted.design.kept,
            classes=len(model.support.starts) - 1 if isinstance(model, DonorModel) else None,
            intracluster_correlation=correlation,
        )
        if fitted.posterior is not None:
            summary = _with_chains(summary, fitted.posterior, level, most_traces, rng)
        summaries.append(summary)
    return summaries


def _with_chains(
    summary: schema.FittedModel,
    posterior: Posterior,
    level: float,
    most_traces: int,
    rng: np.random.Generator,
) -> schema.FittedModel:
    model, chains = posterior.model, _in_own_units(posterior.model.chains, posterior)
    parameters = _parameters(posterior, chains, level)
    worst = np.sort(np.argsort([parameter.ess_bulk or 0 for parameter in parameters])[:most_traces])
    hamiltonian = any(part.kernel == "hamiltonian" for part in model.parts)
    return schema.FittedModel(
        **summary.model_dump(exclude_unset=True),
        hurdle_gain=model.hurdle_gain[0],
        hurdle_gain_se=model.hurdle_gain[1],
        kernel="hamiltonian" if hamiltonian else "independence",
        chains=chains.shape[0],
        draws=chains.shape[1],
        thin=max(part.thin for part in model.parts),
        acceptance=min(part.acceptance for part in model.parts),
        widening=model.widening,
        parameters=parameters,
        checks=_checks(posterior, level, rng),
        traces=_traces([parameters[each].name for each in worst], chains[:, :, worst]),
    )


def _in_own_units(draws: Floats, posterior: Posterior) -> Floats:
    """(..., k), with the coefficients taken off the standardised scale."""
    width, raw = len(posterior.coding.columns), draws.copy()
    raw[..., :width] = posterior.scaling.coefficients(draws[..., :width])
    if posterior.model.family == "hurdle_negative_binomial":
        raw[..., -width:] = posterior.scaling.coefficients(draws[..., -width:])
    return raw


def _parameters(posterior: Posterior, chains: Floats, level: float) -> list[schema.Parameter]:
    """The diagnostics are those that the sampler passed, so the intercept's is at the centre."""
    model, columns = posterior.model, posterior.coding.names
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
    widened_sd = _in_own_units(model.adjusted, posterior).std(axis=0, ddof=1)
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
    posterior: Posterior, level: float, rng: np.random.Generator
) -> list[schema.PredictiveCheck]:
    checks = predictive_checks(posterior.model, posterior.donors, rng)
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
    is_slow = imputed.reported.posterior and imputed.reported.safe.donors.values.mean() >= 100
    rows = spread_rows(len(imputed.group.drawn.places), 5 if is_slow else _BOUND_ROWS)
    models = imputed.accurate.model, imputed.reported.model
    accurate, reported = (model.at_mode(QUANTILE_POINTS, rows) for model in models)
    pair = Pair(accurate, reported, imputed.plan.correlation)
    bounds = pair.bounds()
    return [
        schema.Dependence(
            group=imputed.group.name,
            model="bivariate_poisson" if pair.is_poisson else "gaussian_copula",
            achieved=imputed.copies.achieved,
            capped_share=imputed.copies.capped_share,
            lowest=bounds.lowest,
            highest=bounds.highest,
            covariance_bound=bounds.covariance,
        )
    ]

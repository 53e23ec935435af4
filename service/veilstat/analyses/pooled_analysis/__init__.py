"""Means and regressions on every copy of an imputation, pooled by the rule that fits the count."""

from collections.abc import Sequence

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.pooled_analysis.columns import read_columns
from veilstat.analyses.pooled_analysis.domains import Domain, domains_of
from veilstat.analyses.pooling import pooled_estimates, pooling_warnings
from veilstat.analyses.sampling import sampling_summary, sampling_warnings
from veilstat.errors import InputError
from veilstat.imputation.estimators import Estimates
from veilstat.imputation.stored import Imputed, Manifest, Stored
from veilstat.numerics.arrays import Floats, Progress
from veilstat.survey.sample import Sample
from veilstat.tables.names import listed
from veilstat_schemas.base import Notice
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest, PooledAnalysisResult
from veilstat_schemas.pooling import PooledEstimate
from veilstat_schemas.sampling import Sampling

# The variance of fewer real counts than this says little about the mean and much about the counts.
_FEWEST_REAL_COUNTS = 10


def run(request: PooledAnalysisRequest, context: Context) -> PooledAnalysisResult:
    stored = Stored(context.parent)
    manifest, design = stored.manifest, stored.sample()
    columns, robust = read_columns(stored, request), _is_robust(request, design)
    domains = domains_of(request, columns, design or Sample.of(stored.rows), robust=robust)
    corrected = columns.imputed == "corrected"
    real = None if corrected or request.within_variance == "synthetic" else stored.real()

    estimates, warnings = [], columns.warnings + sampling_warnings(design)
    analysed = _analyse(stored, columns.imputed, domains, context.progress)
    for domain, found in zip(domains, analysed, strict=True):
        if corrected:
            pooled = found.as_corrected(manifest.nests, _skewness(domain, manifest))
        else:
            pooled = found.as_perturbed(_of_real_count(domain, real))
        own = pooled_estimates(domain.names, pooled, request.level, domain.group)
        warnings += pooling_warnings(list(map(_label, own)), pooled)
        estimates += own
    return PooledAnalysisResult(
        model=request.model,
        outcome=request.outcome,
        imputed=columns.imputed_name,
        by=request.by,
        rule="reiter_2008" if corrected else "reiter_2003",
        level=request.level,
        copies=manifest.copies,
        nests=manifest.nests if corrected else None,
        standard_errors="robust" if robust else "model",
        within_variance="synthetic" if real is None else "real",
        rows=columns.tally,
        sampling=sampling_summary(Sampling(weights=manifest.weights), design),
        estimates=estimates,
        warnings=warnings + _null_warnings(estimates),
    )


def _is_robust(request: PooledAnalysisRequest, design: Sample | None) -> bool:
    if design is not None and request.standard_errors == "model":
        raise InputError(
            "model_errors_under_design",
            "The imputation has weights, strata or clusters, which only robust errors allow for.",
            "Leave out `standard_errors`.",
            "/standard_errors",
        )
    if request.standard_errors is None:
        # Counts are overdispersed, so a Poisson's own information is far too confident.
        return design is not None or request.model == "poisson"
    return request.standard_errors == "robust"


def _analyse(
    stored: Stored, imputed: Imputed, domains: Sequence[Domain], progress: Progress
) -> list[Estimates]:
    """Each domain's estimates, in one pass over the stored copies."""
    batches, done = [], 0
    for copies in stored.batches(imputed):
        batches.append([domain.estimates(copies) for domain in domains])
        done += len(copies)
        progress(done / stored.manifest.copies)
    return [Estimates.stacked(each) for each in zip(*batches, strict=True)]


def _skewness(domain: Domain, manifest: Manifest) -> float | None:
    """Known for the plain mean of one of the imputation's own groups."""
    request, known = domain.request, manifest.skewness
    if request.model != "mean" or request.at_least is not None:
        return None
    if domain.group is None:
        return next(iter(known.values())) if len(known) == 1 else None
    return known.get(domain.group) if request.by == manifest.by else None


def _of_real_count(domain: Domain, real: Floats | None) -> Estimates | None:
    if real is None:
        return None
    known = domain.where(~np.isnan(real))
    return known.estimates(real[None]) if len(known.rows) >= _FEWEST_REAL_COUNTS else None


def _label(estimate: PooledEstimate) -> str:
    same = estimate.group in (None, estimate.name)
    return estimate.name if same else f"{estimate.name} in {estimate.group}"


def _null_warnings(estimates: Sequence[PooledEstimate]) -> list[Notice]:
    unbounded = [_label(each) for each in estimates if each.estimate is None]
    lone = [_label(each) for each in estimates if each.estimate is not None and each.se is None]
    messages = {
        "separation": unbounded
        and f"In some copy the outcome does not vary within a level, so {listed(unbounded)} has no "
        "finite estimate or variance. Merge sparse levels.",
        "no_degrees_of_freedom": lone
        and f"Too few respondents or clusters inform {listed(lone)}, so it has no standard error.",
    }
    return [Notice(code=code, message=text) for code, text in messages.items() if text]

"""Means, quantiles and regressions on every copy of an imputation, pooled by the rule that fits.

They read the copies and the released columns, and nothing else of the real data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.pooled_analysis.columns import read_columns
from veilstat.analyses.pooled_analysis.domains import Domain, domains_of
from veilstat.analyses.pooling import (
    Found,
    joint_test,
    pooled_estimates,
    raised,
    warnings_of_own_copies,
    warnings_of_tests,
)
from veilstat.analyses.sampling import sampling_summary, sampling_warnings
from veilstat.errors import InputError
from veilstat.imputation.estimators import Estimates
from veilstat.imputation.family import Values
from veilstat.imputation.pooling import Pooled, Rule
from veilstat.imputation.quantiles import pooled_quantiles
from veilstat.imputation.tails import bounded_share
from veilstat.imputation.wald import wald_test
from veilstat.notices import Entry
from veilstat.notices import imputation as entries
from veilstat.numerics.arrays import Categorical, Floats, Progress
from veilstat.releases.stored import Imputed, Stored
from veilstat.survey.sample import Sample
from veilstat_schemas.pooled_analysis import (
    PooledAnalysisRequest,
    PooledAnalysisResult,
    ReferenceLevel,
)
from veilstat_schemas.pooling import JointTest, PooledEstimate
from veilstat_schemas.sampling import Sampling


@dataclass(frozen=True)
class _Copies:
    """Those that are analysed, and how they are pooled."""

    stored: Stored
    imputed: Imputed
    count: int
    rule: Rule

    @classmethod
    def of(cls, stored: Stored, imputed: Imputed, request: PooledAnalysisRequest) -> "_Copies":
        manifest = stored.manifest
        if imputed == "perturbed":
            return cls(stored, imputed, manifest.released, "reiter_2003")
        count = manifest.copies if request.copies == "all" else manifest.released
        return cls(stored, imputed, count, manifest.corrected_rule)

    @property
    def nests(self) -> int:
        return self.count // self.stored.manifest.copies_per_nest

    def batches(self) -> Iterator[Values]:
        return self.stored.batches(self.imputed, self.count)


@dataclass
class _Findings:
    level: float
    estimates: list[PooledEstimate] = field(default_factory=list)
    tests: list[JointTest] = field(default_factory=list)
    warnings: list[tuple[Entry, Sequence[str]]] = field(default_factory=list)
    bounded: list[str] = field(default_factory=list)
    """The shares whose threshold lies beyond every copy."""

    def add(
        self, domain: Domain, pooled: Pooled, interval: tuple[Floats, Floats] | None = None
    ) -> None:
        own = pooled_estimates(domain.names, pooled, self.level, domain.group, interval)
        self.estimates += own
        self.warnings += warnings_of_own_copies(list(map(_label, own)), pooled)


def run(request: PooledAnalysisRequest, context: Context) -> PooledAnalysisResult:
    stored = Stored(context.parent)
    manifest, design = stored.manifest, stored.sample()
    columns, robust = read_columns(stored, request), _is_robust(request, design)
    factor = manifest.design_factor if columns.imputed == "perturbed" else None
    sample = design.inflated(factor) if design else Sample.of(stored.rows)
    domains = domains_of(request, columns, sample, robust=robust)
    copies, findings = _Copies.of(stored, columns.imputed, request), _Findings(request.level)
    if request.model == "quantile":
        _quantiles(copies, domains, findings, context.progress)
    else:
        _means_or_regressions(copies, domains, findings, context.progress)
    found = [*findings.warnings, *_nulls(findings), *warnings_of_tests(findings.tests)]
    categories = (each for each in columns.predictors.values() if isinstance(each, Categorical))
    return PooledAnalysisResult(
        model=request.model,
        outcome=request.outcome,
        imputed=columns.imputed_name,
        by=request.by,
        rule=copies.rule,
        level=request.level,
        copies=copies.count,
        nests=copies.nests if copies.rule == "reiter_2008" else None,
        standard_errors="robust" if robust else "model",
        rows=columns.tally,
        imputation_filtered_on=manifest.filtered_on,
        sampling=sampling_summary(Sampling(weights=manifest.weights), design),
        design_factor=factor,
        estimates=findings.estimates,
        tests=findings.tests,
        levels=[level for each in categories for level in each.levels],
        reference_levels=[
            ReferenceLevel(group=domain.group, column=column, level=level)
            for domain in domains
            for column, level in domain.references.items()
        ],
        warnings=columns.warnings + sampling_warnings(design) + raised(found),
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
        # The two-stage rule subtracts the copies' own noise, so it needs that noise measured right.
        return design is not None or request.model in ("poisson", "linear")
    return request.standard_errors == "robust"


def _quantiles(
    copies: _Copies, domains: Sequence[Domain], findings: _Findings, progress: Progress
) -> None:
    for number, domain in enumerate(domains):
        progress(number / len(domains))
        found = pooled_quantiles(
            partial(_own_batches, copies, domain),
            domain.sample,
            np.array(domain.request.probabilities),
            lambda shares: shares.pooled(copies.rule, copies.nests),
            findings.level,
        )
        findings.add(domain, found.pooled, (found.lower, found.upper))


def _means_or_regressions(
    copies: _Copies, domains: Sequence[Domain], findings: _Findings, progress: Progress
) -> None:
    """In one pass over the stored copies."""
    analysed: list[Estimates] = []
    for batch in copies.batches():
        latest = [domain.estimates(batch) for domain in domains]
        analysed = list(map(Estimates.stacked, zip(analysed, latest, strict=False))) or latest
        progress(len(analysed[0].values) / copies.count)
    for domain, found in zip(domains, analysed, strict=True):
        if found.covariance is None:
            _add_mean(copies, domain, found, findings)
            continue
        findings.add(domain, found.pooled(copies.rule, copies.nests))
        penalised = np.flatnonzero(np.isfinite(found.finite[0]) * found.separated)
        findings.warnings.append(
            (entries.SOME_COPIES_SEPARATED, [domain.names[x] for x in penalised])
        )
        for name, tested in domain.tested().items():
            within = found.covariance[np.ix_(tested, tested)] / copies.count
            test = wald_test(
                found.finite[:, tested], within, copies.rule, copies.nests, found.df[0]
            )
            findings.tests.append(joint_test(name, test, domain.group))


def _add_mean(copies: _Copies, domain: Domain, found: Estimates, findings: _Findings) -> None:
    def pool(each: Estimates) -> Pooled:
        return each.pooled_mean(copies.rule, copies.nests, domain.limits)

    threshold, (lowest, _) = domain.request.at_least, domain.columns.limits
    is_number = copies.stored.manifest.variable_type in ("count", "continuous")
    is_beyond = not found.values.any() or np.allclose(found.values, 1, rtol=0, atol=1e-12)
    if threshold is None or threshold <= lowest or not (is_number and is_beyond):
        findings.add(domain, pool(found))
        return
    own = partial(_own_batches, copies, domain)
    findings.add(domain, *bounded_share(pool(found), own, domain.sample, pool, findings.level))
    findings.bounded.append(_label(findings.estimates[-1]))


def _own_batches(copies: _Copies, domain: Domain) -> Iterator[Values]:
    return map(domain.own_rows, copies.batches())


def _label(estimate: PooledEstimate) -> str:
    same = estimate.group in (None, estimate.name)
    return estimate.name if same else f"{estimate.name} in {estimate.group}"


def _nulls(findings: _Findings) -> Found:
    yield entries.SEPARATION, [_label(x) for x in findings.estimates if x.estimate is None]
    yield entries.BEYOND_THE_COPIES, findings.bounded
    lone = (_label(x) for x in findings.estimates if x.estimate is not None and x.se is None)
    yield entries.NO_STANDARD_ERROR, [each for each in lone if each not in findings.bounded]

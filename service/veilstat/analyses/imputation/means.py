"""Each group's means, the gap between two groups, and how both move with the correlation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from veilstat.analyses.imputation.fitting import Imputed
from veilstat.analyses.imputation.groups import Group, Side
from veilstat.analyses.pooling import estimates_of, pooled_estimates, raised, warnings_of_own_copies
from veilstat.errors import InputError
from veilstat.imputation.estimators import Estimates, contrasts, means
from veilstat.imputation.family import Values
from veilstat.imputation.pooling import Inference, Pooled
from veilstat.numerics.arrays import Progress
from veilstat_schemas import imputation_result as schema
from veilstat_schemas.base import Estimate, Notice
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.pooling import Rule

_CONTRASTS = ("gap", "log_ratio", "log_gap")

Compared = tuple[int, int] | None
"""The places of the two groups that are contrasted."""


@dataclass(frozen=True)
class GroupMeans:
    summary: schema.Group
    pooling: list[schema.PooledMean]
    overlap: tuple[Inference, Inference]
    """The real mean, and the perturbed one as a user of the release would get it."""
    warnings: list[Notice]


def real_mean(side: Side) -> Estimates:
    return means(side.values[None, side.known], side.sample[side.known])


def corrected_mean(imputed: Imputed) -> Pooled | None:
    if imputed.corrected is None:
        return None
    copies = means(imputed.corrected, imputed.group.main.sample)
    return copies.pooled_mean(imputed.rule, imputed.plan.nests, imputed.scale.limits)


def group_means(imputed: Imputed, level: float, design_factor: float | None) -> GroupMeans:
    group, limits = imputed.group, imputed.scale.limits
    real = real_mean(group.main)
    synthetic = means(imputed.perturbed, group.main.sample.inflated(design_factor))
    perturbed, corrected = synthetic.pooled_mean("reiter_2003", 0, limits), corrected_mean(imputed)
    validation = None if group.validation is None else real_mean(group.validation).real()

    def estimate(name: str, inference: Inference) -> Estimate:
        return estimates_of([name], replace(inference, limits=limits), level)[0]

    with np.errstate(divide="ignore", invalid="ignore"):
        se_ratio = np.sqrt(synthetic.variances.mean() / real.variances[0, 0])
    summary = schema.Group(
        name=group.name,
        rows=len(group.main.places),
        validation_rows=None if group.validation is None else len(group.validation.places),
        observed_mean=estimate("observed_mean", real.real()),
        corrected_mean=None if corrected is None else estimate("corrected_mean", corrected),
        perturbed_mean=estimate("perturbed_mean", perturbed),
        validation_mean=None if validation is None else estimate("validation_mean", validation),
        synthetic_se_ratio=se_ratio,
        outside_validation_share=None if group.support is None else group.support.outside_share,
        levels_not_in_validation=[] if group.support is None else group.support.absent_levels,
    )
    pooled: list[tuple[str, Rule, Pooled | None]] = [
        ("corrected_mean", imputed.rule, corrected),
        ("perturbed_mean", "reiter_2003", perturbed),
    ]
    pooling, warnings = [], []
    for name, rule, each in pooled:
        if each is not None:
            working = pooled_estimates([name], each, level, group.name)[0]
            pooling.append(schema.PooledMean(**working.model_dump(), rule=rule))
            warnings += raised(warnings_of_own_copies([f"the {name} of {group.name}"], each))
    return GroupMeans(summary, pooling, (real.real(), perturbed), warnings)


def compared_groups(groups: Sequence[Group], request: ImputationRequest) -> Compared:
    names = [group.name for group in groups]
    if request.compare is None:
        if len(groups) != 2:
            return None
        first, second = (real_mean(group.main).values[0, 0] for group in groups)
        return (0, 1) if first >= second else (1, 0)
    for place, name in enumerate(request.compare):
        if str(name) not in names:
            raise InputError(
                "unknown_group",
                "No usable row of the main survey is in this group.",
                "Name a value of `by`, spelled as in the data.",
                f"/compare/{place}",
            )
    return names.index(str(request.compare[0])), names.index(str(request.compare[1]))


def contrast_groups(
    one: Imputed, two: Imputed, level: float, design_factor: float | None
) -> list[schema.Contrast]:
    is_count, validation = one.scale.is_count, None
    if one.group.validation is not None and two.group.validation is not None:
        validation = _real_contrasts(one.group.validation, two.group.validation, is_count)
    perturbed = _copy_contrasts(one, two, one.perturbed, two.perturbed, design_factor)
    sources: dict[schema.Source, Inference | None] = {
        "observed": _real_contrasts(one.group.main, two.group.main, is_count),
        "corrected": _corrected_contrasts(one, two),
        "perturbed": perturbed.pooled("reiter_2003"),
        "validation": validation,
    }
    tested = 2 if is_count else 0
    return [
        schema.Contrast(
            source=source,
            first=one.group.name,
            second=two.group.name,
            **_contrast_estimates(inference, level),
            log_gap=estimates_of(_CONTRASTS, inference, level)[2] if is_count else None,
            gap_mcse=inference.mcse[0] if isinstance(inference, Pooled) else None,
            t=inference.statistic[tested],
            df=inference.df[tested],
            p_value=inference.p_value[tested],
        )
        for source, inference in sources.items()
        if inference is not None
    ]


def _real_contrasts(one: Side, two: Side, is_count: bool) -> Inference:
    both = one.survey.sample[np.concatenate([one.places[one.known], two.places[two.known]])]
    values = one.values[None, one.known], two.values[None, two.known]
    return contrasts(*values, both, is_count=is_count).real()


def _copy_contrasts(
    one: Imputed, two: Imputed, first: Values, second: Values, design_factor: float | None = None
) -> Estimates:
    places = np.concatenate([one.group.main.places, two.group.main.places])
    both = one.group.main.survey.sample[places].inflated(design_factor)
    return contrasts(first, second, both, is_count=one.scale.is_count)


def _corrected_contrasts(one: Imputed, two: Imputed) -> Pooled | None:
    first, second = one.corrected, two.corrected
    if first is None or second is None:
        return None
    return _copy_contrasts(one, two, first, second).pooled(one.rule, one.plan.nests)


def _contrast_estimates(inference: Inference, level: float) -> dict[str, Estimate]:
    gap = estimates_of(_CONTRASTS[: len(inference.estimate)], inference, level)[0]
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp(
            np.array([inference.estimate, *inference.interval(level)])[:, 1]
        )
    se = ratio * inference.se[1]
    return {
        "gap": gap,
        "ratio": Estimate(name="ratio", estimate=ratio, se=se, lower=lower, upper=upper),
    }


def sensitivity(
    imputed: Sequence[Imputed], compared: Compared, request: ImputationRequest, progress: Progress
) -> schema.Sensitivity | None:
    rows = []
    for number, correlation in enumerate(request.sensitivity):
        progress(number / len(request.sensitivity))
        redrawn = (each.at_correlation(correlation, number) for each in imputed)
        rows.append(_sensitivity_row(list(redrawn), compared, request.level))
    if compared is None or len(rows) < 2:
        return (
            schema.Sensitivity(rows=rows, smallest_gap_differs=None, p_value=None) if rows else None
        )

    gaps = np.array([row.gap and row.gap.estimate for row in rows])
    errors = np.array([row.gap_mcse for row in rows])
    best = int(np.abs(gaps).argmin())
    rows[best] = rows[best].model_copy(update={"smallest_gap": True})
    difference = gaps[best] - np.delete(gaps, best).mean()
    variance = errors[best] ** 2 + np.mean(np.delete(errors, best) ** 2) / (len(rows) - 1)
    # Any of the rows might have been the smallest, so each gets its share of the 5%.
    p_value = min(1.0, 2 * len(rows) * ndtr(-abs(difference) / max(np.sqrt(variance), 1e-100)))
    return schema.Sensitivity(rows=rows, smallest_gap_differs=bool(p_value < 0.05), p_value=p_value)


def _sensitivity_row(
    imputed: Sequence[Imputed], compared: Compared, level: float
) -> schema.SensitivityRow:
    sizes = [len(each.group.main.places) for each in imputed]
    corrected = [(each.group.name, corrected_mean(each)) for each in imputed]
    contrast = compared and _corrected_contrasts(imputed[compared[0]], imputed[compared[1]])
    estimates, error = {}, None
    if contrast is not None and contrast.within_nests is not None:
        estimates = _contrast_estimates(contrast, level)
        error = np.sqrt(contrast.within_nests[0] / imputed[0].plan.copies)
    return schema.SensitivityRow(
        correlation=imputed[0].plan.correlation,
        achieved=np.average([each.copies.achieved for each in imputed], weights=sizes),
        capped_share=np.average([each.copies.capped_share for each in imputed], weights=sizes),
        corrected_means=[estimates_of([name], mean, level)[0] for name, mean in corrected if mean],
        gap=estimates.get("gap"),
        ratio=estimates.get("ratio"),
        gap_mcse=error,
        smallest_gap=False,
    )

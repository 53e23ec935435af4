"""What perturbation costs and what it protects: distributions, information loss and risk."""

from collections.abc import Sequence
from dataclasses import asdict

from veilstat.analyses.imputation.fitting import Imputed, Stream
from veilstat.analyses.pooling import estimates_of
from veilstat.imputation import risk
from veilstat.imputation.checks import bin_shares, bin_starts
from veilstat.imputation.estimators import Regression, Values
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.pooling import Inference
from veilstat.imputation.utility import PMSE_COPIES, distinguishability, interval_overlap
from veilstat.numerics.scaling import find_dependencies, standardise
from veilstat_schemas import imputation_result as schema


def histogram_of(imputed: Imputed) -> list[schema.HistogramBin]:
    real, copies = imputed.group.reported, imputed.copies
    weights, starts = imputed.group.main.sample.weights, bin_starts(real.counts)
    observed = bin_shares(real.counts[None], real.sample.weights, starts)
    perturbed = bin_shares(copies.perturbed, weights, starts)
    corrected = None if copies.corrected is None else bin_shares(copies.corrected, weights, starts)
    return [
        schema.HistogramBin(
            group=imputed.group.name,
            lower=start,
            upper=int(starts[each + 1]) - 1 if each + 1 < len(starts) else None,
            observed=observed[each],
            corrected=None if corrected is None else corrected[each],
            perturbed=perturbed[each],
        )
        for each, start in enumerate(starts.tolist())
    ]


def information_loss(
    imputed: Sequence[Imputed], means: Sequence[tuple[Inference, Inference]], level: float
) -> schema.InformationLoss:
    """`means` has each group's real mean, and its perturbed one."""
    overlaps = [
        overlap
        for each, mean in zip(imputed, means, strict=True)
        for overlap in _overlaps_of(each, mean, level)
    ]
    return schema.InformationLoss(overlaps=overlaps, pmse=list(map(_pmse_of, imputed)))


def _overlaps_of(
    imputed: Imputed, mean: tuple[Inference, Inference], level: float
) -> list[schema.Overlap]:
    """Of the mean, and of a linear regression on the rows that have a real count."""
    group, data = imputed.group, imputed.group.reported
    overlaps = _overlaps(group.name, ["mean"], *mean, level)
    redundant = [found.column for found in find_dependencies(data.patterns.matrix)]
    coding = group.encoded.coding.without(redundant)
    if not 1 < len(coding.columns) < len(data.counts):
        return overlaps
    known = group.main.known
    matrix = coding.matrix({name: each[known] for name, each in group.main.covariates.items()})
    scaling, robust = standardise(matrix), group.main.survey.design is not None
    regression = Regression("linear", Patterns.each_row(matrix), scaling, data.sample, robust)
    real = regression.fit(data.counts[None]).real()
    perturbed = regression.fit(_where_known(imputed, imputed.copies.perturbed)).as_perturbed()
    return overlaps + _overlaps(group.name, coding.names, real, perturbed, level)


def _overlaps(
    group: str, names: Sequence[str], real: Inference, perturbed: Inference, level: float
) -> list[schema.Overlap]:
    own, same = (
        interval_overlap(real.estimate, real.se, perturbed.estimate, se, level)
        for se in (perturbed.se, real.se)
    )
    pairs = zip(
        estimates_of(names, real, level), estimates_of(names, perturbed, level), strict=True
    )
    return [
        schema.Overlap(
            group=group,
            name=first.name,
            real=first,
            perturbed=second,
            overlap=own[each],
            overlap_same_se=same[each],
        )
        for each, (first, second) in enumerate(pairs)
    ]


def _pmse_of(imputed: Imputed) -> schema.Distinguishability:
    data = imputed.group.reported
    copies = _where_known(imputed, imputed.copies.perturbed[:PMSE_COPIES])
    found = distinguishability(data.matrix, data.counts, copies)
    return schema.Distinguishability(
        group=imputed.group.name,
        pmse=found.pmse.mean(),
        pmse_ratio=found.ratio.mean(),
        specks=found.specks.mean(),
    )


def risk_of(imputed: Imputed) -> list[schema.Risk]:
    group = imputed.group
    released: dict[risk.Source, Values] = {"perturbed": imputed.copies.perturbed}
    if imputed.copies.corrected is not None:
        released["corrected"] = imputed.copies.corrected
    rng = imputed.streams(Stream.RISK)
    found = risk.attacks(group.reported, imputed.reported, released, group.main.known, rng)
    return [schema.Risk(group=group.name, **asdict(attack)) for attack in found]


def _where_known(imputed: Imputed, copies: Values) -> Values:
    known = imputed.group.main.known
    return copies if len(known) == copies.shape[1] else copies[:, known]

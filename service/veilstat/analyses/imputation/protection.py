"""What perturbation costs and what it protects: distributions, information loss and risk."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from veilstat.analyses.imputation.fitting import Imputed
from veilstat.analyses.imputation.plan import Stream
from veilstat.analyses.imputation.variable import Scale
from veilstat.analyses.pooling import estimates_of
from veilstat.imputation.donors.model import cross_fitted
from veilstat.imputation.estimators import Regression
from veilstat.imputation.family import Problem, Values, spread_rows
from veilstat.imputation.guards import guarded, without_lone_rows
from veilstat.imputation.histogram import bin_shares, bin_starts
from veilstat.imputation.observations import Observations
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.pooling import Inference
from veilstat.imputation.risk import Guesses, Source, Targets
from veilstat.imputation.utility import PMSE_COPIES, distinguishability, interval_overlap
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.scaling import find_dependencies, standardise
from veilstat.survey.sample import Sample
from veilstat_schemas import imputation_result as schema

_OVERLAP_COPIES = 50
_MOST_TRIED, _MOST_UNIQUE_TRIED, _COLUMNS_TRIED = 5000, 1000, 10


def histogram_of(imputed: Imputed) -> list[schema.HistogramBin]:
    side, scale = imputed.group.main, imputed.scale
    real, weights = side.values[side.known], side.sample.weights
    starts = bin_starts(real, is_count=scale.is_count)
    observed = bin_shares(real[None], weights[side.known], starts)
    perturbed = bin_shares(imputed.perturbed, weights, starts)
    corrected = (
        None if imputed.corrected is None else bin_shares(imputed.corrected, weights, starts)
    )
    bins = []
    for place, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
        ends = (start, end - 1) if scale.is_count else (start, end)
        lower, upper = (
            None if np.isinf(x) else int(x) if x.is_integer() else x for x in map(float, ends)
        )
        bins.append(
            schema.HistogramBin(
                group=imputed.group.name,
                lower=lower,
                upper=upper,
                label=None if scale.is_count else _bin_label(start, end, scale),
                observed=observed[place],
                corrected=None if corrected is None else corrected[place],
                perturbed=perturbed[place],
            )
        )
    return bins


def _bin_label(start: float, end: float, scale: Scale) -> str:
    if scale.has_categories:
        texts = scale.legend.texts or [(0, "0"), (1, "1")]
        labels = [label for code, label in texts if start <= code < end]
        return " to ".join(dict.fromkeys([labels[0], labels[-1]]))
    if np.isinf(start):
        return "all" if np.isinf(end) else f"under {end:g}"
    return f"{start:g}+" if np.isinf(end) else f"{start:g} to {end:g}"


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
    """Of the mean, and of a linear regression on the rows that have a real value.

    The covariates are guarded, as a real coefficient that rests on one row would give its value.
    """
    group, safe = imputed.group, imputed.reported.safe
    overlaps, data = _overlaps(group.name, ["mean"], *mean, level), safe.donors
    sample = imputed.reported.design.problem.donors.sample
    matrix = np.array(data.matrix[:, ~safe.screened], order="F")
    coding = imputed.reported.design.coding.without(np.flatnonzero(safe.screened).tolist())
    first = standardise(matrix)
    matrix = without_lone_rows(matrix, sample.weights) / first.transform.diagonal() + first.centre
    redundant = [found.column for found in find_dependencies(matrix)]
    matrix, coding = np.delete(matrix, redundant, axis=1), coding.without(redundant)
    if not 1 < len(coding.columns) < len(matrix):
        return overlaps
    scaling, robust = standardise(matrix), group.main.survey.design is not None
    regression = Regression("linear", Patterns.each_row(matrix), scaling, sample, robust)
    real = regression.fit(data.real[None]).real()
    copies = _where_known(imputed, imputed.copies.perturbed[:_OVERLAP_COPIES])
    perturbed = regression.fit(copies).pooled("reiter_2003")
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
    problem = imputed.reported.design.problem
    copies = _where_known(imputed, imputed.copies.perturbed[:PMSE_COPIES])
    matrix = problem.donors.matrix[:, ~problem.screened]
    found = distinguishability(matrix, problem.donors.values, copies)
    return schema.Distinguishability(
        group=imputed.group.name,
        pmse=found.pmse.mean(),
        pmse_ratio=found.ratio.mean(),
        specks=found.specks.mean(),
    )


def risk_of(imputed: Imputed, kept: Sequence[str]) -> list[schema.Risk]:
    """`kept` are the kept columns, with the most closely associated first.

    The guesses from columns treat as many cross-fitted draws as the files have copies, so that they
    differ from the copies' only in whether the respondent's own value had a part in them.
    """
    side, problem = imputed.group.drawn, imputed.reported.design.problem
    rng, is_count, copies = imputed.streams(Stream.RISK), imputed.scale.is_count, imputed.copies
    index = problem.donors.patterns.index
    unique = np.flatnonzero(np.bincount(index)[index] == 1)
    sampled = spread_rows(len(index), _MOST_TRIED)
    tried = np.union1d(sampled, unique[spread_rows(len(unique), _MOST_UNIQUE_TRIED)])
    positions, released = side.known[tried], imputed.plan.released
    targets = Targets(
        problem.donors.values[tried],
        np.isin(tried, sampled),
        np.isin(tried, unique),
        _controls(imputed, tried, positions),
        is_count,
    )

    def modelled(columns: Bools) -> Guesses:
        draws = cross_fitted(guarded(_part_of(problem, tried, columns)), released, rng)
        return Guesses.of(draws, is_count=is_count)

    guessed: dict[Source, Guesses] = {"covariates": modelled(~problem.screened)}
    has_terms = problem.screened.any()
    full = modelled(np.ones_like(problem.screened)) if has_terms else guessed["covariates"]
    columns = [side.survey.candidates[name] for name in kept[:_COLUMNS_TRIED]]
    columns += side.survey.covariates.values()
    rows = side.places[positions]
    guessed["columns"] = targets.best_from_columns(full, [column[rows] for column in columns])
    drawn: dict[Source, Values | None] = {
        "perturbed": copies.perturbed,
        "corrected": copies.corrected,
    }
    for source, values in drawn.items():
        if values is not None:
            guessed[source] = Guesses.of(
                values[:released].take(positions, axis=1), is_count=is_count
            )
    return [schema.Risk(group=imputed.group.name, **asdict(x)) for x in targets.attacks(guessed)]


def _part_of(problem: Problem, rows: Ints, columns: Bools) -> Problem:
    """Those donors, unweighted, as their own recipients."""
    matrix = problem.donors.matrix[rows][:, columns]
    return Problem(
        Observations(matrix, problem.donors.values[rows], Sample.of(len(rows))),
        matrix,
        np.ones(len(rows)),
        problem.indicators[columns],
        problem.screened[columns],
        problem.reported[columns],
        problem.ordered,
    )


def _controls(imputed: Imputed, donors: Ints, positions: Ints) -> Floats:
    """The model's terms, and the curves that it makes of them."""
    margin = imputed.reported.model.at_mode(1, positions)
    mean = np.log1p(margin.mean[0]) if imputed.scale.is_count else margin.mean[0]
    above_lowest = margin.tails(imputed.reported.safe.donors.values.min(keepdims=True))[0][0]
    controls = np.column_stack([imputed.reported.safe.donors.matrix[donors], mean, above_lowest])
    standardise(controls)
    return controls


def _where_known(imputed: Imputed, copies: Values) -> Values:
    known = imputed.group.drawn.known
    return copies if len(known) == copies.shape[1] else copies[:, known]

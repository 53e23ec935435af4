"""Fitting each group's models and drawing its copies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses.imputation.designs import (
    accurate_designs,
    reported_design,
    reported_designs,
    shared_terms,
)
from veilstat.analyses.imputation.families import Fitted, Fitter
from veilstat.analyses.imputation.groups import Group
from veilstat.analyses.imputation.plan import Stream, Streams
from veilstat.analyses.imputation.surveys import Surveys
from veilstat.analyses.imputation.variable import Scale
from veilstat.imputation.copies import Copies, Models, Plan, draw_copies
from veilstat.imputation.dependence import Clustering, intracluster_correlation
from veilstat.imputation.donors.margin import narrowest_type
from veilstat.imputation.family import Values
from veilstat.imputation.pooling import Rule
from veilstat.numerics.arrays import Floats, Progress
from veilstat_schemas.imputation import ImputationRequest


@dataclass(frozen=True)
class Imputed:
    group: Group
    scale: Scale
    streams: Streams
    plan: Plan
    rule: Rule
    """For the corrected values."""
    reported: Fitted
    accurate: Fitted | None
    models: Models
    copies: Copies
    """Of the rows in `group.drawn`."""

    @property
    def corrected(self) -> Values | None:
        """Of the rows in `group.main`."""
        values = self.copies.corrected
        return None if values is None else values[:, : len(self.group.main.places)]

    @property
    def perturbed(self) -> Values:
        """Likewise."""
        return self.copies.perturbed[:, : len(self.group.main.places)]

    def at_correlation(self, correlation: float, number: int) -> "Imputed":
        """Other copies from the same parameter draws, unless these have that correlation."""
        if correlation == self.plan.correlation:
            return self
        plan = replace(self.plan, correlation=correlation)
        rng = self.streams(Stream.SENSITIVITY, number)
        copies = draw_copies(self.models, self.group.drawn.values, plan, rng)
        return replace(self, plan=plan, copies=copies)


def impute(
    groups: Sequence[Group],
    surveys: Surveys,
    request: ImputationRequest,
    fitter: Fitter,
    streams: Streams,
    progress: Progress,
) -> tuple[list[Imputed], list[str]]:
    """Each group's copies, and the kept columns with the most closely associated first."""
    plan, own = fitter.plan, [replace(streams, group=number) for number in range(len(groups))]
    designs, ranked = reported_designs(groups, surveys, request)
    fitter.require_affordable(designs)
    reported = []
    for number, design in enumerate(designs):
        reported.append(fitter.to_perturb(design, own[number](Stream.REPORTED)))
        progress(0.2 * (number + 1) / len(groups))
    accurate = []
    if surveys.validation is not None:
        reports = list(map(_completed_reports, groups, reported, own)) if request.linked else None
        accurate = accurate_designs(
            groups, surveys, request, reports or [np.empty(0)] * len(groups)
        )
        fitter.require_affordable(designs + accurate)

    effects, imputed = _cluster_effects(surveys, plan, streams), []
    rule: Rule = "rubin" if request.validation_in_main else "reiter_2008"
    for number, group in enumerate(groups):

        def half(which: int, number: int = number) -> Progress:
            return lambda done: progress(0.2 + 0.8 * (number + (which + done) / 2) / len(groups))

        fitted, rng = None, own[number](Stream.COPIES)
        clustering = _clustering(group, reported[number], effects, rng)
        models = Models(reported[number].model, clustering=clustering)
        if surveys.validation is not None:
            fitting = own[number](Stream.ACCURATE)
            fitted = fitter.to_correct(accurate[number], group.main, fitting, half(0))
            models = replace(models, accurate=fitted.model)
            if plan.conditional:
                terms = shared_terms(request, surveys.validation)
                design = reported_design(group, surveys, request, terms, fitted.design.kept)
                models = replace(models, conditioning=fitter.to_perturb(design, fitting).model)
        copies = draw_copies(models, group.drawn.values, plan, rng, half(1))
        if fitted and request.linked:
            copies = _linked_copies(copies, group, fitted, surveys)
        parts = own[number], plan, rule, reported[number], fitted, models, copies
        imputed.append(Imputed(group, surveys.scale, *parts))
    return imputed, ranked


def _completed_reports(group: Group, reported: Fitted, streams: Streams) -> Floats:
    """A missing report is drawn once, from the model of the reports."""
    reports = group.drawn.values.copy()
    if len(missing := np.flatnonzero(np.isnan(reports))):
        reports[missing] = reported.model.at_mode(1, missing).draw(streams(Stream.REPORTED, 1))[0]
    return reports


def _cluster_effects(surveys: Surveys, plan: Plan, streams: Streams) -> Values | None:
    clusters = surveys.main.sample.clusters
    if clusters is None:
        return None
    return streams(Stream.CLUSTERS).standard_normal((plan.released, clusters.max() + 1), np.float32)


def _clustering(
    group: Group, reported: Fitted, effects: Values | None, rng: np.random.Generator
) -> Clustering | None:
    clusters, side = group.drawn.survey.sample.clusters, group.drawn
    if effects is None or clusters is None:
        return None
    correlation = intracluster_correlation(reported.model, reported.safe.donors, side.known, rng)
    return Clustering(correlation, effects, clusters[side.places]) if correlation else None


def _linked_copies(copies: Copies, group: Group, accurate: Fitted, surveys: Surveys) -> Copies:
    """With the reports added back to differences, and the truths that are known put in."""
    assert copies.corrected is not None
    offset, truths = accurate.design.offset, surveys.main.linked
    if offset is None and truths is None:
        return copies
    known = (
        np.full(len(group.drawn.places), np.nan) if truths is None else truths[group.drawn.places]
    )
    donors = accurate.safe.donors.values
    seen = [
        known,
        *(x for each in surveys.both for x in (each.values, each.linked) if x is not None),
    ]
    possible = np.concatenate(seen)
    possible = possible[~np.isnan(possible)]
    low, high = possible.min(), possible.max()
    dtype = narrowest_type(np.append(possible, np.clip(low + np.abs(donors), low, high)))
    corrected = np.empty(copies.corrected.shape, dtype)
    for place, draws in enumerate(copies.corrected):
        values = draws if offset is None else np.clip(draws + offset, low, high)
        corrected[place] = np.where(np.isnan(known), values, known)
    return replace(copies, corrected=corrected)

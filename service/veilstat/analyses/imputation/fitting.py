"""Fitting each group's models and drawing its copies."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto

import numpy as np

from veilstat.analyses.imputation.groups import Group
from veilstat.errors import InputError
from veilstat.imputation.adjustments import each_calibrated
from veilstat.imputation.copies import Copies, Parameters, Plan, draw_copies, draw_parameters
from veilstat.imputation.models import DIFFUSE, CountModel, Priors, Specification, fit_count_model
from veilstat.inference.mcmc.sampler import Schedule
from veilstat.numerics.arrays import Progress, no_progress
from veilstat_schemas.imputation import ImputationRequest

MOST_SAMPLER_CELLS = 50_000_000_000
MOST_SAMPLER_DRAWS = 50_000_000


class Stream(IntEnum):
    """Each use of random numbers has its own stream, so that one option does not move the rest."""

    REPORTED = auto()
    ACCURATE = auto()
    COPIES = auto()
    CHECKS = auto()
    RISK = auto()
    SENSITIVITY = auto()


@dataclass(frozen=True)
class Streams:
    seed: int
    group: int

    def __call__(self, stream: Stream, *further: int) -> np.random.Generator:
        key = (self.group, stream, *further)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))


@dataclass(frozen=True)
class Imputed:
    group: Group
    streams: Streams
    plan: Plan
    reported: CountModel
    accurate: CountModel | None
    parameters: Parameters
    copies: Copies

    def at_correlation(self, correlation: float, number: int) -> "Imputed":
        """Other copies from the same parameter draws."""
        plan = replace(self.plan, correlation=correlation)
        rng = self.streams(Stream.SENSITIVITY, number)
        copies = draw_copies(self.parameters, self.group.matrix, self.group.main.counts, plan, rng)
        return replace(self, plan=plan, copies=copies)


def specification_of(request: ImputationRequest) -> Specification:
    if isinstance(request.priors, str):
        priors = DIFFUSE if request.priors == "diffuse" else Priors()
    else:
        priors = Priors(**request.priors.model_dump())
    schedule = Schedule(**request.sampler.model_dump())
    # Calibration would overrule a prior that is meant to inform the level of the counts.
    calibrate = request.calibrate and priors.intercept_sd >= 1
    return Specification(request.family, priors, request.widen, calibrate, schedule)


def require_affordable(groups: list[Group], schedule: Schedule) -> None:
    models = [data for group in groups for data in (group.reported, group.accurate) if data]
    draws = schedule.chains * schedule.draws
    cells = draws * schedule.thin * sum(len(data.patterns.matrix) for data in models)
    kept = draws * sum(2 * data.matrix.shape[1] + 1 for data in models)
    if cells > MOST_SAMPLER_CELLS or (kept > MOST_SAMPLER_DRAWS and schedule != Schedule()):
        raise InputError(
            "sampler_too_large",
            f"The sampler's steps times the distinct rows may not exceed {MOST_SAMPLER_CELLS:,}, "
            f"nor its draws times all models' parameters {MOST_SAMPLER_DRAWS:,}.",
            "Ask for fewer chains or draws, or less thinning.",
            "/sampler",
        )


def impute(
    group: Group, request: ImputationRequest, streams: Streams, progress: Progress = no_progress
) -> Imputed:
    specification = specification_of(request)
    reported = fit_count_model(group.reported, specification, streams(Stream.REPORTED))
    progress(0.3)
    accurate = None
    if group.accurate is not None:
        accurate = fit_count_model(group.accurate, specification, streams(Stream.ACCURATE))
    conditional = request.draw == "conditional"
    plan = Plan(request.nests, request.copies_per_nest, request.correlation, conditional)
    rng = streams(Stream.COPIES)
    parameters = draw_parameters(
        accurate.adjusted if accurate else None, reported.adjusted, plan, rng
    )
    if specification.calibrate:
        # The perturbed count only has to give back the real mean. Its rule adds the uncertainty.
        parameters = replace(
            parameters, reported=each_calibrated(parameters.reported, group.reported)
        )
    copies = draw_copies(
        parameters,
        group.matrix,
        group.main.counts,
        plan,
        rng,
        lambda done: progress((1 + done) / 2),
    )
    return Imputed(group, streams, plan, reported, accurate, parameters, copies)

"""Fitting one design with the family that the request asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from veilstat.analyses.imputation.designs import Design
from veilstat.analyses.imputation.groups import Side, refuse_lacking
from veilstat.errors import InputError
from veilstat.imputation.copies import Plan
from veilstat.imputation.counts.models import (
    DIFFUSE,
    CountDraws,
    CountModel,
    Priors,
    Specification,
    fit_count_model,
)
from veilstat.imputation.counts.prior_scale import to_prior_scale
from veilstat.imputation.donors import model as donors_model
from veilstat.imputation.family import CountFamily, Family, Model, Problem
from veilstat.imputation.guards import guarded, without_lone_rows
from veilstat.imputation.observations import Observations
from veilstat.inference.mcmc.sampler import Schedule
from veilstat.numerics.arrays import Floats, Progress
from veilstat.numerics.model_matrix import Coding, term_name
from veilstat.numerics.scaling import Scaling, find_dependencies
from veilstat_schemas.imputation import ImputationRequest, Sampler

FAMILIES: dict[str, Family] = {"donors": donors_model}
"""All but the count models, which share their priors, their sampler and its diagnostics."""

MOST_SAMPLER_CELLS = 50_000_000_000
MOST_SAMPLER_DRAWS = 50_000_000
# Under a wider prior, an effect that no data inform multiplies a mean by thousands.
_WIDEST_USABLE_PRIOR = 3.0
# Even under N(0, 1) it raises that mean by two thirds, so its prior is this much narrower.
_UNINFORMED_SCALE = 0.5


@dataclass(frozen=True)
class Posterior:
    """A count model with what it was fitted to, on the scale of its priors."""

    model: CountModel
    donors: Observations
    recipients: Floats
    coding: Coding
    scaling: Scaling


@dataclass(frozen=True)
class Fitted:
    design: Design
    safe: Problem
    """The design's problem with the guards applied, whether or not the model used them."""
    model: Model
    posterior: Posterior | None = None


@dataclass(frozen=True)
class Fitter:
    family: str
    specification: Specification | None
    """Of a count model."""
    has_guards: bool
    plan: Plan

    @classmethod
    def of(cls, request: ImputationRequest, plan: Plan) -> "Fitter":
        if not request.is_parametric:
            return cls("donors" if request.family == "auto" else request.family, None, True, plan)
        if request.priors is None or isinstance(request.priors, str):
            priors = DIFFUSE if request.priors == "diffuse" else Priors()
        else:
            priors = Priors(**request.priors.model_dump())
        schedule = Schedule(**(request.sampler or Sampler()).model_dump())
        # Calibration would overrule a prior that is meant to inform the level of the counts.
        calibrate = request.calibrate is not False and priors.intercept_sd >= 1
        widen = request.widen is not False
        family = cast(Literal["auto", CountFamily], request.family)
        specification = Specification(family, priors, widen, calibrate, schedule)
        return cls(family, specification, request.priors != "diffuse", plan)

    def to_perturb(self, design: Design, rng: np.random.Generator) -> Fitted:
        safe = guarded(design.problem)
        if self.specification is None:
            return Fitted(design, safe, FAMILIES[self.family].fit_to_perturb(safe))
        found = self._posterior(design, safe, rng, bridging=False)
        target = found.donors if self.specification.calibrate else None
        model = CountDraws.to_perturb(
            found.model, found.recipients, self.plan.released, target, rng
        )
        return Fitted(design, safe, model, found)

    def to_correct(
        self, design: Design, main: Side, rng: np.random.Generator, progress: Progress
    ) -> Fitted:
        safe, nests, each = guarded(design.problem), self.plan.nests, self.plan.copies_per_nest
        if self.specification is None:
            fit = FAMILIES[self.family].fit_to_correct
            return Fitted(design, safe, fit(safe, nests, each, rng, progress))
        is_wide = self.specification.priors.coefficient_sd > _WIDEST_USABLE_PRIOR
        if is_wide and (terms := unidentified(design, self._used(design, safe))):
            refuse_lacking(f"a level or the variation of `{terms[0]}`", main)
        found = self._posterior(design, safe, rng, bridging=True)
        model = CountDraws.to_correct(found.model, found.recipients, nests, each, rng)
        return Fitted(design, safe, model, found)

    def require_affordable(self, designs: Sequence[Design]) -> None:
        if self.specification is None:
            return
        schedule, models = self.specification.schedule, [each.problem.donors for each in designs]
        draws = schedule.chains * schedule.draws
        cells = draws * schedule.thin * sum(len(data.patterns.matrix) for data in models)
        kept = draws * sum(2 * data.matrix.shape[1] + 1 for data in models)
        if cells > MOST_SAMPLER_CELLS or (kept > MOST_SAMPLER_DRAWS and schedule != Schedule()):
            raise InputError(
                "sampler_too_large",
                f"The sampler's steps times the distinct rows may not exceed "
                f"{MOST_SAMPLER_CELLS:,}, nor its draws times all models' parameters "
                f"{MOST_SAMPLER_DRAWS:,}.",
                "Ask for fewer chains or draws, or less thinning.",
                "/sampler",
            )

    def _used(self, design: Design, safe: Problem) -> Problem:
        return safe if self.has_guards else design.problem

    def _posterior(
        self, design: Design, safe: Problem, rng: np.random.Generator, *, bridging: bool
    ) -> Posterior:
        """If `bridging`, an effect that no donor informs is drawn from the prior. Else it is 0."""
        assert self.specification is not None
        problem = self._used(design, safe)
        donors = problem.donors
        matrix = np.vstack([problem.recipients, donors.matrix])
        constant = np.flatnonzero(np.ptp(matrix if bridging else donors.matrix, axis=0) == 0)[1:]
        coding = design.coding.without(constant.tolist())
        matrix = np.asfortranarray(np.delete(matrix, constant, axis=1))
        scaling = to_prior_scale(matrix, coding)
        if self.has_guards:
            uninformed = 1 + np.flatnonzero(
                np.ptp(matrix[len(problem.recipients) :, 1:], axis=0) == 0
            )
            matrix[:, uninformed] *= _UNINFORMED_SCALE
            scaling.transform[:, uninformed] *= _UNINFORMED_SCALE
        recipients, own = np.split(matrix, [len(problem.recipients)])
        if self.has_guards:
            own = without_lone_rows(own, donors.sample.weights)
        donors = replace(donors, matrix=own)
        model = fit_count_model(donors, self.specification, rng)
        return Posterior(model, donors, recipients, coding, scaling)


def unidentified(design: Design, problem: Problem) -> list[str]:
    """The terms with a column whose effect the problem's donors cannot tell."""
    found = find_dependencies(problem.donors.matrix)
    return list(dict.fromkeys(term_name(design.coding.columns[x.column].term) for x in found))

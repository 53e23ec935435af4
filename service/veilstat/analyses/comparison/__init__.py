"""A grid of log-linear models on one or more tables, with tests and a recommendation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilstat.analyses.comparison.choice import SIGNIFICANT, recommend
from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo
from veilstat.analyses.loglinear.fit import (
    Fitted,
    build_evaluator,
    fit_model,
    model_echo,
    require_fittable,
)
from veilstat.analyses.loglinear.notices import loglinear_notices
from veilstat.analyses.loglinear.table import Frequencies, read_frequencies
from veilstat.analyses.sampling import sampling_summary, sampling_warnings
from veilstat.errors import InputError
from veilstat.inference.tests import chi_squared, generalised_effects, likelihood_ratio
from veilstat.notices import randomized as catalogue
from veilstat.randomized.loglinear.bootstrap import Bootstrap, require_affordable
from veilstat.randomized.loglinear.fit import CURVE
from veilstat.randomized.loglinear.goodness import completed
from veilstat.randomized.loglinear.likelihood import MEDIUM, TableEvaluator
from veilstat.randomized.loglinear.starts import embed
from veilstat_schemas.base import Notice, choose_seed
from veilstat_schemas.comparison import (
    ComparedFit,
    ComparisonRequest,
    ComparisonResult,
    RatioTest,
    TableSummary,
)
from veilstat_schemas.loglinear import ModelEcho
from veilstat_schemas.loglinear_model import PROTECTION_PARAMETERS, Interactions

_REPLICATES = 199


@dataclass(frozen=True, eq=False)
class _Candidate:
    terms: Interactions
    echo: ModelEcho

    def extends(self, other: "_Candidate") -> bool:
        """Whether it holds the other, and differs from it in only its terms or only its θ."""
        own, others = self.echo.self_protection, other.echo.self_protection
        if own == others:
            return set(other.terms) < set(self.terms)
        return (
            self.terms == other.terms and PROTECTION_PARAMETERS[others] < PROTECTION_PARAMETERS[own]
        )


def run(request: ComparisonRequest, context: Context) -> ComparisonResult:
    questions, seed = request.tables[0].names, choose_seed(request.seed)
    tables = {
        name: read_frequencies(
            source, context.tables.get(f"/tables/{index}/data"), f"/tables/{index}"
        )
        for index, (name, source) in enumerate(
            zip(request.table_names, request.tables, strict=True)
        )
    }
    candidates, warnings = _fittable(request, list(tables.values()))
    pairs = list(_nested_pairs(candidates))
    steps, done = len(tables) * (len(candidates) + len(pairs)), 0
    rng = np.random.default_rng(seed)
    fits: list[ComparedFit] = []
    tests: list[RatioTest] = []
    notices: dict[tuple[str, str], list[Notice]] = {}
    for name, table in tables.items():
        fitted: dict[_Candidate, Fitted] = {}
        for candidate in candidates:
            inner = [fitted[null] for null, richer in pairs if richer is candidate]
            fitted[candidate] = _fit(table, candidate, inner, request.level)
            notices[name, candidate.echo.name] = loglinear_notices(fitted[candidate])
            fits.append(
                _record(name, candidate, fitted[candidate], notices[name, candidate.echo.name])
            )
            context.progress((done := done + 1) / steps)
        for null, richer in pairs:
            labels = {"table": name, "null": null.echo.name, "alternative": richer.echo.name}
            tests.append(_test(labels, fitted[null], fitted[richer], request, rng))
            context.progress((done := done + 1) / steps)

    for table in tables.values():
        warnings += [
            each for each in sampling_warnings(table.people.sample) if each not in warnings
        ]
    recommended = recommend(None, fits, tests)
    return ComparisonResult(
        warnings=[*warnings, *_grid_notices(fits, tests), *_of_model(recommended.model, notices)],
        recommended=recommended,
        recommended_by_table=[recommend(name, fits, tests) for name in tables],
        fits=fits,
        tests=tests,
        models=[candidate.echo for candidate in candidates],
        tables=[
            TableSummary(
                name=name,
                n=table.n,
                rows=table.people.rows,
                sampling=sampling_summary(source, table.people.sample),
                designs=[*map(echo, table.designs, table.transitions)],
            )
            for (name, table), source in zip(tables.items(), request.tables, strict=True)
        ],
        questions=questions,
        level=request.level,
        seed=seed,
    )


def _evaluator(table: Frequencies, candidate: _Candidate) -> TableEvaluator:
    return build_evaluator(table, candidate.terms, candidate.echo.self_protection)


def _fittable(
    request: ComparisonRequest, tables: list[Frequencies]
) -> tuple[list[_Candidate], list[Notice]]:
    """The models that every table can carry, simplest first, and a notice for each other one."""
    candidates, refusals, notices = [], [], []
    for terms in request.term_sets:
        for protection in request.protections:
            candidate = _Candidate(terms, model_echo(tables[0].questions, terms, protection))
            try:
                for table in tables:
                    evaluator = _evaluator(table, candidate)
                    require_fittable(table, evaluator, protection, table.pointer)
                    require_affordable(evaluator, request.bootstrap)
                candidates.append(candidate)
            except InputError as error:
                if error.code not in ("too_many_parameters", "impossible_answer"):
                    raise
                refusals.append(error)
                notices.append(
                    catalogue.MODEL_LEFT_OUT(model=candidate.echo.name, cause=error.detail)
                )
    if not candidates:
        raise refusals[0]
    return candidates, notices


def _nested_pairs(candidates: list[_Candidate]) -> Iterator[tuple[_Candidate, _Candidate]]:
    """Each model with those that extend it by one step."""
    for null in candidates:
        richer = [each for each in candidates if each.extends(null)]
        yield from ((null, each) for each in richer if not any(map(each.extends, richer)))


def _fit(table: Frequencies, candidate: _Candidate, inner: list[Fitted], level: float) -> Fitted:
    """The search starts also from the maxima of the models inside this one."""
    evaluator = _evaluator(table, candidate)
    hints = [embed(each.maximum.evaluator, evaluator, each.point[None]) for each in inner]
    return fit_model(
        table, evaluator, level, curve=CURVE[:1], hints=np.vstack(hints) if hints else None
    )


def _record(
    table: str, candidate: _Candidate, fitted: Fitted, notices: list[Notice]
) -> ComparedFit:
    return ComparedFit(
        table=table,
        model=candidate.echo.name,
        parameters=fitted.model.size,
        log_likelihood=fitted.maximum.fit.value,
        fit=fitted.fit,
        boundary=fitted.boundary,
        identified=fitted.identified,
        prevalence=fitted.estimates("prevalence"),
        self_protection=fitted.estimates("self_protection"),
        ranges=fitted.ranges(),
        interval_method=fitted.shares.method,
        warnings=[notice.code for notice in notices],
    )


def _test(
    labels: dict[str, str],
    null: Fitted,
    richer: Fitted,
    request: ComparisonRequest,
    rng: np.random.Generator,
) -> RatioTest:
    smaller, larger, fit = null.maximum.evaluator, richer.maximum.evaluator, richer.maximum.fit
    statistic = float(likelihood_ratio(null.maximum.fit.value, fit.value))
    df, whole = richer.model.size - null.model.size, completed(larger)
    if fit.sampled is None and (request.bootstrap or (whole and whole.is_within(MEDIUM))):
        # With fewer replicates, no p-value could reach the level that the choice of a model needs.
        replicates = max(
            request.bootstrap or _REPLICATES, round(len(request.tables) / SIGNIFICANT) - 1
        )
        bootstrap = Bootstrap(smaller, null.table.counts, null.point)
        p_value, used = bootstrap.test(larger, statistic, replicates, rng)
        return RatioTest(
            **labels,
            statistic=statistic,
            df=df,
            p_value=p_value,
            method="bootstrap",
            replicates=used,
        )
    # The parameters that only the richer model has are those that no value of the other's moves.
    moved = embed(smaller, larger, np.ones((1, null.model.size))) != embed(
        smaller, larger, np.zeros((1, null.model.size))
    )
    effects = generalised_effects(fit, np.eye(richer.model.size)[~moved[0]]) if df else 1.0
    test = chi_squared(statistic, max(df, 1), effects, fit.degrees_of_freedom)
    method = "chi_squared" if fit.sampled is None else "rao_scott"
    return RatioTest(
        **labels, statistic=test.statistic, df=df, p_value=test.p_value, method=method, replicates=0
    )


def _grid_notices(fits: list[ComparedFit], tests: list[RatioTest]) -> Iterator[Notice]:
    if loose := [f"{fit.model} ({fit.table})" for fit in fits if not fit.identified]:
        yield catalogue.FITS_NOT_IDENTIFIED(fits="; ".join(loose))
    if any(test.method != "bootstrap" for test in tests):
        yield catalogue.APPROXIMATE_TESTS()


def _of_model(model: str, notices: dict[tuple[str, str], list[Notice]]) -> Iterator[Notice]:
    """The recommended model's warnings in full. The other fits list theirs by code."""
    for (table, name), said in notices.items():
        for notice in said if name == model else []:
            yield notice.model_copy(update={"message": f"{table}, {model}: {notice.message}"})

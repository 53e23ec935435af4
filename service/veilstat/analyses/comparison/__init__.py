"""A grid of log-linear models on one or more tables, with tests and a recommendation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from veilstat.analyses.comparison.choice import recommend
from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo
from veilstat.analyses.loglinear.fit import (
    Fitted,
    build_likelihood,
    fit_model,
    model_echo,
    require_fittable,
)
from veilstat.analyses.loglinear.notices import fit_notices
from veilstat.analyses.loglinear.table import Frequencies, tabulate
from veilstat.errors import InputError
from veilstat.randomized.loglinear.batch import embed
from veilstat.randomized.loglinear.bootstrap import Bootstrap, replicate_cost, require_affordable
from veilstat.randomized.loglinear.inference import CURVE
from veilstat.randomized.loglinear.likelihood import Likelihood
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
# The `Likelihood.cost` up to which tests are bootstrapped unasked: eight questions with all pairs.
_BOOTSTRAPPED = 1e7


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
        name: tabulate(source, context.tables.get(f"/tables/{index}/data"), f"/tables/{index}")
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
            notices[name, candidate.echo.name] = fit_notices(fitted[candidate])
            fits.append(
                _record(name, candidate, fitted[candidate], notices[name, candidate.echo.name])
            )
            context.progress((done := done + 1) / steps)
        for null, richer in pairs:
            labels = {"table": name, "null": null.echo.name, "alternative": richer.echo.name}
            tests.append(_test(labels, fitted[null], fitted[richer], request.bootstrap, rng))
            context.progress((done := done + 1) / steps)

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
                rows=table.rows,
                designs=[*map(echo, table.designs, table.transitions)],
            )
            for name, table in tables.items()
        ],
        questions=questions,
        level=request.level,
        seed=seed,
    )


def _likelihood(table: Frequencies, candidate: _Candidate) -> Likelihood:
    return build_likelihood(table, candidate.terms, candidate.echo.self_protection)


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
                    likelihood = _likelihood(table, candidate)
                    require_fittable(table, likelihood, protection, table.pointer)
                    require_affordable(likelihood, request.bootstrap)
                candidates.append(candidate)
            except InputError as error:
                if error.code not in ("too_many_parameters", "impossible_answer"):
                    raise
                refusals.append(error)
                message = f'"{candidate.echo.name}" was left out. {error.detail}'
                notices.append(Notice(code="model_left_out", message=message))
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
    likelihood = _likelihood(table, candidate)
    hints = [embed(each.analyst.likelihood, likelihood, each.analyst.point[None]) for each in inner]
    return fit_model(
        table, likelihood, level, curve=CURVE[:1], hints=np.vstack(hints) if hints else None
    )


def _record(
    table: str, candidate: _Candidate, fitted: Fitted, notices: list[Notice]
) -> ComparedFit:
    return ComparedFit(
        table=table,
        model=candidate.echo.name,
        parameters=fitted.model.size,
        log_likelihood=fitted.log_likelihood,
        fit=fitted.fit,
        boundary=fitted.inference.boundary,
        identified=fitted.inference.identified,
        prevalence=fitted.estimates("prevalence"),
        self_protection=fitted.estimates("self_protection"),
        ranges=fitted.ranges(),
        interval_method=fitted.inference.method,
        warnings=[notice.code for notice in notices],
    )


def _test(
    labels: dict[str, str],
    null: Fitted,
    richer: Fitted,
    replicates: int | None,
    rng: np.random.Generator,
) -> RatioTest:
    statistic = 2 * max(richer.log_likelihood - null.log_likelihood, 0)
    df = richer.model.size - null.model.size
    analyst, larger = null.analyst, richer.analyst.likelihood
    if replicates or replicate_cost(larger) <= _BOOTSTRAPPED:
        bootstrap = Bootstrap(analyst.likelihood, analyst.counts, analyst.search.maximum)
        p_value, used = bootstrap.test(larger, statistic, replicates or _REPLICATES, rng)
        method = "bootstrap"
    else:
        p_value, used, method = chdtrc(max(df, 1), statistic), 0, "chi_squared"
    return RatioTest(
        **labels, statistic=statistic, df=df, p_value=p_value, method=method, replicates=used
    )


def _grid_notices(fits: list[ComparedFit], tests: list[RatioTest]) -> Iterator[Notice]:
    if loose := [f"{fit.model} ({fit.table})" for fit in fits if not fit.identified]:
        yield Notice(
            code="not_identified",
            message=f"These fits are not identified: {'; '.join(loose)}. Their estimates are one "
            "of many that fit equally well, and have no standard error. Report their `ranges`.",
        )
    if any(test.method == "chi_squared" for test in tests):
        yield Notice(
            code="approximate_tests",
            message="On a table this large some tests use χ², which is not exact on the boundary "
            "and usually errs towards the simpler model. Set `bootstrap` for tests that hold "
            "there.",
        )


def _of_model(model: str, notices: dict[tuple[str, str], list[Notice]]) -> Iterator[Notice]:
    """The recommended model's warnings in full. The other fits list theirs by code."""
    for (table, name), said in notices.items():
        for notice in said if name == model else []:
            yield Notice(code=notice.code, message=f"{table}, {model}: {notice.message}")

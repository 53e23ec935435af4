"""The kind `correlation`."""

from itertools import combinations

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo, read_amounts, read_responses, scrambling_of
from veilstat.analyses.results import estimates
from veilstat.analyses.sampling import read_sample, sampling_summary, sampling_warnings
from veilstat.errors import InputError
from veilstat.notices import randomized as notices
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.student import quantile
from veilstat.randomized.correlation import (
    Correlations,
    Scores,
    correlate,
    patterns_of,
    trait_scores,
)
from veilstat.randomized.designs import Responses
from veilstat.survey.sample import Sample
from veilstat.tables.names import quoted
from veilstat.tables.table import Table
from veilstat_schemas.base import Notice
from veilstat_schemas.correlation import (
    CorrelatedVariable,
    CorrelationRequest,
    CorrelationResult,
    VariableSummary,
)
from veilstat_schemas.designs import DesignEcho, Discrete, Scrambled

_MOST_VALUES = 20_000_000
_FEWEST_ROWS = 4
_FEW_ROWS = 50


def run(request: CorrelationRequest, context: Context) -> CorrelationResult:
    table = context.tables["/data"]
    if table.rows * len(request.variables) > _MOST_VALUES:
        detail = f"Rows times variables may be at most {_MOST_VALUES:,}."
        raise InputError("correlation_too_large", detail, "Use fewer variables.", "/variables")
    _refuse_doubtful_coding(request, table)
    tally = table.tally()
    answers = [
        read_responses(table, variable.design, variable.column, tally)
        if isinstance(variable.design, Discrete)
        else read_amounts(table, variable.column, tally)
        for variable in request.variables
    ]
    complex_sample = read_sample(table, request, tally)
    rows = tally.count()
    if rows.used < _FEWEST_ROWS:
        detail = f"A correlation needs at least {_FEWEST_ROWS} complete rows, and has {rows.used}."
        raise InputError("too_few_rows", detail, "Send more rows or fewer variables.", "/data")
    sample = complex_sample or Sample.of(rows.used)
    if rows.used < rows.given:
        answers = [given[tally.kept] for given in answers]
    sampled, examples = patterns_of(answers, sample)
    scores = [
        _scores(variable, given, sample, examples, f"/variables/{index}/design")
        for index, (variable, given) in enumerate(zip(request.variables, answers, strict=True))
    ]
    reach = float(quantile(request.level, sample.degrees_of_freedom))
    found = correlate(scores, sampled, reach, context.progress)

    names = [variable.column for variable in request.variables]
    pairs = [" & ".join(pair) for pair in combinations(names, 2)]
    matrix = np.diag(np.where(np.isnan(found.sds), np.nan, 1.0))
    upper = np.arange(len(names))[:, None] < np.arange(len(names))
    matrix[upper] = matrix.T[upper] = found.pairs[:, 0].clip(-1, 1)
    return CorrelationResult(
        correlations=estimates(pairs, matrix[upper], *found.pairs.T[1:]),
        matrix=matrix.tolist(),
        variables=[
            VariableSummary(name=name, mean=found.means[i], sd=found.sds[i], design=design)
            for i, name in enumerate(names)
            for design in [_echo(request.variables[i], answers[i], scores[i])]
        ],
        n=rows.used,
        level=request.level,
        interval_method="Fieller's, or Fisher's z between two direct variables, by linearisation",
        sampling=sampling_summary(request, complex_sample),
        rows=rows,
        warnings=_warnings(found, names, pairs, rows.used) + sampling_warnings(complex_sample),
    )


def _refuse_doubtful_coding(request: CorrelationRequest, table: Table) -> None:
    """With 1 for yes and 2 for no, a direct answer read as a number turns every sign round."""
    for index, variable in enumerate(request.variables):
        if variable.design is None and table.runs_against_mapping(variable.column):
            raise InputError(
                "doubtful_coding",
                f"Column {quoted([variable.column])} holds only the codes of the data's `mapping`. "
                "Its correlations have one sign if they mean yes and no, and the other as numbers.",
                'For yes and no, give it the design {"type": "direct"}. For numbers, list it in '
                "the data's `numeric`.",
                f"/variables/{index}/column",
            )


def _scores(
    variable: CorrelatedVariable,
    answers: Responses | Floats,
    sample: Sample,
    examples: Ints | slice,
    pointer: str,
) -> Scores:
    if not isinstance(answers, Responses):
        if not isinstance(variable.design, Scrambled):
            return Scores(answers)
        scrambling = scrambling_of(variable.design)
        values = scrambling.scores(answers)
        return Scores(values, values**2 - scrambling.squares(answers))
    if (scores := trait_scores(answers, sample, examples)) is None:
        raise InputError(
            "design_uninformative",
            "The rows do not determine this design's nuisance rate, or at its estimate the answers "
            "of some group say nothing of the trait.",
            "Check that every group has rows, or use a design whose probabilities are all known.",
            pointer,
        )
    return scores


def _echo(
    variable: CorrelatedVariable, answers: Responses | Floats, scores: Scores
) -> DesignEcho | None:
    transitions = answers.transitions if isinstance(answers, Responses) else None
    return None if variable.design is None else echo(variable.design, transitions, scores.rate)


def _warnings(found: Correlations, names: list[str], pairs: list[str], rows: int) -> list[Notice]:
    estimates, _, lower, upper = found.pairs.T
    cases = [
        (notices.NO_VARIANCE, np.array(names)[np.isnan(found.sds)]),
        (notices.CORRELATION_AT_BOUNDARY, np.array(pairs)[np.abs(estimates) > 1 + 1e-9]),
        (notices.UNINFORMATIVE, np.array(pairs)[(lower <= -1) & (upper >= 1)]),
    ]
    warnings = [entry(names=quoted(about.tolist())) for entry, about in cases if len(about)]
    if rows < _FEW_ROWS:
        warnings.append(notices.FEW_ROWS(rows=_FEW_ROWS))
    return warnings

"""One group's analysis, ready to be run on any copies of the imputed variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.analyses.pooled_analysis.columns import Columns
from veilstat.errors import InputError
from veilstat.imputation.estimators import Estimates, Regression, means
from veilstat.imputation.family import Values
from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Ints, Variable
from veilstat.numerics.model_matrix import Coding, learn_coding, term_name
from veilstat.numerics.scaling import require_full_rank, standardise
from veilstat.survey.sample import Sample
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest
from veilstat_schemas.terms import terms_of

MOST_GROUPS = 200
MOST_COEFFICIENTS = 100


@dataclass(frozen=True)
class Domain:
    request: PooledAnalysisRequest
    columns: Columns
    whole: Sample
    robust: bool
    group: str | None
    rows: Ints

    @property
    def names(self) -> list[str]:
        if self.request.model == "quantile":
            return [f"{100 * each:g}%" for each in self.request.probabilities]
        return [self.group or "overall"] if self.request.model == "mean" else self._coding.names

    @property
    def references(self) -> dict[str, str]:
        """A group may lack the level that the other groups compare with."""
        if not self.request.predictors:
            return {}
        return {name: levels[0] for name, levels in self._coding.levels.items()}

    @property
    def limits(self) -> tuple[float, float]:
        """Of a mean."""
        is_share = self.request.at_least is not None or self.columns.level_code is not None
        return (0, 1) if is_share else self.columns.limits

    @cached_property
    def sample(self) -> Sample:
        return self.whole[self.rows].normalised()

    def tested(self) -> dict[str, Ints]:
        """A regression's joint tests by name, each with the places of its coefficients."""
        coding, terms = self._coding, terms_of(self.request.predictors)
        tests = {term_name(term): coding.columns_of(term) for term in terms}
        tests = {name: places for name, places in tests.items() if len(places) > 1}
        for names in self.request.tests:
            involved = [not set(column.term).isdisjoint(names) for column in coding.columns]
            if any(involved):
                tests[f"all terms with {' or '.join(names)}"] = np.flatnonzero(involved)
        return tests

    def own_rows(self, copies: Values) -> Values:
        return copies if len(self.rows) == copies.shape[1] else copies[:, self.rows]

    def estimates(self, copies: Values) -> Estimates:
        """Of `copies` (copies, all rows)."""
        values = self.own_rows(copies)
        if self.columns.outcome is not None:
            outcome = self._threshold(self.columns.outcome[None, self.rows])
            return Estimates.stacked(self._regression(each).fit(outcome) for each in values)
        code = self.columns.level_code
        outcomes = self._threshold(values) if code is None else values == code
        if self.request.model == "mean":
            return means(outcomes, self.sample)
        return self._shared_regression.fit(outcomes)

    def _threshold(self, outcomes: Values) -> Values:
        return outcomes if self.request.at_least is None else outcomes >= self.request.at_least

    @cached_property
    def _predictors(self) -> dict[str, Variable]:
        return {name: column[self.rows] for name, column in self.columns.predictors.items()}

    @cached_property
    def _coding(self) -> Coding:
        predictors = self.request.predictors
        variables = self._predictors | {self.columns.imputed_name: np.empty(0)}
        coding = learn_coding(
            variables, terms_of(predictors), self.columns.references, pointer="/predictors"
        )
        width = len(coding.columns)
        if not width < min(len(self.rows), MOST_COEFFICIENTS + 1):
            raise InputError(
                "too_many_coefficients",
                f"A regression has {width} coefficients and {len(self.rows):,} rows. It needs more "
                f"rows than coefficients, and at most {MOST_COEFFICIENTS} of those.",
                "Use fewer predictors, or merge categories or groups.",
                "/predictors",
            )
        return coding

    @cached_property
    def _shared_regression(self) -> Regression:
        return self._regression(None)

    def _regression(self, values: Values | None) -> Regression:
        """With one copy's `values` (rows,) among the predictors, or with none."""
        assert self.request.model != "mean"
        assert self.request.model != "quantile"
        own = {} if values is None else {self.columns.imputed_name: values.astype(float)}
        matrix = self._coding.matrix(self._predictors | own, len(self.rows))
        require_full_rank(self._coding, matrix)
        scaling = standardise(matrix, leave=self._coding.indicators)
        patterns = Patterns.of(matrix) if values is None else Patterns.each_row(matrix)
        return Regression(self.request.model, patterns, scaling, self.sample, self.robust)


def domains_of(
    request: PooledAnalysisRequest, columns: Columns, sample: Sample, *, robust: bool
) -> list[Domain]:
    """Everyone, unless the regression is by group, and then each group."""
    rows = np.flatnonzero(columns.kept)
    chosen: dict[str | None, Ints] = {}
    if columns.groups is None or request.model in ("mean", "quantile"):
        chosen[None] = rows
    if columns.groups is not None:
        groups = columns.groups[rows]
        if len(groups.levels) > MOST_GROUPS:
            raise InputError(
                "too_many_groups",
                f"`by` has {len(groups.levels):,} groups, and the limit is {MOST_GROUPS}.",
                "Use the column as a predictor.",
                "/by",
            )
        chosen |= {name: rows[groups.codes == code] for code, name in enumerate(groups.levels)}
    return [Domain(request, columns, sample, robust, *each) for each in chosen.items()]

"""One group's analysis, ready to be run on any copies of the count."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.analyses.pooled_analysis.columns import Columns
from veilstat.errors import InputError
from veilstat.imputation.estimators import Estimates, Regression, Values, means
from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Bools, Floats, Ints, Variable
from veilstat.numerics.model_matrix import Coding, learn_coding
from veilstat.numerics.scaling import require_full_rank, standardise
from veilstat.survey.sample import Sample
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest
from veilstat_schemas.terms import references_of, terms_of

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
    given_coding: Coding | None = None

    @property
    def names(self) -> list[str]:
        return [self.group or "overall"] if self.request.model == "mean" else self._coding.names

    def where(self, chosen: Bools) -> "Domain":
        """The same model on those of its rows that are `chosen` (all rows,)."""
        return replace(self, rows=self.rows[chosen[self.rows]], given_coding=self._coding)

    def estimates(self, copies: Values) -> Estimates:
        """Of `copies` (copies, all rows)."""
        counts = copies if len(self.rows) == copies.shape[1] else copies[:, self.rows]
        if self.columns.outcome is not None:
            outcome = self._threshold(self.columns.outcome[None, self.rows])
            return Estimates.stacked(self._regression(each).fit(outcome) for each in counts)
        if self.request.model == "mean":
            return means(self._threshold(counts), self._sample)
        return self._shared_regression.fit(self._threshold(counts))

    def _threshold(self, outcomes: Values) -> Values:
        return outcomes if self.request.at_least is None else outcomes >= self.request.at_least

    @cached_property
    def _sample(self) -> Sample:
        return self.whole[self.rows].normalised()

    @cached_property
    def _predictors(self) -> dict[str, Variable]:
        return {name: column[self.rows] for name, column in self.columns.predictors.items()}

    @cached_property
    def _coding(self) -> Coding:
        predictors = self.request.predictors
        variables = self._predictors | {self.columns.imputed_name: np.empty(0)}
        coding = self.given_coding or learn_coding(
            variables, terms_of(predictors), references_of(predictors), pointer="/predictors"
        )
        width = len(coding.columns)
        if self.request.model != "mean" and not width < min(len(self.rows), MOST_COEFFICIENTS + 1):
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

    def _regression(self, counts: Floats | None) -> Regression:
        """With one copy's `counts` (rows,) among the predictors, or with none."""
        assert self.request.model != "mean"
        own = {} if counts is None else {self.columns.imputed_name: counts.astype(float)}
        matrix = self._coding.matrix(self._predictors | own, len(self.rows))
        require_full_rank(self._coding, matrix)
        scaling = standardise(matrix, leave=self._coding.indicators)
        patterns = Patterns.of(matrix) if counts is None else Patterns.each_row(matrix)
        return Regression(self.request.model, patterns, scaling, self._sample, self.robust)


def domains_of(
    request: PooledAnalysisRequest, columns: Columns, sample: Sample, *, robust: bool
) -> list[Domain]:
    """Everyone, unless the regression is by group, and then each group."""
    rows = np.flatnonzero(columns.kept)
    chosen: dict[str | None, Ints] = {}
    if columns.groups is None or request.model == "mean":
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

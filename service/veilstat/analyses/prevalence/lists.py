"""The prevalence from a list experiment."""

from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses.designs import echo
from veilstat.analyses.lists.reading import ListReading, read_list, read_list_counts
from veilstat.analyses.lists.summary import list_notices, of_intervals, summary_of
from veilstat.analyses.prevalence.items import joined
from veilstat.analyses.prevalence.listing import Listing
from veilstat.analyses.prevalence.notices import of_homogeneity, of_sensitivity, of_shares
from veilstat.analyses.prevalence.subgroups import Subgroups, read_subgroups
from veilstat.analyses.prevalence.totals import listed_totals
from veilstat.analyses.respondents import Respondents, read_respondents
from veilstat.analyses.sampling import sampling_summary, sampling_warnings, variance_method
from veilstat.notices.lists import THIN_ARM
from veilstat.numerics.arrays import Floats
from veilstat.randomized.lists.means import Cells, Mean
from veilstat.randomized.lists.prevalence import (
    CARELESS,
    carriers,
    prevalence,
    without_careless,
)
from veilstat.tables.description import LEAST_PEOPLE
from veilstat.tables.names import quoted
from veilstat.tables.rows import RowTally
from veilstat.tables.table import Table
from veilstat_schemas.base import Notice
from veilstat_schemas.designs import ListExperiment
from veilstat_schemas.prevalence import AssumedEvasion, PrevalenceRequest, PrevalenceResult


def from_counts(request: PrevalenceRequest, design: ListExperiment) -> PrevalenceResult:
    reading, people = read_list_counts(design, request.counts_by_group(), request.population_size)
    cells = reading.used(design, people, "/counts")
    results = _Survey(request, design, reading, people, cells, None, None, []).by_item(None)
    if len(results) == 1:
        return results[""]
    return joined(results, n=round(cells.sizes[0]))


def from_rows(
    request: PrevalenceRequest, design: ListExperiment, response: str, table: Table, tally: RowTally
) -> dict[str, PrevalenceResult]:
    """By the name of each sensitive item."""
    reading = read_list(table, design, response, tally, request.count_column)
    people = read_respondents(table, request, tally, "counts_total")
    cells, parts = reading.used(design, people, "/design/group"), None
    subgroups, warnings = read_subgroups(request, table, people, len(design.group_names) - 1)
    if subgroups is not None:
        answers = reading.answers[people.source]
        parts = Cells.of(answers, subgroups.codes, people.frequencies, people.sample)
    survey = _Survey(request, design, reading, people, cells, subgroups, parts, warnings)
    return survey.by_item(response)


@dataclass(frozen=True)
class _Survey:
    request: PrevalenceRequest
    design: ListExperiment
    reading: ListReading
    people: Respondents
    cells: Cells
    subgroups: Subgroups | None
    parts: Cells | None
    """By subgroup."""
    warnings: list[Notice]

    def by_item(self, response: str | None) -> dict[str, PrevalenceResult]:
        names = self.design.group_names[1:] if self.design.has_several_items else [response]
        return {name or "": self._result(arm, name) for arm, name in enumerate(names, start=1)}

    def _result(self, arm: int, question: str | None) -> PrevalenceResult:
        request, level, sample = self.request, self.request.level, self.people.sample
        listing = Listing(
            [{"name": "", "estimand": "prevalence", "question": question, "among": "everybody"}],
            item=question if len(request.items) > 1 or self.design.has_several_items else None,
        )
        mean, sizes = _of_item(self.cells, arm)
        overall, means = self.cells.by_domain(mean, level).estimates, [(self.cells, mean)]
        listing.add(overall.clipped(), overall)
        if self.subgroups is not None and self.parts is not None:
            mean, each = _of_item(self.parts, arm)
            found = self.parts.by_domain(mean, level, self.subgroups.correlated)
            shown = found.estimates.clipped()
            listing.add_subgroups(
                self.subgroups, each, found, found.estimates, level, sample, shown
            )
            means.append((self.parts, mean))
        sensitivity = [
            AssumedEvasion(
                evasion_rate=rate,
                careless=kind,
                prevalence=listing.prevalences(
                    without_careless(self.cells, overall, rate, kind).clipped()
                ),
            )
            for kind in CARELESS
            for rate in self.design.careless_rates
        ]
        totals = [carriers(*each, level) for each in means if request.totals]
        summary = summary_of(self.design, self.cells, self.reading.missing, arm, question, level)
        estimable = [each for each in listing.prevalence if each.estimate is not None]
        thin = [each.name for each in listing.prevalence if each.estimate is None]
        return PrevalenceResult(
            estimand="prevalence",
            prevalence=listing.prevalence,
            moment=listing.moment,
            list_experiment=[summary],
            totals=listed_totals(totals, listing.moment),
            subgroups=listing.subgroups,
            differences=listing.differences,
            homogeneity=listing.homogeneity,
            compared=request.compared,
            reference=self.subgroups.reference if self.subgroups else None,
            sensitivity=sensitivity,
            evaders=request.evaders,
            boundary=listing.prevalence[0].estimate in (0, 1),
            n=round(sizes[0]),
            level=level,
            interval_method=("Student's t" if sample else "Welch's t") + ", cut to 0 and 1",
            standard_errors=variance_method(sample) if sample else "the spread within each arm",
            design=echo(self.design),
            sampling=sampling_summary(request, sample),
            rows=self.people.rows,
            warnings=[
                *list_notices(summary),
                *of_intervals(estimable),
                *of_shares([x for x in estimable if x.estimate not in (0, 1) or x.upper]),
                *([THIN_ARM(names=quoted(thin), least=LEAST_PEOPLE)] if thin else []),
                *of_sensitivity(sensitivity),
                *of_homogeneity(listing.homogeneity),
                *self.warnings,
                *sampling_warnings(sample),
            ],
        )


def _of_item(cells: Cells, arm: int) -> tuple[Mean, Floats]:
    """With the people (domains,) on its long list or the short one."""
    mean, sizes = (
        prevalence(cells, arm),
        cells.total(cells.people * np.isin(cells.answers.arms, (0, arm))),
    )
    return replace(mean, values=np.where(sizes < LEAST_PEOPLE, np.nan, mean.values)), sizes

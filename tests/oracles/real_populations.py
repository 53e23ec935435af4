"""Real files as populations, and how often an imputation's intervals cover their true values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from veilstat.analyses.context import Context
from veilstat.analyses.imputation import draw
from veilstat.errors import VeilstatError
from veilstat.imputation.estimators import Regression, means
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.tails import bounded_share
from veilstat.numerics.scaling import standardise
from veilstat.survey.sample import Sample
from veilstat.tables.packed import pack_cells
from veilstat.tables.table import Table
from veilstat_schemas.imputation import ImputationRequest

ESTIMANDS = ["mean", "tail share", "subgroup mean", "linear slope", "Poisson or logistic slope"]
MAIN_ROWS, CLUSTER_ROWS = 1000, 5
_PEOPLE = ["age", "educ", "marital"]


@dataclass(frozen=True)
class Source:
    file: str
    truth: str
    covariates: list[str]
    tail: float
    number: str
    subgroup: tuple[str, str]
    rows: str = "index >= 0"
    report: str | None = None
    """Makes the validation linked."""


SOURCES = {
    "cigarettes": Source(
        "sd2011_cigarettes", "nociga", ["sex", "age", "edu", "marital"], 20, "age", ("sex", "MALE")
    ),
    "visits": Source(
        "nmes1988_visits",
        "visits",
        ["age", "health", "chronic", "school", "gender", "insurance"],
        15,
        "chronic",
        ("gender", "male"),
    ),
    "bad days": Source("nhanes_bad_days", "days", ["Gender", "Age"], 14, "Age", ("Gender", "male")),
    "BMI": Source("selfreport", "bm", ["age", "sex"], 30, "age", ("sex", "Male"), report="br"),
    "vote": Source(
        "cces2018_vote",
        "validated",
        ["age", "educ", "sex"],
        1,
        "age",
        ("sex", "male"),
        report="reported",
    ),
    **{
        f"partners, {people}": Source(
            "validation_nhanes2009_12",
            "partners",
            _PEOPLE,
            20,
            "age",
            ("marital", "married"),
            f"sex == '{sex}'",
        )
        for people, sex in (("men", "male"), ("women", "female"))
    },
}


class Population:
    def __init__(self, name, folder):
        self.source = source = SOURCES[name]
        table = pd.read_csv(folder / f"{source.file}.csv").query(source.rows)
        table = table.dropna(subset=[source.truth, source.number, source.report or source.truth])
        # Clusters of people who are alike: the ranks' intracluster correlation is about 0.2.
        noise = np.random.default_rng(1).normal(0, 2, len(table))
        order = np.argsort(stats.zscore(stats.rankdata(table[source.truth])) + noise)
        table = table.iloc[order[: len(order) // CLUSTER_ROWS * CLUSTER_ROWS]]
        self.values = table[source.truth].to_numpy(float)
        self.number = table[source.number].to_numpy(float)
        self.in_subgroup = (table[source.subgroup[0]] == source.subgroup[1]).to_numpy()
        self.columns = {name: table[name].to_numpy() for name in source.covariates}
        self.columns["truth"] = self.values
        self.columns["y"] = table[source.report or source.truth].to_numpy(float)

    @cached_property
    def true_values(self):
        rows = np.arange(len(self.values))
        found = self.estimates(self.values[None], rows, Sample.of(len(rows)))
        return np.array([each.values[0, -1] for each in found])

    def estimates(self, copies, rows, sample):
        """Each estimand is the last of its analysis's quantities."""
        inside, in_tail = self.in_subgroup[rows], copies >= self.source.tail
        yield means(copies, sample)
        yield means(in_tail, sample)
        yield means(copies[:, inside], sample[inside])
        columns = [np.ones(len(rows)), inside, self.number[rows]]
        if self.source.report:
            second = "logistic", in_tail, [0, 2, 1]
        else:
            second = "poisson", copies, [0, 2, 1]
        for model, outcomes, order in ("linear", copies, [0, 1, 2]), second:
            matrix = np.column_stack([columns[each] for each in order])
            scaling, robust = (
                standardise(matrix),
                model != "logistic" or sample.clusters is not None,
            )
            yield Regression(model, Patterns.of(matrix), scaling, sample, robust).fit(outcomes)

    def sample(self, size, rng, scenario):
        """Rows, drawn with replacement, and their clusters."""
        if scenario == "clustered":
            chosen = rng.integers(len(self.values) // CLUSTER_ROWS, size=size // CLUSTER_ROWS)
            rows = (chosen[:, None] * CLUSTER_ROWS + np.arange(CLUSTER_ROWS)).ravel()
            return rows, np.arange(len(rows)) // CLUSTER_ROWS
        chances = np.ones(len(self.values))
        if scenario == "shifted":
            chances *= np.where(self.number > np.median(self.number), 3, 1) * (1 + self.in_subgroup)
        return rng.choice(len(chances), size, p=chances / chances.sum()), None

    def trial(self, kind, scenario, donors, seed, **fields):
        """(estimands, 2): whether each interval covers, and its width. A failure covers nothing.

        `kind` is "corrected", "perturbed" or "real", which analyses the donors as they are.
        """
        rng = np.random.default_rng(seed)
        own = self.sample(donors, rng, scenario)
        surveys = {"main": own}
        if kind == "corrected":
            main = self.sample(MAIN_ROWS, rng, scenario.replace("shifted", "plain"))
            surveys = {"main": main, "validation": own}
        rows, clusters = surveys["main"]
        sample = Sample.of(len(rows), clusters=clusters)
        try:
            if kind == "real":
                real = self.estimates(self.values[None, rows], rows, sample)
                found = [each.real().interval(0.95) for each in real]
            else:
                found = self._intervals(self._impute(surveys, seed, fields), rows, sample)
        except VeilstatError:
            return np.column_stack([np.zeros(len(ESTIMANDS)), np.full(len(ESTIMANDS), np.nan)])
        lower, upper = np.array([np.array(each)[:, -1] for each in found]).T
        covers = (lower <= self.true_values) & (self.true_values <= upper)
        return np.column_stack([covers, upper - lower])

    def _intervals(self, imputed, rows, sample):
        copies, rule, nests = imputed.corrected, imputed.rule, imputed.plan.nests
        if copies is None:
            copies, rule = imputed.perturbed, "reiter_2003"
        mean, share, subgroup, *slopes = self.estimates(copies, rows, sample)

        def pool(each):
            return each.pooled_mean(rule, nests, (0, 1))

        pooled = [mean.pooled_mean(rule, nests, imputed.scale.limits), pool(share)]
        pooled.append(subgroup.pooled_mean(rule, nests, imputed.scale.limits))
        pooled += [each.pooled(rule, nests) for each in slopes]
        intervals = [each.interval(0.95) for each in pooled]
        if not share.values.any():
            intervals[1] = bounded_share(pooled[1], lambda: [copies], sample, pool, 0.95)[1]
        return intervals

    def _impute(self, surveys, seed, fields):
        fields = fields | {name: {"dataset_id": name} for name in surveys} | {"variable": "truth"}
        design = {} if surveys["main"][1] is None else {"clusters": "cluster"}
        if "validation" in surveys:
            fields["validation_sampling"] = design
            if self.source.report:
                fields |= {"variable": "y", "validation_variable": "truth", "linked": True}
        covariates = self.source.covariates
        request = ImputationRequest(
            **fields, **design, covariates=covariates, confirm_counts=True, seed=seed
        )
        tables = {}
        for source, (rows, clusters) in zip(request.inputs(), surveys.values(), strict=True):
            columns = {name: values[rows] for name, values in self.columns.items()}
            columns |= {"cluster": clusters} if design else {}
            tables[source.pointer] = Table(source, pack_cells(columns)[1])
        return draw(request, Context(tables)).imputed[0]

    def study(self, kind, scenario, donors, runs, **fields):
        """Each estimand's coverage, and its interval's median width."""
        trials = np.array([self.trial(kind, scenario, donors, x, **fields) for x in range(runs)])
        return trials[:, :, 0].mean(axis=0), np.nanmedian(trials[:, :, 1], axis=0)

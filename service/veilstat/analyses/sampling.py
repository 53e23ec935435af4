"""From a request's weights, strata, clusters and replicate weights to a `Sample`."""

from dataclasses import replace

import numpy as np

from veilstat.analyses.replicates import LARGEST_WEIGHT, read_replicates, replicates_summary
from veilstat.errors import InputError
from veilstat.notices import sampling as notices
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.survey.sample import Sample
from veilstat.tables.rows import RowTally, is_missing
from veilstat.tables.table import Table
from veilstat_schemas.base import Notice
from veilstat_schemas.sampling import FiniteSampling, Sampling, SamplingSummary

FEW_DEGREES_OF_FREEDOM = 15


def read_sample(
    table: Table, request: Sampling, tally: RowTally, repeats: Ints | None = None
) -> Sample | None:
    """The sample of the rows that `tally` keeps, or None for a simple random sample.

    Call it after every other drop. It drops rows with a missing or zero weight or a missing
    stratum or cluster. Rows dropped for other reasons still count as drawn, as in R's `survey`.
    For a frequency table, each row appears in the sample `repeats` (rows,) times.
    """
    size = request.population_size if isinstance(request, FiniteSampling) else None
    fields = request.sampling_fields()
    if not request.is_complex:
        return None
    table = table.of_sampling()
    weights = _weights(table, request.weights) if request.weights else None
    strata = table.categories(request.strata).codes if request.strata else None
    clusters = table.categories(request.clusters).codes if request.clusters else None
    population = None
    if size is not None:
        population = (
            table.numbers(size) if isinstance(size, str) else np.full(table.rows, size * 1.0)
        )
    drawn = np.ones(table.rows, bool)
    given: dict[str, Floats | Ints | None] = {
        "weights": weights,
        "strata": strata,
        "clusters": clusters,
        "population_size": population,
    }
    for field, name in fields.items():
        if (values := given[field]) is not None:
            missing = is_missing(values)
            tally.drop(missing, f"missing {name}")
            drawn &= ~missing
    if weights is not None:
        tally.drop(weights == 0, "zero weight")
    tally.count()

    rows: Bools | Ints | slice = slice(None) if drawn.all() else drawn
    if repeats is not None:
        rows = np.flatnonzero(drawn).repeat(repeats[drawn])
    kept = tally.kept[rows]
    whole = Sample.of(
        len(kept),
        None if weights is None else weights[rows],
        None if strata is None else strata[rows],
        None if clusters is None else clusters[rows],
        None if population is None else np.clip(population[rows], 0.5, LARGEST_WEIGHT),
    )
    if population is not None:
        beside_data = table.pointer("").rpartition("/")[0]
        _check_population(whole, population[rows], f"{beside_data}/population_size")
    sample = whole if kept.all() else whole[kept]
    if request.replicate_weights and weights is not None:
        used = np.arange(table.rows)[rows][kept]
        pointer = table.pointer(request.replicate_names[0]).rpartition("/columns/")[0]
        replicates = read_replicates(table, request.replicate_weights, weights, used, pointer)
        if replicates.degrees_of_freedom < 1:
            raise InputError(
                "no_degrees_of_freedom",
                "Among the rows that are used, the replicate weights are all multiples of one "
                "another, so no variance can be estimated.",
                "Check their columns, or use rows from more than one cluster.",
                pointer,
            )
        return replace(sample, replicates=replicates)
    if sample.degrees_of_freedom < 1:
        column = request.clusters or request.strata or request.weights
        raise InputError(
            "no_degrees_of_freedom",
            "No stratum has two clusters, or two respondents, so no variance can be estimated.",
            "Check the columns of strata and clusters, or merge strata.",
            table.pointer(column or ""),
        )
    return sample


def sampling_summary(request: Sampling, sample: Sample | None) -> SamplingSummary | None:
    if sample is None:
        return None
    return SamplingSummary(
        weighted=request.weights is not None,
        strata=len(sample.drawn),
        clusters=None if sample.clusters is None else int(sample.drawn.sum()),
        clusters_used=None
        if sample.clusters is None
        else int(np.count_nonzero(np.bincount(sample.clusters))),
        degrees_of_freedom=sample.degrees_of_freedom,
        finite_population=bool(sample.fractions.any()),
        replicates=sample.replicates and replicates_summary(sample.replicates),
    )


def variance_method(sample: Sample) -> str:
    return "replicate weights" if sample.replicates else "linearisation"


def sampling_warnings(sample: Sample | None) -> list[Notice]:
    warnings = []
    if sample is not None and sample.lone_strata:
        warnings.append(notices.LONE_CLUSTER(strata=sample.lone_strata))
    if sample is not None and sample.degrees_of_freedom < FEW_DEGREES_OF_FREEDOM:
        warnings.append(notices.FEW_CLUSTERS(degrees=sample.degrees_of_freedom))
    return warnings


def _weights(table: Table, name: str) -> Floats:
    weights = table.numbers(name)
    table.refuse_rows(
        name,
        (weights > LARGEST_WEIGHT) | ((weights < 1 / LARGEST_WEIGHT) & (weights != 0)),
        "invalid_weight",
        "a weight that is negative, or outside 1e-15 to 1e15",
        "Correct it, or list what means no weight in the data's `missing_by_column`.",
    )
    return weights


def _check_population(sample: Sample, population: Floats, pointer: str) -> None:
    by_stratum = np.empty(len(sample.drawn))
    by_stratum[sample.strata] = population
    if (by_stratum[sample.strata] != population).any() or (by_stratum < sample.drawn).any():
        raise InputError(
            "population_size",
            "The population size varies within a stratum, or is smaller than the sample from it.",
            "Give the number of people, or of clusters if there are any, in each row's stratum.",
            pointer,
        )

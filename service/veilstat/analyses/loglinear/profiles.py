"""A fit's observed and expected count of each profile."""

import numpy as np

from veilstat.analyses.loglinear.fit import Fitted
from veilstat.analyses.loglinear.table import Frequencies
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import distinct_rows
from veilstat.randomized.loglinear.goodness import MOST_PROFILES, expected_counts
from veilstat.randomized.loglinear.layout import SKIPPED, Layout
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat_schemas.design_base import MAX_GROUPS
from veilstat_schemas.loglinear import ProfileFit
from veilstat_schemas.loglinear_table import SKIP


def profile_fits(fitted: Fitted) -> list[ProfileFit]:
    """Every profile of each subsample, then those with skipped questions that somebody gave.

    Many subsamples, as from probabilities by row, are added together: apart they would be rows.
    """
    table = fitted.table
    layout, observed, complete = _with_empty_rows(table)
    evaluator = TableEvaluator(fitted.model, layout)
    expected = expected_counts(evaluator, observed[None], fitted.point[None])[0]
    answers, labels = layout.answers, _subsample_names(table, layout)
    if labels is None:
        numbers, example = distinct_rows(answers.T, layout.rows)
        answers, observed = answers[example], np.bincount(numbers, observed).astype(float)
        whole = complete & (answers != SKIPPED).all(axis=1)
        expected = np.where(whole, np.bincount(numbers, expected), np.nan)
    with np.errstate(all="ignore"):
        residuals = np.where(
            expected > 1e-9, (observed - expected) / np.sqrt(expected), expected * 0
        )
    columns = {
        "profile": _texts(answers),
        "observed": (observed if table.sampled else observed.round().astype(int)).tolist(),
        "expected": expected.tolist(),
        "true_probability": _true_probabilities(fitted, answers).tolist(),
        "residual": residuals.tolist(),
        "subsample": labels or [None] * len(answers),
    }
    rows = [
        ProfileFit(**dict(zip(columns, row, strict=True)))
        for row in zip(*columns.values(), strict=True)
    ]
    return sorted(rows, key=lambda row: SKIP in row.profile)


def _with_empty_rows(table: Frequencies) -> tuple[Layout, Floats, bool]:
    """The layout and counts with the unseen whole profiles, if they are not too many."""
    layout = table.layout
    whole = (layout.groups != SKIPPED).all(axis=1)
    if not 0 < layout.profiles(table.transitions)[whole].sum() <= MOST_PROFILES:
        return layout, table.counts, False
    parts = [layout, Layout.complete(table.transitions, layout.groups[whole])]
    groups = np.concatenate([part.groups[part.subsample] for part in parts])
    answers = np.concatenate([part.answers for part in parts])
    joined, places = Layout.of(list(groups.T), list(answers.T))
    return joined, np.bincount(places[: layout.rows], table.counts, joined.rows).astype(float), True


def _subsample_names(table: Frequencies, layout: Layout) -> list[str | None] | None:
    """For each row, or None if there are too many subsamples to list."""
    grouped = [question for question, design in enumerate(table.transitions) if design.groups > 1]
    whole = np.count_nonzero((layout.groups != SKIPPED).all(axis=1))
    if whole > MAX_GROUPS or any(design.groups > MAX_GROUPS for design in table.transitions):
        return None
    known = {question: [*table.designs[question].matrices()] for question in grouped}
    names: list[str | None] = []
    for groups in layout.groups.tolist():
        asked = [question for question in grouped if groups[question] != SKIPPED]
        parts = [known[q][groups[q]] if known[q] else str(groups[q] + 1) for q in asked]
        names.append(", ".join(parts[:1] if len(set(parts)) == 1 else parts) or None)
    return [names[subsample] for subsample in layout.subsample.tolist()]


def _texts(answers: Ints) -> list[str]:
    separator = "," if answers.max() > 9 else ""
    symbols = np.array([*map(str, range(answers.max() + 1)), SKIP], dtype=object)
    return [separator.join(row) for row in symbols[answers].tolist()]


def _true_probabilities(fitted: Fitted, answers: Ints) -> Floats:
    model = fitted.model
    if any(design.answers != design.classes for design in model.designs):
        return np.full(len(answers), np.nan)
    shape = [design.classes for design in model.designs]
    by_cell = fitted.maximum.evaluator.true_probabilities(fitted.point[None])[0]
    by_cell[fitted.maximum.empty_cells & (by_cell < 1e-9)] = 0
    by_profile = np.bincount(np.ravel_multi_index(tuple(model.cell_classes), shape), by_cell)
    places = np.ravel_multi_index(tuple(answers.T), shape, mode="clip")
    return np.where((answers == SKIPPED).any(axis=1), np.nan, by_profile[places] / by_profile.sum())

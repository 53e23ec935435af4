"""What a release of the copies would lose and what it would risk."""

from veilstat.reports.document import Column, Section, Table, record, records
from veilstat.reports.figures import Axis, Figure, Forest, Interval
from veilstat.reports.terms import Terms
from veilstat.reports.wording import fixed, named, percent, sentences
from veilstat_schemas.imputation_result import ImputationResult, Risk

_GUESSES = {
    "covariates": "From the covariates alone",
    "columns": "From any released column",
    "perturbed": "From the perturbed copies",
    "corrected": "From the corrected copies",
}


def release_found(result: ImputationResult) -> str:
    overall, variable = _overall(result), named(result.count)
    attack, baseline, overlap = overall.values()
    return sentences(
        attack is not None
        and baseline is not None
        and f"The best of the guesses that were tried on the files finds {percent(attack)} of the "
        f"real values of {variable} {_how_near(result)}, against {percent(baseline)} from the "
        "covariates alone.",
        overlap is not None
        and f"Intervals from the perturbed copies of {variable} overlap those from its real values "
        f"by {percent(overlap)} on average.",
    )


def _how_near(result: ImputationResult) -> str:
    """Nobody guesses a continuous value to its last digit."""
    is_exact = result.variable_type != "continuous"
    return "exactly" if is_exact else "to within a fifth of a standard deviation"


def _overall(result: ImputationResult) -> dict[str, float | None]:
    risks = [each for each in result.disclosure_risk if each.rows_considered == "all"]
    hits = {x: _hits(risks, x, result.variable_type != "continuous") for x in _GUESSES}
    baseline = hits.pop("covariates")
    overlaps = [e.overlap for e in result.information_loss.overlaps if e.overlap is not None]
    found = f"Real values found {_how_near(result)}"
    return {
        f"{found} by the best guess from the files": max(
            (each for each in hits.values() if each is not None), default=None
        ),
        f"{found} from the covariates alone": baseline,
        "Mean overlap of the intervals": sum(overlaps) / len(overlaps) if overlaps else None,
    }


def _hits(risks: list[Risk], source: str, is_exact: bool) -> float | None:
    """The share over all groups."""
    own = [each for each in risks if each.guess_from == source and each.exact_share is not None]
    rows = sum(each.rows for each in own)
    hits = sum(((x.exact_share if is_exact else x.close_share) or 0) * x.rows for x in own)
    return hits / rows if rows else None


def release_section(result: ImputationResult, terms: Terms) -> Section:
    overall = Table(
        "risk_and_loss",
        "Risk and loss over all groups",
        [Column("name", "Measure"), Column("share", "Share", percent)],
        [{"name": name, "share": share} for name, share in _overall(result).items()],
        nulls="there are too few rows to guess from, or no intervals to compare",
    )
    return Section(
        "Information loss and disclosure risk",
        [
            overall,
            _loss_figure(result, terms),
            *_loss_tables(result, terms),
            _risk_figure(result),
            _risk_table(result),
        ],
    )


def _loss_figure(result: ImputationResult, terms: Terms) -> Figure:
    groups: dict[str, list[tuple[str, list[Interval]]]] = {}
    for each in result.information_loss.overlaps:
        groups.setdefault(each.group, []).append(
            (terms.relabelled(each.name), [Interval(each.overlap)])
        )
    axis = Axis("Overlap of the two intervals", percent=True, covers=[0, 1])
    return Figure(
        "Information loss: how far the interval from the perturbed copies overlaps that from the "
        "real values, for the mean and for a linear regression on the covariates. At 100% they "
        "coincide, and under 0 they do not meet.",
        [Forest(axis, rows, [1], name * bool(result.by)) for name, rows in groups.items()],
        across=1 if len(groups) == 1 else 2,
    )


def _loss_tables(result: ImputationResult, terms: Terms) -> list[Table]:
    group = Column("group", "Group" if result.by else None)
    columns = [group, Column("name", "Quantity")]
    for source, title in (("real", "Real"), ("perturbed", "Perturbed")):
        columns += [
            Column(f"{source}_estimate", title),
            Column(f"{source}_se", f"{title} SE", late=True),
            Column(f"{source}_lower"),
            Column(f"{source}_upper"),
        ]
    overlaps = Table(
        "overlaps",
        "Estimates from the real and from the perturbed values",
        [*columns, Column("overlap", "Overlap", percent), Column("overlap_same_se")],
        records(result.information_loss.overlaps),
        chosen=[record(x, name=terms.relabelled(x.name)) for x in result.information_loss.overlaps],
        nulls="a standard error is 0 or does not exist, so there is no interval to compare",
    )
    pmse = Table(
        "pmse",
        "How well a logistic model tells real rows from perturbed ones",
        [
            group,
            Column("pmse", "pMSE", fixed(5)),
            Column("pmse_ratio", "pMSE ratio", fixed(2)),
            Column("specks", "SPECKS"),
        ],
        records(result.information_loss.pmse),
        note="The ratio is near 1 at best, and over 10 the two are easy to tell apart.",
    )
    return [overlaps, pmse]


def _risk_figure(result: ImputationResult) -> Figure:
    rows: dict[str, list[Interval]] = {}
    for each in result.disclosure_risk:
        who = "all rows" if each.rows_considered == "all" else "unique rows"
        if each.exact_share is not None:
            label = f"{each.group}, {who}" if result.by else who
            rows.setdefault(label, []).append(Interval(each.exact_share))
    return Figure(
        "Disclosure risk: the share of real values that are guessed exactly. The files disclose "
        "something only if they beat the covariates alone by more than chance. A unique row "
        "shares its covariates with nobody in its group.",
        [Forest(Axis("Real values guessed exactly", percent=True, covers=[0]), [*rows.items()])],
        [_GUESSES[name] for name in dict.fromkeys(r.guess_from for r in result.disclosure_risk)],
    )


def _risk_table(result: ImputationResult) -> Table:
    close = "1 or 20%" if result.variable_type == "count" else "a fifth of a standard deviation"
    return Table(
        "disclosure_risk",
        "How well each way of guessing finds the real value",
        [
            Column("group", "Group" if result.by else None),
            Column("rows_considered", "Rows"),
            Column("guess_from", "Guess from"),
            Column("rows", "n"),
            Column("exact_share", "Exact", percent),
            Column("close_share", "Close", percent),
            Column("mean_absolute_error", "Mean absolute error", fixed(2)),
            Column("partial_correlation", "Partial correlation", fixed(2)),
        ],
        list(map(record, result.disclosure_risk)),
        note=f"Close is within {close}. The partial correlation is between the copies’ mean and "
        "the real value, given the model’s terms.",
        nulls="there are too few such rows, or for the correlation no copies are used",
    )

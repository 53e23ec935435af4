"""A log-linear fit's profile likelihoods, and its observed against its fitted counts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from veilstat.reports.document import MOST_ROWS, Block, Column, Row, Section, Table
from veilstat.reports.figures import Axis, Figure, Layer, Plot, Point
from veilstat.reports.kinds.loglinear_model import ridges_of, with_theta
from veilstat.reports.wording import fixed, percent, sentences, short_percent
from veilstat_schemas.base import Estimate
from veilstat_schemas.loglinear import Curve, LoglinearResult, ProfileFit
from veilstat_schemas.loglinear_table import SKIP

_MOST_BARS = 16
_MOST_DOTS = 300
_STEPS = 4
# In a long table a rarer profile may be one person's answers, and its residual means little.
_FEWEST = 5


def is_yes_no(result: LoglinearResult) -> bool:
    return all(len(d.answers) == 2 and "crosswise" not in d.type for d in result.designs)


def curve_section(result: LoglinearResult) -> Section:
    ridges = ridges_of(result.ranges)
    shares = {each.name: each for each in [*result.prevalence, *result.self_protection]}
    stops_short = any(
        min(c.deviance[:1] + c.deviance[-1:], default=c.critical) < 0.99 * c.critical
        for c in result.curves
    )
    widened = result.interval_method == "profile_widened"
    figure = Figure(
        "Profile likelihoods: how much worse the model fits when one share is held at each value. "
        f"The {short_percent(result.level)} interval is where the curve is under the dashed line"
        f"{', before it is widened' * widened}. A single lowest point means that the answers pin "
        "the share down, and a flat bottom (shaded) that they do not."
        + " A curve that stops under the line stays under it, up to 0 or 100%."
        * stops_short,
        [_curve(curve, shares.get(curve.name), ridges.get(curve.name)) for curve in result.curves],
        across=3,
    )
    rows: list[Row] = [
        {"name": curve.name, "value": value, "deviance": deviance, "critical": curve.critical}
        for curve in result.curves
        for value, deviance in zip(curve.values, curve.deviance, strict=True)
    ]
    columns = list(map(Column, ["name", "value", "deviance", "critical"]))
    absent = sentences(
        "Profile likelihoods are not traced for a large table, nor with Wilson intervals.",
        result.identified and "The search found no other prevalences that fit equally well.",
    )
    return Section(
        "Identification",
        [figure if rows else absent, Table("curves", "Profile likelihoods", columns, rows)],
    )


def _curve(curve: Curve, share: Estimate | None, ridge: tuple[float, float] | None) -> Plot:
    ends = [end for end in (share.lower, share.upper) if end is not None] if share else []
    is_rate = curve.kind == "self_protection"
    traced = zip(curve.values, curve.deviance, strict=True)
    top = max([*curve.deviance, 1.5 * curve.critical])
    return Plot(
        Axis("Self-protection" if is_rate else "Prevalence", percent=True, covers=ends),
        Axis("Deviance", covers=[0, top]),
        [
            Layer("band", [(end, 0, top) for end in ridge or ()], 1),
            Layer("rule", [(curve.critical,)], None),
            Layer("line", _between(sorted([*traced, *((end, 0.0) for end in ridge or ())]))),
        ],
        (with_theta(curve.name) if is_rate else curve.name) + ": not identified" * bool(ridge),
    )


def _between(traced: Sequence[tuple[float, float]]) -> list[Point]:
    """The traced points and some between them, where the deviance's root is nearly straight."""
    roots = [(x, math.sqrt(max(y, 0))) for x, y in traced]
    return [
        (x + (next_x - x) * step / _STEPS, (root + (next_root - root) * step / _STEPS) ** 2)
        for (x, root), (next_x, next_root) in pairwise(roots)
        for step in range(_STEPS + 1)
    ]


def profile_blocks(result: LoglinearResult) -> list[Block]:
    profiles = result.profiles
    frequent = sorted((p for p in profiles if p.observed >= _FEWEST), key=lambda p: -p.observed)
    is_long = len(profiles) > MOST_ROWS
    table = Table(
        "profiles",
        "Observed and fitted profiles",
        [
            Column("subsample", "Subsample", optional=True),
            Column("profile", "Profile"),
            Column("observed", "Observed"),
            Column("expected", "Fitted", fixed(1)),
            Column("residual", "Pearson residual", fixed(2)),
            Column("true_probability", "True share" if result.identified else None, percent, True),
        ],
        list(map(vars, profiles)),
        note=sentences(
            "A profile has the answer to each question, in order: 0 for no and 1 for yes."
            if is_yes_no(result)
            else "A profile has the number of the answer to each question, in order.",
            result.identified
            and "The true share is that of the people whose true answers these are.",
            is_long and f"These are the commonest profiles that {_FEWEST} or more people gave.",
        ),
        nulls="the answers are no true profile, as when a question was skipped (?)",
        chosen=list(map(vars, frequent[: MOST_ROWS // 2])) if is_long else None,
    )
    whole = [each for each in profiles if SKIP not in each.profile and each.expected is not None]
    by_profile = len(whole) <= _MOST_BARS and all(each.subsample is None for each in whole)
    return [_by_profile(whole) if by_profile else _by_total(whole), table]


def _by_profile(profiles: Sequence[ProfileFit]) -> Figure:
    names = Axis("Profile", ticks=dict(enumerate(each.profile for each in profiles)))
    counts = {n: (each.observed, each.expected or 0) for n, each in enumerate(profiles)}
    residuals: list[Point] = [(n - 0.4, n + 0.4, each.residual) for n, each in enumerate(profiles)]
    return Figure(
        "Observed against fitted counts of each profile. Where the model holds, few residuals "
        "lie beyond the dashed lines.",
        [_counts(names, counts), _residuals(names, Layer("bars", residuals, None))],
        ["Observed", "Fitted"],
        across=2,
    )


def _by_total(profiles: Sequence[ProfileFit]) -> Figure:
    totals: dict[int, tuple[float, float]] = defaultdict(lambda: (0, 0))
    for each in profiles:
        answers = each.profile.split(",") if "," in each.profile else each.profile
        total = len(answers) - answers.count("0")
        observed, expected = totals[total]
        totals[total] = observed + each.observed, expected + (each.expected or 0)
    common = sorted(
        (each for each in profiles if (each.expected or 0) >= _FEWEST),
        key=lambda each: -(each.expected or 0),
    )[:_MOST_DOTS]
    panels = [_counts(Axis("Number of answers other than 0", whole=True), totals)]
    if common:
        dots = Layer("dots", [(each.expected, each.residual) for each in common], None)
        panels.append(_residuals(Axis("Fitted count of the profile (log scale)", log=True), dots))
    return Figure(
        sentences(
            "Observed against fitted counts, summed by the number of answers other than 0.",
            bool(common)
            and f"The residuals are those of the {len(common)} profiles with the highest fitted "
            "counts. Where the model holds, few lie beyond the dashed lines.",
        ),
        panels if totals else [],
        ["Observed", "Fitted"],
        across=2,
    )


def _counts(x: Axis, counts: dict[int, tuple[float, float]]) -> Plot:
    bars = Layer("bars", [(n - 0.4, n + 0.4, observed) for n, (observed, _) in counts.items()])
    dots = Layer("dots", [(n, expected) for n, (_, expected) in counts.items()], 1)
    return Plot(x, Axis("Respondents", covers=[0]), [bars, dots])


def _residuals(x: Axis, residuals: Layer) -> Plot:
    guides = Layer("rule", [(-1.96,), (1.96,)], None)
    return Plot(x, Axis("Pearson residual", covers=[-2.5, 2.5]), [guides, residuals])

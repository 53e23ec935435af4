"""What a reader of a prevalence must know."""

from collections.abc import Iterator, Sequence

from veilstat.analyses.prevalence.subgroups import MOST_TESTED
from veilstat.notices import randomized as notices
from veilstat.notices.lists import CARELESS_BOUNDARY
from veilstat.notices.subgroups import NO_HOMOGENEITY_TEST
from veilstat.tables.names import quoted
from veilstat_schemas.base import Estimate, Notice
from veilstat_schemas.prevalence import AssumedEvasion
from veilstat_schemas.subgroups import Homogeneity


def of_shares(estimates: Sequence[Estimate]) -> Iterator[Notice]:
    if names := [each.name for each in estimates if each.estimate in (0, 1)]:
        yield notices.SHARE_AT_BOUNDARY(names=quoted(names))
    yield from of_means([each for each in estimates if each.estimate not in (0, 1)])


def of_means(estimates: Sequence[Estimate]) -> Iterator[Notice]:
    if names := [each.name for each in estimates if each.estimate is None]:
        yield notices.NOT_ESTIMABLE(names=quoted(names))
    if names := [each.name for each in estimates if each.estimate is not None and each.se is None]:
        yield notices.NO_STANDARD_ERROR(names=quoted(names))


def of_homogeneity(tests: Sequence[Homogeneity]) -> Iterator[Notice]:
    if any(each.p_value is None for each in tests):
        yield NO_HOMOGENEITY_TEST(most=MOST_TESTED)


def of_sensitivity(sensitivity: Sequence[AssumedEvasion]) -> Iterator[Notice]:
    rates = [
        f"{assumed.evasion_rate:.0%}"
        for assumed in sensitivity
        if any(each.se is None for each in assumed.prevalence)
    ]
    if rates:
        entry = CARELESS_BOUNDARY if sensitivity[0].careless else notices.SENSITIVITY_BOUNDARY
        yield entry(rates=", ".join(dict.fromkeys(rates)))

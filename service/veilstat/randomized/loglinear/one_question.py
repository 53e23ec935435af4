"""A table of one question has a concave likelihood, and often an exact interval."""

from dataclasses import replace

import numpy as np

from veilstat.inference.estimates import Estimates
from veilstat.randomized.loglinear.fit import TableShares
from veilstat.randomized.prevalence.intervals import by_likelihood
from veilstat.randomized.prevalence.tabulation import Tabulation


def concave_shares(shares: TableShares, margin: Tabulation, level: float) -> TableShares:
    """The shares with the figures of that form. Self-protection is the margin's one-sayers."""
    block, own, found = (
        margin.blocks[0],
        by_likelihood(margin, level).estimates[0],
        shares.estimates,
    )
    classes = [place for place, each in enumerate(block.mixture.estimands) if each == "prevalence"]
    for index, quantity in enumerate(shares.quantities):
        if quantity.kind == "prevalence":
            figures = own[classes[quantity.of[1] if len(classes) > 1 else 0]]
        elif quantity.kind != "at_least_one":
            figures = own[block.mixture.prevalences]
        elif len(classes) == 1:
            figures = own[classes[0]]
        else:
            figures = Estimates(1 - own.values, own.errors, 1 - own.upper, 1 - own.lower)[0]
        found.overwrite(index, figures)
    found.free[:] = np.isnan(found.values)
    found.ranges[found.free] = np.column_stack([found.lower, found.upper])[found.free]
    found.methods[:] = method = "exact" if block.is_binomial[0].any() else "profile"
    return replace(shares, method=method, flat_topped=np.zeros_like(found.free))  # type: ignore[arg-type]

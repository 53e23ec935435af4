"""Whether a maximum with flat directions has intervals that can be relied on."""

from typing import Literal

import numpy as np

from veilstat.randomized.regression.estimators import ENOUGH_A_SLOPE, Estimated
from veilstat.randomized.regression.parts import REGRESSIONS

Flatness = Literal["none", "boundary", "separation", "step"]


def flatness_of(estimated: Estimated) -> Flatness:
    """What the flat directions move.

    On a `boundary` that is no slope. Under `separation` whole categories have a chance of 0 or 1,
    which only sets their people aside. Anything else is a `step` that follows single answers, and
    so is any separation among several terms with little information. Its profile means nothing.
    """
    model, flat = estimated.model, estimated.fit.curvature.flat
    if estimated.fit.is_regular:
        return "none"
    size = len(model.start)
    parts = [part for role, part in model.parts.items() if role in REGRESSIONS]
    slopes = np.vstack([part.working(np.eye(size))[..., 1:].reshape(size, -1).T for part in parts])
    if np.abs(slopes @ flat).max(initial=0) < 1e-3:
        return "boundary"
    categories = model.categories()
    categories /= np.linalg.norm(categories, axis=1, keepdims=True)
    separated = categories[np.linalg.norm(categories @ flat, axis=1) > 0.999].T
    unexplained = flat - separated @ np.linalg.lstsq(separated, flat)[0]
    is_thin = estimated.information < ENOUGH_A_SLOPE and sum(len(p.coding.terms) for p in parts) > 1
    if is_thin or np.abs(slopes @ unexplained).max() > 0.05:
        return "step"
    return "separation"

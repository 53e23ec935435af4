"""Stopping the climbs of a wide search that can find nothing new.

Most return to the maximum that is known, and many of the rest crawl over a plateau far below it.
"""

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, Objective

# A climb is home within two standard errors of the known maximum, if it lies in that bowl.
_HOME = 4.0
# Along a flat direction a standard error is taken as about 3.
_LEAST_INFORMATION = 0.1
# After k steps a climb may lag this much over k, or else must halve its lag in three steps.
_LAG, _HALVING_STEPS = 250.0, 3


class Race:
    """An objective that gives such a member a level top, which ends its climb."""

    def __init__(self, objective: Objective, members: int, known: Floats) -> None:
        value, _, information = objective(known[None], np.arange(1))
        self._objective, self._known, self._top = objective, known, float(value[0])
        self._metric = information[0] + _LEAST_INFORMATION * np.eye(len(known))
        self._highest = [np.full(members, -np.inf)]
        self.home, self.stopped = np.zeros((2, members), bool)

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        value, gradient, information = self._objective(parameters, members)
        steps, highest = len(self._highest) - 1, self._highest[-1].copy()
        rising = value >= highest[members]
        highest[members[rising]] = value[rising]
        self._highest.append(highest)

        apart = parameters - self._known
        distance = np.vecdot(apart @ self._metric, apart)
        stop = rising & (distance < _HOME) & (self._top - value > distance / 4)
        self.home[members[stop]] = True
        if steps >= _HALVING_STEPS:
            lead = max(self._top, highest.max())
            earlier = lead - self._highest[-1 - _HALVING_STEPS][members]
            stop |= rising & (lead - value > np.maximum(_LAG / steps, earlier / 2))
        self.stopped[members[stop]] = True
        gradient[stop], information[stop] = 0, 0
        return value, gradient, information

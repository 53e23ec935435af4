"""How many standard errors an interval reaches to each side."""

from scipy.special import stdtrit

from veilstat.numerics.arrays import Floats


def quantile(level: float, degrees_of_freedom: Floats | float) -> Floats:
    """Student's two-sided quantile: the normal one at infinity, and NaN at 0."""
    quantiles: Floats = stdtrit(degrees_of_freedom, 0.5 + level / 2)
    return quantiles

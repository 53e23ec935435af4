"""Randomized-response models and multiple imputation for sensitive survey questions.

result = veilstat.run(LoglinearRequest(design=..., counts=...))
"""

from veilstat.analyses.execution import Outcome
from veilstat.errors import VeilstatError
from veilstat.library import dataset, perform, run
from veilstat_schemas.version import __version__

__all__ = ["Outcome", "VeilstatError", "__version__", "dataset", "perform", "run"]

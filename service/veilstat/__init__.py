"""Randomized-response models and multiple imputation for sensitive survey questions.

    import veilstat

    outcome = veilstat.analyse(
        "prevalence",
        data={"cheated": [1] * 60 + [0] * 140},  # or a data frame, or a file's path
        response="cheated",
        design={"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 6},
    )
    print(outcome)

`help(veilstat.analyse)` has more. `run` and `perform` take typed requests from `veilstat_schemas`.
"""

from veilstat.errors import VeilstatError
from veilstat.library import analyse, dataset, perform, run
from veilstat.outcome import Outcome
from veilstat_schemas.version import __version__

__all__ = ["Outcome", "VeilstatError", "__version__", "analyse", "dataset", "perform", "run"]

"""`make bench`: every timing, one after the other.

The peers need R with jsonlite, survey, lme4, mice, rpart and rjags. Set NUTPIE to a Python that has
nutpie and PyMC to time that peer too.
"""

import os
import subprocess
import sys

NUTPIE = ["--nutpie", os.environ["NUTPIE"]] if "NUTPIE" in os.environ else []
BENCHMARKS = {
    "previous_release": [],
    "loglinear": [],
    "simulation": ["250"],
    "prevalence": [],
    "replicates": [],
    "regression": [],
    "lists": [],
    "imputation": ["--jags", "--rows", "100", "2500", *NUTPIE],
    "imputation_job": [],
    "pooling": [],
    "service": [],
    "upload": [],
    "imputation_service": [],
    "reports": [],
    "interfaces": [],
}

failed = [
    name
    for name, options in BENCHMARKS.items()
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options]).returncode
]
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)

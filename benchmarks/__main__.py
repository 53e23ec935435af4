"""`make bench`: every timing, one after the other. The peers need R."""

import subprocess
import sys

BENCHMARKS = [
    "interfaces",
    "service",
    "upload",
    "reports",
    "loglinear",
    "simulation",
    "prevalence",
    "regression",
    "imputation",
]

failed = [
    name
    for name in BENCHMARKS
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode
]
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)

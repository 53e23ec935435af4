"""Handing columns to the peers that read them with peers/timing.R."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import run_r


def run_r_on(script, tables, **given):
    """`run_r`, with each of `tables`, a mapping of numeric columns, as a file of doubles."""
    with tempfile.TemporaryDirectory() as folder:
        for name, columns in tables.items():
            values, file = np.array(list(columns.values()), float), Path(folder, name)
            values.tofile(file)
            given[name] = {"file": str(file), "names": list(columns), "rows": values.shape[1]}
        return run_r(script, given)

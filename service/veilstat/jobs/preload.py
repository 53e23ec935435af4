"""Imported once by the fork server, so that each child starts with the engines loaded."""

import gc
from importlib import import_module

from veilstat.analyses.registry import KINDS

# A large result is made of many objects, which the default would search again and again.
gc.set_threshold(2000, 100, 100)

for name in [
    "clevercsv",
    "jinja2",
    "scipy.linalg.lapack",
    "scipy.sparse",
    "veilstat.jobs.fitting",
    "veilstat.jobs.trials",
    "veilstat.reports.stored",
    "veilstat.tables.table",
    "veilstat.tables.reading",
    "veilstat.tables.files.delimited",
]:
    import_module(name)
for kind in KINDS.values():
    assert kind.module

# The children then share these pages instead of copying them at their first collection.
gc.freeze()

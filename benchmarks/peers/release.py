"""Times jobs on whichever veilstat is first on the path, with only what every release has.

A line of JSON in is a kind, its request and its datasets. A line out is CPU seconds and the result.
"""

import json
import sys
import time
from importlib import import_module

import numpy as np

import veilstat

warmed = set()
for line in sys.stdin:
    kind, document, tables = json.loads(line)
    request = getattr(import_module(f"veilstat_schemas.{kind}"), f"{kind.title()}Request")
    datasets = {
        name: {column: np.array(cells) for column, cells in columns.items()}
        for name, columns in tables.items()
    }
    if kind not in warmed:
        veilstat.run(request(**document), datasets)
        warmed.add(kind)
    start = time.process_time()
    result = veilstat.run(request(**document), datasets)
    print(f"[{time.process_time() - start}, {result.model_dump_json()}]", flush=True)

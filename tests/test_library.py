"""The tables that `veilstat.run` takes."""

import numpy as np
import pandas
import pyarrow as pa
import pytest

import veilstat
from tests.requests import ANSWERS, expected, of_rows
from tests.tables.helpers import MARKER, refused
from veilstat_schemas.prevalence import PrevalenceRequest

COLUMNS = {"answer": ANSWERS, "column_names": [MARKER] * len(ANSWERS)}


def run(table, **fields):
    request = PrevalenceRequest.model_validate(of_rows({"dataset_id": "survey"}, **fields))
    return veilstat.run(request, {"survey": table})


@pytest.mark.parametrize("make", [dict, pandas.DataFrame, pa.table, pa.record_batch])
def test_a_table_is_read_by_its_names(make):
    assert run(make(COLUMNS)).prevalence[0].estimate == pytest.approx(expected())
    with refused("unknown_column", '"answer"'):
        run(make(COLUMNS), response="anser")


@pytest.mark.parametrize(
    "table",
    [[{"answer": MARKER}], np.array([[MARKER]]), pandas.Series([MARKER]), pa.array([MARKER])],
)
def test_what_has_no_named_columns_is_refused_without_its_values(table):
    with refused("not_a_table"):
        run(table)

"""The library: the tables that it takes, and what it shows of an outcome."""

import inspect
import io
import pickle
import re
import textwrap
from html import unescape

import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest

import veilstat
from tests.reports.cases import HOSTILE, performed
from tests.requests import (
    ANSWERS,
    CSV,
    KUK,
    PREVALENCE,
    example,
    expected,
    of_rows,
    pointers,
    small,
)
from tests.tables.helpers import MARKER, refused
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe
from veilstat.reports.downloads import to_csv
from veilstat_schemas.prevalence import PrevalenceRequest, PrevalenceResult

COLUMNS = {"answer": ANSWERS, "column_names": [MARKER] * len(ANSWERS)}
FRAMES = [pandas.DataFrame, polars.DataFrame, pa.table]


def run(table, **fields):
    request = PrevalenceRequest.model_validate(of_rows({"dataset_id": "survey"}, **fields))
    return veilstat.run(request, {"survey": table})


@pytest.mark.parametrize("make", [dict, *FRAMES, pa.record_batch])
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


def analyse(data, **fields):
    return veilstat.analyse("prevalence", **of_rows(data, **fields))


def estimate(outcome):
    return outcome.result.prevalence[0].estimate


@pytest.mark.parametrize("make", [dict, *FRAMES])
def test_one_call_takes_a_table_by_itself_or_beside_its_coding(make):
    assert estimate(analyse(make(COLUMNS))) == pytest.approx(expected())
    coded = {
        "answer": [2 - answer for answer in ANSWERS] + [1, 1, -99, None],
        "table": ["in"] * 150 + ["out", None, "in", "in"],
    }
    data = {
        "table": make(coded),
        "where": {"table": ["in"]},
        "mapping": {1: "yes", 2: "no"},
        "missing": [np.int64(-99)],
    }
    assert estimate(analyse(data)) == pytest.approx(expected())


@pytest.mark.parametrize("make", FRAMES)
def test_a_request_takes_a_frame_and_its_result_prints_as_the_outcome_does(make):
    request = PrevalenceRequest(data=make(COLUMNS), response="answer", design=KUK)
    result = veilstat.run(request)
    assert str(result) == str(analyse(make(COLUMNS)))
    assert result._repr_html_().startswith("<iframe")
    assert result == PrevalenceResult.model_validate_json(result.model_dump_json())
    assert MARKER not in repr(request) + request.model_dump_json()


def test_categories_truth_values_and_nulls_are_read_alike_from_each_library():
    columns = {
        "answer": [*map(bool, ANSWERS), None],
        "sex": ["man", "woman"] * 75 + ["man"],
        "table": [1] * 151,
    }
    frames = [
        pandas.DataFrame(columns).astype({"answer": "boolean", "sex": "category"}),
        polars.DataFrame(columns, schema_overrides={"sex": polars.Categorical}),
        pa.table(columns | {"sex": pa.array(columns["sex"]).dictionary_encode()}),
    ]
    plain = analyse(columns, by="sex").result
    assert (plain.n, len(plain.prevalence)) == (150, 3)
    assert [analyse(frame, by="sex").result for frame in frames] == [plain] * 3


def test_files_and_frames_stand_in_every_data_field(tmp_path):
    (path := tmp_path / "survey.csv").write_bytes(CSV)
    assert estimate(analyse(str(path))) == estimate(analyse(path)) == pytest.approx(expected())
    stack = [{"table": path, "name": "a"}, {"table": polars.DataFrame(COLUMNS), "name": "b"}]
    assert analyse({"stack": stack}).result.n == 300

    request = example("imputation")
    frames = {name: pandas.DataFrame(request[name]["columns"]) for name in ("main", "validation")}
    imputed = veilstat.analyse("imputation", **request | frames)
    assert imputed.result == veilstat.analyse("imputation", **request).result
    pooled = veilstat.analyse("pooled_analysis", parent=imputed, **example("pooled_analysis"))
    assert "age" in str(pooled)

    table = {"design": KUK, "data": pa.table(COLUMNS), "questions": ["answer"], "name": "a"}
    compared = veilstat.analyse("comparison", tables=[table], self_protection=["none"], orders=[1])
    assert "22.2%" in str(compared)


def test_over_http_no_request_names_a_file(api, tmp_path):
    (path := tmp_path / "survey.csv").write_bytes(CSV)
    assert pointers(api.post(PREVALENCE, json=of_rows(str(path)))) == ["/data"]
    assert pointers(api.post(PREVALENCE, json=of_rows({"table": str(path)}))) == ["/data/table"]


@pytest.mark.parametrize(
    ("code", "data", "fields"),
    [
        ("not_a_table", polars.LazyFrame(COLUMNS), {}),
        ("not_a_table", [{"answer": MARKER}], {}),
        ("repeated_column", pandas.DataFrame([[1, MARKER]], columns=["answer"] * 2), {}),
        ("invalid_column", {"table": {"answer": MARKER}}, {}),
        ("invalid_cell", polars.DataFrame({"answer": [[MARKER]]}), {}),
        ("data_source", {"table": COLUMNS, "dataset_id": "a"}, {}),
        ("unmapped_answer", polars.DataFrame(COLUMNS), {"response": "column_names"}),
        ("extra_forbidden", {"table": polars.DataFrame(COLUMNS), "filter": {}}, {}),
        ("extra_forbidden", COLUMNS, {"dataset": polars.DataFrame(COLUMNS)}),
        ("wrong_parent", COLUMNS, {"parent": "job_1"}),
    ],
)
def test_a_fault_is_told_without_a_respondents_value(code, data, fields):
    with refused(code):
        analyse(data, **fields)


@pytest.mark.parametrize("data", [{"columns": COLUMNS}, COLUMNS, pandas.DataFrame(COLUMNS)])
def test_an_outcome_holds_no_rows(data):
    outcome = analyse(data)
    assert MARKER.encode() not in pickle.dumps(outcome)
    assert "(150 rows)" in outcome._repr_html_()


def test_an_outcome_prints_its_finding_its_tables_and_what_was_left_out_of_a_file(tmp_path):
    rows = (f"{answer},a{row}@example.org\n" for row, answer in enumerate(ANSWERS))
    (path := tmp_path / "survey.csv").write_text("answer,mail\n" + "".join(rows))
    text = str(analyse(path))
    assert re.search(r"^─+\n.* 22\.2% +9\.8% +35\.8%", text, re.MULTILINE), text
    assert "Note on survey.csv" in text
    assert "\x1b" not in text


def test_a_notebook_gets_the_report_inside_one_frame(tmp_path):
    outcome = veilstat.analyse("prevalence", title=HOSTILE[1], **small())
    outcome.report(tmp_path / "report.html")
    shown = outcome._repr_html_()
    assert re.findall("<[^ >]*", shown) == ["<iframe", "</iframe"]
    page = unescape(re.search('srcdoc="([^"]*)"', shown)[1])
    assert page == (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_each_table_comes_as_a_frame_with_the_cells_of_its_download(kind):
    request, outcome = performed(kind)
    frames, others = outcome.tables, [outcome.tables_as(x) for x in ("polars", "arrow")]
    tables = describe(request, outcome.result).tables
    assert list(frames) == [table.name for table in tables]
    for table in tables:
        frame, read = frames[table.name], pandas.read_csv(io.BytesIO(to_csv(table)))
        assert list(frame) == list(read)
        assert [each[table.name].shape for each in others] == [read.shape] * 2
        for name in frame.select_dtypes("number"):
            np.testing.assert_allclose(frame[name], read[name])


@pytest.mark.parametrize("documented", [veilstat, veilstat.analyse])
def test_the_example_in_the_help_runs(documented, capsys):
    code = re.search(r"^    import veilstat\n(?:\n|    .*\n)+", inspect.getdoc(documented), re.M)[0]
    exec(textwrap.dedent(code), {})
    # Three in ten say yes, and (0.3 - 1/6) / (2/3) is 0.2.
    assert "20.0%" in capsys.readouterr().out

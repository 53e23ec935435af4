import hashlib
import io
import json
import lzma
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from tests.imputation.cases import (
    FEW,
    analyse,
    copies_of,
    download,
    impute,
    impute_y,
    read_csv,
    surveys,
)
from tests.oracles.count_surveys import DESIGN
from tests.shared import ROOT, program
from veilstat import VeilstatError
from veilstat.analyses.imputation import files
from veilstat.releases import stored
from veilstat.releases.long_csv import stream_csv
from veilstat.releases.stata import stata_names
from veilstat_schemas.imputation import ImputationResult

SEED = 8675309123
TEXTS = ["=1+1", "'=1+1", 'a,"b"\nc', "-5", "@x", "Zoë", None]


@pytest.fixture(scope="module")
def data():
    main, validation = surveys(1100, 100)
    main["=note"] = np.resize(np.array(TEXTS, object), 1100)
    main["id"] = [f"p{number}" for number in range(1100)]
    main.loc[0, "weight"] = np.nan
    return main, validation


def release(data, seed=SEED):
    return impute(*data, keep=["=note", "id", "weight"], nests=3, copies_per_nest=2, seed=seed)


@pytest.fixture(scope="module")
def outcome(data):
    return release(data)


@pytest.fixture(scope="module")
def long(outcome):
    return pd.read_csv(io.BytesIO(download(outcome, "release.csv")))


@pytest.fixture(scope="module")
def rows(outcome):
    """Each released row's place in the survey."""
    return read_csv(outcome, "in-house-key.csv").row.to_numpy() - 1


def test_the_csv_is_in_long_form_with_an_empty_block_0(data, long, rows):
    assert list(long) == [
        *(".imp", ".nest", ".id", "age", "educ", "marital", "sex", "'=note", "id", "weight"),
        *("partners_corrected", "partners_perturbed"),
    ]
    assert (long[".imp"] == np.repeat(range(7), 1100)).all()
    assert (long[".id"] == np.tile(range(1, 1101), 7)).all()
    assert (long[".nest"][1100:] == np.repeat([1, 2, 3], 2200)).all()
    imputed = long[[".nest", "partners_corrected", "partners_perturbed"]]
    assert imputed[:1100].isna().all(axis=None)
    assert imputed[1100:].notna().all(axis=None)
    kept = ["age", "marital", "id", "weight"]
    pd.testing.assert_frame_equal(long[kept][-1100:].set_axis(rows), data[0][kept].loc[rows])


def test_text_stays_text(long, rows):
    assert long["'=note"][rows.argsort()[:6]].tolist() == [
        "'=1+1",
        "''=1+1",
        'a,"b"\nc',
        "-5",
        "'@x",
        "Zoë",
    ]


def test_the_stata_file_holds_the_same_values(outcome, long, rows, tmp_path):
    (tmp_path / "release.dta").write_bytes(download(outcome, "release.dta"))
    names = [column.stata_name for column in outcome.result.columns]
    assert names[:3] == ["imp", "nest", "id_2"]
    for table in (
        pd.read_stata(tmp_path / "release.dta"),
        pyreadstat.read_dta(tmp_path / "release.dta", apply_value_formats=True)[0],
    ):
        assert list(table) == names
        assert table[names[7]][rows.argsort()[:6]].tolist() == TEXTS[:6]
        for name, column in zip(names, outcome.result.columns, strict=True):
            if column.type == "number":
                np.testing.assert_array_equal(table[name].astype(float), long[column.name])
            elif column.name != "=note":
                assert table[name].tolist() == long[column.name].tolist()


def test_stata_names_are_legal_and_distinct():
    names = stata_names([".id", "id", "2 kids", "if", "größe", "x" * 40 + "_corrected", "x" * 40])
    assert names == ["id_2", "id", "v2_kids", "vif", "größe", "x" * 22 + "_corrected", "x" * 32]


def test_the_same_seed_gives_the_same_bytes_and_no_file_holds_it(data, outcome):
    again, other = release(data), release(data, seed=2)
    assert again.result == outcome.result
    for name in outcome.result.files:
        assert download(again, name) == download(outcome, name)
        assert str(SEED).encode() not in download(outcome, name)
    assert download(other, "release.csv") != download(outcome, "release.csv")


def test_the_codebook_needs_no_parts_and_gives_the_rules(outcome):
    text = b"".join(files(outcome.result, {})["codebook.txt"].stream()).decode()
    assert "reiter_2008, m = 3 nests of n = 2" in text
    assert "reiter_2003, m = 6" in text
    assert "false zero" in " ".join(text.split())
    assert "'partners_corrected' knows nothing of: '=note', 'id'" in text


def in_r(outcome, script, folder):
    """The table that `script` leaves in `found`, in a folder with the release."""
    for name in outcome.result.files:
        (folder / name).write_bytes(download(outcome, name))
    (folder / "run.R").write_text(script + '\nwrite.csv(found, "found.csv")')
    subprocess.run([program("Rscript"), "run.R"], cwd=folder, check=True, capture_output=True)
    return pd.read_csv(folder / "found.csv")


def test_the_codebooks_commands_pool_and_mice_reads_our_values(outcome, long, tmp_path):
    commands = download(outcome, "codebook.txt").decode().split("R:")[1].split("Stata:")[0]
    commands = commands.replace("pool_copies", "pooled <- pool_copies").replace(
        "# mice::", "sets <- mice::"
    )
    back = in_r(
        outcome, commands + 'found <- cbind(mice::complete(sets, "long"), se = pooled$se)', tmp_path
    )
    for name in ".nest", "age", "partners_corrected", "partners_perturbed":
        np.testing.assert_array_equal(back[name], long[name][1100:])
    assert back.se[0] == pytest.approx(
        analyse(outcome, outcome="partners_corrected").estimates[0].se
    )


POOL_IN_R = """
source("pool.R")
long <- read_copies("release.csv")
design <- function(copy) survey::svydesign(~psu, strata = ~stratum, weights = ~weight, data = copy)
mean_of <- function(column) function(copy) survey::svymean(column, design(copy))
slope <- function(copy) survey::svyglm(partners_corrected ~ age, design(copy))
found <- rbind(
  pool_copies(long, mean_of(~partners_corrected), "reiter_2008", complete_df = 30, skewed = TRUE),
  pool_copies(long, mean_of(~partners_perturbed), "reiter_2003", complete_df = 30),
  pool_copies(long, slope, "reiter_2008", complete_df = 29)
)
"""
FIGURES = ["estimate", "se", "df", "lower", "upper", "mcse"]


def assert_same_figures(found, results):
    ours = [[getattr(x, name) for name in FIGURES] for each in results for x in each.estimates]
    assert found[FIGURES].to_numpy() == pytest.approx(np.array(ours))


def test_the_script_gives_our_own_analyses_from_the_files_alone(tmp_path):
    outcome = impute(*surveys(500, 100), **DESIGN, nests=50, copies_per_nest=2)
    results = [analyse(outcome, outcome=f"partners_{each}") for each in ("corrected", "perturbed")]
    results.append(
        analyse(outcome, model="linear", outcome="partners_corrected", predictors=["age"])
    )
    assert results[0].estimates[0].skewness is not None
    assert_same_figures(in_r(outcome, POOL_IN_R, tmp_path), results)


def test_the_script_applies_rubins_rule_too(tmp_path):
    main = surveys(200)[0].eval("y = partners + educ")
    fields = {"validation_variable": "partners", "linked": True, "validation_in_main": True}
    outcome = impute_y(main.drop(columns="partners"), main[:80], **fields, **FEW)
    script = """source("pool.R")
    analyse <- function(copy) lm(y_corrected ~ 1, copy)
    found <- pool_copies(read_copies("in-house.csv"), analyse, "rubin", complete_df = 199)"""
    assert_same_figures(in_r(outcome, script, tmp_path), [analyse(outcome, outcome="y_corrected")])


def test_strata_and_clusters_go_out_under_fresh_codes():
    main = surveys(600)[0].eval("stratum = stratum + 7000")
    first = copies_of(impute(main, **DESIGN, **FEW))[:600].reset_index()
    assert first.weight.tolist() == main.weight.tolist()
    assert sorted(set(first.stratum)) == list(range(1, 31))
    assert abs(first.stratum.corr(main.stratum)) < 0.5
    assert first.groupby([main.stratum, main.psu]).psu.nunique().tolist() == [1] * 60
    assert first.psu.nunique() == 60


def test_a_kept_stratum_stays_even_if_its_code_means_no_answer_elsewhere():
    main = surveys(200)[0].eval("stratum = 97 + stratum % 3")
    source = {"dataset_id": "main", "missing": [99], "categorical": ["stratum"]}
    outcome = impute(main, main=source, strata="stratum", keep=["stratum"], **FEW)
    assert copies_of(outcome).stratum[:200].tolist() == main.stratum.tolist()


@pytest.mark.parametrize("values", [[-0.7, 0.1, 2.5], ["no", "yes"], ["low", "middle", "=high"]])
def test_any_variable_is_the_same_in_both_files(values, tmp_path):
    main = surveys(200)[0].assign(y=np.resize(values, 200))
    levels = values if "low" in values else None
    outcome = impute_y(main, levels=levels, **FEW)
    drawn = read_csv(outcome, "release.csv").y_perturbed[200:].replace("'=high", "=high")
    assert set(drawn) == set(values)
    (tmp_path / "release.dta").write_bytes(download(outcome, "release.dta"))
    stata = pd.read_stata(tmp_path / "release.dta").y_perturbed
    assert stata[:200].isna().all()
    assert stata[200:].tolist() == pytest.approx(drawn.tolist())


@pytest.mark.parametrize(
    ("version", "digests"),
    [
        # Of the files that release 0.2.0 made from these databases.
        (1, ["6a6af8d57d527a4b", "364054ecf5f013f7", "39b2b9c868d02a05"]),
        (2, ["56a49327ff87ad36", "6dfc4478f2209635", "b0b5ab6fcf4da329"]),
    ],
)
def test_stored_imputations_give_the_same_files_as_before(version, digests, tmp_path):
    packed = (ROOT / f"tests/store/releases/{version}.db.xz").read_bytes()
    (tmp_path / "old.db").write_bytes(lzma.decompress(packed))
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        job, result = database.execute(
            "SELECT id, result FROM jobs WHERE kind = 'imputation'"
        ).fetchone()
        parts = dict(
            database.execute("SELECT name, content FROM job_parts WHERE job_id = ?", [job])
        )
    made = files(ImputationResult.model_validate_json(result), parts).values()
    assert [hashlib.sha256(b"".join(x.stream())).hexdigest()[:16] for x in made] == digests


def test_small_pieces_and_batches_give_the_same_file(data, outcome, monkeypatch):
    monkeypatch.setattr(stored, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(stored, "_BATCH_CELLS", 5000)
    pieced = release(data)
    assert max(len(part) for name, part in pieced.parts.items() if name != "manifest") == 1000
    assert download(pieced, "release.csv") == download(outcome, "release.csv")


def format_1(version=1):
    """Parts as the first release wrote them. Never change this: stored jobs look like it."""
    arrays = {
        "column/0": np.array([1, 0]),
        "levels/0": np.frombuffer(b'["a", "b"]', np.uint8),
        "id": np.array([1, 3]),
        "real": np.array([4.0, np.nan]),
        "perturbed/0": np.array([[5, 6], [7, 8], [9, 0], [1, 2]], np.uint8),
    }
    parts, sizes = {}, {}
    for name, array in arrays.items():
        np.save(plain := io.BytesIO(), array)
        parts[f"{name}/0"] = pa.compress(plain.getvalue(), "zstd", asbytes=True)
        sizes[name] = {"pieces": 1, "bytes": plain.tell()}
    imputation = {"count": "n", "by": "g", "terms": [], "imputed": ["perturbed"], "nests": 2}
    imputation |= {"copies_per_nest": 2, "conditional": False, "weights": None}
    layout = {"version": version, "rows": 2, "columns": ["g"], "batches": 1, "arrays": sizes}
    return parts | {"manifest": json.dumps(layout | {"imputation": imputation}).encode()}


def test_format_1_still_opens_and_a_later_one_is_refused():
    lines = b"".join(stream_csv(stored.Stored(format_1()))).splitlines()
    assert lines[:4] == [b".imp,.nest,.id,g,n_perturbed", b"0,,1,b,", b"0,,3,a,", b"1,1,1,b,5"]
    with pytest.raises(VeilstatError, match="later release"):
        stored.Stored(format_1(version=stored.VERSION + 1))


def test_the_example_runs_on_the_service_from_upload_to_erasure(api):
    request = json.loads((ROOT / "examples/imputation.json").read_text())
    for field in "main", "validation":
        content = (ROOT / "examples" / request[field]["dataset_id"]).read_bytes()
        request[field]["dataset_id"] = api.upload(content)["id"]
    job = api.job("/v1/imputations", request | FEW)
    key = f"/v1/jobs/{job['id']}/files/in-house-key.csv"
    assert api.get(key).text.startswith(".id,row\n1,")
    listing = api.get(f"/v1/jobs/{job['id']}/files").text
    assert "in-house-key" not in listing + json.dumps(job)
    address = f"/v1/jobs/{job['id']}/files/release.csv"
    copies = pd.read_csv(io.BytesIO(api.get(address).content))
    pooled = api.run(f"/v1/imputations/{job['id']}/analyses", {"outcome": "partners_corrected"})
    assert pooled["estimates"][0]["estimate"] == pytest.approx(copies.partners_corrected.mean())
    api.delete(f"/v1/datasets/{request['main']['dataset_id']}").raise_for_status()
    assert [api.get(each).status_code for each in (address, key)] == [410, 410]

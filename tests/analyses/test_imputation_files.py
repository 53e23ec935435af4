import io
import json
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from tests.imputation.cases import copies_of, download, impute, surveys
from tests.shared import ROOT, program
from veilstat import VeilstatError
from veilstat.analyses.imputation import files
from veilstat.imputation import stored
from veilstat.imputation.long_csv import stream_csv
from veilstat.imputation.stata import stata_names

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


def test_the_csv_is_in_long_form_with_an_empty_block_0(data, long):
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
    pd.testing.assert_frame_equal(long[kept][-1100:].reset_index(drop=True), data[0][kept])


def test_text_stays_text(long):
    assert long["'=note"][:6].tolist() == ["'=1+1", "''=1+1", 'a,"b"\nc', "-5", "'@x", "Zoë"]


def test_the_stata_file_holds_the_same_values(data, outcome, long, tmp_path):
    (tmp_path / "release.dta").write_bytes(download(outcome, "release.dta"))
    names = [column.stata_name for column in outcome.result.columns]
    assert names[:3] == ["imp", "nest", "id"]
    for table in (
        pd.read_stata(tmp_path / "release.dta"),
        pyreadstat.read_dta(tmp_path / "release.dta", apply_value_formats=True)[0],
    ):
        assert list(table) == names
        assert table[names[7]][:6].tolist() == TEXTS[:6]
        for name, column in zip(names, outcome.result.columns, strict=True):
            if column.type == "number":
                np.testing.assert_array_equal(table[name].astype(float), long[column.name])
            elif column.name != "=note":
                assert table[name].tolist() == long[column.name].tolist()


def test_stata_names_are_legal_and_distinct():
    names = stata_names([".id", "id", "2 kids", "if", "é", "x" * 40 + "_corrected", "x" * 40])
    assert names == ["id", "id_2", "v2_kids", "vif", "v_", "x" * 22 + "_corrected", "x" * 32]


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
    assert f"'male': {outcome.result.groups[1].synthetic_se_ratio:.2f}" in text


def test_mice_reads_our_values(outcome, tmp_path):
    (tmp_path / "release.csv").write_bytes(download(outcome, "release.csv"))
    commands = download(outcome, "codebook.txt").decode().split("R:")[1].split("Stata:")[0]
    script = commands + 'write.csv(mice::complete(sets, "long"), "back.csv")'
    (tmp_path / "read.R").write_text(script)
    subprocess.run([program("Rscript"), "read.R"], cwd=tmp_path, check=True)
    back, ours = pd.read_csv(tmp_path / "back.csv"), copies_of(outcome)
    for name in ".nest", "age", "partners_corrected", "partners_perturbed":
        np.testing.assert_array_equal(back[name], ours[name])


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
    job = api.job("/v1/imputations", request)
    address = f"/v1/jobs/{job['id']}/files/release.csv"
    copies = pd.read_csv(io.BytesIO(api.get(address).content))
    pooled = api.run(f"/v1/imputations/{job['id']}/analyses", {"outcome": "partners_corrected"})
    assert pooled["estimates"][0]["estimate"] == pytest.approx(copies.partners_corrected.mean())
    api.delete(f"/v1/datasets/{request['main']['dataset_id']}").raise_for_status()
    assert api.get(address).status_code == 410

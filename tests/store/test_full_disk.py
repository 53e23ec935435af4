"""A full disk is named, refuses new data, and always lets erasure through."""

import io
import subprocess
from contextlib import closing, suppress

import numpy as np
import pytest

from tests.requests import CSV, PREVALENCE, example, of_rows, problem, small
from tests.servers import Client, command, eventually, query, serve

MARKER = b"zqmarkerzq"


@pytest.fixture
def volume(tmp_path):
    """A file system of 24 MB."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system takes privileges")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def table(megabytes, columns=2):
    """A file that is stored in about that size."""
    text = io.BytesIO()
    numbers = np.random.default_rng(1).integers(
        10**6, size=(megabytes * 125_000 // columns, columns)
    )
    names = ",".join(f"{MARKER.decode()}{n}" for n in range(columns))
    np.savetxt(text, numbers, "%d", ",", header=names, comments="")
    return text.getvalue()


def fill(volume):
    """As another program might, to the last byte."""
    with (volume / "filler").open("ab", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(4096))


def holds_marker(volume):
    return any(MARKER in path.read_bytes() for path in volume.glob("veilstat.db*"))


def test_uploads_that_do_not_fit_are_refused_and_erasure_makes_room(volume):
    with closing(
        serve(f"sqlite:///{volume}/veilstat.db", under=["env", f"TMPDIR={volume}"])
    ) as server:
        api = server.client()
        # It is larger than the temporary folder too.
        large = {"file": ("large.csv", table(30))}
        problem(api.post("/v1/datasets", files=large), 503, "disk_full")
        assert api.get("/readyz").status_code == 200

        content, stored = table(2), []
        while (answer := api.post("/v1/datasets", content=content)).status_code == 201:
            stored.append(answer.headers["location"])
        problem(answer, 503, "disk_full")
        assert len(stored) >= 6
        api.run(PREVALENCE, small())
        assert [api.delete(path).status_code for path in stored] == [204] * len(stored)
        assert not holds_marker(volume)
        api.upload(table(5))


def test_erasure_goes_through_on_a_disk_that_something_else_has_filled(volume):
    url = f"sqlite:///{volume}/veilstat.db"
    with closing(serve(url)) as server:
        api = server.client()
        first, second = (f"/v1/datasets/{api.upload(table(5, 10))['id']}" for _ in range(2))
        job = api.job("/v1/imputations", example("imputation"))
        mapping = {"platform": "kobo", "columns": {"q": {"field": "q"}}}
        feed = api.post("/v1/feeds", json=mapping).json()
        platform, push = Client(api.url, feed["token"]), {"q": MARKER.decode() * 20_000}
        for response in range(20):
            platform.post(feed["push_path"], json=push | {"_uuid": response}).raise_for_status()

        fill(volume)
        eventually(lambda: api.get("/readyz").status_code == 503)
        problem(api.get("/readyz"), 503, "disk_full")
        problem(api.post("/v1/datasets", content=CSV), 503, "disk_full")
        problem(api.post(PREVALENCE, json=small()), 503, "disk_full")
        problem(platform.post(feed["push_path"], json={"_uuid": "late"}), 503, "disk_full")
        for path in (first, f"/v1/datasets/{feed['id']}", f"/v1/jobs/{job['id']}"):
            fill(volume)
            assert [api.delete(path).status_code, api.get(path).status_code] == [204, 404]
        assert server.stop() == 0

    fill(volume)
    with closing(serve(url)) as server:
        api = server.client()
        fill(volume)
        assert api.delete(second).status_code == 204
        assert not holds_marker(volume)
        (volume / "filler").unlink()
        assert api.get("/readyz").status_code == 200
        api.run(PREVALENCE, small())
        assert "Traceback" not in server.output


def test_a_result_that_does_not_fit_fails_its_job(volume):
    url = f"sqlite:///{volume}/veilstat.db"
    with closing(serve(url, "--no-worker")) as server:
        request = example("loglinear") | {"questions": None, "order": 1, "bootstrap": 0}
        request["counts"] = {f"{cell:012b}": 5 + cell % 7 for cell in range(4096)}
        job_id = server.client().submit("/v1/rr/loglinear", request)
    (volume / "spare").write_bytes(bytes(1_500_000))
    fill(volume)
    (volume / "spare").unlink()
    with closing(serve(url)) as server:
        assert server.client().ended(job_id)["error"]["code"] == "disk_full"


def test_a_first_start_on_a_full_disk_names_it(volume):
    fill(volume)
    refused = command(f"sqlite:///{volume}/veilstat.db", "migrate")
    assert refused.stderr.startswith("Error (disk_full)")


@pytest.mark.postgresql_only
def test_postgresqls_full_disk_is_named_and_erasure_goes_on(launch, database_url):
    api = launch("serve", "--no-worker").client()
    dataset = api.upload(CSV)
    kept, deleted = (api.submit(PREVALENCE, of_rows({"dataset_id": dataset["id"]})) for _ in "ab")
    refuse = "BEGIN RAISE disk_full; END"
    query(database_url, f"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS '{refuse}'")
    for table in ("datasets", "jobs"):
        events = f"BEFORE INSERT OR UPDATE ON {table}"
        query(database_url, f"CREATE TRIGGER no_room {events} EXECUTE FUNCTION refuse()")

    def is_unready_after_a_refusal():
        problem(api.post("/v1/datasets", content=CSV), 503, "disk_full")
        return api.get("/readyz").status_code == 503

    eventually(is_unready_after_a_refusal)
    assert api.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert api.delete(f"/v1/jobs/{deleted}").status_code == 204
    assert query(database_url, "SELECT 1 FROM dataset_columns") == []
    query(database_url, "DROP FUNCTION refuse CASCADE")
    launch("worker")
    assert api.ended(kept)["error"]["code"] == "dataset_deleted"

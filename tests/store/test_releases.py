"""What an earlier release stored still opens, whole.

Each file in `releases` is a database of one format version, and never changes. After a change of
format, add the next one with `python -m tests.store.test_releases VERSION`.
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.reports.cases import CASES
from tests.requests import CSV, PREVALENCE, estimate, example, expected, of_rows
from tests.servers import Client, serve
from veilstat.analyses.registry import KINDS

RELEASES = Path(__file__).parent / "releases"
FEED = {"platform": "kobo", "columns": {"answer": {"field": "q", "codes": {"1": "yes", "2": "no"}}}}


def write_release(version):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "veilstat.db")
        with closing(serve(f"sqlite:///{path}")) as server:
            api, job = server.client(), {}
            for kind in KINDS.values():
                parent = job.get(kind.parent, {}).get("id")
                job[kind.name] = api.job(kind.path.format(id=parent), example(kind.name))
            for name in "double list", "list regression", "anchor", "anchor regression":
                job[name] = api.job(KINDS[CASES[name][0]].path, CASES[name][1])
            assert {each["status"] for each in job.values()} == {"succeeded"}
            feed = api.post("/v1/feeds", json=FEED).json()
            for response_id, code in enumerate([1, 2, 2]):
                push = {"_uuid": response_id, "q": code}
                Client(api.url, feed["token"]).post(feed["push_path"], json=push)
            api.upload(CSV, name="survey.csv")
            server.stop()
        with closing(serve(f"sqlite:///{path}", "--no-worker")) as server:
            server.client().submit(PREVALENCE, of_rows({"dataset_id": feed["id"]}))
            server.stop()
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")
        (RELEASES / f"{version}.db.xz").write_bytes(lzma.compress(path.read_bytes()))


def holds(new, old):
    """Whether `new` has all that `old` had. Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_database_of_an_earlier_release_opens(version, tmp_path):
    path = tmp_path / "veilstat.db"
    path.write_bytes(lzma.decompress((RELEASES / f"{version}.db.xz").read_bytes()))
    with closing(sqlite3.connect(path)) as database:
        *finished, queued = database.execute("SELECT id, kind, result FROM jobs ORDER BY id")
    assert len(finished) >= 10

    with closing(serve(f"sqlite:///{path}")) as server:
        api = server.client()
        assert estimate(api.ended(queued[0])) == pytest.approx(expected())
        found = api.get("/v1/jobs", params={"search": "IMPUTATION: partners"}).json()["items"]
        assert [job["kind"] for job in found] == ["imputation"]
        for job_id, kind, result in finished:
            assert api.read(job_id)["title"].startswith(KINDS[kind].title)
            assert holds(api.read(job_id)["result"], json.loads(result))
            files = api.get(f"/v1/jobs/{job_id}/files").json()["items"]
            for name in ["report", *(f"files/{file['name']}" for file in files[:4])]:
                assert api.get(f"/v1/jobs/{job_id}/{name}").status_code == 200
        upload, feed = api.get("/v1/datasets").json()["items"]
        for dataset in (upload, feed):
            job = api.job(PREVALENCE, of_rows({"dataset_id": dataset["id"]}))
            assert estimate(job) == pytest.approx(expected())

        stored = {kind: (job_id, json.loads(result)) for job_id, kind, result in finished}
        analyses = f"/v1/imputations/{stored['imputation'][0]}/analyses"
        again = api.run(analyses, api.read(stored["pooled_analysis"][0])["request"])
        for now, then in zip(
            again["estimates"], stored["pooled_analysis"][1]["estimates"], strict=True
        ):
            assert now["estimate"] == pytest.approx(then["estimate"])


if __name__ == "__main__":
    write_release(sys.argv[1])

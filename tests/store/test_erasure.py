import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.requests import CSV, PREVALENCE, small
from tests.servers import eventually, serve


def test_an_erasure_waits_for_a_backup_without_holding_up_other_jobs(tmp_path):
    path = tmp_path / "veilstat.db"
    with closing(serve(f"sqlite:///{path}")) as server, ThreadPoolExecutor() as threads:
        api = server.client()
        dataset = f"/v1/datasets/{api.upload(CSV)['id']}"
        api.run(PREVALENCE, small())
        with closing(sqlite3.connect(path)) as backup:
            backup.executescript("BEGIN; SELECT * FROM datasets")
            deletion = threads.submit(api.delete, dataset)
            eventually(lambda: api.get(dataset).status_code == 404)
            api.run(PREVALENCE, small())
            assert not deletion.done()
        assert deletion.result().status_code == 204

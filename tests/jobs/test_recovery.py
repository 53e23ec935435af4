"""Nothing accepted is lost or finished twice, whatever dies."""

import base64
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
import sqlalchemy as sa

from tests.requests import CSV, ENDLESS, LOGLINEAR, PREVALENCE, estimate, expected, problem, small
from tests.servers import WAIT, eventually, query

QUICK = {"worker_timeout_seconds": 2}


def hold_a_job(api, worker):
    """The id of a job that `worker`, the only one, runs in a frozen process."""
    api.run(PREVALENCE, small())
    worker.freeze_fits()
    return api.running(api.submit(PREVALENCE, small(60)))["id"]


def times_finished(job_id, *processes):
    lines = [line for process in processes for line in process.output.splitlines()]
    return sum(job_id in line and '"job_finished"' in line for line in lines)


def test_results_and_unfinished_jobs_survive_a_crash_and_recover_at_once(launch):
    # With an hour's timeout, only noticing that the process is gone can explain a recovery.
    first = launch("serve", worker_timeout_seconds=3600)
    api = first.client()
    finished = api.job(PREVALENCE, small())
    held = hold_a_job(api, first)
    children = first.process.children(recursive=True)
    first.kill()
    first.thaw_fits()

    api = launch("serve", worker_timeout_seconds=3600).client()
    assert api.read(finished["id"]) == finished
    assert estimate(api.ended(held)) == pytest.approx(expected(60))
    eventually(lambda: not any(map(alive, children)))


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_peer_finishes_the_job_of_a_worker_that_never_returns(launch):
    api, doomed = launch("serve", "--no-worker").client(), launch("worker", **QUICK)
    held = hold_a_job(api, doomed)
    peer = launch("worker", **QUICK)
    peer.says("worker_started")
    doomed.kill()
    assert estimate(api.ended(held)) == pytest.approx(expected(60))
    eventually(lambda: times_finished(held, doomed, peer) == 1)


def test_a_frozen_worker_that_thaws_changes_nothing(launch, database_url):
    api, sleeper = launch("serve", "--no-worker").client(), launch("worker", **QUICK)
    held = hold_a_job(api, sleeper)
    freeze_outside_a_transaction(sleeper.process, database_url)
    peer = launch("worker", **QUICK)
    job = api.ended(held)
    assert estimate(job) == pytest.approx(expected(60))

    sleeper.thaw_fits()
    sleeper.process.resume()
    peer.stop()
    assert estimate(api.job(PREVALENCE, small())) == pytest.approx(expected())
    sleeper.stop()
    assert api.read(held) == job
    assert times_finished(held, sleeper, peer) == 1


def freeze_outside_a_transaction(process, database_url):
    """SQLite has one write lock, and no way to take it from a frozen process."""
    while True:
        process.suspend()
        eventually(lambda: all(map(is_stopped, process.threads())))
        if not database_url.startswith("sqlite"):
            return
        engine = sa.create_engine(
            database_url, connect_args={"timeout": 0.1}, poolclass=sa.NullPool
        )
        with suppress(sa.exc.OperationalError), engine.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return
        process.resume()


def is_stopped(thread):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(thread.id).status() == psutil.STATUS_STOPPED
    return True


def test_killing_the_api_and_all_workers_in_a_burst_loses_nothing(launch):
    processes = [launch("serve", **QUICK), launch("worker", **QUICK)]
    api, accepted = processes[0].client(), {}
    processes[1].says("worker_started")

    def send(client, yes):
        return client.submit(PREVALENCE, small(yes), headers={"Idempotency-Key": str(yes)})

    def burst(yes):
        with suppress(httpx.TransportError):
            accepted[yes] = send(api, yes)
        if len(accepted) >= 50:
            for process in processes:
                process.kill()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(burst, range(30, 120)))
    assert 50 <= len(accepted) < 90

    processes.append(launch("serve", **QUICK))
    api = processes[-1].client()
    ids = {yes: send(api, yes) for yes in range(30, 120)}
    assert accepted.items() <= ids.items()
    for yes, job_id in ids.items():
        assert estimate(api.ended(job_id)) == pytest.approx(expected(yes), abs=1e-6)
        assert times_finished(job_id, *processes) <= 1
    assert len(api.get("/v1/jobs", params={"limit": 500}).json()["items"]) == 90


@pytest.mark.postgresql_only
def test_a_restart_of_postgresql_in_mid_job(launch, cluster):
    server = launch("serve", **QUICK)
    api = server.client()
    held = hold_a_job(api, server)
    cluster.stop()
    try:
        server.thaw_fits()
        problem(api.post(PREVALENCE, json=small()), 503, "database_unavailable")
        assert [api.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        time.sleep(3)
    finally:
        cluster.start()
    assert estimate(api.ended(held)) == pytest.approx(expected(60))
    assert estimate(api.job(PREVALENCE, small())) == pytest.approx(expected())
    assert times_finished(held, server) == 1


@pytest.mark.postgresql_only
def test_connections_that_were_cut_while_idle_are_replaced_unnoticed(launch, database_url):
    api = launch("serve", "--no-worker").client()
    api.submit(PREVALENCE, small())
    others = "pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    assert query(database_url, f"SELECT pg_terminate_backend(pid) FROM {others}")
    time.sleep(0.3)
    api.submit(PREVALENCE, small())


def test_a_job_that_kills_its_process_fails_after_three_tries_and_its_neighbours_finish(launch):
    server = launch("serve")
    api = server.client()
    job_id = api.running(api.submit(LOGLINEAR, ENDLESS))["id"]
    for crashes in (1, 2, 3):
        assert api.read(job_id)["status"] == "running"
        (fit,) = eventually(lambda: list(filter(alive, server.fit_processes())))
        if crashes == 3:
            assert estimate(api.job(PREVALENCE, small())) == pytest.approx(expected())
        fit.kill()
        server.says(f'"crashes": {crashes}')
    error = api.ended(job_id)["error"]
    assert error["code"] == "process_died"
    assert "3 times" in error["detail"]
    assert estimate(api.job(PREVALENCE, small())) == pytest.approx(expected())


def test_sigterm_lets_a_job_finish_and_hands_back_one_that_will_not(launch, database_url):
    api, worker = launch("serve", "--no-worker").client(), launch("worker", drain_seconds=4)
    endless = api.running(api.submit(LOGLINEAR, ENDLESS))["id"]
    held = hold_a_job(api, worker)
    worker.process.terminate()
    worker.says("worker_draining")
    late = api.submit(PREVALENCE, small())
    worker.thaw_fits()
    assert worker.process.wait(60) == 0
    assert estimate(api.read(held)) == pytest.approx(expected(60))
    assert [api.read(job_id)["status"] for job_id in (endless, late)] == ["queued", "queued"]

    launch("worker")
    api.running(endless)
    assert estimate(api.ended(late)) == pytest.approx(expected())
    assert query(database_url, "SELECT max(crashes) FROM jobs") == [(0,)]


def test_ctrl_c_ends_a_worker_whichever_thread_gets_it(launch):
    """As on Windows, a signal that goes to another thread does not interrupt the main one."""
    worker = launch("worker")
    worker.says("worker_started")
    time.sleep(0.2)
    os.kill(worker.process.threads()[1].id, signal.SIGINT)
    assert worker.process.wait(60) == 0


def test_a_pickle_in_the_queue_is_never_loaded_and_its_job_still_runs(
    launch, database_url, tmp_path
):
    api = launch("serve", "--no-worker").client()
    job_id = api.submit(PREVALENCE, small())
    trace = tmp_path / "unpickled"
    pickle = base64.b64encode(f"cos\nmkdir\n(V{trace}\ntR.".encode()).decode()
    schema = "" if database_url.startswith("sqlite") else "dbos."
    query(database_url, f"UPDATE {schema}workflow_status SET serialization = 'py_pickle'")
    query(database_url, f"UPDATE {schema}workflow_input SET inputs = :pickle", pickle=pickle)
    worker = launch("worker", **QUICK)
    assert estimate(api.ended(job_id)) == pytest.approx(expected())
    assert "does not unpickle" in worker.output
    assert not trace.exists()


def test_sigterm_answers_a_caller_who_waits(launch):
    server = launch("serve", "--no-worker")
    api = server.client()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(api.post, PREVALENCE, json=small(), headers=WAIT)
        eventually(lambda: api.get("/v1/jobs").json()["items"])
        assert server.stop() == 0
    assert (waiting.result().status_code, waiting.result().json()["status"]) == (202, "queued")


def test_sigterm_ends_a_server_whose_upload_is_never_read(launch):
    server = launch("serve", "--no-worker")
    api = server.client()
    api.upload(CSV)
    server.freeze_fits()
    with ThreadPoolExecutor() as threads:
        upload = threads.submit(api.post, "/v1/datasets", content=CSV)
        time.sleep(0.5)
        assert server.stop() == 0
    problem(upload.result(), 503, "stopping")

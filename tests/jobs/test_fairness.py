"""Nothing that one workspace does holds what another needs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.requests import (
    CSV,
    ENDLESS,
    LOGLINEAR,
    PREVALENCE,
    estimate,
    expected,
    of_rows,
    small,
)
from tests.servers import WAIT, Client, eventually, new_workspace, query
from veilstat.jobs.slots import Slots
from veilstat.tables import names
from veilstat.tables.needs import needed_by
from veilstat_schemas.analysis import Input
from veilstat_schemas.data import Data

ONE_SLOT = {"short_fits": 1, "long_fits": 1}


def batch(count):
    return {"jobs": [{"kind": "prevalence", "request": small()}] * count}


def submit_batch(api, count):
    return [job["id"] for job in api.post("/v1/batches", json=batch(count)).json()["items"]]


def starts(api, ids):
    return [api.ended(job_id)["started_at"] for job_id in ids]


def in_long_lane(api):
    """A quick job that is taken for a long one."""
    dataset_id = api.upload(CSV + b"0\n" * 100_000)["id"]
    return lambda: api.submit(PREVALENCE, of_rows({"dataset_id": dataset_id}))


def in_short_lane(api):
    return lambda: api.submit(PREVALENCE, small())


def in_batch_lane(api):
    return lambda: submit_batch(api, 2)[0]


@pytest.mark.parametrize(
    ("lane", "sender"), [("short", in_short_lane), ("batch", in_batch_lane), ("long", in_long_lane)]
)
def test_a_workspace_does_not_wait_behind_anothers_backlog(launch, database_url, lane, sender):
    api = launch("serve", "--no-worker").client()
    other = new_workspace(api, "other")
    send = sender(api)
    backlog = [send() for _ in range(40)]
    late = sender(other)()
    assert query(database_url, "SELECT DISTINCT lane FROM jobs") == [(lane,)]
    launch("worker", **ONE_SLOT)
    (started,) = starts(other, [late])
    # The short lane's threads start 16 tickets together, so some may slip past as they do.
    assert sum(start < started for start in starts(api, backlog)) <= (15 if lane == "short" else 2)


def test_a_ticket_that_comes_late_passes_those_that_a_worker_has_fetched(launch, database_url):
    server = launch("serve", **ONE_SLOT)
    api = server.client()
    other = new_workspace(api, "other")
    api.run(PREVALENCE, small())
    server.freeze_fits()
    api.running(api.submit(PREVALENCE, small()))
    backlog = [api.submit(PREVALENCE, small()) for _ in range(10)]
    late = other.submit(PREVALENCE, small())
    schema = "" if database_url.startswith("sqlite") else "dbos."
    waiting = f"SELECT 1 FROM {schema}workflow_status WHERE status = 'ENQUEUED'"
    eventually(lambda: not query(database_url, waiting))
    time.sleep(0.5)
    server.thaw_fits()
    (started,) = starts(other, [late])
    assert sum(start < started for start in starts(api, backlog)) <= 1


def test_slots_go_to_the_lowest_turn():
    slots, served = Slots(1), []

    def wait_for(turn):
        slots.take(turn)
        served.append(turn)
        slots.release()

    slots.take(0)
    threads = [threading.Thread(target=wait_for, args=[turn]) for turn in (7, 3, 5)]
    for thread in threads:
        thread.start()
    eventually(lambda: len(slots._waiting) == 3)
    assert not slots.take_if_free()
    slots.release()
    for thread in threads:
        thread.join()
    assert served == [3, 5, 7]


def test_a_slow_batch_gives_way_between_its_jobs(launch):
    server = launch("serve", **ONE_SLOT)
    api = server.client()
    other = new_workspace(api, "other")
    api.run(PREVALENCE, small())
    server.freeze_fits()
    backlog = submit_batch(api, 200)
    api.running(backlog[0])
    late = submit_batch(other, 2)
    time.sleep(1)
    server.thaw_fits()
    ended = other.ended(late[0])["finished_at"]
    # The rest of the ticket that was slow.
    assert all(api.ended(job_id)["finished_at"] > ended for job_id in backlog[1:50])
    assert {api.ended(job_id)["status"] for job_id in backlog[::10]} == {"succeeded"}


def test_a_starved_job_stays_in_the_short_lane(launch):
    server = launch("serve", **ONE_SLOT)
    api = server.client()
    api.running(api.submit(LOGLINEAR, ENDLESS))
    api.run(PREVALENCE, small())
    server.freeze_fits()
    starved = api.running(api.submit(PREVALENCE, small(60)))["id"]
    time.sleep(2.6)
    server.thaw_fits()
    assert estimate(api.ended(starved)) == pytest.approx(expected(60))
    assert "job_requeued" not in server.output


def test_a_job_that_only_looked_short_leaves_the_short_lane(launch, database_url):
    api = launch("serve", "--no-worker").client()
    endless = [api.submit(LOGLINEAR, ENDLESS) for _ in range(2)]
    schema = "" if database_url.startswith("sqlite") else "dbos."
    query(database_url, f"DELETE FROM {schema}workflow_status")
    query(database_url, "UPDATE jobs SET lane = 'short', ticket = NULL")
    worker = launch("worker", **ONE_SLOT)
    # One runs on in the free long slot, and the other waits for that.
    worker.says("job_requeued")
    assert estimate(api.job(PREVALENCE, small())) == pytest.approx(expected())
    assert sorted(api.read(job_id)["status"] for job_id in endless) == ["queued", "running"]


def occupy_a_new_child(server, threads, call):
    """Start `call` on a frozen child. Every other child must be busy already."""
    call()
    server.freeze_fits()
    stuck = threads.submit(call)
    time.sleep(0.5)
    return stuck


def test_slow_uploads_and_feed_analyses_hold_up_nothing_else(launch):
    server = launch("serve", **ONE_SLOT)
    api = server.client()
    other = new_workspace(api, "other")
    mapping = {"platform": "qualtrics", "columns": {"answer": {"field": "Q1"}}}
    feed = api.post("/v1/feeds", json=mapping).json()
    platform = Client(api.url, feed["token"])

    def analyse():
        return api.post(PREVALENCE, json=of_rows({"dataset_id": feed["id"]}))

    with ThreadPoolExecutor(40) as threads:
        try:
            slow = [occupy_a_new_child(server, threads, lambda: api.upload(CSV))]
            slow += [threads.submit(api.upload, CSV) for _ in range(20)]
            slow.append(
                occupy_a_new_child(server, threads, lambda: api.get(f"/v1/datasets/{feed['id']}"))
            )
            slow += [threads.submit(analyse) for _ in range(10)]
            time.sleep(0.5)

            platform.post(feed["push_path"], json={"ResponseId": 0, "Q1": 1}).raise_for_status()
            assert api.delete(f"/v1/jobs/{api.job(PREVALENCE, small())['id']}").status_code == 204
            dataset = other.upload(CSV)
            job = other.job(PREVALENCE, of_rows({"dataset_id": dataset["id"]}))
            assert other.get(f"/v1/jobs/{job['id']}/report").status_code == 200
            assert not any(each.done() for each in slow)
        finally:
            server.thaw_fits()
    assert [each.result().status_code for each in slow[-10:]] == [202] * 10


def test_a_batch_on_a_wide_table_folds_its_names_once(api, monkeypatch):
    columns = ["answer", *(f"q{n}" for n in range(4999))]
    dataset = api.upload((",".join(columns) + "\n" + ",".join("1" * 5000) + "\n").encode())
    request = of_rows({"dataset_id": dataset["id"]}, response="ANSWER")
    jobs = {"jobs": [{"kind": "prevalence", "request": request}] * 200}
    assert api.post("/v1/batches", json=jobs, headers=WAIT).status_code == 200

    folded = []
    monkeypatch.setattr(names, "_folded", lambda name: folded.append(name) or name.casefold())
    wide = names.Names(columns)
    for _ in range(100):
        needed_by(Input("/data", Data(dataset_id="any"), {"/response": "ANSWER"}), [wide])
    assert len(folded) < 2 * len(columns)

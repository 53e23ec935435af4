import re

import pytest

from tests.requests import (
    CSV,
    ENDLESS,
    LOGLINEAR,
    PREVALENCE,
    example,
    impute,
    of_rows,
    problem,
    small,
)
from tests.servers import KEY, Client, command, everything_stored, query

FEED = {"platform": "kobo", "columns": {"answer": {"field": "q"}}}
OPEN = {"/healthz", "/readyz"}


def routes(api):
    """Every method and path that the service documents."""
    paths = api.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


def veilstat(api, *arguments):
    done = command(api.server.database_url, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("key", [None, "wrong"])
def test_every_route_needs_a_key(api, key):
    stranger = Client(api.url, key)
    for method, path in routes(api):
        answer = stranger.request(method, path)
        if path in OPEN:
            assert answer.status_code == 200
        else:
            problem(answer, 401, "unauthorized")
            assert answer.headers["www-authenticate"] == "Bearer"


def test_another_workspaces_ids_answer_404_on_every_route(api):
    veilstat(api, "workspaces", "create", "rivals")
    rival = Client(api.url, veilstat(api, "keys", "create", "--workspace", "rivals").strip())
    feed = api.post("/v1/feeds", json=FEED).json()
    ids = [impute(api)["id"], api.upload(CSV)["id"], feed["id"]]
    body = example("pooled_analysis")
    with_ids = [(method, path) for method, path in routes(api) if "{" in path]
    assert len(with_ids) >= 12

    for method, path in with_ids:
        for id_ in ids:
            answer = rival.request(method, path.format(id=id_, name="release.csv"), json=body)
            # A push takes no key, not even its own workspace's.
            problem(answer, 401 if path.endswith("/responses") else 404)
    problem(rival.post(PREVALENCE, json=of_rows({"dataset_id": ids[1]})), 404)
    assert rival.get("/v1/jobs").json()["items"] == rival.get("/v1/datasets").json()["items"] == []

    assert api.get(f"/v1/jobs/{ids[0]}/files/release.csv").status_code == 200
    assert api.get(f"/v1/datasets/{ids[1]}").status_code == 200
    assert Client(api.url, feed["token"]).post(feed["push_path"], json={"_uuid": 1}).is_success
    key = {"Idempotency-Key": "same"}
    assert rival.submit(PREVALENCE, small(), headers=key) != api.submit(
        PREVALENCE, small(), headers=key
    )


def test_keys_and_workspaces_are_made_listed_revoked_and_erased(api):
    url = api.server.database_url
    veilstat(api, "workspaces", "create", "panel")
    first, second = (
        Client(
            api.url, veilstat(api, "keys", "create", "--workspace", "panel", "--label", n).strip()
        )
        for n in ("first", "second")
    )
    assert first.get("/v1/workspace").json()["name"] == "panel"
    feed = first.post("/v1/feeds", json=FEED).json()
    stored = b"".join(everything_stored(url).values())
    assert not any(secret.encode() in stored for secret in (KEY, first.key, feed["token"]))

    listed = veilstat(api, "keys", "list")
    veilstat(api, "keys", "revoke", re.search(r"(key_\w+) +panel +first", listed)[1])
    assert [client.get("/v1/jobs").status_code for client in (first, second)] == [401, 200]

    veilstat(api, "workspaces", "revoke", "panel")
    problem(second.get("/v1/jobs"), 401)
    problem(Client(api.url, feed["token"]).post(feed["push_path"], json={"_uuid": 1}), 401)
    assert re.search(r"panel +\S+Z +\S+Z", veilstat(api, "workspaces", "list"))
    kept = "SELECT id FROM datasets WHERE id = :id"
    assert query(url, kept, id=feed["id"])
    veilstat(api, "workspaces", "revoke", "panel", "--erase")
    assert not query(url, kept, id=feed["id"])

    refused = command(url, "keys", "create", "--workspace", "panel")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "veilstat workspaces list" in refused.stderr


def test_the_first_start_shows_a_key_once_and_a_configured_key_can_be_rotated(launch):
    first = launch("serve", "--no-worker", api_key="")
    made = first.says(r"VEILSTAT_API_KEY=(\S+)")[1]
    assert first.client(made).get("/v1/jobs").status_code == 200
    later = launch("serve", "--no-worker", api_key="one")
    assert later.client("one").get("/v1/jobs").status_code == 200
    assert "VEILSTAT_API_KEY=" not in later.output
    last = launch("serve", "--no-worker", api_key="two")
    statuses = [last.client(key).get("/v1/jobs").status_code for key in (made, "one", "two")]
    assert statuses == [200, 401, 200]


def test_limits_on_unfinished_jobs_and_stored_bytes(launch):
    api = launch("serve", "--no-worker", max_unfinished_jobs=2, max_stored_mb=1).client()
    first, _ = (api.submit(LOGLINEAR, ENDLESS) for _ in range(2))
    refused = api.post(PREVALENCE, json=small())
    problem(refused, 429, "too_many_jobs")
    assert refused.headers["retry-after"]
    api.post(f"/v1/jobs/{first}/cancel")
    api.submit(PREVALENCE, small())

    noise = ("x\n" + "".join(f"{(n * 0.6180339887) ** 0.5}\n" for n in range(70_000))).encode()
    uploads = [api.post("/v1/datasets", content=noise) for _ in range(3)]
    problem(uploads[-1], 413, "storage_full")
    workspace = api.get("/v1/workspace").json()
    assert 300_000 < workspace["stored_bytes"] <= workspace["max_stored_bytes"] == 1_000_000
    api.delete(uploads[0].headers["location"])
    api.upload(noise)


def test_the_rate_limit_answers_429_to_keys_and_503_to_platforms(launch):
    api = launch("serve", "--no-worker", requests_per_second=0.01).client()
    feed = api.post("/v1/feeds", json=FEED).json()
    problem(api.get("/v1/jobs"), 429, "rate_limited")
    platform = Client(api.url, feed["token"])
    assert platform.post(feed["push_path"], json={"_uuid": 1}).status_code == 200
    problem(platform.post(feed["push_path"], json={"_uuid": 2}), 503, "overloaded")

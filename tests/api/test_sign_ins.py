"""Tokens, the codes that are traded for them, and the link on a terminal."""

import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta

import pytest
import sqlalchemy as sa

from tests.requests import problem
from tests.servers import KEY, Client, environment, everything_stored, new_workspace
from veilstat.store import keys, sign_ins
from veilstat.store.database import Database
from veilstat.store.ids import digest, now
from veilstat.store.schema import sign_ins as table

PATH = "/v1/sign-ins"


@pytest.fixture
def database(api):
    with closing(Database(api.server.database_url)) as database:
        yield database


def signed_in(api):
    answer = api.post(PATH)
    assert answer.status_code == 201, answer.text
    return Client(api.url, answer.json()["token"])


def trade(url, code):
    return Client(url, None).post(PATH, json={"code": code})


def expiry(database, secret):
    return database.row(sa.select(table.c.expires_at).filter_by(digest=digest(secret)))[0]


def expire(database, secret):
    with database.write() as connection:
        connection.execute(table.update().filter_by(digest=digest(secret)).values(expires_at=now()))


def test_a_token_opens_its_workspace_until_it_is_signed_out(api):
    own = new_workspace(api, "signing in")
    browser, other = signed_in(own), signed_in(own)
    assert browser.get("/v1/workspace").json()["name"] == "signing in"
    problem(browser.post(PATH), 401)
    problem(trade(api.url, browser.key), 401)
    problem(own.delete(f"{PATH}/current"), 404, "not_signed_in")
    assert browser.delete(f"{PATH}/current").status_code == 204
    problem(browser.get("/v1/jobs"), 401)
    assert other.get("/v1/jobs").status_code == own.get("/v1/jobs").status_code == 200


def test_a_token_ends_after_twelve_hours_or_with_its_key(api, database):
    ends = datetime.fromisoformat(api.post(PATH, json={}).json()["expires_at"])
    assert timedelta(hours=11.9) < ends - now() <= timedelta(hours=12)
    own = new_workspace(api, "revoked after signing in")
    expired, revoked = signed_in(own), signed_in(own)
    expire(database, expired.key)
    problem(expired.get("/v1/jobs"), 401)
    code = sign_ins.create_code(database, own.key)
    keys.revoke_key(database, keys.list_keys(database)[-1].id)
    for answer in (revoked.get("/v1/jobs"), own.post(PATH), trade(api.url, code)):
        problem(answer, 401)
    assert sign_ins.create_code(database, own.key) is None


def test_a_code_works_once_for_ten_minutes_and_is_no_key(api, database):
    code, late = sign_ins.create_code(database, KEY), sign_ins.create_code(database, None)
    assert timedelta(minutes=9) < expiry(database, code) - now() <= timedelta(minutes=10)
    problem(Client(api.url, code).get("/v1/jobs"), 401)
    problem(Client(api.url, code).post(PATH), 401)
    expire(database, late)
    problem(trade(api.url, late), 401)
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: trade(api.url, code), range(6)))
    assert sorted(answer.status_code for answer in answers) == [201] + [401] * 5
    token = next(answer for answer in answers if answer.is_success).json()["token"]
    assert Client(api.url, token).get("/v1/workspace").json()["name"] == "default"

    unused = sign_ins.create_code(database, KEY)
    kept = api.server.output.encode() + b"".join(
        everything_stored(api.server.database_url).values()
    )
    assert [secret for secret in (code, token, unused) if secret.encode() in kept] == []


def test_bad_bodies_are_refused(api):
    stranger = Client(api.url, None)
    problem(stranger.post(PATH), 401)
    problem(stranger.post(PATH, json={"code": 1}), 422)
    problem(stranger.post(PATH, content=b"x" * 2000), 413)


def test_the_link_is_printed_on_a_terminal_and_nowhere_else(api, database_url):
    assert "#code=" not in api.server.output
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "veilstat_api", "serve", "--port", "0", "--no-worker"]
    server = subprocess.Popen(
        arguments, env=environment(database_url), stdout=theirs, stderr=subprocess.PIPE, text=True
    )
    os.close(theirs)
    with open(ours) as terminal:  # noqa: PTH123
        try:
            links = (re.match(r"(http://\S+)/#code=(\S+)", line) for line in terminal)
            url, code = next(filter(None, links)).groups()
            assert trade(url, code).status_code == 201
        finally:
            server.terminate()
            log = server.communicate()[1]
    assert "sign-ins" in log
    assert code not in log
    assert KEY not in code

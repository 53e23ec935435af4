"""Limits on a request's head, on the time to send it, and on the memory of bodies."""

import http.client
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import httpx
import pytest

from tests.requests import CSV, PREVALENCE, problem, small
from tests.servers import KEY, Client, eventually, new_workspace, serve

MIB = 2**20


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('bounds') / 'veilstat.db'}"
    with closing(serve(url, "--no-worker", request_timeout_seconds=2, body_memory_mb=4)) as server:
        yield server.client()


def connect(api, sending=b""):
    connection = socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=60)
    with suppress(ConnectionError):
        connection.sendall(sending)
    return connection


def upload_head(length, key=KEY):
    head = f"Host: a\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n\r\n"
    return f"POST /v1/datasets HTTP/1.1\r\n{head}".encode()


def answer_on(connection):
    answer = http.client.HTTPResponse(connection)
    answer.begin()
    return answer.status, json.loads(answer.read()).get("code")


def drip_until_closed(connection, most=600):
    """Whether it was closed before `most` bytes, at ten a second."""
    try:
        for _ in range(most):
            connection.sendall(b"a")
            time.sleep(0.1)
    except ConnectionError:
        return True
    return False


def test_a_head_is_limited_to_64_kib(strict):
    assert strict.get("/healthz", headers={"X-Long": "a" * 60_000}).status_code == 200
    problem(strict.get("/healthz", headers={"X-Long": "a" * 66_000}), 431, "head_too_large")


@pytest.mark.parametrize(
    "start",
    [
        b"GET /healthz HTTP/1.1\r\nX-Long: ",
        b"GET /",
        b"POST /v1/datasets HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Trailer: ",
    ],
)
def test_an_endless_head_is_not_read(strict, start):
    with connect(strict, start) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"a" * 40 * MIB)


def test_connections_that_send_no_whole_request_are_closed(strict):
    starts = [b"GET /healthz HTTP/1.1\r\nX-Slow: ", upload_head(MIB, key="wrong")]
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        silent = stack.enter_context(connect(strict))
        dripping = [stack.enter_context(connect(strict, start)) for start in starts]
        assert list(threads.map(drip_until_closed, dripping)) == [True, True]
        assert silent.recv(1) == b""


def test_a_body_that_stalls_or_trickles_is_refused(strict):
    start = upload_head(MIB) + b"a" * (MIB // 2)
    with connect(strict, start) as stalled, connect(strict, start) as trickling:
        assert drip_until_closed(trickling)
        assert answer_on(stalled) == (408, "request_timeout")


def test_a_steady_body_and_a_waiting_caller_may_take_longer(strict):
    def steadily():
        yield b"answer\n"
        for _ in range(15):
            yield b"1\n" * 20_000
            time.sleep(0.2)

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(
            strict.post, PREVALENCE, json=small(), headers={"Prefer": "wait=3"}
        )
        assert strict.upload(steadily())["rows"] == 300_000
    assert waiting.result().status_code == 202


def test_a_workspace_holds_at_most_half_of_the_memory_for_bodies(strict):
    other, large = new_workspace(strict, "other"), b"answer\n" + b"1\n" * 400_000
    other.upload(CSV)
    with ThreadPoolExecutor() as threads:
        with connect(strict, upload_head(2 * MIB)) as holder:
            time.sleep(0.3)
            refused = threads.submit(strict.post, "/v1/datasets", content=large)
            beside = [threads.submit(other.upload, large), threads.submit(strict.upload, CSV)]
            while not refused.done():
                holder.sendall(b"a" * 4000)
                time.sleep(0.1)
        problem(refused.result(), 503, "overloaded")
        assert [each.result()["rows"] for each in beside] == [400_000, 150]
    # One body may pass the limit by itself.
    assert strict.upload(large + b"1\n" * 2 * MIB)["rows"] > 2 * MIB


@pytest.mark.parametrize(
    "sending",
    [b"", b"GET /static-offline-docs/swagger-ui-bundle.js HTTP/1.1\r\n\r\n" * 4],
    ids=["silent", "deaf"],
)
def test_connections_that_do_nothing_make_way_for_callers(tmp_path, sending):
    files = ["prlimit", "--nofile=256:256"]
    url = f"sqlite:///{tmp_path}/veilstat.db"
    with ExitStack() as stack:
        server = serve(url, "--no-worker", under=files, request_timeout_seconds=3600)
        api = stack.enter_context(closing(server)).client()
        api.get("/healthz")
        for _ in range(300):
            stack.enter_context(connect(api, sending))

        def is_answered():
            with suppress(httpx.TransportError):
                return Client(api.url).upload(CSV)["rows"] == 150

        eventually(is_answered)

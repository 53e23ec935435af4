import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from tests.requests import ENDLESS, LOGLINEAR, PREVALENCE, pointers, small
from tests.servers import WAIT, eventually, new_workspace
from veilstat.errors import InputError
from veilstat.jobs.callbacks import check_callback
from veilstat.jobs.delivery import post
from veilstat.settings import Settings

ALLOWED = {"callback_internal_hosts": "127.0.0.1", "callback_retry_seconds": 0.01}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.calls.append((self.path, dict(self.headers), body))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.status = [], 204
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def settled(api, job_id):
    return eventually(lambda: (state := api.read(job_id)["callback"]) != "pending" and state)


def test_a_callback_is_signed_holds_no_result_and_tells_of_a_cancel_too(launch, receiver):
    api = launch("serve", **ALLOWED).client()
    verifier = Webhook(api.get("/v1/workspace").json()["callback_secret"])
    done = api.submit(PREVALENCE, small() | {"callback_url": receiver.url})
    assert settled(api, done) == "delivered"
    stopped = api.submit(LOGLINEAR, ENDLESS | {"callback_url": receiver.url})
    api.post(f"/v1/jobs/{stopped}/cancel")
    assert settled(api, stopped) == "delivered"
    events = [verifier.verify(body, headers) for _, headers, body in receiver.calls]
    assert [event["data"] for event in events] == [
        {"id": done, "kind": "prevalence", "status": "succeeded"},
        {"id": stopped, "kind": "loglinear", "status": "cancelled"},
    ]
    assert set(events[0]) == {"type", "timestamp", "data"}


def test_a_callback_follows_no_redirect_and_is_retried_across_a_crash(launch, receiver):
    receiver.status = 307
    first = launch("serve", **ALLOWED | {"callback_retry_seconds": 0.5}, worker_timeout_seconds=2)
    job_id = first.client().submit(PREVALENCE, small() | {"callback_url": receiver.url})
    first.says("http_307")
    first.kill()
    receiver.status = 200
    assert settled(launch("serve", **ALLOWED).client(), job_id) == "delivered"
    assert len(receiver.calls) >= 2
    assert {(path, headers["webhook-id"]) for path, headers, _ in receiver.calls} == {
        ("/hook", job_id)
    }


def test_an_internal_address_is_refused_at_submission_and_again_at_delivery(api, launch, receiver):
    request = small() | {"callback_url": receiver.url}
    assert pointers(api.post(PREVALENCE, json=request)) == ["/callback_url"]
    # As with a name that resolves to an internal address, this gets past the submission.
    lenient = launch("serve", "--no-worker", **ALLOWED).client()
    launch("worker")
    assert settled(lenient, lenient.submit(PREVALENCE, request)) == "failed"
    assert receiver.calls == []


@pytest.mark.parametrize(
    "host",
    [
        "localhost",
        "127.8.0.1",
        "10.1.2.3",
        "172.16.0.9",
        "192.168.1.1",
        "169.254.7.7",
        "0.0.0.0",
        "100.64.0.1",
        "[::1]",
        "[fd00::1]",
        "[fe80::1]",
        "[::ffff:10.0.0.1]",
    ],
)
def test_the_rule_for_addresses_without_connecting(host):
    url = f"https://{host}/hook"
    with pytest.raises(InputError, match="internal"):
        check_callback(url, Settings(database_url="unused"))
    allowed = Settings(database_url="unused", callback_internal_hosts=f"a, {host.strip('[]')}")
    check_callback(url, allowed)


def test_a_receiver_that_hangs_holds_up_no_other_workspace(launch, receiver):
    api = launch("serve", **ALLOWED).client()
    other = new_workspace(api, "other")
    with socket.create_server(("127.0.0.1", 0), backlog=100) as silent:
        request = small() | {"callback_url": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        batch = {"jobs": [{"kind": "prevalence", "request": request}] * 200}
        assert api.post("/v1/batches", json=batch, headers=WAIT).status_code == 200
        job_id = other.submit(PREVALENCE, small() | {"callback_url": receiver.url})
        assert settled(other, job_id) == "delivered"


def test_a_receiver_that_is_gone_is_not_tried_again(launch, receiver):
    receiver.status = 410
    api = launch("serve", **ALLOWED).client()
    job_id = api.submit(PREVALENCE, small() | {"callback_url": receiver.url})
    assert (settled(api, job_id), len(receiver.calls)) == ("failed", 1)


def test_an_answer_that_trickles_in_is_cut_off():
    sent = []

    def trickle(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            for _ in range(1000):
                sent.append(connection.send(b"H"))
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        receiver = threading.Thread(target=trickle, args=[listener])
        receiver.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert post(url, "{}", {}, seconds=0.6, may_be_internal=True) != "delivered"
        receiver.join()
    assert len(sent) < 1000

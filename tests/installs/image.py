"""The Dockerfile, built and run by buildah. `make test-image` runs this, and CI does not."""

import json
import shutil
import socket
import ssl
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.requests import LOGLINEAR, example
from tests.servers import KEY, Client, eventually
from tests.shared import ROOT

BASE = "docker.io/library/python:3.11-slim"


@pytest.fixture
def buildah(tmp_path):
    """Its command, with images of its own, in a store that needs nothing of the kernel."""
    store = ["--root", tmp_path / "images", "--runroot", tmp_path / "run"]
    yield ["buildah", *store, "--storage-driver", "vfs"]
    shutil.rmtree(tmp_path)


def output(*arguments):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def make_base(buildah, root):
    """Debian 12 has Python 3.11 too, and stands in for the image from the registry."""
    output("debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", root)
    # So that pip trusts whatever this machine does.
    shutil.copyfile(ssl.get_default_verify_paths().cafile, root / "etc/trusted.pem")
    container = output(*buildah, "from", "scratch")
    output(*buildah, "add", container, root, "/")
    variables = ["--env", "PATH=/usr/sbin:/usr/bin", "--env", "PIP_CERT=/etc/trusted.pem"]
    output(*buildah, "config", *variables, container)
    output(*buildah, "commit", "--rm", container, BASE)


def test_the_image_builds_and_serves_as_its_user(buildah, tmp_path):
    make_base(buildah, tmp_path / "base")
    options = ["--isolation", "chroot", "--pull-never", "--format", "docker"]
    output(*buildah, "build", *options, "--tag", "veilstat", ROOT)
    config = json.loads(output(*buildah, "inspect", "veilstat"))["Docker"]["config"]
    container = output(*buildah, "from", "--pull-never", "veilstat")
    inside = [
        *buildah,
        "run",
        "--isolation",
        "chroot",
        "--env",
        f"VEILSTAT_API_KEY={KEY}",
        container,
    ]
    assert output(*inside, "id", "-u") == "10001"

    # A chroot shares this machine's network, so the server stays on a free loopback port.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])

    def here(words):
        return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", port) for word in words]

    check = [*inside, *here(config["Healthcheck"]["Test"][1:])]
    with psutil.Popen([*inside, *here(config["Entrypoint"] + config["Cmd"])]) as server:
        try:
            eventually(lambda: subprocess.run(check, capture_output=True).returncode == 0)
            result = Client(f"http://127.0.0.1:{port}").run(LOGLINEAR, example("loglinear"))
            # The first question's prevalence in table 4 of de Hoop's thesis, for 2002.
            assert result["prevalence"][0]["estimate"] == pytest.approx(0.0367, abs=1e-4)
        finally:
            for process in server.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.terminate()

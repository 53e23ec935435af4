"""Each documented way to install veilstat, done for real from the last commit."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import pytest
import yaml

from tests.manual import run_script, scripts
from tests.requests import LOGLINEAR, example
from tests.servers import Client, Cluster, eventually
from tests.shared import ROOT, program
from veilstat.settings import Settings

# The first question's prevalence in table 4 of de Hoop's thesis, for 2002.
PREVALENCE = pytest.approx(0.0367, abs=1e-4)
WELCOME = pytest.approx((0.28 - 0.1667) / 0.75)


@pytest.fixture
def clone(tmp_path):
    """Without symbolic links, as on Windows."""
    git = ["git", "clone", "--quiet", "--config", "core.symlinks=false"]
    subprocess.run([*git, ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


@pytest.fixture
def newcomer(tmp_path):
    """An environment with no setting of ours, and a data folder of its own."""
    ours = ("VEILSTAT_", "PYTHONPATH", "MAKE")
    others = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return others | {"XDG_DATA_HOME": str(tmp_path / "data")}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


@contextmanager
def started(arguments, folder, environment):
    """Runs a server, and gives what it prints up to the end of its curl."""
    with subprocess.Popen(
        arguments, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            printed = ""
            while not printed.endswith("}}'\n"):
                line = process.stdout.readline()
                assert line, printed
                printed += line
            yield printed
        finally:
            process.terminate()


def paste(printed):
    curl = printed[printed.index("curl -s") :]
    job = json.loads(subprocess.run(curl, shell=True, capture_output=True, check=True).stdout)
    return job["result"]["prevalence"][0]["estimate"]


def test_make_run_prints_a_curl_that_works_at_every_start(clone, newcomer):
    for _ in range(2):
        with started(["make", "run", "PORT=0"], clone, newcomer) as printed:
            assert paste(printed) == WELCOME
    for name in ("examples", "demo"):
        folder = clone.parent / name
        subprocess.run([clone / ".venv/bin/veilstat", name, folder], env=newcomer, check=True)
        assert list(folder.rglob("imputation.json"))
    status = subprocess.run(["git", "status", "--short"], cwd=clone, capture_output=True)
    assert status.stdout == b""


def test_an_installed_veilstat_runs_the_manual_with_no_clone(clone, newcomer, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs, folder = tmp_path / "venv/bin", tmp_path / "work"
    pip, veilstat = [programs / "pip", "--quiet"], programs / "veilstat"
    # pip makes this same wheel when it installs from a git URL.
    from_git = f"git+{clone.as_uri()}"
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, from_git], check=True)
    (wheel,) = tmp_path.glob("veilstat-*.whl")
    subprocess.run([*pip, "install", "-c", clone / "constraints.txt", wheel], check=True)
    shutil.rmtree(clone)
    folder.mkdir()
    subprocess.run([veilstat, "examples"], cwd=folder, env=newcomer, check=True)
    with started([veilstat, "serve", "--port", "0"], folder, newcomer) as printed:
        assert paste(printed) == WELCOME
        exported = dict(re.findall(r"(VEILSTAT_\w+)=(\S+)", printed))
        api = Client(exported["VEILSTAT_URL"], exported["VEILSTAT_API_KEY"])
        assert [api.get(path).status_code for path in ("/", "/docs", "/static/main.js")] == [
            200
        ] * 3
        for _, language, script in scripts("sh", "python"):
            run_script(language, script, folder, programs, newcomer | exported)


def compose_config(clone, **variables):
    return subprocess.run(
        [program("docker-compose"), "config"],
        cwd=clone,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("given", ["POSTGRES_PASSWORD", "VEILSTAT_API_KEY"])
def test_compose_has_no_default_password_or_key(given, clone):
    assert "to a long random text" in compose_config(clone, **{given: "secret"}).stderr


def test_composes_recipe_keeps_its_password_and_passes_on_every_setting(clone):
    manual = (clone / "docs/operating.md").read_text()
    recipe = re.search(r"^test -e \.env.*?(?=^docker compose)", manual, re.M | re.S)[0]
    subprocess.run(["sh", "-c", recipe], cwd=clone, check=True)
    names = {f"VEILSTAT_{name.upper()}" for name in Settings.model_fields}
    chosen = dict.fromkeys(names - {"VEILSTAT_DATABASE_URL", "VEILSTAT_API_KEY"}, "7")
    with (clone / ".env").open("a") as variables:
        variables.writelines(f"{name}={value}\n" for name, value in chosen.items())
    first = compose_config(clone).stdout
    subprocess.run(["sh", "-c", recipe], cwd=clone, check=True)
    assert compose_config(clone).stdout == first
    services = yaml.safe_load(first)["services"]
    for name in ("api", "worker"):
        assert chosen.items() <= services[name]["environment"].items()


def build_without_a_container(context, root):
    """Follow the Dockerfile with its /opt under `root`, and return its other instructions."""
    text = (context / "Dockerfile").read_text().replace("\\\n", "").replace("/opt", str(root))
    instructions, folder = {}, root
    for name, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        instructions[name] = rest
        if name == "WORKDIR":
            folder = root / rest
            folder.mkdir(parents=True)
        elif name == "COPY" and not rest.startswith("--from"):
            *sources, target = rest.split()
            subprocess.run(["cp", "-r", *sources, folder / target], cwd=context, check=True)
        elif name == "RUN":
            own = rest.replace("-o 10001", f"-o {os.getuid()}").replace("python3", sys.executable)
            subprocess.run(own, shell=True, cwd=folder, check=True)
    # The last stage has only what it copied.
    shutil.rmtree(folder)
    return instructions


def test_the_images_steps_and_each_services_command_work_outside_a_container(clone, tmp_path):
    config = compose_config(clone, POSTGRES_PASSWORD="p", VEILSTAT_API_KEY="k")
    services = yaml.safe_load(config.stdout)["services"]
    image = build_without_a_container(clone, tmp_path / "opt")
    assert image["USER"] not in ("0", "root")
    variables = dict(pair.split("=") for pair in shlex.split(os.path.expandvars(image["ENV"])))
    ports = {"0.0.0.0": "127.0.0.1", "8000": free_port(), "9000": free_port()}

    def here(words):
        return [re.sub("|".join(ports), lambda found: ports[found[0]], word) for word in words]

    def healthy(check):
        return subprocess.run(here(check), env=variables, capture_output=True).returncode == 0

    with ExitStack() as stack:
        database = {"VEILSTAT_DATABASE_URL": stack.enter_context(closing(Cluster())).new_database()}

        def start(name):
            service = services[name]
            arguments = here(json.loads(image["ENTRYPOINT"]) + service["command"])
            process = subprocess.Popen(arguments, env=variables | service["environment"] | database)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        assert start("migrate").wait(120) == 0
        processes = [start("api"), start("worker")]
        eventually(lambda: healthy(json.loads(image["HEALTHCHECK"].partition("CMD ")[2])))
        eventually(lambda: healthy(services["worker"]["healthcheck"]["test"][1:]))
        result = Client(f"http://127.0.0.1:{ports['8000']}", "k").run(
            LOGLINEAR, example("loglinear")
        )
        assert result["prevalence"][0]["estimate"] == PREVALENCE
        for process in processes:
            process.terminate()
            assert process.wait(60) == 0

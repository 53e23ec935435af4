"""`veilstat run` and `veilstat demo`, here and against a server."""

import json
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.reports.cases import CASES, FORCED, HOSTILE, performed
from tests.requests import example
from tests.servers import KEY, eventually
from tests.shared import ROOT
from veilstat import dataset
from veilstat.analyses.registry import KINDS
from veilstat_api.cli import invoke

COMMAND = [sys.executable, "-m", "veilstat_api"]
LONG_JOB = example("simulation") | {"surveys": 20_000, "terms": None}
IMPUTATION = {
    "main": {"dataset_id": "../examples/main-survey.csv"},
    "validation": {"dataset_id": "../examples/validation-survey.csv"},
    "count": "partners",
    "covariates": ["age"],
    "family": "negative_binomial",
    "nests": 2,
    "seed": 1,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "requests").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VEILSTAT_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def veilstat(monkeypatch, capsys):
    """Runs the command in this process. Gives its output, and fails with its error."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["veilstat", *arguments])
        with pytest.raises(SystemExit) as ended:
            invoke()
        if ended.value.code:
            raise RuntimeError(ended.value.code)
        return capsys.readouterr()

    return call


@pytest.fixture(params=["here", "on a server"])
def where(request):
    return ["--url", request.getfixturevalue("api").url] if request.param != "here" else []


def saved(body, name="request"):
    Path(f"requests/{name}.json").write_text(json.dumps(body))
    return f"requests/{name}.json"


def datasets(api):
    return {each["id"] for each in api.get("/v1/datasets", params={"limit": 500}).json()["items"]}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not KINDS[kind].parent])
def test_each_kind_gives_the_librarys_result(veilstat, where, kind):
    printed = veilstat("run", kind, saved(example(kind)), "--json", "-", *where).out
    assert json.loads(printed) == performed(kind)[1].result.model_dump(mode="json")


def test_it_prints_the_finding_and_a_table_and_writes_what_is_asked(veilstat, where):
    outputs = ["--json", "out/fit.json", "--report", "out/fit.html", "--tables", "out/tables"]
    outputs += ["--figures", "out/figures"]
    printed = veilstat("run", "loglinear", "examples/social-welfare-2002.json", *outputs, *where)
    first = json.loads(Path("out/fit.json").read_text())["prevalence"][0]
    row = ["A", *(f"{first[key]:.1%}" for key in ("estimate", "lower", "upper"))]
    assert row in [line.split()[:4] for line in printed.out.splitlines()]
    assert "Warning (lack_of_fit)" in printed.out
    assert "Wrote out/fit.html" in printed.err
    assert "<h2>Methods</h2>" in Path("out/fit.html").read_text()
    assert {"tables.xlsx", "profiles.csv"} <= {path.name for path in Path("out/tables").iterdir()}
    assert "<svg" in Path("out/figures/figure-1.svg").read_text()


def test_data_files_give_the_same_release_here_and_on_a_server(veilstat, api):
    run = "run", "imputation", saved(IMPUTATION)
    veilstat(*run, "--files", "here", "--row-key", "here.csv")
    veilstat(*run, "--files", "there", "--row-key", "there.csv", "--url", api.url)
    assert Path("here.csv").read_text() == Path("there.csv").read_text()
    assert Path("here.csv").read_text().startswith(".id,row\n")
    names = {each["name"] for each in api.get("/v1/datasets", params={"limit": 2}).json()["items"]}
    assert names == {"main-survey.csv", "validation-survey.csv"}
    assert {p.name for p in Path("there").iterdir()} == {
        "codebook.txt",
        "pool.R",
        "release.csv",
        "release.dta",
    }
    assert Path("here/release.csv").read_bytes() == Path("there/release.csv").read_bytes()
    # Block 0 and 2 × 5 copies of 800 rows.
    assert len(Path("here/release.csv").read_text().splitlines()) == 1 + 11 * 800


def test_a_pooled_analysis_takes_its_imputation_as_a_file_or_a_job(veilstat, api):
    run = ["run", "pooled_analysis", saved(example("pooled_analysis")), "--json", "-", "--parent"]
    here = veilstat(*run, saved(IMPUTATION, "parent")).out
    assert veilstat(*run, saved(IMPUTATION, "parent"), "--url", api.url).out == here
    job = api.get("/v1/jobs", params={"kind": "imputation"}).json()["items"][0]["id"]
    assert veilstat(*run, job, "--url", api.url).out == here


def test_files_are_read_as_the_options_say(veilstat, where):
    Path("requests/answers.csv").write_text("A survey;\nanswer;x\n" + "1;1\n0;2\n0;3\n" * 20)
    body = example("prevalence") | {"counts": None, "response": "answer"}
    body["data"] = {"dataset_id": "answers.csv"}
    options = ["--read", "header_row=2", "--read", "keep=answer", "--json", "-", *where]
    result = json.loads(veilstat("run", "prevalence", saved(body), *options).out)
    # (1/3 - 0.1667) / (1 - 2 × 0.1667)
    assert result["prevalence"][0]["estimate"] == pytest.approx(0.249975, abs=1e-5)


def test_a_table_never_replaces_the_data_file_of_the_same_name(veilstat):
    data = Path("requests/answers.csv")
    data.write_text(text := "answer\n" + "1\n0\n0\n" * 20)
    body = {"design": FORCED, "response": "answer", "data": {"dataset_id": data.name}}
    with pytest.raises(RuntimeError, match=r"answers\.csv is an input"):
        veilstat("run", "prevalence", saved(body), "--tables", "requests")
    assert data.read_text() == text


def test_what_a_reader_renamed_is_told(veilstat, where):
    Path("requests/twice.csv").write_text("answer,x,x\n" + "1,1,1\n0,2,2\n0,3,3\n" * 20)
    (note,) = dataset("requests/twice.csv").description.notes
    body = {"design": FORCED, "response": "answer", "data": {"dataset_id": "twice.csv"}}
    assert note.message in veilstat("run", "prevalence", saved(body), *where).err


def test_a_time_limit_holds_without_a_server(veilstat):
    with pytest.raises(RuntimeError, match="timeout"):
        veilstat("run", "simulation", saved(example("simulation") | {"timeout_seconds": 1e-6}))


def test_uploads_stay_only_for_a_job_that_succeeded(veilstat, api):
    before, remote = datasets(api), ["--url", api.url]
    with pytest.raises(RuntimeError, match="unknown_column"):
        veilstat("run", "imputation", saved(IMPUTATION | {"count": "absent"}), *remote)
    veilstat("run", "imputation", saved(IMPUTATION), "--erase", *remote)
    assert datasets(api) == before
    said = veilstat("run", "imputation", saved(IMPUTATION), *remote).err
    assert [dataset in said for dataset in datasets(api) - before] == [True, True]


@pytest.mark.parametrize(
    ("arguments", "body", "words"),
    [
        (["logit"], {}, "unknown_kind.*Use one of loglinear"),
        (["loglinear"], {"counts": {"00": 3}}, "/design: "),
        (["imputation"], IMPUTATION | {"main": {"dataset_id": "x.csv"}}, "no file requests/x.csv"),
        (["imputation"], IMPUTATION | {"count": "marital"}, "/count: "),
        (["pooled_analysis"], example("pooled_analysis"), "Give --parent"),
        (["pooled_analysis", "--parent", "x"], example("pooled_analysis"), "_not_found"),
        (["power", "--parent", "x"], example("power"), "Leave out --parent"),
        (["power", "--files", "x"], example("power"), "no files of its own"),
        (["power", "--json", "requests/request.json"], example("power"), "is an input"),
        (["power", "--report", "examples"], example("power"), "is a folder"),
        (["power", "--report", "requests/request.json/x"], example("power"), "file_error"),
        (["power", "--read", "decimal=dot"], example("power"), "--read decimal"),
    ],
)
def test_a_mistake_is_one_clear_line(veilstat, where, arguments, body, words):
    with pytest.raises(RuntimeError, match=words) as failure:
        veilstat("run", arguments[0], saved(body), *arguments[1:], *where)
    assert "\n" not in str(failure.value)


def test_so_is_a_file_or_a_server_that_is_not_there(veilstat, api, monkeypatch):
    run = ["run", "power", saved(example("power"))]
    with pytest.raises(RuntimeError, match=r"absent\.json: No such file"):
        veilstat("run", "power", "absent.json")
    with pytest.raises(RuntimeError, match="invalid_json"):
        veilstat("run", "power", "examples/main-survey.csv")
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        with pytest.raises(RuntimeError, match="server_unreachable"):
            veilstat(*run, "--url", f"http://127.0.0.1:{bound_but_deaf.getsockname()[1]}")
    for key, words in [("wrong", "Check VEILSTAT_API_KEY"), ("", "no_key")]:
        monkeypatch.setenv("VEILSTAT_API_KEY", key)
        with pytest.raises(RuntimeError, match=words):
            veilstat(*run, "--url", api.url)


def test_a_fault_of_ours_names_its_place_and_none_of_the_data(veilstat, monkeypatch):
    monkeypatch.setattr("veilstat.perform", lambda *given, **more: int("a respondent's answer"))
    with pytest.raises(RuntimeError, match=r"internal_error.*ValueError at .*\.py:\d+") as failure:
        veilstat("run", "power", saved(example("power")))
    assert "respondent" not in str(failure.value)


def test_labels_are_neither_markup_nor_escapes(veilstat):
    printed = veilstat("run", "loglinear", saved(CASES["hostile loglinear"][1])).out
    assert HOSTILE[2].replace("\x1b", " ") in printed
    assert "\x1b" not in printed


def test_ctrl_c_cancels_the_remote_job_after_a_progress_bar(api):
    terminal, inside = pty.openpty()
    arguments = [*COMMAND, "run", "simulation", saved(LONG_JOB), "--url", api.url]
    variables = os.environ | {"TERM": "xterm"}
    # A suite that was started in the background would pass on that it ignores Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        arguments, stdout=inside, stderr=inside, env=variables, preexec_fn=heed
    ) as process:
        os.close(inside)
        shown = b""
        running = {"kind": "simulation", "status": "running"}
        job = eventually(lambda: api.get("/v1/jobs", params=running).json()["items"])[0]["id"]
        while not any(b" %d%%" % share in shown for share in range(1, 100)):
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown += chunk
    os.close(terminal)
    assert process.returncode == 130
    assert f"Cancelled {job}".encode() in shown
    assert b"Traceback" not in shown
    assert api.read(job)["status"] == "cancelled"


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_names_every_kind_and_loads_nothing_heavy():
    text, modules = imported("run", "--help")
    assert all(kind in text for kind in KINDS)
    assert not modules & {"numpy", "veilstat", "fastapi", "requests"}


def test_a_small_run_loads_only_what_it_needs():
    _, modules = imported("run", "prevalence", saved(example("prevalence")))
    assert "numpy" in modules
    assert not modules & {"sqlalchemy", "fastapi", "requests", "jinja2", "pandas", "scipy.stats"}


def test_the_examples_are_written_and_a_changed_one_is_kept(veilstat):
    Path("mine").mkdir()
    Path("mine/imputation.json").write_text("{}")
    veilstat("examples", "mine")
    written, own = (
        {p.name: p.read_bytes() for p in Path(f).iterdir()} for f in ("mine", "examples")
    )
    assert written == own | {"imputation.json": b"{}"}


def test_the_demo_writes_both_reports_and_requests_that_run_again(veilstat):
    shutil.rmtree("examples")
    veilstat("demo")
    assert "1,760 respondents" in Path("veilstat-demo/loglinear.html").read_text()
    assert "A gap remains" not in Path("veilstat-demo/imputation.html").read_text()
    veilstat("run", "imputation", "veilstat-demo/imputation.json", "--report", "again.html")
    again, first = (
        re.sub("<time.*?</time>", "", Path(page).read_text())
        for page in ("again.html", "veilstat-demo/imputation.html")
    )
    assert again == first

    Path("veilstat-demo/loglinear.json").write_text(json.dumps(CASES["saturated"][1]))
    assert "2 questions" in veilstat("demo").out

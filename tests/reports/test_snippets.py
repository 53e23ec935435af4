"""A report's curl, Python and R repeat its analysis, and give away nothing."""

import csv
import html
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual import run_script
from tests.reports.cases import CASES, FORCED, counts, imputation, performed, respondents
from tests.servers import environment
from tests.shared import program
from veilstat.analyses.registry import KINDS
from veilstat.reports.literals import R_TO_JSON, R_VERBATIM, in_json, in_python, in_r, written
from veilstat.reports.origin import Origin
from veilstat.reports.shareable import DataFile, JsonFile, Shareable

AWKWARD = [
    'it\'s "$HOME" `id` $(id) \\(1) \\n',
    "</code></pre> & {id} %s",
    "Ünï 调查 \u202e\u00a0\x7f\t😀",
    "line\nJSON\nfunction",
]
SHOW = {
    "sh": "",
    "python": '\nopen("answers", "w").write(\'{"result": %s}\' % outcome.result.model_dump_json())',
    "r": '\nwriteLines(httr::content(httr::GET(paste0(url, "/v1/jobs/", job$id), headers), "text", '
    'encoding = "UTF-8"), "answers")',
}
LANGUAGES = list(SHOW)


def page_of(api, job):
    assert job["status"] == "succeeded", job["error"]
    return api.get(f"/v1/jobs/{job['id']}/report").text


def code_in(page, language):
    blocks = re.findall(r"<pre[^>]*><code>(.*?)</code></pre>", page, re.DOTALL)
    return html.unescape(blocks[LANGUAGES.index(language)])


def repeated(api, language, code, folder):
    """The result that the code gets, in a folder that holds its files."""
    variables = environment(api.server.database_url, url=api.url) | {"LC_ALL": "C.UTF-8"}
    script = f"{code}{SHOW[language]}\n"
    run_script(language, script, folder, Path(sys.executable).parent, variables)
    answers = (folder / "answers").read_text()
    job, end = None, 0
    while answers[end:].strip():
        job, end = json.JSONDecoder().raw_decode(answers, end)
    return job["result"]


def write_csv(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize("language", LANGUAGES)
def test_typed_counts_with_awkward_names_and_a_chosen_seed(api, language, tmp_path):
    body = {"design": FORCED, "counts": counts(4, 900), "questions": AWKWARD, "terms": []}
    job = api.job("/v1/rr/loglinear", body | {"bootstrap": 19})
    code = code_in(page_of(api, job), language)
    assert str(job["result"]["seed"]) in code
    assert repeated(api, language, code, tmp_path) == job["result"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_dataset_with_a_filter_that_is_kept_out(api, language, tmp_path):
    name, where = "it's $wave 1.csv", {"region": ["north", "west"]}
    write_csv(tmp_path / name, respondents()["columns"])
    (tmp_path / "data_where.json").write_text(json.dumps(where))
    upload = api.post("/v1/datasets", content=(tmp_path / name).read_bytes(), params={"name": name})
    data = {"dataset_id": upload.json()["id"], "where": where, "missing": [-99]}
    body = {"data": data, "response": "answer", "design": FORCED, "predictors": ["age"]}
    job = api.job("/v1/rr/regression", body)
    page = page_of(api, job)
    assert "north" not in page
    assert api.key not in page
    assert repeated(api, language, code_in(page, language), tmp_path) == job["result"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_imputation_of_inline_columns_and_an_analysis_of_it(api, language, tmp_path):
    body = imputation(by=None, seed=None)
    job = api.job("/v1/imputations", body)
    pooled = api.job(f"/v1/imputations/{job['id']}/analyses", {"outcome": "partners_corrected"})
    for survey in ("main", "validation"):
        write_csv(tmp_path / f"{survey}.csv", body[survey]["columns"])
    (tmp_path / "seed.json").write_text(seed := str(job["result"]["seed"]))
    page = page_of(api, job)
    first, second = code_in(page, language), code_in(page_of(api, pooled), language)
    assert seed not in page
    if language == "python":
        second = f"{first}\nimputation = outcome\n{second}"
    else:
        assert repeated(api, language, first, tmp_path)["groups"] == job["result"]["groups"]
    assert repeated(api, language, second, tmp_path) == pooled["result"]


def test_any_value_reads_back_in_each_language(tmp_path):
    value = {"empty": {}, "if": [], "one": [2**53 - 1], "x": [None, True, 0.1 + 0.2, 1e-300]}
    value |= {"texts": {text: text for text in AWKWARD}, "ascii": dict.fromkeys(AWKWARD[:2], 1)}
    assert json.loads(written(value, in_json)) == value
    assert eval(written(value, in_python)) == value
    script = f"{R_VERBATIM}\ncat(jsonlite::toJSON({written(value, in_r)}, {R_TO_JSON}))"
    (tmp_path / "x.R").write_text(script)
    variables = environment("") | {"LC_ALL": "C.UTF-8"}
    done = subprocess.check_output([program("Rscript"), tmp_path / "x.R"], env=variables)
    assert json.loads(done) == value


def restored(shown, given):
    if isinstance(shown, JsonFile):
        return given
    if isinstance(shown, list):
        return list(map(restored, shown, given))
    if not isinstance(shown, dict):
        return shown
    return {
        "columns" if isinstance(value, DataFile) else name: given["columns"]
        if isinstance(value, DataFile)
        else restored(value, given.get(name))
        for name, value in shown.items()
    }


@pytest.mark.parametrize("name", [*KINDS, "items", "cheaters", "amount", "outcome", "ordered"])
def test_what_is_shown_is_the_whole_request(name):
    (kind, body), (request, outcome) = CASES[name], performed(name)
    fields = restored(Shareable(request, outcome.result, Origin()).fields, body)
    again = KINDS[kind].request.model_validate(fields)
    assert again.model_dump(exclude={"seed"}) == request.model_dump(exclude={"seed"})


@pytest.mark.parametrize(
    ("coding", "is_shown"),
    [
        ({"missing": [-99, 9998, "Refused", {"min": 989}]}, True),
        ({"mapping": {"1": "yes", "Both the same": "no"}}, True),
        ({"where": {"region": ["south"]}}, True),
        ({"derive": {"arm": {"recode": "region", "mapping": {"A": "x", "DQ": "y"}}}}, True),
        ({"derive": {"town": {"recode": "region", "mapping": {"Tinyton": "yes"}}}}, False),
        ({"missing_by_column": {"income": [1234567]}}, False),
        ({"mapping_by_column": {"region": {"Tinyton": "north"}}}, False),
        ({"missing": ["ask my brother Ivan"]}, False),
    ],
)
def test_a_value_that_may_be_one_persons_is_kept_out(coding, is_shown):
    body = CASES["subgroups"][1]
    more = {"data": body["data"] | coding, "callback_url": "https://example.org/?token=1"}
    request = KINDS["prevalence"].request.model_validate(body | more)
    shared = Shareable(request, performed("subgroups")[1].result, Origin())
    assert [file.pointer for file in shared.json_files] == [
        f"/data/{n}" for n in coding if not is_shown
    ]
    assert "callback_url" not in shared.fields

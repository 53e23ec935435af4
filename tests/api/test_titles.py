"""Jobs' titles and datasets' names, and finding both by them."""

import pytest

from tests.requests import CSV, KUK, PREVALENCE, example, of_rows, pointers, small
from tests.servers import everything_stored, new_workspace
from veilstat.analyses.registry import KINDS, Kind
from veilstat.analyses.titles import title_of

TEXTS = ["100% sure", "100 sure", "a_b", "axb", "ÉTÉ Straße", "back\\slash/", "<b>x</b>"]
SEARCHES = {
    "0%": ["100% sure"],
    "_": ["a_b"],
    "été STRASSE": ["ÉTÉ Straße"],
    "e\u0301te\u0301": ["ÉTÉ Straße"],
    "\\": ["back\\slash/"],
    "h/": ["back\\slash/"],
    "SURE": ["100 sure", "100% sure"],
    "x\0y": [],
    "": TEXTS[::-1],
}


def found(api, path, field, search):
    """Over all pages of one item."""
    texts, more = [], {}
    while True:
        page = api.get(path, params={"search": search, "limit": 1} | more).raise_for_status().json()
        texts += [item[field] for item in page["items"]]
        if not page["next_cursor"]:
            return texts
        more = {"cursor": page["next_cursor"]}


def test_a_search_is_for_plain_text_in_any_case_within_the_workspace(api):
    own = new_workspace(api, "searching")
    api.submit(PREVALENCE, small() | {"title": "sure of another workspace"})
    api.upload(CSV, name="sure of another workspace")
    for text in TEXTS:
        own.submit(PREVALENCE, small() | {"title": text})
        own.upload(CSV, name=text)
    for search, texts in SEARCHES.items():
        assert found(own, "/v1/jobs", "title", search) == texts
        assert found(own, "/v1/datasets", "name", search) == texts


@pytest.mark.parametrize(
    ("kind", "fields", "title"),
    [
        ("prevalence", {}, "Prevalence: forced design, n = 2,435"),
        ("prevalence", {"title": " "}, "Prevalence: forced design, n = 2,435"),
        (
            "prevalence",
            {"response": list("abcdef"), "by": "sex"},
            "Prevalence: a, b, c, d and 2 more by sex",
        ),
        ("regression", {}, "Regression: answer on age, sex"),
        ("correlation", {}, "Correlation: cheated, year"),
        ("simulation", {}, "Simulation study: forced design, n = 1,500"),
        ("imputation", {"by": "sex"}, "Imputation: partners by sex"),
        ("pooled_analysis", {}, "Pooled analysis: partners_corrected on age"),
    ],
)
def test_a_title_says_what_the_request_is_about(kind, fields, title):
    assert title_of(KINDS[kind], example(kind) | fields) == title


def test_a_new_kind_gets_a_title_in_which_a_long_question_keeps_its_subject():
    question = "In the past twelve months, " + "and in all honesty, " * 20 + "did you steal?"
    title = title_of(Kind("new", "/new", "Novelty"), {"response": question, "design": KUK})
    assert title.startswith("Novelty: In the past")
    assert title.endswith("did you steal?")
    assert len(title) < 80


def test_a_datasets_name_is_in_the_title_until_it_is_erased(api):
    name = "Wave-of-the-erased.csv"
    dataset = api.post("/v1/datasets", files={"file": (name, CSV)}).json()
    assert dataset["name"] == api.get(f"/v1/datasets/{dataset['id']}").json()["name"] == name
    data = {"dataset_id": dataset["id"], "missing": ["a-respondents-value"]}
    job = api.job(PREVALENCE, of_rows(data))
    assert job["title"] == f"Prevalence: answer, in {name}"
    assert api.job(PREVALENCE, of_rows(data, title="Mine\0"))["title"] == "Mine "
    assert found(api, "/v1/jobs", "id", "answer, in wave-OF-the-erased") == [job["id"]]

    api.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    assert api.read(job["id"])["title"] == "Prevalence: answer"
    assert b"of-the-erased" not in b"".join(everything_stored(api.server.database_url).values())


def test_a_name_is_given_or_the_files_or_null(api):
    def name(**options):
        return api.post("/v1/datasets", **options).raise_for_status().json()["name"]

    file = {"file": ("enquête.csv", CSV)}
    assert name(content=CSV) is None
    assert name(files=file, data={"name": ""}) == "enquête.csv"
    assert name(files=file, data={"name": "Wave 1"}) == "Wave 1"
    assert name(files=file, params={"name": "Wave 2"}) == "Wave 2"
    assert pointers(api.post("/v1/datasets", content=CSV, params={"name": "x" * 256})) == ["name"]

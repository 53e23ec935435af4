import pytest

from tests.requests import CSV, PREVALENCE, estimate, expected, of_rows, pointers, problem
from tests.servers import query

TWO_COLUMNS = CSV.replace(b"\n", b",7\n").replace(b"answer,7", b"answer,age")


def test_a_dataset_is_uploaded_listed_read_used_and_deleted(api):
    answer = api.post("/v1/datasets", content=CSV)
    dataset = answer.json()
    assert (answer.status_code, dataset["rows"]) == (201, 150)
    assert api.get(answer.headers["location"]).json() == dataset
    newest = api.get("/v1/datasets", params={"limit": 1}).json()["items"][0]
    assert (newest["id"], newest["rows"], newest["column_names"]) == (
        dataset["id"],
        150,
        ["answer"],
    )
    job = api.job(PREVALENCE, of_rows({"dataset_id": dataset["id"]}))
    assert estimate(job) == pytest.approx(expected())

    assert api.delete(answer.headers["location"]).status_code == 204
    problem(api.get(answer.headers["location"]), 404, "dataset_not_found")
    assert api.read(job["id"]) == job
    again = api.post(PREVALENCE, json=of_rows({"dataset_id": dataset["id"]}))
    assert pointers(again, 404) == ["/data/dataset_id"]


@pytest.mark.parametrize("where", ["params", "data"])
def test_a_form_takes_the_file_and_options(api, where):
    files = {"file": ("survey.csv", TWO_COLUMNS)}
    dataset = api.post("/v1/datasets", files=files, **{where: {"keep": "age"}}).json()
    assert [column["name"] for column in dataset["columns"]] == ["age"]


def test_a_forms_file_needs_no_file_name(api):
    content = "Größe\n".encode("cp1252") + b"1\n" * 600_000
    dataset = api.post("/v1/datasets", files={"file": (None, content)}).json()
    assert (dataset["rows"], dataset["columns"][0]["name"]) == (600_000, "Größe")


def test_bad_uploads(api):
    problem(api.post("/v1/datasets", files={"a": CSV, "b": CSV}), 422, "no_file")
    cut = b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + CSV
    form = {"content-type": "multipart/form-data; boundary=x"}
    problem(api.post("/v1/datasets", content=cut, headers=form), 400)
    assert pointers(api.post("/v1/datasets", content=CSV, params={"kept": "a"})) == ["kept"]
    problem(api.post("/v1/datasets", files={"name": (None, "x")}), 422, "no_file")
    broken = {"content-type": "multipart/form-data; boundary=x"}
    problem(api.post("/v1/datasets", content=b"nonsense", headers=broken), 400)


def test_a_misspelt_column_of_a_dataset_is_refused_at_submission(api):
    request = of_rows({"dataset_id": api.upload(CSV)["id"]}, response="anser")
    assert '"answer"' in problem(api.post(PREVALENCE, json=request), 422)["remedy"]


def test_a_job_loads_only_the_columns_that_it_uses(api):
    dataset_id = api.upload(TWO_COLUMNS)["id"]
    sql = "DELETE FROM dataset_columns WHERE dataset_id = :id AND position = 1"
    query(api.server.database_url, sql, id=dataset_id)
    job = api.job(PREVALENCE, of_rows({"dataset_id": dataset_id}))
    assert estimate(job) == pytest.approx(expected())


def test_queued_and_running_jobs_fail_when_their_dataset_is_deleted(launch):
    api = launch("serve", short_fits=1).client()
    dataset_id = api.upload(CSV)["id"]
    (fit,) = api.server.freeze_fits()
    running = api.running(api.submit(PREVALENCE, of_rows({"dataset_id": dataset_id})))["id"]
    queued = api.submit(PREVALENCE, of_rows({"dataset_id": dataset_id}))
    api.delete(f"/v1/datasets/{dataset_id}")
    for job_id in (running, queued):
        job = api.read(job_id)
        assert (job["status"], job["error"]["code"]) == ("failed", "dataset_deleted")
    api.server.says("job_released")
    assert not fit.is_running()

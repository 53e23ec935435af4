"""A client that openapi-python-client generates from the service's document works."""

import io
import subprocess
import sys
from importlib import import_module

import pytest

from tests.requests import CSV, of_rows
from tests.servers import KEY


@pytest.fixture
def generated(api, tmp_path, monkeypatch):
    """Imports a module of the client by its name."""
    (tmp_path / "openapi.json").write_bytes(api.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    # It needs an older typer than veilstat does.
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install = [tmp_path / "venv/bin/pip", "install", "--quiet", "openapi-python-client==0.29.1"]
    subprocess.run(install, check=True)
    generate = [tmp_path / "venv/bin/openapi-python-client", "generate", "--fail-on-warning"]
    options = ["--path=openapi.json", "--config=config.json", "--meta=none", "--output-path=made"]
    subprocess.run([*generate, *options], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name: import_module(f"made.{name}")


def test_it_uploads_fits_and_downloads(api, generated):
    client = generated("client").AuthenticatedClient(api.url, KEY, httpx_args={"trust_env": False})
    models, file = generated("models"), generated("types").File
    for body in (file(io.BytesIO(CSV)), models.UploadDatasetFilesBody(file(io.BytesIO(CSV)))):
        dataset = generated("api.datasets.upload_dataset").sync(client=client, body=body)
        assert dataset.rows == 150

    # Its own defaults are sent too.
    given = models.RegressionRequest.from_dict(of_rows({"dataset_id": dataset.id}, predictors=[]))
    request = models.RegressionRequest(data=given.data, response="answer", design=given.design)
    job = generated("api.analyses.regression").sync(client=client, body=request, prefer="wait=60")
    assert (request.random_intercept, job.status) == (False, "succeeded")

    for listed in generated("api.jobs.list_files").sync(job.id, client=client).items[:2]:
        download = generated("api.jobs.download_file").sync(job.id, listed.name, client=client)
        assert len(download.payload.read()) > 10

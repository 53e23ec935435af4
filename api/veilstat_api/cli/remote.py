"""Running an analysis on a server."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import requests
from pydantic import ValidationError

from veilstat.analyses.parsing import follow
from veilstat.errors import InputError, InvalidFieldsError, UnavailableError, VeilstatError
from veilstat.reports.origin import DatasetOrigin, Origin
from veilstat_api.cli.local import Finished
from veilstat_api.cli.request_files import RequestFile, no_such_data
from veilstat_api.cli.terminal import progress_bar, remark, remark_on
from veilstat_schemas.datasets import TableDescription
from veilstat_schemas.problems import Problem

# To connect, and between two bytes of an answer. A server may read a large upload for minutes.
_TIMEOUTS = (10, 600)
_CHUNK_BYTES = 2**20


class Server:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        key = os.environ.get("VEILSTAT_API_KEY", "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise InputError("no_key", "--url needs a key.", "Put it in VEILSTAT_API_KEY.")
        self._url, self._options = url.rstrip("/"), options
        self._session = requests.Session()
        # As `auth` it cannot be replaced by an entry in ~/.netrc.
        self._session.auth = lambda request: _with_key(request, key)
        self._uploads: dict[Path, str] = {}
        self._needed: set[str] = set()
        """The uploads behind a job that succeeded, or that may still be running."""

    def run(self, job: RequestFile, parent: RequestFile | str | None) -> Finished:
        parent_id = self._finish(parent, "")["id"] if isinstance(parent, RequestFile) else parent
        ended = self._finish(job, parent_id or "")
        paths = job.data_paths()
        return Finished(
            job.kind.result.model_validate(ended["result"]),
            Origin(
                datetime.fromisoformat(ended["finished_at"]),
                {name: _origin_of(paths[at]) for at, name in job.request.datasets().items()},
                ended["id"],
                parent_id,
            ),
            lambda: self._files(ended["id"]),
            lambda name: self._download(f"/v1/jobs/{ended['id']}/files/{name}"),
        )

    def tidy(self, erase: bool) -> None:
        """Erase the uploads that no job needs, or all of them, and name those that stay."""
        for path, dataset in self._uploads.items():
            if erase or dataset not in self._needed:
                with suppress(VeilstatError):
                    self._call("DELETE", f"/v1/datasets/{dataset}")
                    continue
            remark(f"{path} stays on the server, as {dataset}")

    def _finish(self, job: RequestFile, parent_id: str) -> Any:
        with progress_bar(job.kind.title) as show:
            path = job.kind.path.format(id=quote(parent_id, safe=""))
            state = self._json("POST", path, json=self._with_uploads(job))
            address, needed_before = f"/v1/jobs/{state['id']}", set(self._needed)
            self._needed.update(self._uploads.values())
            try:
                while not state["finished_at"]:
                    state = self._json("GET", address, headers={"Prefer": "wait=0.5"})
                    show(state["progress"])
            except KeyboardInterrupt:
                self._call("POST", f"{address}/cancel")
                self._needed = needed_before
                remark(f"Cancelled {state['id']}")
                raise
        if state["status"] == "succeeded":
            remark(f"{job.kind.title}: {self._url}/?job={state['id']}")
            return state
        self._needed = needed_before
        if state["error"]:
            raise _error_of(Problem.model_validate(state["error"]))
        raise VeilstatError("cancelled", "The job was cancelled on the server.", "Run it again.")

    def _with_uploads(self, job: RequestFile) -> Any:
        """The request, with each data file's path replaced by the id of its upload."""
        document, paths = deepcopy(job.document), job.data_paths()
        for pointer, path in paths.items():
            if not path.is_file() and not path.name.startswith("ds_"):
                raise no_such_data(pointer, path)
        for pointer, path in paths.items():
            if path.is_file():
                follow(document, pointer)["dataset_id"] = self._upload(path)
        return document

    def _upload(self, path: Path) -> str:
        if path not in self._uploads:
            with path.open("rb") as file:
                # A file's name need not be UTF-8.
                name = os.fsencode(path.name).decode(errors="replace")
                options = {"name": name, **self._options}
                dataset = self._json("POST", "/v1/datasets", data=file, params=options)
            self._uploads[path] = dataset["id"]
            remark_on(path, TableDescription.model_validate(dataset))
        return self._uploads[path]

    def _files(self, job_id: str) -> dict[str, Iterator[bytes]]:
        address = f"/v1/jobs/{job_id}/files"
        names = [each["name"] for each in self._json("GET", address)["items"] if not each["table"]]
        # A name from a server must not lead out of the folder that it is written to.
        return {Path(name).name: self._download(f"{address}/{name}") for name in names}

    def _download(self, path: str) -> Iterator[bytes]:
        with self._call("GET", path, stream=True) as answer, self._failures():
            yield from answer.iter_content(_CHUNK_BYTES)

    def _json(self, method: str, path: str, **options: Any) -> Any:
        with self._failures():
            return self._call(method, path, **options).json()

    def _call(self, method: str, path: str, **options: Any) -> requests.Response:
        with self._failures():
            # A redirect would send the respondents' data on to an address that nobody named.
            answer = self._session.request(
                method, self._url + path, timeout=_TIMEOUTS, allow_redirects=False, **options
            )
        if answer.status_code < 300:
            return answer
        try:
            raise _error_of(Problem.model_validate_json(answer.content))
        except ValidationError:
            raise self._unreachable(f"it answered {answer.status_code}") from None

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except requests.RequestException as error:
            raise self._unreachable(type(error).__name__) from None

    def _unreachable(self, cause: str) -> VeilstatError:
        return UnavailableError(
            "server_unreachable",
            f"No veilstat server answers at {self._url} ({cause}).",
            "Check that it runs, and that --url is its address, with http:// or https://.",
        )


def _origin_of(path: Path) -> DatasetOrigin:
    return DatasetOrigin(path.name) if path.is_file() else DatasetOrigin(is_stored=True)


def _with_key(request: requests.PreparedRequest, key: str) -> requests.PreparedRequest:
    request.headers["Authorization"] = f"Bearer {key}"
    return request


def _error_of(problem: Problem) -> VeilstatError:
    if problem.errors:
        return InvalidFieldsError(problem.errors)
    remedy = "Check VEILSTAT_API_KEY." if problem.status == 401 else problem.remedy
    return VeilstatError(problem.code, problem.detail, remedy)

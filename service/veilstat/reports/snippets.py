"""A report's request as curl, Python and R."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from veilstat.analyses.registry import Kind, kind_of
from veilstat.reports.literals import (
    R_TO_JSON,
    R_VERBATIM,
    Bracketed,
    Code,
    in_json,
    in_python,
    in_r,
    written,
)
from veilstat.reports.origin import Origin
from veilstat.reports.shareable import DataFile, JsonFile, Shareable
from veilstat.reports.wording import listed, named, sentences
from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult

_PARENT = "IMPUTATION_ID"
_KEY = '-H "Authorization: Bearer $VEILSTAT_API_KEY"'
_R_OPENING = """\
url <- Sys.getenv("VEILSTAT_URL")
headers <- httr::add_headers(
  Authorization = paste("Bearer", Sys.getenv("VEILSTAT_API_KEY")), Prefer = "wait=60")
read <- function(answer) {
  found <- jsonlite::fromJSON(httr::content(answer, "text", encoding = "UTF-8"))
  problem <- if (httr::http_error(answer)) found else found[["error"]]
  if (!is.null(problem)) stop(problem$detail, " ", problem$remedy)
  found
}
post <- function(path, body) read(httr::POST(paste0(url, path), headers, body = body))
"""
_R_CLOSING = """\
body <- jsonlite::toJSON(
  request, {options})
job <- post({path}, body)
while (is.null(job$finished_at)) job <- read(httr::GET(paste0(url, "/v1/jobs/", job$id), headers))
print(job$result)"""


@dataclass(frozen=True)
class Snippet:
    language: str
    note: str
    """What it needs."""
    code: str


def snippets(
    request: AnalysisRequest[Any], result: AnalysisResult, origin: Origin
) -> list[Snippet]:
    kind, shared = kind_of(request), Shareable(request, result, origin)
    path = kind.path.format(id=origin.parent_id) if origin.parent_id else kind.path
    uploads = [each for each in shared.data_files if each.dataset_id is None]
    of_server = sentences(
        "Set `VEILSTAT_URL` and `VEILSTAT_API_KEY` to the server’s address and your key.",
        "{id}" in path and f"Set `{_PARENT}` to the id of the imputation’s job.",
        _files_needed(uploads, shared),
    )
    of_python = sentences(
        "It needs no server.",
        kind.parent and "`imputation` is the outcome of the imputation’s own code.",
        _files_needed(shared.data_files, shared),
    )
    late = "A job that takes over a minute answers with the id under which its result will be."
    return [
        Snippet("curl", f"{of_server} {late}", _curl(path, shared, uploads)),
        Snippet("Python", of_python, _python(kind, shared)),
        Snippet("R", f"It needs httr and jsonlite. {of_server}", _r(path, shared, uploads)),
    ]


def _files_needed(data: list[DataFile], shared: Shareable) -> str:
    names = listed((named(each.name) for each in data), len(data))
    return sentences(
        bool(data) and f"It reads your data from {names}, with the default options.",
        *(
            f"Put the value of `{each.pointer}` in `{each.name}` ({each.reason})."
            for each in shared.json_files
        ),
    )


def _filled(
    value: Any, data: Callable[[DataFile], dict[str, Any]], json: Callable[[JsonFile], Code]
) -> Any:
    """With each file replaced by the code that reads it."""
    if isinstance(value, dict):
        fields = {key: _filled(each, data, json) for key, each in value.items()}
        if isinstance(fields.get("dataset_id"), DataFile):
            return data(fields.pop("dataset_id")) | fields
        return fields
    if isinstance(value, list):
        return [_filled(each, data, json) for each in value]
    return json(value) if isinstance(value, JsonFile) else value


def _curl(path: str, shared: Shareable, uploads: list[DataFile]) -> str:
    ids = {file: f"dataset{number}" for number, file in enumerate(uploads, 1)}
    parts = {file: file.name.removesuffix(".json") for file in shared.json_files}
    fields = _filled(
        shared.fields,
        lambda file: {"dataset_id": file.dataset_id or Code(f"${ids[file]}")},
        lambda file: Code(f"${parts[file]}[0]"),
    )
    lines = [
        f'{name}=$(curl -sS --fail-with-body "$VEILSTAT_URL/v1/datasets" \\\n'
        f"  {_KEY} --data-binary {shlex.quote('@' + file.name)} | jq -r .id)"
        for file, name in ids.items()
    ]
    address = path.format(id=f"${_PARENT}")
    post = (
        f'curl -sS --fail-with-body "$VEILSTAT_URL{address}" \\\n  {_KEY} \\\n'
        "  -H 'Prefer: wait=60' -H 'Content-Type: application/json' -d @-"
    )
    # The quoted delimiter stops all expansion, and no line of JSON can be that bare word.
    body = f"{written(fields, in_json)}\nJSON"
    given = [f'--arg {name} "${name}"' for name in ids.values()]
    given += [f"--slurpfile {name} {file.name}" for file, name in parts.items()]
    if not given:
        return f"{post} <<'JSON'\n{body}"
    return "\n".join([*lines, f"jq -n {' '.join(given)} -f /dev/stdin <<'JSON' |", body, post])


def _python(kind: Kind, shared: Shareable) -> str:
    fields = _filled(
        shared.fields,
        lambda file: {"table": file.name},
        lambda file: Code(f'json.loads(Path("{file.name}").read_bytes())'),
    )
    for source in ("data", "main", "validation"):
        if isinstance(fields.get(source), dict) and list(fields[source]) == ["table"]:
            fields[source] = fields[source]["table"]
    if kind.parent:
        fields["parent"] = Code("imputation")
    arguments = [("", kind.name), *((f"{name}=", value) for name, value in fields.items())]
    call = written(Bracketed("outcome = veilstat.analyse(", arguments, ")"), in_python)
    imports = "import json\nfrom pathlib import Path\n\n" if shared.json_files else ""
    return f"{imports}import veilstat\n\n{call}\nprint(outcome)"


def _r(path: str, shared: Shareable, uploads: list[DataFile]) -> str:
    ids = {file: f"dataset{number}" for number, file in enumerate(uploads, 1)}
    fields = _filled(
        shared.fields,
        lambda file: {"dataset_id": file.dataset_id or Code(f"{ids[file]}$id")},
        lambda file: Code(f'verbatim(readLines("{file.name}", warn = FALSE, encoding = "UTF-8"))'),
    )
    lines = [
        f'{name} <- post("/v1/datasets", httr::upload_file({in_r(file.name)}, "text/plain"))'
        for file, name in ids.items()
    ]
    address = f'"{path}"'
    if "{id}" in path:
        address = f'sprintf("{path.format(id="%s")}", Sys.getenv("{_PARENT}"))'
    request = written(fields, in_r, prefix="request <- ")
    if "verbatim(" in request:
        lines.append(R_VERBATIM)
    closing = _R_CLOSING.format(path=address, options=R_TO_JSON)
    return "\n".join([_R_OPENING, *lines, request, closing])

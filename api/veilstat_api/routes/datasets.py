"""Uploading, describing and erasing respondent data."""

import json

from fastapi import APIRouter, Request, Response
from starlette.datastructures import ImmutableMultiDict

from veilstat.analyses.parsing import validate
from veilstat.errors import InputError
from veilstat.jobs.uploads import snapshot_feed, store_file
from veilstat.store import datasets
from veilstat.store.database import Row
from veilstat.tables.limits import MAX_BYTES
from veilstat.tables.upload import Upload
from veilstat_api.auth import Authenticated
from veilstat_api.bodies import Body, PageSize, Part, Search, answer, is_multipart
from veilstat_api.openapi import BINARY, gives, query_parameters
from veilstat_api.problems import in_parameters
from veilstat_api.threads import reading
from veilstat_schemas.datasets import MAX_NAME, Dataset, UploadOptions
from veilstat_schemas.feeds import DatasetPage, DatasetSummary, FeedMapping

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])

_FORM = {"schema": {"type": "object", "properties": {"file": BINARY["schema"]}}}
_UPLOAD = {
    "parameters": query_parameters(UploadOptions),
    "requestBody": {
        "required": True,
        "content": {"multipart/form-data": _FORM, "application/octet-stream": BINARY},
    },
}


@router.post(
    "", status_code=201, openapi_extra=_UPLOAD, responses={201: gives(Dataset, "What was read.")}
)
async def upload_dataset(request: Request, caller: Authenticated) -> Response:
    """Store a CSV, TSV, xlsx, .sav, .dta or JSON file, sent as the body or as a form's file."""
    fields = request.query_params.multi_items()
    options = _options(fields)
    await reading(caller.database.check_room)
    with Body(request, MAX_BYTES, "Export only the columns that the analysis needs.") as body:
        if is_multipart(request):
            upload, file_name, more_fields = _split_form(await body.parts())
            options = _options(fields + more_fields)
        else:
            upload, file_name = Upload(await body.whole()), ""
        name = (options.name or "").strip() or file_name.strip()[:MAX_NAME]
        given = caller.service, caller.workspace, name, upload, options
        dataset = await caller.run("upload", store_file, *given)
    return answer(dataset, 201, f"/v1/datasets/{dataset.id}")


@router.get("", responses={200: gives(DatasetPage, "A page of datasets and feeds.")})
def list_datasets(
    caller: Authenticated, search: Search = "", cursor: str | None = None, limit: PageSize = 50
) -> Response:
    rows, next_cursor = datasets.list_datasets(
        caller.database, caller.workspace, search, cursor, limit
    )
    return answer(DatasetPage(items=[_summary(row) for row in rows], next_cursor=next_cursor))


@router.get("/{id}", responses={200: gives(Dataset, "What it holds. Never its rows.")})
async def read_dataset(id: str, caller: Authenticated) -> Response:
    row = await reading(datasets.read_dataset, caller.database, caller.workspace, id)
    if row.mapping:
        mapping = FeedMapping.model_validate_json(row.mapping)
        packed, _ = await caller.run("errand", snapshot_feed, caller.service, row.id, mapping)
        description = dict(packed.description) | {"platform": mapping.platform}
    else:
        description = json.loads(row.description)
    return answer(Dataset(id=row.id, name=row.name, created_at=row.created_at, **description))


@router.delete("/{id}", status_code=204)
async def delete_dataset(id: str, caller: Authenticated) -> None:
    """Erase a dataset or a feed, with all row-level files made from it. Aggregate results stay.

    A job that still needs it fails with `dataset_deleted`.
    """
    await caller.run("erasure", datasets.delete_dataset, caller.database, caller.workspace, id)


def _split_form(parts: list[Part]) -> tuple[Upload, str, list[tuple[str, str]]]:
    """The file, its name, which some clients leave out, and the other fields."""
    files = [part for part in parts if part.file_name is not None or part.name == "file"]
    if len(files) != 1:
        remedy = "Send one, in the field `file`, as `curl -F file=@survey.csv` does."
        raise InputError("no_file", "The form holds no file, or several.", remedy, "file")
    fields = [(p.name, p.content.decode(errors="replace")) for p in parts if p is not files[0]]
    return Upload(files[0].content), files[0].file_name or "", fields


def _options(fields: list[tuple[str, str]]) -> UploadOptions:
    given = ImmutableMultiDict(fields)
    try:
        return validate(UploadOptions, dict(given) | {"keep": given.getlist("keep")})
    except InputError as error:
        raise in_parameters(error) from None


def _summary(row: Row) -> DatasetSummary:
    if row.mapping:
        rows, names = row.pushed_rows, list(json.loads(row.mapping)["columns"])
    else:
        description = json.loads(row.description)
        rows, names = description["rows"], [column["name"] for column in description["columns"]]
    return DatasetSummary(
        id=row.id,
        name=row.name,
        created_at=row.created_at,
        is_feed=bool(row.mapping),
        rows=rows,
        column_names=names,
    )

"""An example of each analysis, and the files that they read."""

from functools import cache

from fastapi import APIRouter, Response

from veilstat.analyses.registry import KINDS, Kind
from veilstat.errors import NotFoundError
from veilstat_api.auth import Authenticated
from veilstat_api.bodies import answer
from veilstat_api.examples import FOLDER, WITH_DATASET
from veilstat_api.openapi import BINARY, gives
from veilstat_schemas.examples import Example, ExampleList

router = APIRouter(prefix="/v1/examples", tags=["Examples"])


@router.get("", responses={200: gives(ExampleList, "The examples.")})
def list_examples(caller: Authenticated) -> Response:
    return answer(ExampleList(items=[_example(kind) for kind in KINDS.values()]))


@router.get(
    "/{name}",
    response_class=Response,
    responses={200: {"description": "The file.", "content": {"text/csv": BINARY}}},
)
def download_example(name: str, caller: Authenticated) -> Response:
    if not any(name in _example(KINDS[kind]).files for kind in WITH_DATASET):
        remedy = "GET /v1/examples lists the files."
        raise NotFoundError("file_not_found", "No example reads a file of this name.", remedy)
    return Response((FOLDER / name).read_bytes(), media_type="text/csv")


@cache
def _example(kind: Kind) -> Example:
    request = WITH_DATASET.get(kind.name) or kind.request.model_json_schema()["examples"][0]
    files = kind.request.model_validate(request).datasets().values()
    return Example(kind=kind.name, request=request, files=sorted(set(files)))

"""The OpenAPI document.

Routes parse their own bodies and send stored JSON, so they only name their schemas here. Those are
built when the document is first asked for, which keeps them out of start-up.
"""

import json
import re
from functools import cache
from typing import Any, Literal

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel, create_model
from pydantic.json_schema import models_json_schema
from starlette.routing import Route

from veilstat.analyses.registry import KINDS, Kind
from veilstat_api.examples import WITH_DATASET, examples_of
from veilstat_api.problems import MEDIA_TYPE
from veilstat_schemas.jobs import JobSummary
from veilstat_schemas.problems import Problem

_named: list[type[BaseModel]] = []

BINARY = {"schema": {"type": "string", "format": "binary"}}


def schema_of(model: type[BaseModel]) -> dict[str, str]:
    if model not in _named:
        _named.append(model)
    return {"$ref": f"named:{_named.index(model)}"}


def takes(model: type[BaseModel], required: bool = True) -> dict[str, Any]:
    """A route's `openapi_extra`, for its JSON body."""
    content = {"application/json": {"schema": schema_of(model)}}
    return {"requestBody": {"required": required, "content": content}}


def query_parameters(model: type[BaseModel]) -> list[dict[str, Any]]:
    """The fields of a flat model, for a route's `openapi_extra`."""
    return [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in model.model_json_schema()["properties"].items()
    ]


def gives(
    model: type[BaseModel] | list[type[BaseModel]],
    description: str,
    media_type: str = "application/json",
) -> dict[str, Any]:
    """An entry in a route's `responses`."""
    schema = {"oneOf": list(map(schema_of, model))} if isinstance(model, list) else schema_of(model)
    return {"description": description, "content": {media_type: {"schema": schema}}}


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": gives(Problem, "Refused. The problem names the cause and the remedy.", MEDIA_TYPE),
    503: gives(Problem, "Not now. Try again.", MEDIA_TYPE),
}


@cache
def job_model(kind: Kind) -> type[BaseModel]:
    """A job with the request and the result of one kind."""
    name = kind.request.__name__.replace("Request", "Job")
    fields: dict[str, Any] = {
        "kind": Literal[kind.name],
        "request": kind.request,
        "result": kind.result | None,
    }
    return create_model(
        name,
        __base__=JobSummary,
        __doc__=f"{kind.title}: the job.",
        # Pydantic would search the whole stack for the source that this class does not have.
        __cls_kwargs__={"use_attribute_docstrings": False},
        **fields,
    )


def describe_lazily(app: FastAPI) -> None:
    routes_alone = app.openapi

    @cache
    def document() -> dict[str, Any]:
        references, schemas = models_json_schema(
            [(model, "validation") for model in _named], ref_template="#/components/schemas/{model}"
        )
        paths = [references[model, "validation"]["$ref"] for model in _named]
        text = json.dumps(routes_alone())
        whole: dict[str, Any] = json.loads(re.sub(r"named:(\d+)", lambda n: paths[int(n[1])], text))
        whole["components"]["schemas"] = schemas["$defs"]
        for kind in WITH_DATASET:
            own = schemas["$defs"][KINDS[kind].request.__name__]["examples"][0]
            body = whole["paths"][KINDS[kind].path]["post"]["requestBody"]
            body["content"]["application/json"]["examples"] = examples_of(kind, own)
        return whole

    app.openapi = document  # type: ignore[method-assign]
    # A plain function runs in a thread, where FastAPI's own route would hold up all requests.
    app.router.routes.insert(0, Route("/openapi.json", lambda request: JSONResponse(document())))

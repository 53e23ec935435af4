"""The one place where exceptions become answers."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from veilstat.analyses.parsing import invalid_fields
from veilstat.errors import InputError, InvalidFieldsError, VeilstatError
from veilstat.logs import log
from veilstat.store.outages import OUTAGES, outage

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


def problem_response(error: VeilstatError, headers: Any = None) -> Response:
    headers = headers or _HEADERS.get(error.status)
    return Response(error.problem().model_dump_json(), error.status, headers, MEDIA_TYPE)


def in_parameters(error: InputError) -> InputError:
    """Parameters go by their bare names, where a body's fields have pointers."""
    return InvalidFieldsError(
        [f.model_copy(update={"pointer": f.pointer.split("/")[1]}) for f in error.fields()]
    )


def answer_with_problems(app: FastAPI) -> None:
    for kind in (VeilstatError, RequestValidationError, HTTPException, ClientDisconnect, *OUTAGES):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, VeilstatError):
        return problem_response(error)
    if isinstance(error, RequestValidationError):
        # Bodies are parsed elsewhere, so these are parameters.
        names = {fault["loc"][1]: fault for fault in error.errors()}
        faults = [fault | {"loc": [name]} for name, fault in names.items()]
        return problem_response(in_parameters(invalid_fields(faults, names)))
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        refusal = VeilstatError(
            status.name.lower(), f"{error.detail.removesuffix('.')}.", "See /docs for the calls."
        )
        refusal.status = status.value
        return problem_response(refusal, error.headers)
    if isinstance(error, ClientDisconnect):
        return problem_response(
            VeilstatError("incomplete", "The body broke off.", "Send it again.")
        )
    unavailable = outage(error)
    log.warning(unavailable.code, exception=type(error).__name__)
    return problem_response(unavailable)

"""Showing a design back."""

from fastapi import APIRouter, Request, Response

from veilstat.analyses.design_description import describe
from veilstat.analyses.parsing import read_json, validate
from veilstat_api.auth import Authenticated
from veilstat_api.bodies import Body, answer
from veilstat_api.openapi import gives, takes
from veilstat_schemas.design_description import DesignDescription, DesignToDescribe

router = APIRouter(prefix="/v1/designs", tags=["Designs"])

_MAX_BYTES = 200_000


@router.post(
    "/description",
    openapi_extra=takes(DesignToDescribe),
    responses={200: gives(DesignDescription, "The design as it is understood.")},
)
async def describe_design(request: Request, caller: Authenticated) -> Response:
    """The chance of each answer under a design, and the names that its `counts` take."""
    with Body(request, _MAX_BYTES, "Send the design alone.") as body:
        return await caller.run("write", _described, await body.whole())


def _described(body: bytes) -> Response:
    return answer(describe(validate(DesignToDescribe, read_json(body))))

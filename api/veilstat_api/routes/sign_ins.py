"""Signing in and out."""

from fastapi import APIRouter, Request, Response

from veilstat.analyses.parsing import read_json, validate
from veilstat.errors import NotFoundError, UnauthorizedError
from veilstat.store import sign_ins
from veilstat_api.auth import Authenticated, Bearer, Caller
from veilstat_api.bodies import Body, answer
from veilstat_api.openapi import gives, takes
from veilstat_schemas.sign_ins import SignIn, SignInRequest

router = APIRouter(prefix="/v1/sign-ins", tags=["Service"])

_MAX_BYTES = 1024


@router.post(
    "",
    status_code=201,
    openapi_extra=takes(SignInRequest, required=False),
    responses={201: gives(SignIn, "Signed in.")},
)
async def sign_in(request: Request, bearer: Bearer) -> Response:
    """Trade a one-time code, or a key, for a token that opens the workspace for 12 hours."""
    # All who sign in have one share of the threads, apart from any workspace's.
    caller = Caller.of(request, "")
    with Body(request, _MAX_BYTES, "Send only the code.") as body:
        code = validate(SignInRequest, read_json(await body.whole() or b"{}")).code
    if code is not None:
        signed = await caller.run("write", sign_ins.sign_in_with_code, caller.database, code)
        detail = "This sign-in link was used already, or is more than ten minutes old."
        remedy = "Sign in with a key, or start `veilstat serve` again for a new link."
    else:
        key = bearer.credentials if bearer else ""
        signed = await caller.run("write", sign_ins.sign_in_with_key, caller.database, key)
        detail = "The key is unknown or revoked." if key else "Signing in needs a code or a key."
        remedy = "Send a key, not a token. An operator makes one with `veilstat keys create`."
    if signed is None:
        raise UnauthorizedError("unauthorized", detail, remedy)
    response = answer(signed, 201, f"{router.prefix}/current")
    response.headers["Cache-Control"] = "no-store"
    return response


@router.delete("/current", status_code=204)
async def sign_out(caller: Authenticated, bearer: Bearer) -> None:
    """End the token that this call is made with."""
    assert bearer
    if not await caller.run("write", sign_ins.sign_out, caller.database, bearer.credentials):
        raise NotFoundError(
            "not_signed_in",
            "This call was made with a key, which signing out does not end.",
            "Send the token. An operator ends a key with `veilstat keys revoke`.",
        )

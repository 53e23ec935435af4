"""The API's docs at `/docs`: Swagger UI, which uses the sign-in of the page at `/`."""

from importlib.resources import files

from fastapi import APIRouter, Response

router = APIRouter(include_in_schema=False)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.get("/docs")
def docs() -> Response:
    return _file("index.html", "text/html")


@router.get("/docs/page.js")
def docs_script() -> Response:
    return _file("page.js", "text/javascript")


@router.get("/docs/page.css")
def docs_style() -> Response:
    return _file("page.css", "text/css")


def _file(name: str, media_type: str) -> Response:
    content = files(__package__).joinpath(f"docs_page/{name}").read_bytes()
    return Response(content, headers=_HEADERS, media_type=media_type)

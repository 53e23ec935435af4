"""The page at `/`, where a person uploads data, runs analyses and reads their reports.

The page and its files hold no data, so they need no key. Its script calls the API with one.
"""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}


@router.get("/")
def home() -> Response:
    return Response((_STATIC / "index.html").read_bytes(), headers=_HEADERS, media_type="text/html")


@router.get("/static/report.css")
def report_stylesheet() -> Response:
    from veilstat.reports import page

    return Response(page.stylesheet(), headers=_HEADERS, media_type="text/css")


@router.get("/static/{name:path}")
def static_file(name: str) -> Response:
    file = _files().get(name)
    if file is None:
        raise HTTPException(404)
    return Response(file.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[file.suffix])


@cache
def _files() -> dict[str, Path]:
    """A name from an address is looked up here, and never becomes a path."""
    served = (file for file in _STATIC.rglob("*") if file.suffix in _MEDIA_TYPES)
    return {file.relative_to(_STATIC).as_posix(): file for file in served}

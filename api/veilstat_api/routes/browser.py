"""The page at `/`, where a person signs in, follows jobs and reads reports.

The page and its files hold no data, so they need no key. Its script calls the API with one.
"""

from functools import cache
from html import escape
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html

from veilstat.analyses.registry import KINDS

router = APIRouter(include_in_schema=False)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
# The browser's cache would bring the docs page back with a key in it, even after signing out.
_FORGET_ON_LEAVING = b"""<script>
onpagehide = () =>
  ui.authSelectors.authorized().forEach((_, name) => ui.authActions.logout([name]));
onpageshow = (event) => event.persisted && location.reload();
</script>"""
_STATIC = {
    "api.js": "text/javascript",
    "jobs.js": "text/javascript",
    "main.js": "text/javascript",
    "report.js": "text/javascript",
    "page.css": "text/css",
    "report.css": "text/css",
}


@router.get("/")
def home() -> Response:
    options = "".join(
        f'<option value="{k.name}">{escape(k.title)}</option>' for k in KINDS.values()
    )
    html = _read("index.html").replace("<!-- kinds -->", options)
    return Response(html, headers=_HEADERS, media_type="text/html")


@router.get("/docs")
def docs(request: Request) -> Response:
    root = request.scope.get("root_path", "")
    offline = f"{root}/static-offline-docs"
    page = get_swagger_ui_html(
        openapi_url=f"{root}/openapi.json",
        title="veilstat API",
        swagger_js_url=f"{offline}/swagger-ui-bundle.js",
        swagger_css_url=f"{offline}/swagger-ui.css",
        swagger_favicon_url=f"{offline}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    html = bytes(page.body).replace(b"</body>", _FORGET_ON_LEAVING + b"</body>")
    return Response(html, media_type="text/html")


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    from veilstat.reports import page

    if name not in _STATIC:
        raise HTTPException(404)
    content = page.stylesheet() if name == "report.css" else _read(name)
    return Response(content, headers=_HEADERS, media_type=_STATIC[name])


@cache
def _read(name: str) -> str:
    return files(__package__).joinpath(f"static/{name}").read_text("utf-8")

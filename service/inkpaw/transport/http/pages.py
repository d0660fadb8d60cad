"""What a browser loads: the page, and the API's documentation. None of it comes from another host."""

from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import quote

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles

PAGE = Path(__file__).parents[2] / "page"
SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
]


def add(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(PAGE / "docs.html")

    @app.get("/static/swagger/{name}", include_in_schema=False)
    async def swagger(name: str) -> FileResponse:
        if name not in ("swagger_bundle.js", "swagger_style.css"):
            raise HTTPException(404)
        # offapi packages Swagger UI. Importing it would read all its files into memory.
        return FileResponse(str(distribution("offapi").locate_file(f"offapi/{name}")))

    app.mount("/static", StaticFiles(directory=PAGE))


def without_slash(request: Request) -> Response | None:
    """A redirect from `/docs/` to `/docs`. It is relative, so it stays behind any proxy and prefix."""
    _, _, last = request.scope["path"].removesuffix("/").rpartition("/")
    if not last or not request.scope["path"].endswith("/"):
        return None
    query = request.scope["query_string"].decode("latin-1")
    return RedirectResponse(f"../{quote(last)}?{query}".removesuffix("?"))

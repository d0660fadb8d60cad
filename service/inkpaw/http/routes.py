"""The routes that carry no image: health, models, metrics and pages."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from inkpaw import __version__
from inkpaw.http import metrics, protocol, v2
from inkpaw.http.catalogue import Catalogue
from inkpaw.http.openapi import ERRORS
from inkpaw.models.model import Model

PAGE = Path(__file__).parents[1] / "page"
SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
]


def add(app: FastAPI, catalogue: Catalogue) -> None:
    @app.get("/health/live", summary="Whether the process answers")
    @app.get("/v2/health/live", tags=["v2"])
    async def live() -> dict[str, bool]:
        return {"live": True}

    @app.get(
        "/health/ready", summary="Whether to send traffic here", responses={503: {"description": "Draining"}}
    )
    @app.get("/v2/health/ready", tags=["v2"], responses={503: {"description": "Draining"}})
    async def ready() -> JSONResponse:
        # A worker takes connections only once every load was tried, so only draining makes it unready.
        state = {
            "ready": not protocol.draining(),
            "live": True,
            "failed": sorted(catalogue.state.predictor.failures),
        }
        return JSONResponse(state, 200 if state["ready"] else 503)

    @app.get("/models", summary="What is loaded")
    async def models() -> dict[str, object]:
        state = catalogue.state
        trials = {
            name: {"version": model.version, "share": share} for name, (model, share) in state.trials.items()
        }
        loaded = [
            _described(model) | {"candidate": trials.get(name)}
            for name, model in state.predictor.models.items()
        ]
        return {"models": loaded, "failed": dict(state.predictor.failures)}

    @app.get("/metrics", summary="Prometheus metrics", response_class=Response)
    async def scrape() -> Response:
        return Response(await metrics.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def find(name: str, version: str | None) -> Model:
        return (await catalogue.pin(name, version) if version else catalogue.state.predictor).model(name)

    @app.get("/v2", tags=["v2"])
    async def server_metadata() -> dict[str, object]:
        return {"name": "inkpaw", "version": __version__, "extensions": ["binary_tensor_data"]}

    @app.get("/v2/models/{name}", tags=["v2"], responses=ERRORS)
    @app.get("/v2/models/{name}/versions/{version}", tags=["v2"], responses=ERRORS)
    async def model_metadata(name: str, version: str | None = None) -> dict[str, object]:
        return v2.metadata(await find(name, version), catalogue.versions(name))

    @app.get("/v2/models/{name}/ready", tags=["v2"], responses=ERRORS)
    @app.get("/v2/models/{name}/versions/{version}/ready", tags=["v2"], responses=ERRORS)
    async def model_ready(name: str, version: str | None = None) -> dict[str, object]:
        return {"name": (await find(name, version)).name, "ready": True}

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


def _described(model: Model) -> dict[str, object]:
    fields = model.manifest.model_dump(include={"labels", "kind", "scores"})
    return {"name": model.name, "version": model.version, "provider": model.provider, **fields}

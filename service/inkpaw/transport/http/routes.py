"""The routes that carry no image: health, models and metrics."""

from collections.abc import Callable

from fastapi import APIRouter, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from inkpaw import replies
from inkpaw.engine.catalogue import State
from inkpaw.engine.service import Engine
from inkpaw.models.model import Model
from inkpaw.transport import tensors
from inkpaw.transport.http.openapi import errors

MODEL, VERSION = "/v2/models/{name}", "/v2/models/{name}/versions/{version}"


def health(engine: Engine, is_draining: Callable[[], bool]) -> APIRouter:
    router = APIRouter()

    async def live() -> replies.LiveReply:
        return {"live": True}

    async def ready(response: Response) -> replies.ReadyReply:
        # A worker takes connections only once every load was tried, so only draining makes it unready.
        response.status_code = 503 if is_draining() else 200
        return {
            "ready": not is_draining(),
            "live": True,
            "failed": sorted(engine.catalogue.state.lineup.failures),
        }

    for prefix, tag in (("", "service"), ("/v2", "v2")):
        router.get(f"{prefix}/health/live", name=f"{tag}_live", summary="Whether it answers", tags=[tag])(
            live
        )
        router.get(
            f"{prefix}/health/ready",
            name=f"{tag}_ready",
            summary="Whether to send traffic here",
            tags=[tag],
            responses={503: {"model": replies.ReadyReply, "description": "Draining"}},
        )(ready)
    return router


def service(engine: Engine) -> APIRouter:
    router = APIRouter(tags=["service"])

    @router.get("/models", summary="What is loaded")
    async def models() -> replies.ModelsReply:
        state = engine.catalogue.state
        loaded = [_described(model, state) for model in state.lineup.models.values()]
        return {"models": loaded, "failed": dict(state.lineup.failures)}

    @router.get("/metrics", summary="Prometheus metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(await engine.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def v2(engine: Engine) -> APIRouter:
    router = APIRouter(tags=["v2"], responses=errors(404, 422, 503))

    @router.get("/v2")
    async def server_metadata() -> replies.ServerMetadata:
        return tensors.SERVER

    @router.get(VERSION)
    async def version_metadata(name: str, version: str) -> replies.ModelMetadata:
        return tensors.metadata(await engine.model(name, version), engine.catalogue.store.versions(name))

    @router.get(f"{VERSION}/ready")
    async def version_ready(name: str, version: str) -> replies.ModelReadyReply:
        return {"name": (await engine.model(name, version)).name, "ready": True}

    @router.get(f"{VERSION}/config")
    async def version_config(name: str, version: str) -> replies.ModelConfig:
        return tensors.config(await engine.model(name, version))

    @router.get(MODEL)
    async def model_metadata(name: str) -> replies.ModelMetadata:
        return await version_metadata(name, "")

    @router.get(f"{MODEL}/ready")
    async def model_ready(name: str) -> replies.ModelReadyReply:
        return await version_ready(name, "")

    @router.get(f"{MODEL}/config")
    async def model_config(name: str) -> replies.ModelConfig:
        return await version_config(name, "")

    return router


def _described(model: Model, state: State) -> replies.ModelReply:
    trial = state.trials.get(model.name)
    return {
        "name": model.name,
        "version": model.version,
        "provider": model.provider,
        "labels": model.manifest.labels,
        "kind": model.kind,
        "scores": model.manifest.scores,
        "candidate": {"version": trial.model.version, "share": trial.share} if trial else None,
        "default_for": state.lineup.kinds_for(model),
    }

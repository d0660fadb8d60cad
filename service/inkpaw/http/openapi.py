"""The image routes as the OpenAPI document shows them. `App.__call__` is what answers them."""

from typing import Any, Literal

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

INFER = "/v2/models/{name}/infer"


class Error(BaseModel):
    error: str = Field(description="The cause and the cure")
    code: str = Field(description="A name that never changes")


class Prediction(BaseModel):
    model: str
    version: str
    label: str | None = Field(description="null when the image is declined")
    confidence: float | None = None
    reason: Literal["blank", "unfamiliar"] | None = None
    probabilities: dict[str, float] | None = None


class Predictions(BaseModel):
    predictions: list[Prediction | Error]


class Path(BaseModel):
    neurons: list[int] = Field(description="One in each hidden layer")
    strength: float


class Explanation(Prediction):
    stage: int | None = None
    seen: str | None = Field(None, description="What the model saw, as a PNG data URL")
    layers: list[list[float]] | None = Field(None, description="The activations of each hidden layer")
    paths: list[Path] | None = None
    heat: list[list[float]] | None = Field(None, description="Rows of a grid over `seen`, from 0 to 1")


ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request is at fault"},
    503: {"model": Error, "description": "Overloaded, or the model did not load"},
}
_FILE = {"type": "string", "format": "binary"}
_BASE64 = {"type": "string", "description": "base64, or a data URL"}


def add(app: FastAPI, keyed: bool) -> None:
    def document(
        path: str, summary: str, endpoint: Any, reply: Any, bodies: dict[str, Any], **more: Any
    ) -> None:
        content = {media: {"schema": schema} for media, schema in bodies.items()}
        app.post(
            path,
            summary=summary,
            response_model=reply,
            responses=ERRORS,
            dependencies=[Depends(HTTPBearer())] if keyed else [],
            openapi_extra={"requestBody": {"required": True, "content": content}},
            **more,
        )(endpoint)

    def choice(model: str | None = None, version: str | None = None) -> None:
        """Without `model`, ink on a plain ground goes to digits and a photo to pets."""

    def current(name: str) -> None:
        """Input `image` (BYTES). Outputs `label` (BYTES) and `probabilities` (FP32)."""

    def pinned(name: str, version: str) -> None:
        """The same, by one version."""

    one = {
        "multipart/form-data": _object(file=_FILE),
        "application/json": _object(image=_BASE64),
        "application/octet-stream": _FILE,
    }
    many = {
        "multipart/form-data": _object(files=_array(_FILE)),
        "application/json": _object(images=_array(_BASE64)),
    }
    tensor = _object(
        name={"const": "image"},
        datatype={"const": "BYTES"},
        shape=_array({"type": "integer"}),
        data=_array(_BASE64),
    )
    inference = {"application/json": _object(inputs=_array(tensor))}
    document("/predict", "Classify one image", choice, Prediction, one)
    document("/predict/batch", "Classify several images", choice, Predictions, many)
    document("/explain", "Classify one image and show why", choice, Explanation, one)
    document(INFER, "Infer", current, dict[str, Any], inference, tags=["v2"])
    document(
        "/v2/models/{name}/versions/{version}/infer", "Infer", pinned, dict[str, Any], inference, tags=["v2"]
    )


def _object(**properties: object) -> dict[str, object]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: object) -> dict[str, object]:
    return {"type": "array", "items": items}

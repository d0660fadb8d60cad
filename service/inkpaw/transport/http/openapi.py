"""FastAPI's routes for images, and how the OpenAPI document shows them. The handler answers them."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from fastapi import APIRouter, Request, Response

from inkpaw import replies
from inkpaw.errors import STATUS
from inkpaw.models.explain import data_url
from inkpaw.transport import tensors
from inkpaw.transport.http.inquiries import INFER

Schema = dict[str, Any]

TAGS = [{"name": "images"}, {"name": "service"}, {"name": "v2", "description": "Open Inference Protocol"}]
_OPTIONS: dict[str, Schema] = {
    "model": {"type": "string", "description": "Without it, ink goes to digits and a photo to pets"},
    "version": {
        "type": "string",
        "description": "A stored version of the model, in place of the current one",
    },
    "top_k": {
        "type": "integer",
        "minimum": 1,
        "description": "Only so many probabilities, the likeliest first",
    },
    "min_confidence": {"type": "number", "minimum": 0, "maximum": 1, "description": "Less sure is `unsure`"},
}
_FILE = {"type": "string", "format": "binary"}
_BASE64 = {"type": "string", "description": "base64, or a data URL"}
_PIXELS = {"type": "array", "items": {}, "description": "784 numbers or rows of them, from 0 to 1 or to 255"}


class Operation(NamedTuple):
    path: str
    name: str  # in generated clients
    summary: str
    reply: type
    bodies: dict[str, Schema]  # by media type


def errors(*statuses: int) -> dict[int | str, Schema]:
    """With the codes that each stands for."""
    return {
        status: {
            "model": replies.ErrorReply,
            "description": ", ".join(code for code, own in STATUS.items() if own == status),
        }
        for status in statuses
    }


def image_routes(answer: Callable[[Request], Awaitable[Response]]) -> APIRouter:
    async def endpoint(request: Request) -> Response:
        return await answer(request)

    router = APIRouter(responses=errors(400, 404, 408, 413, 415, 422, 500, 503))
    for each in _operations():
        # The handler reads the parameters, so that its errors are the same under any server.
        body = {"required": True, "content": each.bodies}
        router.post(
            each.path,
            operation_id=each.name,
            summary=each.summary,
            response_model=each.reply,
            tags=["v2" if each.path.startswith("/v2") else "images"],
            openapi_extra={"requestBody": body, "parameters": _parameters(each.path)},
        )(endpoint)
    return router


def _operations() -> list[Operation]:
    seven = _example()
    one = {
        "multipart/form-data": _body({"file": _FILE}),
        "application/json": _body({"image": _BASE64, "pixels": _PIXELS}, {"image": seven}),
        "application/octet-stream": {"schema": _FILE},
    }
    many = {
        "multipart/form-data": _body({"files": _array(_FILE)}),
        "application/json": _body({"images": _array(_BASE64), "pixels": _PIXELS}, {"images": [seven]}),
    }
    inference = {"application/json": _inference_body(seven)}
    pinned = "/v2/models/{name}/versions/{version}/infer"
    return [
        Operation("/predict", "predict", "Classify one image", replies.PredictionReply, one),
        Operation("/predict/batch", "predict_batch", "Classify several images", replies.BatchReply, many),
        Operation("/read", "read", "Read the numbers in one image", replies.ReadingReply, one),
        Operation("/explain", "explain", "Classify one image and show why", replies.ExplanationReply, one),
        Operation(INFER, "infer", "Infer", replies.InferenceReply, inference),
        Operation(pinned, "infer_by_version", "Infer by one version", replies.InferenceReply, inference),
    ]


def _inference_body(example: str) -> Schema:
    text, free = {"type": "string"}, {"type": "object"}
    datatype = {"type": "string", "enum": ["BYTES", "UINT8"]}
    tensor = {"name": text, "datatype": datatype, "shape": _array({"type": "integer"}), "data": _array({})}
    output = {"name": {"type": "string", "enum": tensors.OUTPUTS}, "parameters": free}
    fields = {
        "id": text,
        "inputs": _array(_object(tensor)),
        "outputs": _array(_object(output)),
        "parameters": free,
    }
    return _body(
        fields, {"inputs": [{"name": "image", "datatype": "BYTES", "shape": [1], "data": [example]}]}
    )


def _parameters(path: str) -> list[Schema]:
    if path.startswith("/v2"):
        names = [name for name in ("name", "version") if f"{{{name}}}" in path]
        return [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names
        ]
    return [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in _OPTIONS.items()
    ]


def _example() -> str:
    """A 7, so that what /docs fills in can be sent as it is."""
    page = np.full((28, 28), 255, np.uint8)
    cv2.polylines(page, [np.array([(7, 7), (21, 7), (12, 23)], np.int32)], False, 0, thickness=2)
    return data_url(page)


def _body(properties: Schema, example: object = None) -> Schema:
    return {"schema": _object(properties), **({"example": example} if example else {})}


def _object(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}

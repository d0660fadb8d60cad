"""The Open Inference Protocol over REST, with its binary tensor extension."""

import asyncio
import math
import operator
import re
import struct
from typing import Any

import orjson

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.http import uploads
from inkpaw.http.images import THREAD_BYTES, Images
from inkpaw.http.request import Reply, Request
from inkpaw.models.model import Model, Prediction

INFER = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")
HEADER_LENGTH = b"inference-header-content-length"
OUTPUTS = {"label": "BYTES", "probabilities": "FP32"}


def metadata(model: Model, versions: list[str]) -> dict[str, object]:
    labels = model.manifest.labels
    shapes = {"label": [-1], "probabilities": [-1, len(labels)]}
    return {
        "name": model.name,
        "versions": versions,
        "platform": "onnxruntime_onnx",
        "inputs": [{"name": "image", "datatype": "BYTES", "shape": [-1]}],
        "outputs": [
            {"name": name, "datatype": kind, "shape": shapes[name]} for name, kind in OUTPUTS.items()
        ],
        "parameters": {"labels": labels},  # the order of `probabilities`
    }


async def infer(images: Images, request: Request) -> Reply:
    name, version = INFER.fullmatch(request.path).groups()  # type: ignore[union-attr]
    predictor = await images.catalogue.pin(name, version) if version else images.catalogue.pick()
    model = predictor.model(name)
    small = len(request.body) < THREAD_BYTES
    identifier, sent, wanted = parse(request) if small else await asyncio.to_thread(parse, request)
    if len(sent) == 1:
        answers = [(await images.one(request, predictor, name, sent[0]))[1]]
    else:
        answers = []
        # A tensor has no place for one element's error, so a bad image fails its request.
        for index, outcome in enumerate(await images.many(request, predictor, name, [*sent])):
            if isinstance(outcome, Refusal):
                raise Refusal(outcome.code, f"Image {index}: {outcome}")
            answers.append(outcome)
    return _reply(model, identifier, wanted, answers)


def parse(request: Request) -> tuple[str | None, list[bytes], dict[str, bool]]:
    """The request's id, its images, and for each output that it wants whether it wants it in binary."""
    body, length = request.body, request.headers.get(HEADER_LENGTH)
    if length == b"0":
        return None, [body], dict.fromkeys(OUTPUTS, True)
    try:
        split = len(body) if length is None else int(length)
        fields = uploads.parse_json(body[:split])
        (tensor,) = fields["inputs"]
        if (tensor["name"], tensor["datatype"]) != ("image", "BYTES"):
            raise ValueError("the input has another name or type")
        if "binary_data_size" in (tensor.get("parameters") or ()):
            if not tensor["parameters"]["binary_data_size"] == len(body) - split > 0:
                raise ValueError("binary_data_size is not the number of bytes after the JSON")
            sent = _elements(body, split)
        else:
            sent = [
                _decoded(text) for row in tensor["data"] for text in (row if isinstance(row, list) else [row])
            ]
        if len(sent) > limits.BATCH_IMAGES:
            raise uploads.too_many()
        shape = tensor["shape"]
        if len(shape) > 4 or math.prod(map(operator.index, shape)) != len(sent) or not sent:
            raise ValueError(f"its shape does not fit the {len(sent)} images sent")
        binary = bool((fields.get("parameters") or {}).get("binary_data_output"))
        asked = fields.get("outputs") or [{"name": name} for name in OUTPUTS]
        wanted = {
            output["name"]: bool((output.get("parameters") or {}).get("binary_data", binary))
            for output in asked
        }
        if not wanted.keys() <= OUTPUTS.keys():
            raise ValueError(f"the outputs are {' and '.join(OUTPUTS)}")
        identifier = fields.get("id")
        return None if identifier is None else str.encode(identifier).decode(), sent, wanted
    except (KeyError, TypeError, ValueError, AttributeError, struct.error) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise Refusal(
            "bad_request", f"Not a valid inference request: {cause}. Send one input, `image`, of BYTES."
        ) from None


def _elements(body: bytes, at: int) -> list[bytes]:
    elements: list[bytes] = []
    while at < len(body) and len(elements) <= limits.BATCH_IMAGES:
        (size,) = struct.unpack_from("<I", body, at)
        elements.append(body[at + 4 : at + 4 + size])
        at += 4 + size
    if at > len(body):
        raise ValueError("an element runs past the end of the body")
    return elements


def _decoded(text: object) -> bytes:
    if isinstance(data := uploads.from_base64(text), Refusal):
        raise data
    return data


def _reply(model: Model, identifier: str | None, wanted: dict[str, bool], answers: list[Prediction]) -> Reply:
    width = len(model.manifest.labels)
    outputs, tail = [], b""
    for name, binary in wanted.items():
        data: list[Any]
        if name == "label":
            shape, data = [len(answers)], [answer.label or "" for answer in answers]
        else:  # a blank image has none, and gets zeros
            shape = [len(answers), width]
            data = [share for answer in answers for share in answer.probabilities.values() or [0.0] * width]
        output: dict[str, object] = {"name": name, "datatype": OUTPUTS[name], "shape": shape}
        if binary:
            if name == "label":
                raw = b"".join([len(label).to_bytes(4, "little") + label for label in map(str.encode, data)])
            else:
                raw = struct.pack(f"<{len(data)}f", *data)
            output["parameters"], tail = {"binary_data_size": len(raw)}, tail + raw
        else:
            output["data"] = data
        outputs.append(output)
    fields: dict[str, object] = {"model_name": model.name, "model_version": model.version, "outputs": outputs}
    if identifier is not None:
        fields["id"] = identifier
    head = orjson.dumps(fields)
    if not tail:
        return Reply(head)
    return Reply(
        head + tail, 200, ((b"content-type", b"application/octet-stream"), (HEADER_LENGTH, b"%d" % len(head)))
    )

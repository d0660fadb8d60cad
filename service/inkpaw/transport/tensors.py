"""The Open Inference Protocol's tensors, whether REST or gRPC carries them."""

import json
import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from inkpaw import __version__, limits
from inkpaw.engine.jobs import Outcome, Source
from inkpaw.engine.wishes import Wishes
from inkpaw.errors import Refusal, too_many
from inkpaw.images import diagnose, raw
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw.replies import ModelConfig, ModelMetadata, ServerMetadata, TensorConfig, TensorMetadata

INPUT = "image"
OUTPUTS = ("label", "probabilities")
PLATFORM = "onnxruntime_onnx"
MOST_DIMENSIONS = 4
SERVER: ServerMetadata = {
    "name": "inkpaw",
    "version": __version__,
    "extensions": ["binary_tensor_data", "classification", "model_configuration"],
}
_TRITON_TYPES = {"BYTES": "TYPE_STRING", "FP32": "TYPE_FP32"}
_LENGTH_BYTES = 4  # before each element of a BYTES tensor


class Tensor(NamedTuple):
    datatype: str
    shape: list[int]
    data: list[Any]  # flat

    def raw(self) -> bytes:
        if self.datatype == "FP32":
            return struct.pack(f"<{len(self.data)}f", *self.data)
        elements = map(str.encode, self.data)
        return b"".join([len(text).to_bytes(_LENGTH_BYTES, "little") + text for text in elements])


def invalid(cause: str) -> Refusal:
    advice = f"Send one input, `{INPUT}`: files as BYTES, or pixels as UINT8."
    return Refusal("bad_request", f"Not a valid inference request: {cause}. {advice}")


# Requests


def images(name: str, datatype: str, shape: Sequence[int], content: bytes | Sequence[Any]) -> list[Source]:
    """`content` is the tensor in binary form, or its elements."""
    if name != INPUT or datatype not in ("BYTES", "UINT8"):
        raise invalid("the input has another name or type")
    if datatype == "BYTES" and isinstance(content, bytes):
        content = _byte_strings(content)
    if datatype == "BYTES" and len(content) > limits.BATCH_IMAGES:
        raise too_many()
    if not 0 < len(shape) <= MOST_DIMENSIONS or min(shape) < 1 or math.prod(shape) != len(content):
        raise invalid(f"its shape does not fit the {len(content)} elements sent")
    return list(content) if datatype == "BYTES" else _pixels(content, shape)  # type: ignore[arg-type]


def class_counts(wanted: Mapping[str, object]) -> dict[str, int]:
    """From each output's name to its `classification` parameter, or 0. No names stand for all."""
    counts = {}
    for name, count in wanted.items():
        if name not in OUTPUTS:
            raise invalid(f"the outputs are {' and '.join(OUTPUTS)}")
        if not isinstance(count, int) or count < 0 or (count and name != "probabilities"):
            raise invalid("`classification` is a number of classes, for the output `probabilities`")
        counts[name] = count
    return counts or dict.fromkeys(OUTPUTS, 0)


def wishes(parameters: Mapping[str, object]) -> Wishes:
    """Clients send parameters of their own too, such as a priority."""
    if "top_k" in parameters:
        raise invalid("top_k is `classification` here, as a parameter of the output `probabilities`")
    return Wishes.checked(min_confidence=parameters.get("min_confidence"))


def _byte_strings(content: bytes) -> list[bytes]:
    elements: list[bytes] = []
    at = 0
    while at < len(content) and len(elements) <= limits.BATCH_IMAGES:
        start = at + _LENGTH_BYTES
        at = start + int.from_bytes(content[at:start], "little")
        elements.append(content[start:at])
    if at > len(content):
        raise invalid("an element runs past the end of the tensor")
    return elements


def _pixels(content: bytes | Sequence[Any], shape: Sequence[int]) -> list[Source]:
    try:
        data = bytes(content)
    except TypeError, ValueError:
        raise invalid("UINT8 takes whole numbers from 0 to 255") from None
    is_one_row = max(shape) == len(data)
    if is_one_row and diagnose.starts_as_image(data):  # a file, as Triton's DALI models take it
        return [data]
    return list(raw.from_batch(np.frombuffer(data, np.uint8).reshape(shape)))


# Replies


def outputs(model: Model, outcomes: list[Outcome], counts: Mapping[str, int]) -> dict[str, Tensor]:
    """Those that `counts` names."""
    predictions = []
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, Refusal):  # a tensor has no place for one element's error
            raise Refusal(outcome.code, f"Image {index}: {outcome}")
        assert isinstance(outcome, Prediction)
        predictions.append(outcome)
    return {name: _output(name, count, predictions, model.manifest.labels) for name, count in counts.items()}


def _output(name: str, class_count: int, predictions: list[Prediction], labels: list[str]) -> Tensor:
    if name == "label":
        return Tensor("BYTES", [len(predictions)], [each.label or "" for each in predictions])
    blank = [0.0] * len(labels)
    rows = [list(each.probabilities.values()) or blank for each in predictions]
    if not class_count:
        return Tensor("FP32", [len(rows), len(labels)], [share for row in rows for share in row])
    likeliest = np.argsort(-np.array(rows), kind="stable")[:, :class_count]
    pairs = zip(rows, likeliest.tolist(), strict=True)
    texts = [f"{row[index]:f}:{index}:{labels[index]}" for row, indices in pairs for index in indices]
    return Tensor("BYTES", list(likeliest.shape), texts)


def metadata(model: Model, versions: list[str]) -> ModelMetadata:
    labels = model.manifest.labels
    return {
        "name": model.name,
        "versions": versions,
        "platform": PLATFORM,
        "inputs": [{"name": INPUT, "datatype": "BYTES", "shape": [-1]}],
        "outputs": [
            {"name": "label", "datatype": "BYTES", "shape": [-1]},
            {"name": "probabilities", "datatype": "FP32", "shape": [-1, len(labels)]},
        ],
        "parameters": {"labels": labels},
    }


def config(model: Model) -> ModelConfig:
    """The same tensors in Triton's terms. With no `max_batch_size`, their shapes hold the batch's axis."""

    def tensor(each: TensorMetadata) -> TensorConfig:
        return {"name": each["name"], "data_type": _TRITON_TYPES[each["datatype"]], "dims": each["shape"]}

    described = metadata(model, [])
    return {
        "name": model.name,
        "platform": PLATFORM,
        "backend": "onnxruntime",
        "max_batch_size": 0,
        "input": [tensor(each) for each in described["inputs"]],
        "output": [tensor(each) for each in described["outputs"]],
        "parameters": {"labels": {"string_value": json.dumps(model.manifest.labels)}},
    }

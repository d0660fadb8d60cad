"""The protocol's messages, by the stubs that NVIDIA publishes. KServe's are a subset of them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from tritonclient.grpc import service_pb2 as stubs

from inkpaw.engine.jobs import Outcome
from inkpaw.models.model import Model
from inkpaw.transport import tensors
from inkpaw.transport.messages import Head, Inquiry, Reply
from inkpaw.transport.options import Options


def parsed(method: str, body: bytes) -> Any:
    try:
        return getattr(stubs, f"{method}Request").FromString(body)
    except DecodeError:
        raise tensors.invalid(f"it is no {method}Request") from None


def response(method: str, fields: Mapping[str, Any]) -> bytes:
    """From the REST reply. What has no place in the message is left out."""
    message = json_format.ParseDict(fields, getattr(stubs, f"{method}Response")(), ignore_unknown_fields=True)
    return bytes(message.SerializeToString())


def inquiry(_: Head, body: bytes) -> Inquiry:
    request = parsed("ModelInfer", body)
    if len(request.inputs) != 1 or len(request.raw_input_contents) > 1:
        raise tensors.invalid(f"it has {len(request.inputs)} inputs")
    if not request.model_name:
        raise tensors.invalid("it names no model")
    (tensor,) = request.inputs
    elements = tensor.contents.bytes_contents if tensor.datatype == "BYTES" else tensor.contents.uint_contents
    content = request.raw_input_contents[0] if request.raw_input_contents else elements
    images = tensors.images(tensor.name, tensor.datatype, list(tensor.shape), content)
    wanted = {output.name: _parameters(output).get("classification", 0) for output in request.outputs}
    render = partial(_render, request.id, tensors.class_counts(wanted))
    options = Options(request.model_name, request.model_version or None, tensors.wishes(_parameters(request)))
    return Inquiry(images, options, render, is_batch=len(images) > 1)


def _render(identifier: str, counts: dict[str, int], model: Model | None, outcomes: list[Outcome]) -> Reply:
    assert model
    message = stubs.ModelInferResponse(model_name=model.name, model_version=model.version, id=identifier)
    for name, tensor in tensors.outputs(model, outcomes, counts).items():
        message.outputs.add(name=name, datatype=tensor.datatype, shape=tensor.shape)
        message.raw_output_contents.append(tensor.raw())
    return Reply(message.SerializeToString(), fields=())


def _parameters(holder: Any) -> dict[str, object]:
    choices = {name: each.WhichOneof("parameter_choice") for name, each in holder.parameters.items()}
    return {name: getattr(holder.parameters[name], choice) for name, choice in choices.items() if choice}

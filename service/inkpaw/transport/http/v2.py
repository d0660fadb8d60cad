"""The Open Inference Protocol's REST messages, with the binary tensor extension."""

import operator
from typing import Any, NamedTuple

import orjson

from inkpaw.engine.jobs import Outcome, Source
from inkpaw.engine.wishes import NO_WISHES, Wishes
from inkpaw.errors import Refusal
from inkpaw.models.model import Model
from inkpaw.replies import InferenceReply, OutputReply
from inkpaw.transport import tensors
from inkpaw.transport.http import encodings
from inkpaw.transport.messages import Headers, Reply

HEADER_LENGTH = b"inference-header-content-length"  # of the JSON; 0 says that the body is the one input


class Request(NamedTuple):
    id: str | None
    images: list[Source]
    class_counts: dict[str, int]  # for each output that is wanted
    in_binary: set[str]
    wishes: Wishes = NO_WISHES

    def reply(self, model: Model | None, outcomes: list[Outcome]) -> Reply:
        assert model
        described, tail = [], b""
        for name, tensor in tensors.outputs(model, outcomes, self.class_counts).items():
            output: OutputReply = {"name": name, "datatype": tensor.datatype, "shape": tensor.shape}
            if name in self.in_binary:
                raw = tensor.raw()
                output["parameters"] = {"binary_data_size": len(raw)}
                tail += raw
            else:
                output["data"] = tensor.data
            described.append(output)
        fields: InferenceReply = {
            "model_name": model.name,
            "model_version": model.version,
            "outputs": described,
        }
        if self.id is not None:
            fields["id"] = self.id
        head = orjson.dumps(fields)
        if not tail:
            return Reply(head)
        binary = ((b"content-type", b"application/octet-stream"), (HEADER_LENGTH, b"%d" % len(head)))
        return Reply(head + tail, fields=binary)


def parse(headers: Headers, body: bytes) -> Request:
    length = headers.get(HEADER_LENGTH)
    if length == b"0":
        return Request(None, [body], tensors.class_counts({}), set(tensors.OUTPUTS))
    try:
        split = len(body) if length is None else int(length)
        return _request(encodings.parse_json(body[:split]), body[split:])
    except KeyError as error:
        raise tensors.invalid(f"the field {error} is missing") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise tensors.invalid(str(error)[:200]) from None


def _request(fields: Any, binary: bytes) -> Request:
    (tensor,) = fields["inputs"]
    shape = list(map(operator.index, tensor["shape"]))
    images = tensors.images(tensor["name"], tensor["datatype"], shape, _content(tensor, binary))
    identifier = fields.get("id")
    if identifier is not None:
        str.encode(identifier)  # it is echoed, so it must be valid text
    wanted = {output["name"]: _parameters(output) for output in fields.get("outputs") or ()}
    counts = tensors.class_counts({name: own.get("classification", 0) for name, own in wanted.items()})
    all_binary = _parameters(fields).get("binary_data_output")
    in_binary = {name for name in counts if wanted.get(name, {}).get("binary_data", all_binary)}
    return Request(identifier, images, counts, in_binary, tensors.wishes(_parameters(fields)))


def _parameters(holder: Any) -> Any:
    return holder.get("parameters") or {}


def _content(tensor: Any, binary: bytes) -> bytes | list[Any]:
    if "binary_data_size" in _parameters(tensor):
        if tensor["parameters"]["binary_data_size"] != len(binary):
            raise ValueError("binary_data_size is not the number of bytes after the JSON")
        return binary
    elements = _flat(tensor["data"], tensors.MOST_DIMENSIONS)
    return list(map(_file, elements)) if tensor["datatype"] == "BYTES" else elements


def _flat(data: Any, depth: int) -> list[Any]:
    """The protocol allows a tensor's elements flat or nested."""
    if not (depth and data and isinstance(data[0], list)):
        return list(data)
    return [element for row in data for element in _flat(row, depth - 1)]


def _file(text: object) -> bytes:
    data = encodings.from_base64(text)
    if isinstance(data, Refusal):
        raise data
    return data

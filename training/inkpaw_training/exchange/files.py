"""Reading somebody's ONNX file and its labels."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, external_data_helper

from inkpaw.errors import InkpawError

MOST_BYTES = 2000 << 20  # one ONNX file holds 2 GiB

log = logging.getLogger(__name__)


def read_graph(path: Path) -> onnx.ModelProto:
    """With any external weights inside it, so that nothing will look for another file."""
    if path.stat().st_size > MOST_BYTES:
        raise _too_large(path)
    try:
        model = onnx.load_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InkpawError(f"{path} is not an ONNX model, or is cut short. Export the model as ONNX first.")
    room = MOST_BYTES - path.stat().st_size
    for tensor in _tensors(model):
        if tensor.data_location == TensorProto.EXTERNAL:
            room -= _take_in(tensor, path, room)
    return model


def inline(tensor: TensorProto, content: bytes) -> None:
    tensor.raw_data = content
    tensor.data_location = TensorProto.DEFAULT
    del tensor.external_data[:]


def read_labels(path: Path) -> list[str]:
    """One on each line. ImageNet has two cranes, and a reply can hold each name only once."""
    try:
        names = [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeError as error:
        raise InkpawError(f"{path} cannot be read ({error}). Save it as text in UTF-8.") from error
    if len(names) < 2:
        raise InkpawError(f"{path} needs two names or more, one on each line, in the order of the outputs.")
    seen: Counter[str] = Counter()
    labels = []
    for name in names:
        seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        if seen[name] > 1:
            log.info("%r stands twice in %s. The later one is called %r.", name, path, labels[-1])
    return labels


def _tensors(message: Any) -> Iterator[TensorProto]:
    """Wherever they are: among weights, in attributes, in subgraphs or in functions."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _tensors(inner)


def _take_in(tensor: TensorProto, graph: Path, room: int) -> int:
    """Returns the bytes that it took."""
    try:
        place = external_data_helper.ExternalDataInfo(tensor)
        folder = graph.parent.resolve()
        path = (folder / place.location).resolve()
    except ValueError as error:
        raise InkpawError(f"{graph} gives a wrong place for the weights {tensor.name!r}: {error}") from error
    if not path.is_relative_to(folder):
        raise InkpawError(
            f"{graph} names {place.location!r}, which is outside its folder. Put its weights beside it."
        )
    if not path.is_file():
        raise InkpawError(
            f"{graph} keeps weights in {place.location!r}, which is not beside it. Copy that too."
        )
    start = place.offset or 0
    length = path.stat().st_size - start if place.length is None else place.length
    if not 0 <= start <= start + length <= path.stat().st_size:
        raise InkpawError(f"{path} is cut short. Copy it again.")
    if length > room:
        raise _too_large(graph)
    with path.open("rb") as file:
        file.seek(start)
        inline(tensor, file.read(length))
    return length


def _too_large(path: Path) -> InkpawError:
    return InkpawError(
        f"{path} and its weights are over {MOST_BYTES >> 20} MiB, which is all that a version holds."
    )

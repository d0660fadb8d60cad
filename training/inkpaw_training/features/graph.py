"""A small builder for ONNX graphs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

# onnx's own defaults are newer than onnxruntime accepts.
OPSET, IR_VERSION = 18, 9


class Graph:
    """Starts from `image`, a uint8 batch; each call adds a node and returns the name of its output."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.input = helper.make_tensor_value_info("image", TensorProto.UINT8, ["batch", *shape])
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def __call__(self, op: str, *inputs: str | ArrayLike, out: str = "", **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        out = out or f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [out], **attributes))
        return out

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.tensors.append(numpy_helper.from_array(array, f"constant_{len(self.tensors)}"))
        return self.tensors[-1].name

    def unit_length(self, rows: str) -> str:
        return self("Div", rows, self("Add", self("ReduceL2", rows, [1]), 1e-6))

    def serialise(self, *outputs: str) -> bytes:
        return _serialise(self.nodes, self.tensors, [self.input], outputs)


def head_of(stored: bytes, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    """The part of a stored graph that follows `inputs`, for features that are known already."""
    graph = onnx.load_from_string(stored).graph
    nodes = [node for node in graph.node if node.output[0] not in inputs]
    return _serialise(nodes, graph.initializer, _floats(inputs), outputs)


def _serialise(
    nodes: Sequence[onnx.NodeProto],
    tensors: Iterable[TensorProto],
    inputs: list[onnx.ValueInfoProto],
    outputs: Sequence[str],
) -> bytes:
    """The model that computes `outputs`, without the nodes and weights that they do not need."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    weights = [tensor for tensor in tensors if tensor.name in needed]
    graph = helper.make_graph(kept[::-1], "inkpaw", inputs, _floats(outputs), weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return bytes(model.SerializeToString())


def _floats(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

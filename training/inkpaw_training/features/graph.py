"""A small builder for ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from inkpaw.models.graphs import part_of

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
        """The model that computes `outputs`."""
        graph = helper.make_graph(self.nodes, "inkpaw", [self.input], [], self.tensors)
        whole = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        return part_of(whole, ["image"], outputs)

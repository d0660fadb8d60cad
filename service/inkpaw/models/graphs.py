"""Cutting a part out of an ONNX graph."""

from collections.abc import Iterator, Sequence

import onnx
from onnx import TensorProto, helper


def part_of(
    model: onnx.ModelProto, inputs: Sequence[str], outputs: Sequence[str], are_floats: bool = True
) -> bytes:
    """The model that computes `outputs` from `inputs`, without the nodes and weights that it does not need.

    onnx's own Extractor needs inferred shapes, and so the backbone's weights, which are kept elsewhere.
    """
    needed = set(outputs)
    nodes = []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output).difference(inputs):
            needed.update(_names_used(node))
            nodes.append(node)
    declared = {given.name: given for given in model.graph.input}
    graph = helper.make_graph(
        nodes[::-1],
        "inkpaw",
        inputs=[declared.get(name) or _floats(name) for name in inputs],
        outputs=[_floats(name) if are_floats else onnx.ValueInfoProto(name=name) for name in outputs],
        initializer=[tensor for tensor in model.graph.initializer if tensor.name in needed],
        sparse_initializer=model.graph.sparse_initializer,
    )
    part = helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=model.functions
    )
    return bytes(part.SerializeToString())


def _names_used(node: onnx.NodeProto) -> Iterator[str]:
    """The branches of an If or a Loop use names from around them."""
    yield from filter(None, node.input)  # an empty name stands for an input that is left out
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from _names_used(inner)


def _floats(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

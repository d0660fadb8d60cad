"""From a fitted MLPClassifier to ONNX, and the proof that nothing was lost on the way."""

from typing import Any

import numpy as np
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType

from inkpaw.arrays import Floats
from inkpaw.errors import InkpawError
from inkpaw.models.networks import OPTIONAL_OUTPUTS, OUTPUTS
from inkpaw_training.features.graph import OPSET, Graph

TOLERANCE = 1e-4


def export(g: Graph, network: Any, labels: int) -> bytes:
    """`g`, which gives `features` and `unfamiliarity`, followed by the network, for so many labels."""
    inputs = [("features", FloatTensorType([None, network.n_features_in_]))]
    head = convert_sklearn(network, initial_types=inputs, options={"zipmap": False}, target_opset=OPSET).graph
    g.nodes += head.node
    g.tensors += head.initializer
    # Each layer is a MatMul of the layer before and its weights: name both, for explanations.
    layers = [node for node in head.node if node.op_type == "MatMul"]
    hidden = [g("Identity", layer.input[0], out=f"hidden_{index}") for index, layer in enumerate(layers[1:])]
    weights = {layer.input[1]: f"weights_{index}" for index, layer in enumerate(layers)}
    for tensor in g.tensors:
        tensor.name = weights.get(tensor.name, tensor.name)
    for layer in layers:
        layer.input[1] = weights[layer.input[1]]
    if len(network.classes_) > labels:
        _set_other_apart(g, labels)
    optional = [name for node in g.nodes for name in node.output if name in OPTIONAL_OUTPUTS]
    # Naming the outputs drops skl2onnx's label branch, whose ai.onnx.ml nodes have no GPU kernels.
    return g.serialise(*OUTPUTS, *optional, *hidden, *weights.values())


def _set_other_apart(g: Graph, labels: int) -> None:
    """The last class becomes `other` (batch,). Its share is also spread evenly over `probabilities`, so that
    they add up to 1, and the highest of them allows for the image being none of the classes."""
    (last,) = [node for node in g.nodes if "probabilities" in node.output]
    last.output[0] = "with_other"
    other = g("Slice", "with_other", [labels], [labels + 1], [1])
    g(
        "Add",
        g("Slice", "with_other", [0], [labels], [1]),
        g("Div", other, float(labels)),
        out="probabilities",
    )
    g("Squeeze", other, [1], out="other")


def check(network: Any, inputs: Floats, served: Floats) -> None:
    fitted, labels = network.predict_proba(inputs), served.shape[1]
    expected = fitted[:, :labels] + fitted[:, labels:].sum(axis=1, keepdims=True) / labels
    difference = np.abs(expected - served).max()
    if not difference <= TOLERANCE:
        raise InkpawError(
            f"onnxruntime and scikit-learn differ by {difference:.1e}, so nothing was published."
        )

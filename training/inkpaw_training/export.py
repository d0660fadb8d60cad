"""From a fitted MLPClassifier to ONNX, and the proof that nothing was lost on the way."""

from typing import Any

import numpy as np
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType

from inkpaw.errors import InkpawError
from inkpaw.models.model import OUTPUTS, Floats
from inkpaw_training.features.graph import OPSET, Graph

TOLERANCE = 1e-4


def export(g: Graph, network: Any) -> bytes:
    """`g`, which gives `features` and `unfamiliarity`, followed by the network."""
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
    # Naming the outputs drops skl2onnx's label branch, whose ai.onnx.ml nodes have no GPU kernels.
    return g.serialise(*OUTPUTS, *hidden, *weights.values())


def check(network: Any, inputs: Floats, served: Floats) -> None:
    difference = np.abs(network.predict_proba(inputs) - served).max()
    if not difference <= TOLERANCE:
        raise InkpawError(
            f"onnxruntime and scikit-learn differ by {difference:.1e}, so nothing was published."
        )

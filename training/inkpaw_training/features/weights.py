"""A backbone's weights in a graph, as places in the hub's safetensors file."""

import json
from pathlib import Path

import numpy as np
from onnx import StringStringEntryProto, TensorProto

from inkpaw.models.backbones import WEIGHTS_FILE, Backbone
from inkpaw_training.features.graph import Graph

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # ImageNet's
FEATURE_LENGTH = 8.0


class Weights:
    def __init__(self, graph: Graph, backbone: Backbone, folder: Path) -> None:
        self._graph = graph
        # safetensors: the header's length in 8 bytes, the header in JSON, then the tensors.
        with backbone.fetch(folder).open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            self.header = json.loads(file.read(length))
        self._start = 8 + length

    def __contains__(self, key: str) -> bool:
        return key in self.header

    def __getitem__(self, key: str) -> str:
        """Adds the tensor to the graph, and returns its name."""
        begin, end = self.header[key]["data_offsets"]
        place = {"location": WEIGHTS_FILE, "offset": self._start + begin, "length": end - begin}
        tensor = TensorProto(
            name=key,
            dims=self.header[key]["shape"],
            data_type=TensorProto.FLOAT,
            data_location=TensorProto.EXTERNAL,
            external_data=[StringStringEntryProto(key=k, value=str(v)) for k, v in place.items()],
        )
        self._graph.tensors.append(tensor)
        return key


def normalised(g: Graph) -> str:
    """`image` as (batch, 3, side, side), as all the backbones were trained on it."""
    x = g("Cast", g("Transpose", "image", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    return g("Mul", g("Sub", x, 255 * MEAN.reshape(3, 1, 1)), 1 / (255 * DEVIATION.reshape(3, 1, 1)))

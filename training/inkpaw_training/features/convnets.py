"""MobileNetV3 and EfficientNet as ONNX graphs whose weights stay in timm's safetensors file."""

from dataclasses import dataclass
from pathlib import Path

from inkpaw.models.backbones import Backbone
from inkpaw_training.features.graph import Graph
from inkpaw_training.features.weights import FEATURE_LENGTH, Weights, normalised

WIDTHS = {"features": 1280, "imagenet": 1000}


@dataclass(frozen=True)
class Architecture:
    """What the shapes of the weights do not tell. Both networks have seven stages of blocks."""

    backbone: Backbone
    strides: tuple[int, ...]
    activation: str
    relu_stages: int  # this many first stages use ReLU in place of `activation`
    squeeze: tuple[str, str]  # the activation and the gate of squeeze-and-excite


MOBILENET = Architecture(
    Backbone(
        repository="timm/mobilenetv3_large_100.ra_in1k",
        revision="96f46a1c52932f27492dff66c72378eb99b443a7",
        sha256="f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        licence="Apache-2.0",
    ),
    strides=(1, 2, 2, 2, 1, 2, 1),
    activation="HardSwish",
    relu_stages=3,
    squeeze=("Relu", "HardSigmoid"),
)
EFFICIENTNET = Architecture(
    Backbone(
        repository="timm/efficientnet_b0.ra_in1k",
        revision="1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        sha256="d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
        licence="Apache-2.0",
    ),
    strides=(1, 2, 2, 2, 1, 2, 1),
    activation="SiLU",
    relu_stages=0,
    squeeze=("SiLU", "Sigmoid"),
)


def photo_graph(architecture: Architecture, side: int, folder: Path) -> Graph:
    """Gives `features` (batch, 1280) and `imagenet` (batch, 1000), the backbone's own probabilities."""
    g = Graph((side, side, 3))
    Network(g, architecture, folder).build(normalised(g))
    g("Mul", g.unit_length("embedding"), FEATURE_LENGTH, out="features")
    return g


class Network:
    def __init__(self, graph: Graph, architecture: Architecture, folder: Path) -> None:
        self.g, self.architecture = graph, architecture
        self.weights = Weights(graph, architecture.backbone, folder)

    def build(self, x: str) -> None:
        """`x` is (batch, 3, height, width), normalised. Gives `embedding` and `imagenet`."""
        g, activation = self.g, self.architecture.activation
        x = self.activate(self.conv(x, "conv_stem", "bn1", stride=2), activation)
        for stage, stride in enumerate(self.architecture.strides):
            inner = "Relu" if stage < self.architecture.relu_stages else activation
            blocks = {key.split(".")[2] for key in self.weights.header if key.startswith(f"blocks.{stage}.")}
            for block in range(len(blocks)):
                x = self.block(x, f"blocks.{stage}.{block}.", 1 if block else stride, inner)
        if self.has("bn2"):  # EfficientNet widens and then pools; MobileNetV3 pools first
            x = g("GlobalAveragePool", self.activate(self.conv(x, "conv_head", "bn2"), activation))
        else:
            x = self.activate(self.conv(g("GlobalAveragePool", x), "conv_head"), activation)
        g("Flatten", x, out="embedding")
        classifier = self.weights["classifier.weight"], self.weights["classifier.bias"]
        g("Softmax", g("Gemm", "embedding", *classifier, transB=1), out="imagenet")

    def block(self, x: str, at: str, stride: int, activation: str) -> str:
        if self.has(at + "conv"):
            return self.activate(self.conv(x, at + "conv", at + "bn1"), activation)
        norms = (f"{at}bn{number}" for number in (1, 2, 3))
        expands = self.has(at + "conv_pwl")
        y = self.activate(self.conv(x, at + "conv_pw", next(norms)), activation) if expands else x
        y = self.activate(self.conv(y, at + "conv_dw", next(norms), stride), activation)
        if self.has(at + "se.conv_reduce"):
            inner, gate = self.architecture.squeeze
            squeezed = self.activate(self.conv(self.g("GlobalAveragePool", y), at + "se.conv_reduce"), inner)
            y = self.g("Mul", y, self.activate(self.conv(squeezed, at + "se.conv_expand"), gate))
        project = at + ("conv_pwl" if expands else "conv_pw")
        y = self.conv(y, project, next(norms))
        same_shape = stride == 1 and self.shape(project)[0] == self.shape(at + "conv_pw")[1]
        return self.g("Add", y, x) if same_shape else y

    def conv(self, x: str, name: str, norm: str = "", stride: int = 1) -> str:
        channels, _, size, _ = self.shape(name)
        weights = [self.weights[key] for key in (f"{name}.weight", f"{name}.bias") if key in self.weights]
        group = channels if name.endswith("conv_dw") else 1
        x = self.g("Conv", x, *weights, strides=[stride] * 2, pads=[size // 2] * 4, group=group)
        if not norm:
            return x
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.g("BatchNormalization", x, *(self.weights[f"{norm}.{part}"] for part in parts))

    def activate(self, x: str, kind: str) -> str:
        if kind == "SiLU":
            return self.g("Mul", x, self.g("Sigmoid", x))
        return self.g(kind, x, alpha=1 / 6) if kind == "HardSigmoid" else self.g(kind, x)

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self.weights

    def shape(self, layer: str) -> list[int]:
        return list(self.weights.header[f"{layer}.weight"]["shape"])

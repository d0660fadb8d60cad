"""DINOv2-small, a vision transformer, as an ONNX graph whose weights stay in timm's safetensors file."""

from pathlib import Path

from inkpaw.models.backbones import Backbone
from inkpaw_training.features.graph import Graph
from inkpaw_training.features.weights import FEATURE_LENGTH, Weights, normalised

DINOV2 = Backbone(
    repository="timm/vit_small_patch14_dinov2.lvd142m",
    revision="4610ca143709d58a633b6397a74412c2c3842454",
    sha256="04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    licence="Apache-2.0",
)
PATCH, WIDTH, HEADS, BLOCKS = 14, 384, 6, 12
TRAINED_GRID = 37  # patches on a side, in the weights' positions
TEXTURE_BLOCK = 6  # half way up, patches still tell of surfaces, which the last block has abstracted away
WIDTHS = {"features": 3 * WIDTH}


def dinov2_graph(side: int, folder: Path) -> Graph:
    """Gives `features`: the class token, the mean patch, and the mean patch of TEXTURE_BLOCK."""
    g = Graph((side, side, 3))
    network = Transformer(g, Weights(g, DINOV2, folder))
    blocks = network.build(normalised(g), side // PATCH)
    tokens = network.norm(blocks[-1], "norm")
    parts = [g("Gather", tokens, 0, axis=1), _mean_patch(g, tokens)]
    parts.append(_mean_patch(g, g("LayerNormalization", blocks[TEXTURE_BLOCK - 1], [1.0] * WIDTH)))
    joined = g("Concat", *map(g.unit_length, parts), axis=1)
    g("Mul", joined, FEATURE_LENGTH / len(parts) ** 0.5, out="features")
    return g


def _mean_patch(g: Graph, tokens: str) -> str:
    return g("ReduceMean", _after_first(g, tokens), [1], keepdims=0)


def _after_first(g: Graph, tokens: str) -> str:
    return g("Slice", tokens, [1], [2**31], [1])


class Transformer:
    def __init__(self, graph: Graph, weights: Weights) -> None:
        self.g = graph
        self.weights = weights

    def build(self, x: str, grid: int) -> list[str]:
        """From (batch, 3, side, side) to each block's tokens, (batch, 1 + grid ** 2, WIDTH)."""
        g = self.g
        x = self._embedded(x, grid)
        outputs = []
        for at in (f"blocks.{number}." for number in range(BLOCKS)):
            attended = self._attention(self.norm(x, at + "norm1"), at + "attn.", 1 + grid**2)
            x = g("Add", x, g("Mul", attended, self.weights[at + "ls1.gamma"]))
            hidden = self._gelu(self._linear(self.norm(x, at + "norm2"), at + "mlp.fc1"))
            x = g("Add", x, g("Mul", self._linear(hidden, at + "mlp.fc2"), self.weights[at + "ls2.gamma"]))
            outputs.append(x)
        return outputs

    def norm(self, x: str, name: str) -> str:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.g("LayerNormalization", x, scale, shift, epsilon=1e-6)

    def _embedded(self, x: str, grid: int) -> str:
        g, weights = self.g, self.weights
        patches = g(
            "Conv",
            x,
            weights["patch_embed.proj.weight"],
            weights["patch_embed.proj.bias"],
            strides=[PATCH] * 2,
        )
        positions = weights["pos_embed"]
        square = g("Reshape", _after_first(g, positions), [1, TRAINED_GRID, TRAINED_GRID, WIDTH])
        # Bicubic, as the reference implementation resizes it.
        resized = g(
            "Resize", g("Transpose", square, perm=[0, 3, 1, 2]), "", "", [1, WIDTH, grid, grid], mode="cubic"
        )
        patches = g(
            "Transpose", g("Reshape", g("Add", patches, resized), [0, WIDTH, grid**2]), perm=[0, 2, 1]
        )
        first = g("Add", weights["cls_token"], g("Slice", positions, [0], [1], [1]))
        batch = g("Concat", g("Shape", x, end=1), [1, WIDTH], axis=0)
        return g("Concat", g("Expand", first, batch), patches, axis=1)

    def _attention(self, x: str, at: str, tokens: int) -> str:
        g = self.g
        depth = WIDTH // HEADS
        packed = g("Reshape", self._linear(x, at + "qkv"), [-1, tokens, 3, HEADS, depth])
        packed = g("Transpose", packed, perm=[2, 0, 3, 1, 4])  # (3, batch, HEADS, tokens, depth)
        queries, keys, values = (g("Gather", packed, index, axis=0) for index in range(3))
        affinities = g("MatMul", g("Mul", queries, depth**-0.5), g("Transpose", keys, perm=[0, 1, 3, 2]))
        mixed = g("Transpose", g("MatMul", g("Softmax", affinities), values), perm=[0, 2, 1, 3])
        return self._linear(g("Reshape", mixed, [-1, tokens, WIDTH]), at + "proj")

    def _linear(self, x: str, name: str) -> str:
        g = self.g
        product = g("MatMul", x, g("Transpose", self.weights[f"{name}.weight"]))
        return g("Add", product, self.weights[f"{name}.bias"])

    def _gelu(self, x: str) -> str:
        """In the form that onnxruntime fuses. The operator itself needs opset 20."""
        g = self.g
        return g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, 2**0.5)), 1.0)), 0.5)

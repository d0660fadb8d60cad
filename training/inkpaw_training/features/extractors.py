"""The feature graphs on offer. Each declares its outputs and their widths."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from inkpaw.errors import InkpawError
from inkpaw.images import photo, redraw
from inkpaw.images.preparation import Kind
from inkpaw.models.backbones import Backbone
from inkpaw.models.manifest import REVISIONS
from inkpaw.models.runtime import Runtime, Session
from inkpaw_training.features import convnets, dinov2, strokes
from inkpaw_training.features.graph import Graph


class Family(NamedTuple):
    graph: Callable[[int, Path], Graph]  # from an input side and the backbones' folder
    widths: Mapping[str, int]
    backbone: Backbone | None = None
    # Nanoseconds for each pixel, on one core of the machine in docs/speed.md. Only the ratios matter, and
    # fixed ones give the same choice on a busy machine as on an idle one.
    cost: float = 0
    step: int = 1  # its side is a multiple of this


def _convnet(architecture: convnets.Architecture, cost: float) -> Family:
    graph = functools.partial(convnets.photo_graph, architecture)
    return Family(graph, convnets.WIDTHS, architecture.backbone, cost, step=32)


FAMILIES = {
    "pixels": Family(lambda *_: strokes.pixel_graph(), {"features": redraw.SIDE**2}),
    "strokes": Family(lambda *_: strokes.stroke_graph(), {"features": strokes.WIDTH}),
    "mobilenet": _convnet(convnets.MOBILENET, cost=60),
    "efficientnet": _convnet(convnets.EFFICIENTNET, cost=150),
    "dinov2": Family(dinov2.dinov2_graph, dinov2.WIDTHS, dinov2.DINOV2, cost=1100, step=dinov2.PATCH),
}


@dataclass(frozen=True)
class Extractor:
    name: str
    side: int = redraw.SIDE

    @classmethod
    def named(cls, text: str) -> Extractor:
        """As in `dinov2-224`."""
        name, _, side = text.strip().partition("-")
        family = FAMILIES.get(name)
        if not family or not family.backbone or not side.isdecimal():
            offered = ", ".join(map(str, OFFERED))
            raise InkpawError(f"{text!r} is no backbone and size. Those on offer are: {offered}.")
        if int(side) % family.step or not 4 * family.step <= int(side) <= photo.SIDE:
            raise InkpawError(
                f"{name}'s size is a multiple of {family.step}, from {4 * family.step} to {photo.SIDE}."
            )
        return cls(name, int(side))

    def __str__(self) -> str:
        return f"{self.name}-{self.side}" if self.backbone else self.name

    @property
    def kind(self) -> Kind:
        return "photo" if self.backbone else "ink"

    @property
    def backbone(self) -> Backbone | None:
        return FAMILIES[self.name].backbone

    @property
    def widths(self) -> Mapping[str, int]:
        return FAMILIES[self.name].widths

    @property
    def cost(self) -> float:
        return FAMILIES[self.name].cost * self.side**2

    @property
    def key(self) -> str:
        """Equal keys mean equal features for the same image."""
        weights = f"-{self.backbone.sha256[:8]}" if self.backbone else ""
        return f"{self.kind}{REVISIONS[self.kind]}_{self.name}{self.side}{weights}"

    def graph(self, backbone_dir: Path) -> Graph:
        return FAMILIES[self.name].graph(self.side, backbone_dir)


# Cheapest first.
OFFERED = (
    Extractor("mobilenet", 160),
    Extractor("efficientnet", 256),
    Extractor("dinov2", 154),
    Extractor("dinov2", 224),
)


@functools.lru_cache(maxsize=2)
def session(extractor: Extractor, runtime: Runtime) -> Session:
    return runtime.open(
        extractor.graph(runtime.backbone_dir).serialise(*extractor.widths), extractor.backbone
    )

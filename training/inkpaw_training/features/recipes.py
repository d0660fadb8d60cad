"""What each choice of `--features` means, with the settings that suit it."""

from dataclasses import dataclass
from pathlib import Path

from inkpaw.images import ink
from inkpaw.images.preparation import Kind
from inkpaw.models.backbones import Backbone
from inkpaw.models.manifest import REVISIONS
from inkpaw_training.features import backbone, strokes
from inkpaw_training.features.graph import Graph


@dataclass(frozen=True)
class Extractor:
    """The feature graph of one stage."""

    name: str
    side: int
    architecture: backbone.Architecture | None = None

    @property
    def backbone(self) -> Backbone | None:
        return self.architecture.backbone if self.architecture else None

    def graph(self, backbone_dir: Path) -> Graph:
        if self.architecture:
            return backbone.photo_graph(self.architecture, self.side, backbone_dir)
        return strokes.stroke_graph() if self.name == "strokes" else strokes.pixel_graph()


@dataclass(frozen=True)
class Recipe:
    kind: Kind
    extractors: tuple[Extractor, ...]
    hidden: tuple[int, ...]
    epochs: int
    learning_rate: float
    penalty: float  # scikit-learn's alpha

    @property
    def key(self) -> str:
        """Equal keys mean equal features for the same image."""
        stages = (
            f"{e.name}{e.side}{'-' + e.backbone.sha256[:8] if e.backbone else ''}" for e in self.extractors
        )
        return "_".join([f"{self.kind}{REVISIONS[self.kind]}", *stages])


RECIPES = {
    "pixels": Recipe("ink", (Extractor("pixels", ink.SIDE),), (256, 128), 30, 2e-3, 1e-3),
    "strokes": Recipe("ink", (Extractor("strokes", ink.SIDE),), (448, 256), 80, 2e-3, 1e-3),
    "photo": Recipe(
        "photo",
        (
            Extractor("mobilenet", 160, backbone.MOBILENET),
            Extractor("efficientnet", 256, backbone.EFFICIENTNET),
        ),
        (64,),
        20,
        2e-3,
        0.6,
    ),
}

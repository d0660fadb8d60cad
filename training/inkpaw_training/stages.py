"""What training ink and training photos share: from a fitted network to a stored stage."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import onnx

from inkpaw.arrays import Floats, Indices
from inkpaw.models.graphs import part_of
from inkpaw.models.manifest import Stage
from inkpaw.models.networks import OUTPUTS
from inkpaw.models.runtime import open_head
from inkpaw_training import calibrate
from inkpaw_training.data.samples import Loader, Sample
from inkpaw_training.export import export
from inkpaw_training.features.extractors import Extractor
from inkpaw_training.scores import Epoch

GUESS, ANSWER = 0.6, 0.8  # a confidence under the first is too little, and one over the second enough


class Twin(NamedTuple):
    """Graphs that stand in for the model's, and images that they have not been trained on."""

    graphs: list[bytes]
    unseen: list[Sample]


@dataclass(frozen=True)
class Fitted:
    extractors: Sequence[Extractor]
    stages: list[Stage]
    graphs: list[bytes]
    networks: list[Any]
    settings: Mapping[str, Any]  # for the manifest
    twins: Sequence[Twin] = ()  # of a model that was fitted on its validation images too
    histories: Mapping[str, list[Epoch]] = field(default_factory=dict)
    notes: Sequence[str] = ()  # for the user


def graph_of(
    extractor: Extractor,
    network: Any,
    known: dict[str, Floats],
    targets: Indices,
    labels: int,
    loader: Loader,
    centres: int = calibrate.CENTRES,
) -> bytes:
    """`known` are the features of the images that say what is familiar."""
    g = extractor.graph(loader.runtime.backbone_dir)
    calibrate.add_unfamiliarity(g, known, targets, np.random.default_rng(0), centres)
    return export(g, network, labels)


def head_outputs(graph: bytes, features: dict[str, Floats]) -> list[Floats]:
    """OUTPUTS, for features that are known already."""
    head = open_head(part_of(onnx.load_from_string(graph), list(features), OUTPUTS))
    return list(head.run(None, features))


def stage_of(
    extractor: Extractor, graph: bytes, knows_other: bool, least_confidence: float, most_unfamiliarity: float
) -> Stage:
    return Stage(
        graph=f"{extractor}.onnx",
        sha256=hashlib.sha256(graph).hexdigest(),
        backbone=extractor.backbone,
        backbone_outputs=tuple(extractor.widths),
        side=extractor.side,
        knows_other=knows_other,
        least_confidence=least_confidence,
        most_unfamiliarity=most_unfamiliarity,
    )

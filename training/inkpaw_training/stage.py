"""Training one stage of a model: its network, its confidence and its limits."""

import hashlib
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inkpaw.models.manifest import Stage
from inkpaw.models.model import OUTPUTS, Floats
from inkpaw.progress import progress
from inkpaw_training import calibrate
from inkpaw_training.augment import distorted_features
from inkpaw_training.data.samples import Loader, features, ink_features
from inkpaw_training.data.split import Split
from inkpaw_training.export import export
from inkpaw_training.features.graph import head_of
from inkpaw_training.fit import Epoch, Settings, fit, new_network

# Shares of images like the training images. An early stage passes these on; the last one declines them.
UNSURE, ODD, DECLINED = 0.1, 0.03, 0.003
MOST_KNOWN = 12_000  # training images that are enough to say what is familiar


class Trained(NamedTuple):
    stage: Stage
    graph: bytes
    network: Any
    history: list[Epoch]


def train_stage(loader: Loader, index: int, split: Split, settings: Settings) -> Trained:
    extractor, last = loader.recipe.extractors[index], index == len(loader.recipe.extractors) - 1
    targets, truths = split.targets(split.train), split.targets(split.validation)
    validation = features(loader, index, split.validation)

    def distorted(rows: Floats, rng: np.random.Generator, done: float) -> Floats:
        data = [split.train[row].data for row in rows.tolist()]
        if not extractor.backbone:
            return distorted_features(data, partial(ink_features, extractor, loader.runtime), rng, done)
        mirrored = rng.integers(2, size=len(data))
        return np.array([kept["features"][index, side] for kept, side in zip(data, mirrored, strict=True)])

    network, history = new_network(settings, len(targets)), []
    with progress(f"Training on {extractor.name}, epoch", settings.epochs) as advance:
        for epoch in fit(network, settings, distorted, targets, (validation["features"], truths)):
            history.append(epoch)
            advance(len(history), f"loss {epoch.loss:.4f}, validation accuracy {epoch.accuracy:.2%}")
    calibrate.calibrate(network, validation["features"], truths)

    # Half of each class says what is familiar. The other half joins the validation images to set the limit.
    rng = np.random.default_rng(settings.seed)
    distinct = list({id(sample): row for row, sample in enumerate(split.train)}.values())
    rows = rng.permutation(distinct)[: 2 * MOST_KNOWN]
    rows = np.union1d(rows, np.unique(targets, return_index=True)[1])
    halves = [
        [row for c in range(len(split.labels)) for row in rows[targets[rows] == c][side::2]]
        for side in (0, 1)
    ]
    g = extractor.graph(loader.runtime.backbone_dir)
    calibrate.add_unfamiliarity(
        g, features(loader, index, [split.train[row] for row in halves[0]]), targets[halves[0]], rng
    )
    graph = export(g, network)

    unseen = features(loader, index, split.validation + [split.train[row] for row in halves[1]])
    probabilities, unfamiliarity = loader.runtime.open(head_of(graph, list(unseen), OUTPUTS)).run(
        None, unseen
    )
    confidence = probabilities[: len(truths)].max(axis=1)
    stage = Stage(
        graph=f"{extractor.name}.onnx",
        sha256=hashlib.sha256(graph).hexdigest(),
        backbone=extractor.backbone,
        side=extractor.side,
        least_confidence=0 if last else float(np.quantile(confidence, UNSURE)),
        most_unfamiliarity=calibrate.limit(unfamiliarity, DECLINED if last else ODD),
    )
    return Trained(stage, graph, network, history)

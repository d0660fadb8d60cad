"""Fitting and calibrating one network on ink."""

import math
from functools import partial
from typing import Any

import numpy as np

from inkpaw.arrays import Floats, Indices
from inkpaw.progress import progress
from inkpaw_training import calibrate
from inkpaw_training.data.samples import Loader
from inkpaw_training.data.split import Split
from inkpaw_training.features.extractors import Extractor
from inkpaw_training.fit import Settings, fit, new_network
from inkpaw_training.ink.augment import distorted_features
from inkpaw_training.scores import Epoch


def fitted(
    extractor: Extractor, loader: Loader, split: Split, settings: Settings, other_odds: float = 1
) -> tuple[Any, list[Epoch]]:
    """`other_odds` scales the odds of OTHER, once it is calibrated."""
    held = split.validation + split.strangers
    inputs, truths = loader.features(extractor, held)["features"], split.targets(held)

    def distorted(rows: Indices, rng: np.random.Generator, done: float) -> Floats:
        images = [split.train[row].data for row in rows.tolist()]
        return distorted_features(images, partial(loader.ink_features, extractor), rng, done)

    network, history = new_network(settings, len(split.train)), []
    with progress(f"Training on {extractor}, epoch", settings.epochs) as advance:
        for epoch in fit(
            network, settings, distorted, split.targets(split.train), (inputs, truths), split.has_other
        ):
            history.append(epoch)
            advance(len(history), f"loss {epoch.loss:.4f}, validation accuracy {epoch.accuracy:.2%}")
    calibrate.sharpen(network, calibrate.sharpness(network.predict_proba(inputs), truths))
    if split.has_other:
        network.intercepts_[-1][-1] += np.float32(math.log(other_odds))
    return network, history

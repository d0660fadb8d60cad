"""Training images whose labels are probably wrong: a network that has not seen them disagrees."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inkpaw.arrays import Floats, Indices
from inkpaw.models.prediction import Prediction
from inkpaw_training.data.examples import OTHER
from inkpaw_training.data.samples import Loader
from inkpaw_training.data.split import Split
from inkpaw_training.features.extractors import Extractor
from inkpaw_training.fit import CHUNK, Settings, fit, new_network
from inkpaw_training.scores import Marked

UNLIKELY = 0.2  # the probability of its own label, under which an image is listed
# For ink, whose real network is too dear to fit several times. A small one that stops early also has no
# time to learn the wrong labels by heart.
FOLDS = 3
SMALL = Settings(hidden=(64,), activation="relu", epochs=8, seed=0, learning_rate=4e-3, penalty=1e-3)
MOST_SHOWINGS = 100_000  # to each of those networks


def ranked(unseen: Sequence[Marked]) -> list[Marked]:
    """The likeliest to be wrong first."""

    def belief(each: Marked) -> float:
        return each.prediction.probabilities.get(each.example.label, 1)

    return sorted((each for each in unseen if not each.is_guessed and belief(each) < UNLIKELY), key=belief)


def cross_validated_ink(split: Split, loader: Loader) -> list[Marked]:
    """Only those that the small networks get wrong."""
    samples = [sample for sample in split.everything if sample.example.label != OTHER]
    samples.sort(key=lambda sample: (sample.example.label, sample.digest))
    images, targets = np.array([sample.data for sample in samples]), split.targets(samples)
    folds = np.arange(len(samples)) % FOLDS
    found = []
    for fold in np.unique(folds):
        is_lone = ~np.isin(targets, targets[folds != fold])  # every network needs every class
        known, unseen = np.flatnonzero((folds != fold) | is_lone), np.flatnonzero(folds == fold)
        shares = _probabilities(loader, images[known], targets[known], images[unseen])
        for row, own in zip(unseen.tolist(), shares.tolist(), strict=True):
            if own[targets[row]] < UNLIKELY:
                by_label = dict(zip(split.labels, own, strict=True))
                found.append(Marked(samples[row].example, Prediction("", "", None, None, max(own), by_label)))
    return found


def _probabilities(loader: Loader, images: np.ndarray, targets: Indices, unseen: np.ndarray) -> Floats:
    strokes = Extractor("strokes")
    epochs = int(np.clip(MOST_SHOWINGS // len(images), 1, SMALL.epochs))
    settings = replace(SMALL, epochs=epochs)

    def features(rows: Indices, *_: object) -> Floats:
        return loader.ink_features(strokes, images[rows])

    network = new_network(settings, len(images))
    deque(fit(network, settings, features, targets, (features(np.arange(1)), targets[:1])), maxlen=0)
    pieces = np.array_split(unseen, 1 + len(unseen) // CHUNK)
    return np.concatenate([network.predict_proba(loader.ink_features(strokes, piece)) for piece in pieces])

"""Honest confidence, and a measure of how unlike the training images something is."""

from typing import Any

import numpy as np
from scipy.special import log_softmax

from inkpaw.models.model import Floats
from inkpaw_training.features.graph import Graph

CENTRES = 128


def calibrate(network: Any, inputs: Floats, targets: Floats) -> None:
    """Temperature scaling, folded into the last layer."""
    logits = np.log(network.predict_proba(inputs).astype(np.float64).clip(1e-12))
    # As in Platt's method, n right answers are no proof that there will never be a wrong one.
    doubt = 1 / (len(targets) + 2)
    wanted = np.eye(logits.shape[1])[targets] * (1 - doubt) + doubt / logits.shape[1]
    scale = max(np.geomspace(1 / 3, 3, 45), key=lambda s: (wanted * log_softmax(s * logits, axis=1)).sum())
    network.coefs_[-1] *= np.float32(scale)
    network.intercepts_[-1] *= np.float32(scale)


def add_unfamiliarity(g: Graph, known: dict[str, Floats], targets: Floats, rng: np.random.Generator) -> None:
    """Gives `unfamiliarity` (batch,), from 0 to 1. It needs no examples of what is unfamiliar.

    One cue is the angle to the nearest cluster of training features. A backbone gives another: how much
    of its own belief falls on ImageNet classes that the training images also call up.
    """
    rows = _unit(known["features"])
    classes = int(targets.max()) + 1
    centres = np.concatenate(
        [_centres(rows[targets == c], max(4, CENTRES // classes), rng) for c in range(classes)]
    )
    likeness = g("ReduceMax", g("MatMul", g.unit_length("features"), centres.T), [1], keepdims=0)
    if "imagenet" in known:
        usual = np.mean([known["imagenet"][targets == c].mean(axis=0) for c in range(classes)], axis=0) ** 2
        belief = g("MatMul", "imagenet", usual / (usual + 0.001**2))  # 0.001 is chance
        likeness = g("Mul", belief, g("Sqrt", g("Relu", likeness)))
    g("Sub", 1.0, likeness, out="unfamiliarity")


def limit(unfamiliarity: Floats, share: float) -> float:
    """The value that only `share` of such images exceed. Few images say little, so it is then set wider."""
    value = float(np.quantile(unfamiliarity, 1 - share))
    return max(0.01, value + min(value, 1 - value) * 20 / (len(unfamiliarity) + 20))


def _centres(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Spherical k-means: scikit-learn's has no cosine metric."""
    centres = rng.permutation(rows)[:count]
    for _ in range(8):
        nearest = (rows @ centres.T).argmax(axis=1)
        centres = _unit(np.eye(len(centres), dtype=np.float32)[nearest].T @ rows)
    return centres


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)  # type: ignore[no-any-return]

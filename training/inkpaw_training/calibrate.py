"""Honest confidence, and a measure of how unlike the training images something is."""

from typing import Any

import numpy as np
from scipy.special import softmax

from inkpaw.arrays import Floats, Indices
from inkpaw_training.features.graph import Graph

CENTRES, LEAST_CENTRES_EACH = 128, 4  # clusters of training features: in all, and for a class
CLUSTERING_ROUNDS = 8  # they need only lie among the features, and not converge
FEW_IMAGES = 20  # a limit that is set on so many moves half way to its bound
LEAST_LIMIT = 0.01  # of unfamiliarity, lest a model of identical images decline everything else
TINY, TINIER, TINY_LENGTH = 1e-12, 1e-30, 1e-6  # which keep logarithms and quotients finite
SHARPNESSES = np.geomspace(1 / 3, 12, 73)  # a well-penalised head is far less sure than it has a right to be

# Of ImageNet's 1,000 classes, in their usual order.
CHANCE = 0.001
ANIMALS = (*range(398), 850)  # with the teddy bear
KINDS = (range(151, 269), range(281, 286))  # dogs and domestic cats: whoever knows some breeds means them all
OWN_ANIMAL = 0.02  # an animal that takes this share of a class's belief is what the class is about
OWN_KIND = 0.2  # the same, for all breeds of a kind together
RIVAL_WEIGHT = 0.5  # of the likeliest other animal, against all of the model's own
FAINT_BELIEF = 0.1  # with this much belief in its own, and no rival, a photo is half familiar


def sharpness(probabilities: Floats, targets: Indices) -> float:
    """Temperature scaling: the factor on the logits that makes the probabilities honest."""
    return float(min(SHARPNESSES, key=lambda factor: loss(sharpened(probabilities, factor), targets)))


def sharpened(probabilities: Floats, factor: float) -> Floats:
    logits = np.log(probabilities.astype(np.float64).clip(TINY))
    return np.asarray(softmax(factor * logits, axis=1))


def sharpen(network: Any, factor: float) -> None:
    network.coefs_[-1] = (network.coefs_[-1] * factor).astype(np.float32)
    network.intercepts_[-1] = (network.intercepts_[-1] * factor).astype(np.float32)


def loss(probabilities: Floats, targets: Indices) -> float:
    """Cross-entropy. As in Platt's method, n right answers do not prove that none will be wrong."""
    doubt = 1 / (len(targets) + 2)
    logs = np.log(probabilities.clip(TINIER))
    return float(-(1 - doubt) * logs[np.arange(len(targets)), targets].mean() - doubt * logs.mean())


def add_unfamiliarity(
    g: Graph, known: dict[str, Floats], targets: Indices, rng: np.random.Generator, count: int = CENTRES
) -> None:
    """Gives `unfamiliarity` (batch,), from 0 to 1. It needs no examples of what is unfamiliar.

    One cue is the angle to the nearest cluster of training features. A backbone with an ImageNet head gives
    another: how much of its own belief falls on classes that the training images also call up.
    """
    rows, classes = _unit(known["features"]), np.unique(targets)
    each = max(LEAST_CENTRES_EACH, count // len(classes))
    centres = np.concatenate([_centres(rows[targets == c], each, rng) for c in classes])
    likeness = g("ReduceMax", g("MatMul", g.unit_length("features"), centres.T), [1], keepdims=0)
    if "imagenet" in known:
        by_class = np.array([known["imagenet"][targets == c].mean(axis=0) for c in classes])
        belief = _belief_in_animals(g, by_class) if are_animals(known) else _belief(g, by_class)
        likeness = g("Mul", belief, g("Sqrt", g("Relu", likeness)))
    g("Sub", 1.0, likeness, out="unfamiliarity")


def are_animals(known: dict[str, Floats]) -> bool:
    return "imagenet" in known and bool(known["imagenet"][:, ANIMALS].sum(axis=1).mean() > 0.5)


def _belief(g: Graph, by_class: Floats) -> str:
    usual = by_class.mean(axis=0) ** 2
    return g("MatMul", "imagenet", usual / (usual + CHANCE**2))


def _belief_in_animals(g: Graph, by_class: Floats) -> str:
    """Pets also call up cages, sofas and wolves. None may vouch for a photo, and a wolf speaks against it."""
    is_animal = np.isin(np.arange(by_class.shape[1]), ANIMALS)
    is_own = is_animal & (by_class.max(axis=0) > OWN_ANIMAL)
    for kind in KINDS:
        is_own[kind] |= by_class[:, kind].sum(axis=1).max() > OWN_KIND
    own = g("MatMul", "imagenet", is_own.astype(float))
    is_rival = (is_animal & ~is_own).astype(float)
    rival = g("ReduceMax", g("Mul", "imagenet", is_rival), [1], keepdims=0, out="rival")
    return g("Div", own, g("Add", g("Add", own, g("Mul", rival, RIVAL_WEIGHT)), FAINT_BELIEF))


def limit(unfamiliarity: Floats, share: float) -> float:
    """The value that only `share` of such images exceed. Few images say little, so it is then set wider."""
    value = float(np.quantile(unfamiliarity, 1 - share))
    doubt = FEW_IMAGES / (len(unfamiliarity) + FEW_IMAGES)
    return max(LEAST_LIMIT, value + doubt * min(value, 1 - value))


def _centres(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Spherical k-means: scikit-learn's has no cosine metric."""
    centres = rng.permutation(rows)[:count]
    for _ in range(CLUSTERING_ROUNDS):
        nearest = (rows @ centres.T).argmax(axis=1)
        centres = _unit(np.eye(len(centres), dtype=np.float32)[nearest].T @ rows)
    return centres


def _unit(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / (lengths + TINY_LENGTH))

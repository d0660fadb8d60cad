"""Fitting an MLPClassifier on frozen features until it converges, at a cross-validated penalty.

A few epochs of Adam give a head that depends on its seed by two points. A converged one does not.
"""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from inkpaw.arrays import Floats, Indices
from inkpaw_training import calibrate
from inkpaw_training.data.copies import copy_groups
from inkpaw_training.data.samples import Sample
from inkpaw_training.fit import class_weights

FOLDS = 5
PENALTIES = (300.0, 30.0, 3.0, 0.3, 0.03)  # scikit-learn's alpha, strongest first
INPUT_LENGTH = 8.0  # of a standardised row, so that the penalties mean the same for every backbone
MOST_STEPS, TOLERANCE = 150, 1e-5
LEAST_SPREAD = 0.1  # of the usual, added to each feature's, lest one that hardly varies be blown up
TINY = 1e-9  # identical images have no spread at all


@dataclass(frozen=True)
class Shape:
    hidden: tuple[int, ...] = ()
    activation: str = "relu"
    steps: int = MOST_STEPS
    seed: int = 0


class Problem(NamedTuple):
    targets: Indices
    folds: Indices
    last_is_other: bool


class Tried(NamedTuple):
    penalty: float
    networks: list[Any]  # one for each fold, which it has not seen
    probabilities: Floats  # (images, classes), each from the network that has not seen it
    sharpness: float  # the factor on the logits that calibrates them
    loss: float


def folds_of(samples: list[Sample]) -> Indices:
    """By content and not by the seed. Each class is dealt out evenly, and copies stay together."""
    groups = copy_groups(samples)
    fold_of_group: dict[int, int] = {}
    dealt: dict[str, int] = defaultdict(int)
    for row in sorted(range(len(samples)), key=lambda row: samples[row].digest):
        if groups[row] not in fold_of_group:
            label = samples[row].example.label
            fold_of_group[groups[row]] = dealt[label] % FOLDS
            dealt[label] += 1
    return np.array([fold_of_group[group] for group in groups])


def cross_validated(features: Floats, problem: Problem, shape: Shape) -> Tried:
    """At the penalty with the least loss. Weaker ones are tried only while they help."""
    inputs = Inputs(features)
    best = _tried(inputs, problem, shape, PENALTIES[0])
    for penalty in PENALTIES[1:]:
        tried = _tried(inputs, problem, shape, penalty)
        if tried.loss > best.loss:
            break
        best = tried
    return best._replace(networks=[inputs.absorbed(network, best.sharpness) for network in best.networks])


def on_everything(features: Floats, problem: Problem, shape: Shape, tried: Tried) -> Any:
    inputs = Inputs(features)
    everything = np.ones(len(features), bool)
    return inputs.absorbed(_fitted(inputs, problem, everything, shape, tried.penalty), tried.sharpness)


class Inputs:
    """Features standardised and, if they outnumber the images, cut to the directions that those span."""

    def __init__(self, features: Floats) -> None:
        self._mean = features.mean(axis=0)
        spread = features.std(axis=0)
        scale = 1 / (spread + LEAST_SPREAD * spread.mean() + TINY)
        rows = (features - self._mean) * scale
        usual_length = np.sqrt(np.mean(np.sum(rows**2, axis=1)))
        scale *= INPUT_LENGTH / (usual_length + TINY)
        is_few = len(rows) < rows.shape[1]
        directions = np.linalg.qr(rows.T)[0] if is_few else np.eye(rows.shape[1], dtype=np.float32)
        self._matrix = scale[:, None] * directions
        self.rows = (features - self._mean) @ self._matrix

    def absorbed(self, network: Any, sharpness: float) -> Any:
        """The network, changed to take plain features and to give calibrated probabilities."""
        first = self._matrix @ network.coefs_[0]
        network.intercepts_[0] = (network.intercepts_[0] - self._mean @ first).astype(np.float32)
        network.coefs_[0] = first.astype(np.float32)
        network.n_features_in_ = len(first)
        calibrate.sharpen(network, sharpness)
        return network


def _tried(inputs: Inputs, problem: Problem, shape: Shape, penalty: float) -> Tried:
    probabilities: Floats = np.zeros((len(inputs.rows), problem.targets.max() + 1))
    networks = []
    for fold in range(problem.folds.max() + 1):
        unseen = problem.folds == fold
        networks.append(_fitted(inputs, problem, ~unseen, shape, penalty))
        probabilities[unseen] = networks[-1].predict_proba(inputs.rows[unseen])
    sharpness = calibrate.sharpness(probabilities, problem.targets)
    probabilities = calibrate.sharpened(probabilities, sharpness)
    return Tried(penalty, networks, probabilities, sharpness, calibrate.loss(probabilities, problem.targets))


def _fitted(inputs: Inputs, problem: Problem, chosen: np.ndarray, shape: Shape, penalty: float) -> Any:
    # A class whose images are all copies of one picture is in one fold only, and every network needs it.
    lacking = ~np.isin(problem.targets, problem.targets[chosen])
    rows, targets = inputs.rows[chosen | lacking], problem.targets[chosen | lacking]
    network = MLPClassifier(
        shape.hidden,
        shape.activation,
        solver="lbfgs",
        alpha=penalty,
        max_iter=shape.steps,
        tol=TOLERANCE,
        random_state=shape.seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # by then the weights have all but stopped moving
        return network.fit(
            rows, targets, sample_weight=class_weights(targets, problem.last_is_other)[targets]
        )

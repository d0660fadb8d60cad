"""Training an ink model, and setting the limits past which it declines."""

import math
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from inkpaw.models.manifest import Stage
from inkpaw_training import calibrate, stages
from inkpaw_training.data.examples import Example
from inkpaw_training.data.samples import Loader, Sample
from inkpaw_training.data.split import Split
from inkpaw_training.features.extractors import Extractor
from inkpaw_training.fit import Settings
from inkpaw_training.ink.network import fitted
from inkpaw_training.ink.numbers import with_cuts
from inkpaw_training.scores import Epoch
from inkpaw_training.stages import Fitted

# Shares of images like the training images that are declined.
DECLINED_UNSURE, DECLINED_ODD = 0.007, 0.003
DECLINED_ODD_WITH_OTHER = 0.0005  # the network has been taught what to decline, and this is only a backstop
OTHER_IN_USE = 0.2  # of its odds in training: most of what is sent to a model is one of its classes
MOST_KNOWN = 12_000  # training images that are enough to say what is familiar

# With plenty of images, a small network on the pixels goes first, and answers what is beyond doubt.
QUICK, QUICK_HIDDEN, QUICK_CENTRES = Extractor("pixels"), (160, 64), 40
ENOUGH_FOR_QUICK = 20_000
QUICK_EPOCHS = 0.2  # of the main network's
QUICK_CONFIDENCE, PASSED_ODD = 0.99, 0.005


class Made(NamedTuple):
    stage: Stage
    graph: bytes
    network: Any
    history: list[Epoch]


def train_ink(
    split: Split, loader: Loader, extractor: Extractor, settings: Settings, numbers: list[Example]
) -> Fitted:
    split = with_cuts(split, numbers, extractor, loader, settings)
    made = {extractor: _made(extractor, loader, split, settings, is_last=True)}
    if extractor != QUICK and split.has_other and len(split.labelled) >= ENOUGH_FOR_QUICK:
        quick = replace(settings, hidden=QUICK_HIDDEN, epochs=math.ceil(QUICK_EPOCHS * settings.epochs))
        made = {QUICK: _made(QUICK, loader, split, quick, is_last=False)} | made
    graphs = [each.graph for each in made.values()]
    return Fitted(
        extractors=list(made),
        stages=[each.stage for each in made.values()],
        graphs=graphs,
        networks=[each.network for each in made.values()],
        settings=asdict(settings),
        histories={str(name): each.history for name, each in made.items()},
    )


def _made(extractor: Extractor, loader: Loader, split: Split, settings: Settings, is_last: bool) -> Made:
    network, history = fitted(extractor, loader, split, settings, OTHER_IN_USE if is_last else 1)
    known, unseen = _halves(split, np.random.default_rng(settings.seed))
    familiar = loader.features(extractor, known)
    centres = calibrate.CENTRES if is_last else QUICK_CENTRES
    graph = stages.graph_of(
        extractor, network, familiar, split.targets(known), len(split.labels), loader, centres
    )
    probabilities, unfamiliarity = stages.head_outputs(
        graph, loader.features(extractor, split.validation + unseen)
    )
    if is_last:
        confidence = probabilities[: len(split.validation)].max(axis=1)
        least_confidence = float(np.quantile(confidence, DECLINED_UNSURE).clip(stages.GUESS, stages.ANSWER))
        odd = DECLINED_ODD_WITH_OTHER if split.has_other else DECLINED_ODD
    else:
        least_confidence, odd = QUICK_CONFIDENCE, PASSED_ODD
    stage = stages.stage_of(
        extractor, graph, split.has_other, least_confidence, calibrate.limit(unfamiliarity, odd)
    )
    return Made(stage, graph, network, history)


def _halves(split: Split, rng: np.random.Generator) -> tuple[list[Sample], list[Sample]]:
    """Half of each class says what is familiar. The other half helps to set the limit."""
    samples = split.labelled
    targets = split.targets(samples)
    firsts = np.unique(targets, return_index=True)[1]  # so that no small class is missed
    rows = np.union1d(rng.permutation(len(samples))[: 2 * MOST_KNOWN], firsts)
    by_class = [rows[targets[rows] == target] for target in range(len(split.labels))]
    known = [samples[row] for members in by_class for row in members[::2]]
    return known, [samples[row] for members in by_class for row in members[1::2]]

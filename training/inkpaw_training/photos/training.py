"""Training a photo model on all its images. Each is also put to a twin of the model that has not seen it."""

import logging
import timeit
from typing import Any, NamedTuple

import numpy as np

from inkpaw.arrays import Floats
from inkpaw.models.manifest import Stage
from inkpaw_training import calibrate, stages
from inkpaw_training.data.examples import OTHER
from inkpaw_training.data.samples import Loader, Sample
from inkpaw_training.data.split import Split
from inkpaw_training.features.extractors import Extractor, session
from inkpaw_training.photos import heads
from inkpaw_training.photos.chain import Chain, choose
from inkpaw_training.stages import Fitted, Twin


class Declined(NamedTuple):
    odd: float
    unsure: float


MOST_FOR_CHOOSING = 1500  # images. The dear backbones see no more than these, unless they are chosen
# Shares of images like the training images. An early stage passes the odd ones on; the last one declines.
PASSED_ODD = 0.08
DECLINED = Declined(odd=0.004, unsure=0.002)
DECLINED_ANIMALS = Declined(odd=0.012, unsure=0.007)  # a second look at their parts answers most of these
# Photos from one camera or one day are closer to each other than the next batch will be to them. Other
# subjects lie beyond this, so nothing within it is declined.
NEAR = 0.45
CONFIDENCE_SLACK = 0.01  # the least sure of a few hundred images is not the least sure of all

log = logging.getLogger(__name__)


class Limits(NamedTuple):
    least_confidence: float
    most_unfamiliarity: float


class Head(NamedTuple):
    stage: Stage
    graph: bytes
    network: Any
    twins: list[bytes]  # a graph for each fold
    penalty: float


def train_photos(
    split: Split, loader: Loader, backbones: tuple[Extractor, ...], shape: heads.Shape
) -> Fitted:
    samples = split.everything
    problem = heads.Problem(split.targets(samples), heads.folds_of(samples), split.has_other)
    chain = Chain(backbones) if backbones else _chosen(samples, problem, loader)
    made = [_head(extractor, chain, split, problem, loader, shape) for extractor in chain.extractors]
    labelled = [row for row, sample in enumerate(samples) if sample.example.label != OTHER]
    twins = [
        Twin(
            [head.twins[fold] for head in made],
            [samples[row] for row in labelled if problem.folds[row] == fold],
        )
        for fold in range(problem.folds.max() + 1)
    ]
    return Fitted(
        extractors=chain.extractors,
        stages=[head.stage for head in made],
        graphs=[head.graph for head in made],
        networks=[head.network for head in made],
        twins=twins,
        settings={
            "hidden": shape.hidden,
            "activation": shape.activation,
            "epochs": shape.steps,
            "seed": shape.seed,
            "backbones": str(chain),
            "penalty": [head.penalty for head in made],
        },
        notes=[_description(chain, loader)],
    )


def _chosen(samples: list[Sample], problem: heads.Problem, loader: Loader) -> Chain:
    in_each_class = max(4 * heads.FOLDS, MOST_FOR_CHOOSING // (problem.targets.max() + 1))
    by_content = np.array(sorted(range(len(samples)), key=lambda row: samples[row].digest))
    classes = np.unique(problem.targets)
    rows = np.concatenate(
        [by_content[problem.targets[by_content] == each][:in_each_class] for each in classes]
    )
    part = problem._replace(targets=problem.targets[rows], folds=problem.folds[rows])

    def unseen_probabilities(extractor: Extractor) -> Floats:
        features = loader.features(extractor, [samples[row] for row in rows])["features"]
        return heads.cross_validated(features, part, heads.Shape()).probabilities

    return choose(unseen_probabilities, part.targets)


def _head(
    extractor: Extractor,
    chain: Chain,
    split: Split,
    problem: heads.Problem,
    loader: Loader,
    shape: heads.Shape,
) -> Head:
    inputs = loader.features(extractor, split.everything)
    tried = heads.cross_validated(inputs["features"], problem, shape)
    is_labelled = problem.targets < len(split.labels)

    def of(chosen: np.ndarray) -> dict[str, Floats]:
        return {name: rows[chosen] for name, rows in inputs.items()}

    def graph(network: Any, known: np.ndarray) -> bytes:
        return stages.graph_of(
            extractor, network, of(known), problem.targets[known], len(split.labels), loader
        )

    twins, outputs = [], []
    for fold, network in enumerate(tried.networks):
        unseen = is_labelled & (problem.folds == fold)
        twins.append(graph(network, is_labelled & ~unseen))
        outputs += [stages.head_outputs(twins[-1], of(unseen))] if unseen.any() else []
    confidence = np.concatenate([probabilities.max(axis=1) for probabilities, _ in outputs])
    unfamiliarity = np.concatenate([distances for _, distances in outputs])
    if extractor != chain.extractors[-1]:
        limits = _limits_for_passing(confidence, unfamiliarity, chain.passed)
    else:
        declined = DECLINED_ANIMALS if calibrate.are_animals(of(is_labelled)) else DECLINED
        limits = _limits_for_declining(confidence, unfamiliarity, declined)
    network = heads.on_everything(inputs["features"], problem, shape, tried)
    whole = graph(network, is_labelled)
    stage = stages.stage_of(extractor, whole, split.has_other, *limits)
    return Head(stage, whole, network, twins, tried.penalty)


def _limits_for_passing(confidence: Floats, unfamiliarity: Floats, share: float) -> Limits:
    most = float(np.quantile(unfamiliarity, 1 - PASSED_ODD))
    return Limits(float(np.quantile(confidence, share)), max(calibrate.LEAST_LIMIT, most))


def _limits_for_declining(confidence: Floats, unfamiliarity: Floats, declined: Declined) -> Limits:
    """On a hard task many answers are unsure and most of them right, so only the very least sure go."""
    least = float(np.quantile(confidence, declined.unsure)) - CONFIDENCE_SLACK
    return Limits(min(stages.ANSWER, least), max(NEAR, calibrate.limit(unfamiliarity, declined.odd)))


def _description(chain: Chain, loader: Loader) -> str:
    milliseconds, share = 0.0, 1.0
    for extractor in chain.extractors:
        milliseconds += share * _milliseconds(extractor, loader)
        share *= min(1, chain.passed + PASSED_ODD / 2)  # half of the odd ones are unsure too
    names = ", then ".join(map(str, chain.extractors))
    return f"Backbones: {names}. That takes about {milliseconds:.1f} ms an image on one core here."


def _milliseconds(extractor: Extractor, loader: Loader) -> float:
    run = session(extractor, loader.runtime).run
    image = np.zeros((1, extractor.side, extractor.side, 3), np.uint8)
    return 1000 * min(timeit.repeat(lambda: run(None, {"image": image}), number=1, repeat=3))

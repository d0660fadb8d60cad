"""`inkpaw study`: a deeper network, or more data?"""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Perceptron
from threadpoolctl import threadpool_limits

from inkpaw.arrays import Floats, Indices
from inkpaw.files import replacing
from inkpaw.progress import progress
from inkpaw_training.features.extractors import OFFERED, Extractor
from inkpaw_training.fit import Settings, fit, new_network
from inkpaw_training.job import LEARNING_RATE, PENALTY, Job, examples_of, read, suitable_features
from inkpaw_training.report.chart import line_chart

SIZES, SIZE_RATIO = 5, 4  # of the training sets: each has a quarter of the next
EPOCHS = 20


class Shape(NamedTuple):
    hidden: tuple[int, ...]
    activation: str


class Data(NamedTuple):
    features: Floats
    targets: Indices


type Curves = dict[str, list[tuple[float, float]]]  # by network: (training images, accuracy)

STEP = "step perceptron"
NETWORKS = {"single layer": Shape((), "relu")} | {
    f"{depth}, {shown}": Shape(hidden, activation)
    for depth, hidden in (("shallow", (64,)), ("deep", (128, 64, 64, 64)))
    for shown, activation in (("sigmoid", "logistic"), ("tanh", "tanh"), ("ReLU", "relu"))
}


def study(job: Job) -> str:
    """Writes the plot and returns the table."""
    with ExitStack() as stack, threadpool_limits(1):
        examples = examples_of(job, stack)
        choice = suitable_features(job, examples)
        loader, split = read(job, examples, choice)
        extractor = OFFERED[0] if choice == "photo" else Extractor(choice)
        train, validation = (
            Data(loader.features(extractor, samples)["features"], split.targets(samples))
            for samples in (split.labelled, split.validation)
        )
        curves = _curves(job, train, validation, len(split.labels))
    title = f"Validation accuracy: {job.name}, {choice} features"
    chart = line_chart(title, "training images", curves, is_wide=True, log_x=True)
    path = job.reports / f"{job.name}-study.svg"
    with replacing(path) as file:
        file.write(chart.encode())
    return f"{_table(curves)}\nPlot: {path}"


def _curves(job: Job, train: Data, validation: Data, classes: int) -> Curves:
    order = _dealt(train.targets, job.seed)
    sizes = sorted({max(classes, len(order) // SIZE_RATIO**step) for step in range(SIZES)})
    curves: Curves = {name: [] for name in (STEP, *NETWORKS)}
    with progress("Studying size", len(sizes)) as advance:
        for done, size in enumerate(sizes, 1):
            part = Data(train.features[order[:size]], train.targets[order[:size]])
            perceptron = Perceptron(tol=None, max_iter=EPOCHS, random_state=job.seed).fit(*part)
            curves[STEP].append((size, perceptron.score(*validation)))
            for name, shape in NETWORKS.items():
                curves[name].append((size, _accuracy(job, shape, part, validation)))
            advance(done, f"{size} images")
    return curves


def _dealt(targets: Indices, seed: int) -> Indices:
    """Every class's first image, then every class's second: each size is balanced and holds the last."""
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    rank = np.empty(len(targets), int)
    for target in np.unique(targets):
        members = shuffled[targets[shuffled] == target]
        rank[members] = np.arange(len(members))
    return shuffled[rank[shuffled].argsort(kind="stable")]


def _accuracy(job: Job, shape: Shape, train: Data, validation: Data) -> float:
    def undistorted(rows: Indices, *_: object) -> Floats:
        return train.features.take(rows, axis=0)

    settings = Settings(*shape, job.epochs or EPOCHS, job.seed, LEARNING_RATE, PENALTY)
    network = new_network(settings, len(train.targets))
    *_, last = fit(network, settings, undistorted, train.targets, validation)
    return last.accuracy


def _table(curves: Curves) -> str:
    rows = {"training images": [f"{size:,}" for size, _ in curves[STEP]]}
    rows |= {name: [f"{accuracy:.1%}" for _, accuracy in points] for name, points in curves.items()}
    return "\n".join(f"{name:<18}" + "".join(f"{cell:>9}" for cell in row) for name, row in rows.items())

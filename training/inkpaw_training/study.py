"""`inkpaw study`: a deeper network, or more data?"""

from collections import deque
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from sklearn.linear_model import Perceptron
from threadpoolctl import threadpool_limits

from inkpaw.files import replacing
from inkpaw.models.model import Floats
from inkpaw.progress import progress
from inkpaw_training.data.samples import features
from inkpaw_training.fit import fit, new_network
from inkpaw_training.job import Job, read, settings_of
from inkpaw_training.report.chart import line_chart

STEP = "step perceptron"
NETWORKS: dict[str, tuple[tuple[int, ...], str]] = {"single layer": ((), "relu")} | {
    f"{depth}, {shown}": (hidden, activation)
    for depth, hidden in (("shallow", (64,)), ("deep", (128, 64, 64, 64)))
    for shown, activation in (("sigmoid", "logistic"), ("tanh", "tanh"), ("ReLU", "relu"))
}


def study(job: Job) -> str:
    """Writes the plot and returns the table."""
    with ExitStack() as stack, threadpool_limits(1):
        choice, loader, split = read(job, stack)
        samples = list({id(sample): sample for sample in split.train}.values())
        inputs, targets = features(loader, -1, samples)["features"], split.targets(samples)
        validation = features(loader, -1, split.validation)["features"], split.targets(split.validation)
        # Every class's first image, then every class's second: each size is balanced and holds the last.
        shuffled = np.random.default_rng(job.seed).permutation(len(samples))
        rank = np.empty(len(samples), int)
        for target in range(len(split.labels)):
            members = shuffled[targets[shuffled] == target]
            rank[members] = np.arange(len(members))
        order = shuffled[rank[shuffled].argsort(kind="stable")]
        sizes = sorted({max(len(split.labels), len(samples) // 4**step) for step in range(5)})
        results: dict[str, list[tuple[float, float]]] = {name: [] for name in (STEP, *NETWORKS)}

        def undistorted(rows: Floats, *_: object) -> Floats:
            return inputs.take(order[rows], axis=0)

        with progress("Studying size", len(sizes)) as advance:
            for done, size in enumerate(sizes, 1):
                x, y = inputs[order[:size]], targets[order[:size]]
                results[STEP].append(
                    (
                        size,
                        Perceptron(tol=None, max_iter=20, random_state=job.seed).fit(x, y).score(*validation),
                    )
                )
                for name, (hidden, activation) in NETWORKS.items():
                    settings = replace(
                        settings_of(job, loader),
                        hidden=hidden,
                        activation=activation,
                        epochs=job.epochs or 20,
                    )
                    epochs = fit(new_network(settings, size), settings, undistorted, y, validation)
                    results[name].append((size, deque(epochs, maxlen=1)[0].accuracy))
                advance(done, f"{size} images")
    path = job.reports / f"{job.name}-study.svg"
    with replacing(path) as file:
        file.write(
            line_chart(
                f"Validation accuracy: {job.name}, {choice} features", "training images", results, log_x=True
            ).encode()
        )
    lines = [f"{'training images':<18}" + "".join(f"{size:>9,}" for size in sizes)]
    lines += [
        f"{name:<18}" + "".join(f"{accuracy:>9.1%}" for _, accuracy in points)
        for name, points in results.items()
    ]
    return "\n".join([*lines, f"Plot: {path}"])

"""The comparisons for training and the command line."""

import json
import os
import statistics
import subprocess
import time
import warnings
from contextlib import ExitStack

import numpy as np
from sklearn.neural_network import MLPClassifier

from inkpaw_training.data.sources import examples
from rig import INKPAW, inkpaw, medians
from rows import Row
from serving import DIGITS, PETS, trial


def training(bench):
    """Both sides are scored on the test set, and neither is tuned on it."""
    with ExitStack() as stack:
        parts = [examples(bench.mnist, part, stack) for part in ("train", "test")]
    (x, y), test = (
        (np.array([e.source.ravel() for e in part]) / 255, [e.label for e in part]) for part in parts
    )
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        plain = MLPClassifier((256, 128), random_state=0).fit(x, y)
    theirs = time.perf_counter() - start
    short, _ = bench.command("train", "short", "--data", bench.mnist, "--epochs", "1")
    reply = subprocess.check_output(
        [*INKPAW, "evaluate", "short", "--data", bench.mnist, "--models", bench.models, "--json"]
    )
    yield Row("MNIST, one epoch, whole command", "MLPClassifier.fit", "s", short, theirs, 5)
    yield Row(
        "Its test accuracy",
        "MLPClassifier.fit",
        "%",
        100 * json.loads(reply)["accuracy"],
        100 * plain.score(*test),
        1,
    )
    seconds, peak = bench.command("train", "whole", "--data", bench.mnist)
    yield Row("MNIST, default job", "the limit", "s", seconds, 600, 1)
    yield Row("Its peak memory", "the limit", "MiB", peak, 2048, 1)


def retraining(bench):
    cache = os.environ | {
        "XDG_CACHE_HOME": str(bench.folder / "cache"),
        "INKPAW_BACKBONE_DIR": str(bench.backbones),
    }
    first, _ = bench.command("train", "again", "--data", bench.photo_folder, env=cache)
    later = [
        bench.command("train", "again", "--data", bench.photo_folder, "--hidden", size, env=cache)[0]
        for size in ("32", "96", "128")
    ]
    yield Row("Training photos again", "our first run", "s", statistics.median(later), first, 10)


def command_line(bench):
    seconds = statistics.median(bench.command("--help")[0] for _ in range(5))
    yield Row("inkpaw --help", "the limit", "s", seconds, 0.3, 1)
    for name, path, images, connections, copies in (
        ("digits", DIGITS, bench.digits, 64, 800),
        ("pets", PETS, bench.photos, 8, 30),
    ):
        library = bench.folder / name
        for copy in range(copies):
            folder = library / str(copy % 10) / str(copy)
            folder.mkdir(parents=True)
            for index, image in enumerate(images):
                (folder / str(index)).write_bytes(image)
        count, options = copies * len(images), ("--model", name, "--format", "jsonl")
        with inkpaw("--models", bench.models) as ours:
            served = medians({name: trial(bench, ours, path, images, connections)}, bench.rounds)[name][
                "rate"
            ]
        (whole, peak), (tenth, small_peak) = (
            bench.command("predict", part, *options) for part in (library, library / "0")
        )
        yield Row(f"inkpaw predict, {count:,} {name}", "our server", "images/s", count / whole, served, 1)
        yield Row("Its time", "ten times a tenth", "s", whole, 10 * tenth, 1)
        yield Row("Its peak memory", "a tenth of the files", "MiB", peak, small_peak, 0.9)

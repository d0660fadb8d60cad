"""Prometheus metrics. Each worker writes its own files, and a scrape of any worker adds them all up."""

import asyncio
import functools
import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import prometheus_client as prometheus
from prometheus_client import multiprocess

from inkpaw.models.model import Model, Prediction

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
CONFIDENCE = (0.5, 0.7, 0.9, 0.97, 0.99, 0.999)
UNFAMILIARITY = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
FLUSH_SECONDS = 0.05


class Histogram(prometheus.Histogram):
    def observe_all(self, values: Sequence[float]) -> None:
        """prometheus_client has no bulk form, and each of its writes takes a lock and a system call."""
        self._sum.inc(sum(values))
        counts = np.bincount(np.searchsorted(self._upper_bounds, values))
        for bucket in np.flatnonzero(counts).tolist():
            self._buckets[bucket].inc(int(counts[bucket]))


def _metric(kind: Any, name: str, text: str, labels: str, **options: Any) -> Any:
    """A function from label values to a series. Labels come from fixed sets, so the cache is bounded."""
    return functools.cache(kind(f"inkpaw_{name}", text, labels.split(), **options).labels)


_counter = functools.partial(_metric, prometheus.Counter)
_histogram = functools.partial(_metric, Histogram)
_gauge = functools.partial(_metric, prometheus.Gauge, multiprocess_mode="livemax")

requests = _counter("requests_total", "HTTP requests answered.", "route status")
refusals = _counter("refusals_total", "Requests and batch images refused.", "code")
predictions = _counter(
    "predictions_total", "Images answered. A declined image has an empty label.", "model label"
)
shadows = _counter("shadow_total", "Images copied to a shadow version.", "model version outcome")
load_failures = _counter("load_failures_total", "Model versions that a worker refused to load.", "model")
request_seconds = _histogram("request_seconds", "Time to answer a request.", "route", buckets=SECONDS)
stage_seconds = _histogram("stage_seconds", "Time for one image in a stage.", "stage", buckets=SECONDS)
version_seconds = _histogram(
    "version_seconds", "Inference time for one image.", "model version", buckets=SECONDS
)
batch_size = _histogram("batch_size", "Images run together.", "model", buckets=(1, 2, 4, 8, 16, 32))
confidence = _histogram("confidence", "Probability of the likeliest class.", "model", buckets=CONFIDENCE)
unfamiliarity = _histogram("unfamiliarity", "Above 1, an image is declined.", "model", buckets=UNFAMILIARITY)
queue_depth = _gauge(
    "queue_depth", "Images admitted to a queue and not yet answered.", "queue", multiprocess_mode="livesum"
)
model_info = _gauge("model_info", "1 for each version in use.", "model version role provider")
load_failed = _gauge("load_failed", "1 while a version that should be in use does not load.", "model")
gpu_fallback = _gauge(
    "gpu_fallback", "1 if the GPU runtime is installed and the model runs on the CPU.", "model"
)
baseline_labels = _gauge("baseline_label_share", "Validation images given this label.", "model label")
baseline_shares = _gauge("baseline_share", "Validation images at or below a bound.", "model measure bound")


class Notes:
    """What happens for every image is only noted in lists, and written in bulk every FLUSH_SECONDS."""

    def __init__(self) -> None:
        self.requests: dict[tuple[str, int], list[float]] = defaultdict(list)  # seconds, by route and status
        self.answers: list[Prediction] = []
        self.preparations: list[list[float]] = []  # seconds waiting, decoding and preparing
        self.batches: dict[Model, list[tuple[int, float]]] = defaultdict(list)  # sizes and seconds
        self.depths: Mapping[str, int] = {}
        self._due = False

    def changed(self) -> None:
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush)

    def _flush(self) -> None:
        self._due = False
        for (route, status), seconds in self.requests.items():
            requests(route, status).inc(len(seconds))
            request_seconds(route).observe_all(seconds)
        for (name, label), times in Counter(
            [(answer.model, answer.label) for answer in self.answers]
        ).items():
            predictions(name, label or "").inc(times)
        for name in {answer.model for answer in self.answers}:
            judged = [answer for answer in self.answers if answer.model == name and answer.probabilities]
            confidence(name).observe_all([answer.confidence for answer in judged])
            unfamiliarity(name).observe_all([answer.unfamiliarity for answer in judged])
        for stage, column in zip(
            ("queue", "decode", "prepare"), zip(*self.preparations, strict=True), strict=False
        ):
            stage_seconds(stage).observe_all(column)
        for model, batches in self.batches.items():
            batch_size(model.name).observe_all([size for size, _ in batches])
            each = [share for size, seconds in batches for share in [seconds / size] * size]
            stage_seconds("infer").observe_all(each)
            version_seconds(model.name, model.version).observe_all(each)
        for queue, depth in self.depths.items():
            queue_depth(queue).set(depth)
        for noted in (self.requests, self.answers, self.preparations, self.batches):
            noted.clear()


notes = Notes()


def describe(model: Model, role: str, in_use: bool) -> None:
    model_info(model.name, model.version, role, model.provider).set(in_use)
    if role != "current":
        return
    baseline = model.manifest.baseline
    for label in ("", *model.manifest.labels):
        predictions(model.name, label)  # a series that starts at 0 lets rate() see its first step
        baseline_labels(model.name, label).set(in_use * baseline.labels.get(label, 0))
    for measure, bounds in (("confidence", CONFIDENCE), ("unfamiliarity", UNFAMILIARITY)):
        if quantiles := getattr(baseline, measure):
            for bound in bounds:
                baseline_shares(model.name, measure, str(bound)).set(
                    bisect_right(quantiles, bound) / len(quantiles)
                )


async def scrape() -> bytes:
    await asyncio.sleep(2.5 * FLUSH_SECONDS)  # so that every worker has written what it answered before now
    return await asyncio.to_thread(_collect)


def shared_folder() -> Path:
    """The workers of one server share it, and it goes when the server stops."""
    return Path(os.environ["PROMETHEUS_MULTIPROC_DIR"])


def _collect() -> bytes:
    for pid in {int(path.stem.rpartition("_")[2]) for path in shared_folder().glob("gauge_live*")}:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:  # its gauges go; its counts stay
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
    registry = prometheus.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return prometheus.generate_latest(registry)

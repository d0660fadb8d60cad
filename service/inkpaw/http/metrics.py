"""Prometheus metrics. Each worker writes its own files, and a scrape of any worker adds them all up."""

import asyncio
import functools
import os
from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
from prometheus_client import multiprocess

from inkpaw.models.model import Model, Prediction

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
CONFIDENCE = (0.5, 0.7, 0.9, 0.97, 0.99, 0.999)
UNFAMILIARITY = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)


class Histogram(prometheus.Histogram):
    """Writing a value costs microseconds, so values wait in a list for the end of the event loop's turn."""

    def add(self, *values: float) -> None:
        if not _waiting:
            asyncio.get_running_loop().call_soon(_flush)
        _waiting.setdefault(self, []).extend(values)

    def write(self, values: list[float]) -> None:
        self._sum.inc(sum(values))
        bounds = self._upper_bounds
        buckets = [bisect_left(bounds, value) for value in values]
        for bucket in set(buckets):
            self._buckets[bucket].inc(buckets.count(bucket))


_waiting: dict[Histogram, list[float]] = {}


def _flush() -> None:
    while _waiting:
        histogram, values = _waiting.popitem()
        histogram.write(values)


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
baseline_shares = _gauge("baseline_share", "Validation images at or below a bound.", "model measure le")


def count(answer: Prediction) -> None:
    predictions(answer.model, answer.label or "").inc()
    if answer.probabilities:
        confidence(answer.model).add(answer.confidence)
        unfamiliarity(answer.model).add(answer.unfamiliarity)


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


def scrape() -> bytes:
    folder = os.environ["PROMETHEUS_MULTIPROC_DIR"]
    for pid in {int(path.stem.rpartition("_")[2]) for path in Path(folder).glob("gauge_live*")}:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:  # its gauges go; its counts stay
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
    registry = prometheus.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return prometheus.generate_latest(registry)

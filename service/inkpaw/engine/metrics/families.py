"""Every metric, and the report in which a worker tells of them. No label takes its value from a client."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
CONFIDENCE = (0.5, 0.7, 0.9, 0.97, 0.99, 0.999)
UNFAMILIARITY = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
BATCH_SIZES = (1, 2, 4, 8, 16, 32)


class Family(NamedTuple):
    # Of gauges, a scrape shows the workers' highest value, or their sum.
    kind: Literal["counter", "histogram", "highest", "sum"]
    labels: str
    text: str
    buckets: tuple[float, ...] = ()


FAMILIES = {
    "requests": Family("counter", "route status", "HTTP requests answered."),
    "refusals": Family("counter", "code", "Requests and batch images refused."),
    "predictions": Family("counter", "model label", "Images answered. A declined image has an empty label."),
    "readings": Family("counter", "model outcome", "Images sent to /read: read, or why they were declined."),
    "shadow": Family("counter", "model version outcome", "Images copied to a shadow version."),
    "load_failures": Family("counter", "model", "Model versions that a worker refused to load."),
    "request_seconds": Family("histogram", "route", "Time to answer a request.", SECONDS),
    "stage_seconds": Family("histogram", "stage", "Time for one image in a stage.", SECONDS),
    "version_seconds": Family("histogram", "model version", "Inference time for one image.", SECONDS),
    "batch_size": Family("histogram", "model", "Images run together.", BATCH_SIZES),
    "confidence": Family("histogram", "model", "Probability of the likeliest class.", CONFIDENCE),
    "unfamiliarity": Family("histogram", "model", "Above 1, an image is declined.", UNFAMILIARITY),
    "queue_depth": Family("sum", "queue", "Images admitted to a queue and not yet answered."),
    "model_info": Family("highest", "model version role provider", "1 for each version in use."),
    "load_failed": Family("highest", "model", "1 while a version that should be in use does not load."),
    "gpu_fallback": Family(
        "highest", "model", "1 if the GPU runtime is installed and the model is on the CPU."
    ),
    "key_file_failed": Family(
        "highest", "", "1 while the key file cannot be read, and its keys are refused."
    ),
    "baseline_label_share": Family("highest", "model label", "Validation images given this label."),
    "baseline_share": Family("highest", "model measure bound", "Validation images at or below a bound."),
}


class Series(NamedTuple):
    family: str
    labels: tuple[str, ...]


@dataclass
class Report:
    """What has happened in one worker since its last report."""

    counts: Counter[Series] = field(default_factory=Counter)
    # For a histogram: how many values fell in each bucket and past the last one, and then their sum.
    histograms: list[tuple[Series, list[float]]] = field(default_factory=list)
    # By topic. A topic's gauges replace all that this worker gave for it before.
    gauges: dict[str, dict[Series, float]] = field(default_factory=dict)

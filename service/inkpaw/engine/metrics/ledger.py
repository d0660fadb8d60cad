"""The totals of all workers. They are kept in memory, so no full or deleted folder can touch them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from inkpaw.engine.metrics.families import FAMILIES, Report, Series

PREFIX = "inkpaw_"


class Ledger:
    def __init__(self) -> None:
        self._counts: Counter[Series] = Counter()
        self._histograms: dict[Series, list[float]] = {}
        self._gauges: dict[int, dict[str, dict[Series, float]]] = defaultdict(dict)  # by worker and topic

    def add(self, worker: int, report: Report) -> None:
        self._counts.update(report.counts)
        for series, added in report.histograms:
            before = self._histograms.get(series) or [0.0] * len(added)
            self._histograms[series] = [old + new for old, new in zip(before, added, strict=True)]
        self._gauges[worker].update(report.gauges)

    def forget(self, worker: int) -> None:
        """A dead worker's gauges go, and its counts stay."""
        self._gauges.pop(worker, None)

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """prometheus_client's interface for a collector."""
        for name, family in FAMILIES.items():
            if family.kind == "counter":
                yield self._counter(name)
            elif family.kind == "histogram":
                yield self._histogram(name)
            else:
                yield self._gauge(name)

    def _counter(self, name: str) -> Metric:
        family = FAMILIES[name]
        metric = CounterMetricFamily(PREFIX + name, family.text, labels=family.labels.split())
        for series, count in self._counts.items():
            if series.family == name:
                metric.add_metric(series.labels, count)
        return metric

    def _histogram(self, name: str) -> Metric:
        family = FAMILIES[name]
        metric = HistogramMetricFamily(PREFIX + name, family.text, labels=family.labels.split())
        bounds = [*map(floatToGoString, family.buckets), "+Inf"]
        for series, (*counts, total) in self._histograms.items():
            if series.family == name:
                metric.add_metric(series.labels, list(zip(bounds, accumulate(counts), strict=True)), total)
        return metric

    def _gauge(self, name: str) -> Metric:
        family = FAMILIES[name]
        metric = GaugeMetricFamily(PREFIX + name, family.text, labels=family.labels.split())
        values = defaultdict(list)
        for topics in self._gauges.values():
            for gauges in topics.values():
                for series, value in gauges.items():
                    if series.family == name:
                        values[series.labels].append(value)
        for labels, each in values.items():
            metric.add_metric(labels, sum(each) if family.kind == "sum" else max(each))
        return metric

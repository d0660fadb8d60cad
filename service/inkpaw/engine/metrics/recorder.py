"""One worker's metrics. What happens for every image is only noted in lists, and summed up in bulk."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from inkpaw.engine.metrics.families import FAMILIES, Report, Series
from inkpaw.engine.pipeline import Run, Timings
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction


class Recorder:
    """Use it on the event loop only."""

    def __init__(self) -> None:
        self.requests: dict[tuple[str, int], list[float]] = defaultdict(list)  # seconds, by route and status
        self.answers: list[Prediction] = []
        self._report = Report()
        self._shown: dict[str, dict[Series, float]] = {}

    def count(self, family: str, *labels: str, times: int = 1) -> None:
        self._report.counts[Series(family, labels)] += times

    def observe(self, family: str, *labels: str, values: Sequence[float]) -> None:
        if values:
            bounds = FAMILIES[family].buckets
            counts = np.bincount(np.searchsorted(bounds, values), minlength=len(bounds) + 1)
            self._report.histograms.append((Series(family, labels), [*counts.tolist(), sum(values)]))

    def show(self, topic: str, gauges: Mapping[Series, float]) -> None:
        if self._shown.get(topic) != gauges:
            self._shown[topic] = self._report.gauges[topic] = dict(gauges)

    def take(self, timings: Timings, waits: list[float]) -> Report:
        """Everything since the last call."""
        self._sum_up_requests()
        self._sum_up_answers()
        self._sum_up_runs(_taken(timings.runs))
        stages = {"queue": waits, "decode": timings.decode, "prepare": timings.prepare, "read": timings.read}
        for stage, seconds in stages.items():
            self.observe("stage_seconds", stage, values=_taken(seconds))
        report, self._report = self._report, Report()
        return report

    def _sum_up_requests(self) -> None:
        for (route, status), seconds in self.requests.items():
            self.count("requests", route, str(status), times=len(seconds))
            self.observe("request_seconds", route, values=seconds)
        self.requests.clear()

    def _sum_up_answers(self) -> None:
        answers = _taken(self.answers)
        for name in {answer.model for answer in answers}:
            own = [answer for answer in answers if answer.model == name]
            for label, times in Counter([answer.label for answer in own]).items():
                self.count("predictions", name, label or "", times=times)
            judged = [answer for answer in own if answer.probabilities]
            self.observe("confidence", name, values=[answer.confidence for answer in judged])
            self.observe("unfamiliarity", name, values=[answer.unfamiliarity for answer in judged])

    def _sum_up_runs(self, runs: list[Run]) -> None:
        by_model: dict[Model, list[Run]] = defaultdict(list)
        for run in runs:
            by_model[run.model].append(run)
        for model, own in by_model.items():
            each = [seconds for run in own for seconds in run.seconds_each]
            self.observe("batch_size", model.name, values=[run.images for run in own])
            self.observe("stage_seconds", "infer", values=each)
            self.observe("version_seconds", model.name, model.version, values=each)


def _taken[Note](notes: list[Note]) -> list[Note]:
    """Empties a list that other threads may be appending to, and loses none of theirs."""
    taken = notes[:]
    del notes[: len(taken)]
    return taken

"""Copies of live images for a version on trial. Nothing waits for them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import NamedTuple

from inkpaw import limits
from inkpaw.engine import pipeline
from inkpaw.engine.jobs import Job, Question, Source
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.metrics.recorder import Recorder
from inkpaw.engine.scheduler import HUGE_PIXELS
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction

MOST_WAITING = 64
LARGEST_FILE = limits.MIB  # kept only for a shadow that prepares images in another way
DUTY = 0.05  # the share of one core that shadows may take; images beyond it are skipped
DELAY_SECONDS = 0.05  # lets the replies go first


class Copy(NamedTuple):
    source: Source
    served_label: str | None


class Shadows:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._pool = ThreadPoolExecutor(1, "shadow")
        self._waiting: dict[Model, list[Copy]] = {}
        self._task: asyncio.Task[None] | None = None

    def copy(self, shadow: Model, job: Job, served: Prediction) -> None:
        source = _source_for(shadow, job)
        if source is None or len(self._waiting.get(shadow, ())) >= MOST_WAITING:
            return self._count(shadow, "skipped")
        self._waiting.setdefault(shadow, []).append(Copy(source, served.label))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        await asyncio.sleep(DELAY_SECONDS)
        while self._waiting:
            shadow = next(iter(self._waiting))
            waiting = self._waiting.pop(shadow)
            if rest := waiting[shadow.batch_size :]:
                self._waiting[shadow] = rest  # at the back, so that shadows take turns
            start = perf_counter()
            await self._compare(shadow, waiting[: shadow.batch_size])
            await asyncio.sleep((perf_counter() - start) / DUTY)

    async def _compare(self, shadow: Model, copies: list[Copy]) -> None:
        own = pipeline.Pipeline()  # its timings are no part of the served images'
        sources = [copy.source for copy in copies]
        question = Question(Lineup.of(shadow), shadow)
        outcomes = await asyncio.get_running_loop().run_in_executor(
            self._pool, own.predict, sources, question
        )
        for copy, outcome in zip(copies, outcomes, strict=True):
            agrees = isinstance(outcome, Prediction) and outcome.label == copy.served_label
            self._count(shadow, "agreed" if agrees else "disagreed")
        for run in own.timings.runs:
            self._recorder.observe("version_seconds", shadow.name, shadow.version, values=run.seconds_each)

    def _count(self, shadow: Model, outcome: str) -> None:
        self._recorder.count("shadow", shadow.name, shadow.version, outcome)


def _source_for(shadow: Model, job: Job) -> Source | None:
    assert job.model
    if shadow.manifest.preparation == job.model.manifest.preparation:
        return job.prepared
    is_huge = job.header is not None and job.header.held_pixels > HUGE_PIXELS
    is_long = isinstance(job.source, bytes) and len(job.source) > LARGEST_FILE
    return None if is_huge or is_long else job.source

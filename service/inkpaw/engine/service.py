"""The engine of one serving process: what a transport hands its images to."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from inkpaw.engine.catalogue import Catalogue, State, new_complaints
from inkpaw.engine.jobs import Job, Outcome, Question, Source
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.metrics import gauges
from inkpaw.engine.metrics.families import Report, Series
from inkpaw.engine.metrics.recorder import Recorder
from inkpaw.engine.options import EngineOptions, Inheritance, Served
from inkpaw.engine.orders import Order
from inkpaw.engine.pipeline import Pipeline
from inkpaw.engine.scheduler import Scheduler
from inkpaw.engine.shadows import Shadows
from inkpaw.errors import internal
from inkpaw.machine import release_memory
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw.models.runtime import has_gpu_build
from inkpaw.models.trunks import CPU_BATCH_SIZE, GPU_BATCH_SIZES
from inkpaw.reading.results import Reading

POLL_SECONDS = 1
REPORT_SECONDS = 0.05


class Board(Protocol):
    """Where the engines of one server meet."""

    def post(self, report: Report) -> None: ...

    def post_served(self, served: Mapping[str, Served]) -> None: ...

    async def scrape(self) -> bytes: ...


class Engine:
    """Making one loads the models. `start` it on the event loop, and use it only there."""

    _scheduler: Scheduler

    def __init__(self, options: EngineOptions, board: Board, inheritance: Inheritance) -> None:
        self.catalogue = Catalogue(options, inheritance)
        self.recorder = Recorder()
        self._options = options
        self._board = board
        self._expects_gpu = options.device != "cpu" and has_gpu_build()
        self._pipeline = Pipeline()
        self._shadows = Shadows(self.recorder)
        self._loading = ThreadPoolExecutor(1, "loading")
        self._described = State(Lineup({}))
        self._chores: list[asyncio.Task[None]] = []

    def start(self) -> None:
        backbone_batch = max(GPU_BATCH_SIZES) if self._expects_gpu else CPU_BATCH_SIZE
        options = self._options
        self._scheduler = Scheduler(self._pipeline, options.threads, options.queue_size, backbone_batch)
        self._describe()
        self.every(POLL_SECONDS, self._refresh)
        self.every(REPORT_SECONDS, self._report)

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        self._scheduler.close()
        await self._report()

    def every(self, seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    await chore()
                except Exception as error:
                    internal(error)

        self._chores.append(asyncio.create_task(repeat()))

    def submit(self, job: Job, done: Callable[[Job], None]) -> None:
        """One image. `done` must pass the job to `record`."""
        self._scheduler.submit(job, done)

    def order(
        self, sources: Sequence[Source], question: Question, done: Callable[[list[Outcome]], None]
    ) -> Order:
        """Several images, whose outcomes come in the same order."""
        order = Order(sources, question, self._scheduler, self.record, done)
        order.start()
        return order

    def record(self, job: Job) -> None:
        """Count an answer, and show its image to any shadow."""
        answer = job.outcome
        if isinstance(answer, Reading):
            self.recorder.count("readings", answer.model, answer.reason or "read")
        elif isinstance(answer, Prediction):
            self.recorder.answers.append(answer)
            trial = self.catalogue.state.trials.get(answer.model)
            if trial and not trial.share and trial.model is not job.model:
                self._shadows.copy(trial.model, job, answer)

    async def model(self, name: str, version: str) -> Model:
        """A stored version, loaded if need be. An empty one stands for the current one."""
        if not version:
            return self.catalogue.state.lineup.model(name)
        if model := self.catalogue.in_memory(name, version):
            return model
        return await asyncio.get_running_loop().run_in_executor(
            self._loading, self.catalogue.pin, name, version
        )

    async def scrape(self) -> bytes:
        await asyncio.sleep(2.5 * REPORT_SECONDS)  # so that every worker has told what it answered before now
        return await self._board.scrape()

    async def _refresh(self) -> None:
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(self._loading, self.catalogue.refresh)
        self._describe()
        await loop.run_in_executor(self._loading, release_memory)

    def _describe(self) -> None:
        before, state = self._described, self.catalogue.state
        if state is before:
            return
        self._described = state
        self._board.post_served(state.served)
        self.recorder.show("models", gauges.of_state(state, self._expects_gpu))
        complaints = new_complaints(before, state)
        # A series that starts at 0 lets rate() see its first step.
        for name in state.lineup.names:
            self.recorder.count("load_failures", name, times=int(name in complaints))
        for name, model in state.lineup.models.items():
            for label in ("", *model.manifest.labels):
                self.recorder.count("predictions", name, label, times=0)

    async def _report(self) -> None:
        depths = {Series("queue_depth", (queue,)): depth for queue, depth in self._scheduler.depths.items()}
        self.recorder.show("queues", depths)
        report = self.recorder.take(self._pipeline.timings, self._scheduler.waits)
        if report.counts or report.histograms or report.gauges:
            self._board.post(report)

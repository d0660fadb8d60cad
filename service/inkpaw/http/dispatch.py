"""Where and when each image is worked on: queues, threads and batches.

There is no batching timer. Whatever is waiting when a model is free runs together.
"""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any

from inkpaw.errors import Refusal
from inkpaw.http import metrics
from inkpaw.http.shadow import Shadows
from inkpaw.images.decode import decode, is_plain_png
from inkpaw.images.preparation import Kind, Prepared
from inkpaw.models.model import Model, Prediction
from inkpaw.models.predictor import Predictor

LOOP_SIDE = 64  # a PNG this small costs less to prepare than to hand to a thread
TURN = 64  # the most such images in one turn of the event loop
LIGHT_BYTES = 200_000  # smaller files do not wait behind photos

log = logging.getLogger(__name__)


class Job:
    """One image on its way. `future` gets a Prediction or a Refusal; cancelling it drops the work."""

    __slots__ = ("arrived", "data", "future", "model", "name", "predictor", "prepared", "queue")
    arrived: float
    future: "asyncio.Future[Prediction | Refusal]"
    model: Model
    prepared: Prepared

    def __init__(self, predictor: Predictor, name: str | None, data: bytes) -> None:
        self.predictor, self.name, self.data = predictor, name, data
        if name and predictor.model(name).kind == "photo":
            self.queue = "heavy"
        else:
            self.queue = (
                "loop" if is_plain_png(data, LOOP_SIDE) else "light" if len(data) < LIGHT_BYTES else "heavy"
            )


class Dispatcher:
    def __init__(self, threads: int, queue_size: int, shadows: Shadows) -> None:
        self._loop, self._threads, self._shadows = asyncio.get_running_loop(), threads, shadows
        self._pools = {name: ThreadPoolExecutor(threads, name) for name in ("light", "heavy", "backbone")}
        self._room = {"loop": 16 * queue_size, "light": queue_size, "heavy": queue_size}
        for queue, room in (("explain_ink", 64), ("explain_photo", 8)):
            self._pools[queue], self._room[queue] = ThreadPoolExecutor(1, queue), min(room, queue_size)
        self._depth = dict.fromkeys(self._room, 0)
        self._published: dict[str, int] = {}
        self._tiny: deque[Job] = deque()
        self._ready: dict[Model, deque[Job]] = defaultdict(deque)
        self._running = 0  # batches on the backbone threads
        self._scheduled = False
        self._publish_depths()

    def admit(self, queue: str) -> None:
        if self._depth[queue] >= self._room[queue]:
            raise Refusal("overloaded", "The server has a full queue. Try again in a second.")

    def submit(self, job: Job) -> "asyncio.Future[Prediction | Refusal]":
        job.future, job.arrived = self._loop.create_future(), perf_counter()
        self._depth[job.queue] += 1
        if job.queue == "loop":
            self._tiny.append(job)
        else:
            self._in_thread(job.queue, partial(_prepare, [job]), partial(self._prepared, [job]), [job])
        self._wake()
        return job.future

    async def aside(self, work: Callable[[], Any], kind: Kind) -> Any:
        """An explanation. It runs a model dozens of times, so has a thread and a short queue of its own."""
        queue = f"explain_{kind}"
        self.admit(queue)
        self._depth[queue] += 1
        self._wake()
        try:
            return await self._loop.run_in_executor(self._pools[queue], work)
        finally:
            self._depth[queue] -= 1
            self._wake()

    def _wake(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._turn)

    def _turn(self) -> None:
        if jobs := [self._tiny.popleft() for _ in range(min(TURN, len(self._tiny)))]:
            self._on_loop(partial(_prepare, jobs), partial(self._prepared, jobs), jobs)
        for model, waiting in list(self._ready.items()):
            while waiting and (model.kind == "ink" or self._running < self._threads):
                self._start(model, [waiting.popleft() for _ in range(min(model.batch_size, len(waiting)))])
            if not waiting:
                del self._ready[model]
        self._publish_depths()
        self._scheduled = False
        if self._tiny:
            self._wake()

    def _prepared(
        self, jobs: list[Job], result: tuple[list[Refusal | None], list[tuple[float, float, float]]]
    ) -> None:
        refusals, times = result
        for job, refusal in zip(jobs, refusals, strict=True):
            if refusal:
                self._finish(job, refusal)
            else:
                self._ready[job.model].append(job)
        for stage, seconds in zip(("queue", "decode", "prepare"), zip(*times, strict=True), strict=False):
            metrics.stage_seconds(stage).add(*seconds)

    def _start(self, model: Model, jobs: list[Job]) -> None:
        for job in jobs:
            if job.future.cancelled():
                self._finish(job, _GONE)
        if jobs := [job for job in jobs if not job.future.cancelled()]:
            work, then = partial(_infer, model, jobs), partial(self._inferred, model, jobs)
            if model.kind == "ink":
                self._on_loop(work, then, jobs)
            else:
                self._running += 1
                self._in_thread("backbone", work, then, jobs)

    def _inferred(self, model: Model, jobs: list[Job], result: tuple[list[Prediction], float]) -> None:
        answers, seconds = result
        metrics.batch_size(model.name).add(len(jobs))
        metrics.stage_seconds("infer").add(*[seconds] * len(jobs))
        metrics.version_seconds(model.name, model.version).add(*[seconds] * len(jobs))
        self._shadows.copy(model, [(job.data, job.prepared) for job in jobs], answers)
        for job, answer in zip(jobs, answers, strict=True):
            self._finish(job, answer)

    def _finish(self, job: Job, outcome: Prediction | Refusal) -> None:
        self._depth[job.queue] -= 1
        if not job.future.done():
            job.future.set_result(outcome)

    def _on_loop(self, work: Callable[[], Any], then: Callable[[Any], None], jobs: list[Job]) -> None:
        try:
            result = work()
        except Exception as error:
            refusal = internal(error)
            for job in jobs:
                self._finish(job, refusal)
        else:
            then(result)

    def _in_thread(
        self, pool: str, work: Callable[[], Any], then: Callable[[Any], None], jobs: list[Job]
    ) -> None:
        def back_on_loop(result: Callable[[], Any]) -> None:
            self._running -= pool == "backbone"
            self._on_loop(result, then, jobs)
            self._wake()

        running = self._pools[pool].submit(work)
        running.add_done_callback(lambda done: self._loop.call_soon_threadsafe(back_on_loop, done.result))

    def _publish_depths(self) -> None:
        for queue, depth in self._depth.items():
            if self._published.get(queue) != depth:
                self._published[queue] = depth
                metrics.queue_depth(queue).set(depth)


_GONE = Refusal("client_gone", "The client went away.")


def internal(error: Exception) -> Refusal:
    log.error("Unexpected failure", exc_info=error)
    return Refusal("internal", "The server failed on this request. Its log has the cause.")


def _prepare(jobs: list[Job]) -> tuple[list[Refusal | None], list[tuple[float, float, float]]]:
    """Why each job failed, if it did; and the seconds that the others spent waiting, decoding and preparing."""
    refusals: list[Refusal | None] = []
    times = []
    for job in jobs:
        try:
            if job.future.cancelled():
                raise Refusal("client_gone", "The client went away.")
            start = perf_counter()
            pixels = decode(job.data)
            decoded = perf_counter()
            job.model, job.prepared = job.predictor.prepare(job.data, job.name, pixels)
            times.append((start - job.arrived, decoded - start, perf_counter() - decoded))
            refusals.append(None)
        except Exception as error:  # one bad image must not fail the others
            refusals.append(error.with_traceback(None) if isinstance(error, Refusal) else internal(error))
    return refusals, times


def _infer(model: Model, jobs: list[Job]) -> tuple[list[Prediction], float]:
    start = perf_counter()
    return model.predict([job.prepared for job in jobs]), (perf_counter() - start) / len(jobs)

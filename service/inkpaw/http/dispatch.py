"""Where and when each image is worked on: queues, threads and batches.

There is no batching timer. Whatever is waiting when a model is free runs together.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any

from inkpaw.errors import Refusal, as_refusal, gone, internal
from inkpaw.http.metrics import notes
from inkpaw.http.shadow import Shadows
from inkpaw.images.decode import TINY_SIDE, Pixels, decode, is_plain_png
from inkpaw.images.preparation import Kind, Prepared
from inkpaw.models.model import Model, Prediction
from inkpaw.models.predictor import Outcome, Predictor

TURN = 64  # the most tiny images in one turn of the event loop
LIGHT_BYTES = 200_000  # smaller files do not wait behind photos
AWAKE_SECONDS = 0.00015
LONE_STREAK = 3  # photos in a row that found this worker idle, before one is given more cores


class Job:
    """One image on its way. Cancelling its `future` drops the work."""

    __slots__ = ("arrived", "data", "future", "model", "name", "predictor", "prepared", "queue", "seconds")
    arrived: float
    future: asyncio.Future[Outcome]
    model: Model
    prepared: Prepared
    seconds: list[float]  # waiting, decoding, preparing

    def __init__(self, predictor: Predictor, name: str | None, data: bytes) -> None:
        self.predictor, self.name, self.data = predictor, name, data
        if name and predictor.model(name).kind == "photo":
            self.queue = "heavy"
        elif is_plain_png(data, TINY_SIDE):  # it costs less to prepare than to hand to a thread
            self.queue = "loop"
        else:
            self.queue = "light" if len(data) < LIGHT_BYTES else "heavy"

    def decode(self) -> Pixels | Refusal:
        """Neither step raises, since one bad image must not fail the others."""
        if self.future.cancelled():
            return gone()
        start = perf_counter()
        try:
            pixels = decode(self.data, plain=self.queue == "loop")
        except Exception as error:
            return as_refusal(error)
        self.seconds = [start - self.arrived, perf_counter() - start]
        return pixels

    def prepare(self, pixels: Pixels | Refusal) -> Refusal | None:
        if isinstance(pixels, Refusal):
            return pixels
        start = perf_counter()
        try:
            self.model, self.prepared = self.predictor.prepare(self.data, self.name, pixels)
        except Exception as error:
            return as_refusal(error)
        self.seconds.append(perf_counter() - start)
        return None


class Dispatcher:
    def __init__(self, threads: int, queue_size: int, shadows: Shadows) -> None:
        self._loop, self._threads, self._shadows = asyncio.get_running_loop(), threads, shadows
        self._pools = {name: ThreadPoolExecutor(threads, name) for name in ("light", "heavy", "backbone")}
        self._room = {"loop": 16 * queue_size, "light": queue_size, "heavy": queue_size}
        # An explanation runs a model dozens of times, so it has a thread and a short queue of its own.
        for queue, room in (("explain_ink", 64), ("explain_photo", 8)):
            self._pools[queue], self._room[queue] = ThreadPoolExecutor(1, queue), min(room, queue_size)
        self._depth = notes.depths = dict.fromkeys(self._room, 0)
        self._tiny: deque[Job] = deque()
        self._ready: dict[Model, list[Job]] = defaultdict(list)
        self._running = 0  # batches on the backbone threads
        self._lone_streak, self._last_lone = 0, 0.0
        self._scheduled = False
        notes.changed()

    def admit(self, queue: str) -> None:
        if self._depth[queue] >= self._room[queue]:
            raise Refusal("overloaded", "The server has a full queue. Try again in a second.")

    def submit(self, job: Job) -> asyncio.Future[Outcome]:
        job.future, job.arrived = self._loop.create_future(), perf_counter()
        self._depth[job.queue] += 1
        if job.queue == "loop":
            self._tiny.append(job)
            self._wake()
        else:
            self._in_thread(job.queue, lambda: job.prepare(job.decode()), partial(self._prepared, job))
        return job.future

    async def explain(self, work: Callable[[], Any], kind: Kind) -> Any:
        queue = f"explain_{kind}"
        self.admit(queue)
        self._depth[queue] += 1
        try:
            return await self._loop.run_in_executor(self._pools[queue], work)
        finally:
            self._depth[queue] -= 1

    def _wake(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._turn)

    def _turn(self) -> None:
        self._scheduled = False
        count = min(TURN, len(self._tiny))
        jobs = [self._tiny.popleft() for _ in range(count)]
        # One step at a time over all of them keeps that step's code in the CPU's caches, and saves a quarter.
        for job, pixels in zip(jobs, [job.decode() for job in jobs], strict=True):
            self._prepared(job, job.prepare(pixels))
        for model, waiting in list(self._ready.items()):
            while waiting and (model.kind == "ink" or self._running < self._threads):
                self._start(model, waiting[: model.batch_size])
                del waiting[: model.batch_size]
            if not waiting:
                del self._ready[model]
        notes.changed()
        if self._tiny:
            self._wake()
        elif count == 1 and not any(self._depth.values()):
            before, self._last_lone = self._last_lone, perf_counter()
            if self._last_lone - before < 4 * AWAKE_SECONDS:
                self._loop.call_soon(self._stay_awake, self._last_lone + AWAKE_SECONDS)

    def _stay_awake(self, until: float) -> None:
        """One client is sending digits back to back. Waking a core from sleep would add a third to each."""
        if not self._scheduled and perf_counter() < until:
            self._loop.call_soon(self._stay_awake, until)

    def _prepared(self, job: Job, refusal: Refusal | None) -> None:
        if refusal:
            self._finish(job, refusal)
        else:
            self._ready[job.model].append(job)
            notes.preparations.append(job.seconds)

    def _start(self, model: Model, jobs: list[Job]) -> None:
        if all(job.future.cancelled() for job in jobs):
            self._inferred(model, jobs, gone())
        elif model.kind == "ink":  # microseconds an image: a thread would cost more
            self._inferred(model, jobs, _infer(model, jobs, False))
        else:
            self._running += 1
            self._lone_streak = self._lone_streak + 1 if sum(self._depth.values()) == 1 else 0
            work = partial(_infer, model, jobs, self._lone_streak >= LONE_STREAK)
            self._in_thread("backbone", work, partial(self._inferred, model, jobs))

    def _inferred(
        self, model: Model, jobs: list[Job], result: tuple[list[Prediction], float] | Refusal
    ) -> None:
        if isinstance(result, Refusal):
            for job in jobs:
                self._finish(job, result)
            return
        answers, seconds = result
        notes.batches[model].append((len(jobs), seconds))
        self._shadows.copy(model, ((job.data, job.prepared) for job in jobs), answers)
        for job, answer in zip(jobs, answers, strict=True):
            self._finish(job, answer)

    def _finish(self, job: Job, outcome: Outcome) -> None:
        self._depth[job.queue] -= 1
        if not job.future.done():
            job.future.set_result(outcome)

    def _in_thread(self, pool: str, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        def back_on_loop(result: object) -> None:
            self._running -= pool == "backbone"
            then(result)
            self._wake()

        self._pools[pool].submit(lambda: self._loop.call_soon_threadsafe(back_on_loop, work()))


def _infer(model: Model, jobs: list[Job], lone: bool) -> tuple[list[Prediction], float] | Refusal:
    start = perf_counter()
    try:
        return model.predict([job.prepared for job in jobs], lone), perf_counter() - start
    except Exception as error:
        return internal(error)

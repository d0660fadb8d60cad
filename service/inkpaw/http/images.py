"""/predict, /predict/batch and /explain."""

import asyncio
import functools
from collections import deque
from typing import Any
from urllib.parse import parse_qsl

import orjson

from inkpaw.errors import Refusal, gone
from inkpaw.http import metrics, uploads
from inkpaw.http.catalogue import Catalogue
from inkpaw.http.dispatch import TURN, Dispatcher, Job
from inkpaw.http.request import Reply, Request
from inkpaw.images.diagnose import unreadable
from inkpaw.models.explain import explain
from inkpaw.models.model import Prediction
from inkpaw.models.predictor import Outcome, Predictor, better

THREAD_BYTES = 500_000  # unpacking a larger body would hold up the event loop


class Images:
    def __init__(self, catalogue: Catalogue, dispatcher: Dispatcher) -> None:
        self.catalogue, self.dispatcher = catalogue, dispatcher

    async def predict(self, request: Request) -> Reply:
        predictor, name, images = await self._read(request)
        _, answer = await self.one(request, predictor, name, _only(images))
        return Reply(orjson.dumps(answer.reply()))

    async def batch(self, request: Request) -> Reply:
        predictor, name, images = await self._read(request)
        if not any(images):
            raise unreadable(b"")
        outcomes = await self.many(request, predictor, name, images)
        return Reply(orjson.dumps({"predictions": [outcome.reply() for outcome in outcomes]}))

    async def explain(self, request: Request) -> Reply:
        predictor, name, images = await self._read(request)
        job, answer = await self.one(request, predictor, name, _only(images))
        work = functools.partial(explain, job.model, job.prepared, answer)
        explaining = asyncio.ensure_future(self.dispatcher.explain(work, job.model.kind))
        return Reply(orjson.dumps(await _unless_gone(request, explaining)))

    async def one(
        self, request: Request, predictor: Predictor, name: str | None, data: bytes
    ) -> tuple[Job, Prediction]:
        job = Job(predictor, name, data)
        self.dispatcher.admit(job.queue)
        future = self.dispatcher.submit(job)
        outcome = await (future if job.queue == "loop" else _unless_gone(request, future))
        if isinstance(outcome, Refusal):
            raise outcome
        if outcome.reason:
            job, outcome = await self._reconsidered(job, outcome)
        metrics.notes.answers.append(outcome)
        return job, outcome

    async def many(
        self, request: Request, predictor: Predictor, name: str | None, images: list[bytes | Refusal]
    ) -> list[Outcome]:
        jobs = deque(image if isinstance(image, Refusal) else Job(predictor, name, image) for image in images)
        # Once admitted, a batch is never shed half way. It holds only one turn's images in the queues.
        for queue in {job.queue for job in jobs if isinstance(job, Job)}:
            self.dispatcher.admit(queue)
        outcomes: list[Outcome] = await _unless_gone(request, asyncio.ensure_future(self._in_turns(jobs)))
        for outcome in outcomes:
            if isinstance(outcome, Refusal):
                metrics.refusals(outcome.code).inc()
            else:
                metrics.notes.answers.append(outcome)
        return outcomes

    async def _in_turns(self, jobs: deque[Job | Refusal]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        while jobs:  # taken out, so that prepared images do not pile up
            turn = [jobs.popleft() for _ in range(min(TURN, len(jobs)))]
            futures = [self.dispatcher.submit(job) for job in turn if isinstance(job, Job)]
            try:
                for job in turn:
                    outcome = await job.future if isinstance(job, Job) else job
                    if isinstance(job, Job) and isinstance(outcome, Prediction) and outcome.reason:
                        _, outcome = await self._reconsidered(job, outcome)
                    outcomes.append(outcome)
            finally:
                for future in futures:
                    future.cancel()
        return outcomes

    async def _reconsidered(self, job: Job, answer: Prediction) -> tuple[Job, Prediction]:
        if other := job.predictor.second_opinion(answer, job.name):
            again = Job(job.predictor, other, job.data)
            second = await self.dispatcher.submit(again)
            if isinstance(second, Prediction) and better(answer, second) is second:
                return again, second
        return job, answer

    async def _read(self, request: Request) -> tuple[Predictor, str | None, list[bytes | Refusal]]:
        body = request.body
        upload = (
            uploads.unpack(body)
            if len(body) < THREAD_BYTES
            else await asyncio.to_thread(uploads.unpack, body)
        )
        name, version = _choice(request.query)
        name = name or upload.model
        predictor = await self.catalogue.pin(name, version) if version else self.catalogue.pick()
        if name:
            predictor.model(name)
        return predictor, name, upload.images


@functools.lru_cache(maxsize=64)
def _choice(query: bytes) -> tuple[str | None, str | None]:
    fields = dict(parse_qsl(query.decode(errors="replace")))
    return fields.get("model"), fields.get("version")


def _only(images: list[bytes | Refusal]) -> bytes:
    if len(images) > 1:
        raise Refusal(
            "several_files", f"This route takes one image and got {len(images)}. Use /predict/batch."
        )
    image = images[0] if images else b""
    if isinstance(image, Refusal):
        raise image
    return image


async def _unless_gone(request: Request, work: "asyncio.Future[Any]") -> Any:
    """After its body, all that a request can still receive is word that the client has gone."""
    leaving = asyncio.ensure_future(request.receive())
    leaving.add_done_callback(lambda _: work.cancel())
    try:
        return await work
    except asyncio.CancelledError:
        if leaving.done():
            raise gone() from None
        raise
    finally:
        leaving.cancel()

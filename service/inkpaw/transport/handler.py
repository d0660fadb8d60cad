"""Answering a request that carries images. Our HTTP protocol, FastAPI's routes and gRPC all drive this.

A request in, a reply out through a callback: a small one needs no task and no future.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

import orjson

from inkpaw.engine.jobs import Job, Outcome, Question
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.orders import Order
from inkpaw.engine.service import Engine
from inkpaw.engine.wishes import NO_WISHES
from inkpaw.errors import Refusal, as_refusal, gone
from inkpaw.replies import Explanation
from inkpaw.transport.bodies import Budget, inflated
from inkpaw.transport.gate import Gate
from inkpaw.transport.messages import Head, Inquiry, Reply, Route

THREAD_BYTES = 500_000  # unpacking a larger body would hold up the event loop
SHED_PAUSE_SECONDS = 0.25  # a client that retries at once would otherwise spend the CPU on refusals


class Handler:
    """What the calls of one worker share."""

    def __init__(self, engine: Engine, gate: Gate) -> None:
        self.engine = engine
        self.gate = gate
        self.budget = Budget()
        self.unpackers = ThreadPoolExecutor(2, "unpack")  # each may inflate a body to the limit


class Call:
    """One request. Give it the body with `add` and `finish`; it calls `send` exactly once, perhaps early."""

    _inquiry: Inquiry
    _question: Question
    _work: Job | Order | None = None
    _task: asyncio.Task[None] | None = None  # kept, because the loop holds tasks only weakly
    _held = 0
    _is_answered = False
    _is_abandoned = False

    def __init__(self, handler: Handler, route: Route, head: Head, send: Callable[[Reply], None]) -> None:
        self._handler = handler
        self._route = route
        self._head = head
        self._send = send
        self._start = perf_counter()
        self._pieces: list[bytes] = []
        try:
            handler.gate.check_key(head)
            declared = int(head.headers.get(b"content-length", 0))
            handler.budget.check(declared, declared)
        except Exception as error:
            self.refuse(as_refusal(error))

    @property
    def wants_body(self) -> bool:
        return not self._is_answered

    def add(self, piece: bytes) -> None:
        if self._is_answered:
            return
        try:
            self._hold(len(piece))
        except Refusal as refusal:
            return self.refuse(refusal)
        self._pieces.append(piece)

    def finish(self) -> None:
        if self._is_answered:
            return
        body = b"".join(self._pieces)
        self._pieces.clear()
        if len(body) > THREAD_BYTES or b"content-encoding" in self._head.headers:
            return self._later(self._parse_on_thread(body))
        try:
            self._choose(self._route.parse(self._head, body))
        except Exception as error:
            self.refuse(as_refusal(error))

    def abandon(self) -> None:
        """The client has gone. Its bytes count as held until the engine lets go of them."""
        self._is_abandoned = True
        if self._work:
            self._work.cancel()
        elif not self._task:
            self.refuse(gone())

    def refuse(self, refusal: Refusal) -> None:
        if not self._is_answered:
            self._pieces.clear()
            self._answer(self._handler.gate.refusal(refusal))

    def _hold(self, more: int) -> None:
        budget = self._handler.budget
        budget.check(self._held + more, more)
        budget.held += more
        self._held += more

    def _later(self, steps: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await steps
            except Exception as error:
                self.refuse(as_refusal(error))

        self._task = asyncio.create_task(guarded())

    async def _parse_on_thread(self, body: bytes) -> None:
        loop, pool = asyncio.get_running_loop(), self._handler.unpackers
        if encoding := self._head.headers.get(b"content-encoding"):
            body = await loop.run_in_executor(pool, inflated, body, encoding)
            self._hold(len(body) - self._held)
        self._choose(await loop.run_in_executor(pool, self._route.parse, self._head, body))

    def _choose(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        name, version, _ = inquiry.options
        catalogue = self._handler.engine.catalogue
        if not version:
            return self._ask(catalogue.pick())
        if not name:
            raise Refusal("model_required", "A version belongs to a model. Add model=NAME.")
        if model := catalogue.in_memory(name, version):
            return self._ask(Lineup.of(model))
        self._later(self._load_and_ask(name, version))

    async def _load_and_ask(self, name: str, version: str) -> None:
        self._ask(Lineup.of(await self._handler.engine.model(name, version)))

    def _ask(self, lineup: Lineup) -> None:
        if self._is_abandoned:
            raise gone()
        inquiry, engine = self._inquiry, self._handler.engine
        model = lineup.model(name) if (name := inquiry.options.model) else None
        self._question = Question(lineup, model, inquiry.task)
        if inquiry.is_batch:
            self._work = engine.order(inquiry.images, self._question, self._order_done)
            return
        image = inquiry.images[0]
        if isinstance(image, Refusal):
            raise image
        self._work = job = Job(image, self._question)
        engine.submit(job, self._job_done)

    def _job_done(self, job: Job) -> None:
        self._handler.engine.record(job)
        if isinstance(job.outcome, Refusal):
            self.refuse(job.outcome)
        else:
            self._render([job.outcome], job.explanation)

    def _order_done(self, outcomes: list[Outcome]) -> None:
        if self._is_abandoned:
            return self.refuse(gone())
        for outcome in outcomes:
            if isinstance(outcome, Refusal):
                self._handler.engine.recorder.count("refusals", outcome.code)
        self._render(outcomes)

    def _render(self, outcomes: list[Outcome], explanation: Explanation | None = None) -> None:
        """The metrics have had the model's own answers, so that no client's limit passes for drift."""
        wishes = self._inquiry.options.wishes
        if wishes != NO_WISHES:
            outcomes = [wishes.applied(outcome) for outcome in outcomes]
        try:
            if explanation:
                reply = Reply(orjson.dumps({**outcomes[0].reply(), **explanation}))
            else:
                reply = self._inquiry.render(self._question.model, outcomes)
        except Exception as error:
            return self.refuse(as_refusal(error))
        self._answer(reply, outcomes)

    def _answer(self, reply: Reply, outcomes: Sequence[Outcome] = ()) -> None:
        self._is_answered = True
        self._work = None  # it refers back to this call, and a cycle would keep the image until a collection
        self._handler.budget.held -= self._held
        gate = self._handler.gate
        added = gate.account(self._head, self._route.label, reply.status, self._start, outcomes)
        if gate.origins:
            added += gate.cors_fields(self._head)
        if added:
            reply = reply._replace(fields=(*reply.fields, *added))
        if reply.status == 503:
            asyncio.get_running_loop().call_later(SHED_PAUSE_SECONDS, self._send, reply)
        else:
            self._send(reply)

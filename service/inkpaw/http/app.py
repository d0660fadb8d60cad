"""The application of one worker.

Every request passes `App.__call__` for its key, id, metrics and log line. Image routes are then answered
directly, since FastAPI's routing and validation cost more than a digit does. The rest go on to FastAPI.
"""

import asyncio
import gc
import json
import logging
import os
import re
import signal
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import perf_counter

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inkpaw import __version__
from inkpaw.errors import InkpawError, Refusal, as_refusal, internal
from inkpaw.http import metrics, openapi, protocol, routes, v2
from inkpaw.http.catalogue import Catalogue
from inkpaw.http.dispatch import Dispatcher
from inkpaw.http.images import Images
from inkpaw.http.keys import Keys
from inkpaw.http.request import Bodies, Headers, Reply, Request
from inkpaw.http.settings import Settings
from inkpaw.http.shadow import Shadows
from inkpaw.machine import release_memory

Handler = Callable[[Request], Awaitable[Reply]]

POLL_SECONDS = 1
SHED_PAUSE = 0.25  # a client that retries at once would otherwise spend the CPU on refusals
OPEN = re.compile(r"/|/docs|/openapi\.json|/static/.*|(/v2)?/health/(live|ready)")
_REQUEST_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_EXTRA_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    503: [(b"retry-after", b"1")],
}

log = logging.getLogger(__name__)


def create(settings: Settings) -> ASGIApp:
    app = App(settings)
    if not settings.cors_origin:
        return app
    exposed = ["retry-after", "x-request-id"]
    return CORSMiddleware(app, settings.cors_origin, ["GET", "POST"], ["*"], expose_headers=exposed)


class App(FastAPI):
    def __init__(self, settings: Settings) -> None:
        super().__init__(
            title="inkpaw",
            version=__version__,
            docs_url=None,  # the stock page loads its script from a CDN
            redoc_url=None,
            lifespan=self._lifespan,
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
            exception_handlers={Refusal: _as_response, HTTPException: _as_response},
        )
        self._settings, self._logs_requests = settings, settings.log_format == "json"
        self._keys, self._bodies, self._catalogue = Keys(settings), Bodies(), Catalogue(settings)
        self._handlers: dict[str, Handler] = {}
        routes.add(self, self._catalogue)
        openapi.add(self, self._keys.required)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        start, path, headers = perf_counter(), scope["path"], dict(scope["headers"])
        route = openapi.INFER if path.startswith("/v2/") and v2.INFER.fullmatch(path) else path
        handler = self._handlers.get(route)
        tag = self._tag(headers) if self._logs_requests or b"x-request-id" in headers else []
        try:
            if self._keys.required and not OPEN.fullmatch(path):
                self._keys.check(headers)
            if not handler or scope["method"] != "POST":
                status = await self._through_fastapi(scope, receive, send, tag)
                return self._account(scope, getattr(scope.get("route"), "path", "other"), status, start, tag)
            body = await self._bodies.read(headers, receive)
            try:
                reply = await handler(Request(path, scope["query_string"], headers, body, receive))
            finally:
                self._bodies.held -= len(body)
        except Exception as error:
            reply = _refused(as_refusal(error))
        self._account(scope, route if handler else "other", reply.status, start, tag)
        if reply.status == 503:
            body = b""
            await asyncio.sleep(SHED_PAUSE - start % 0.05)  # sent together, refusals cost less
        fields = [*reply.headers, (b"content-length", b"%d" % len(reply.body)), *tag]
        await send({"type": "http.response.start", "status": reply.status, "headers": fields})
        await send({"type": "http.response.body", "body": reply.body})

    async def _through_fastapi(
        self, scope: Scope, receive: Receive, send: Send, tag: list[tuple[bytes, bytes]]
    ) -> int:
        status = 500

        async def tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *routes.SECURITY_HEADERS, *tag]
            await send(message)

        try:
            await super().__call__(scope, receive, tagged)
        except Exception as error:  # Starlette has answered 500 already
            internal(error)
        return status

    def _tag(self, headers: Headers) -> list[tuple[bytes, bytes]]:
        given = headers.get(b"x-request-id", b"")
        return [(b"x-request-id", given if _REQUEST_ID.fullmatch(given) else uuid.uuid4().hex.encode())]

    def _account(
        self, scope: Scope, route: str, status: int, start: float, tag: list[tuple[bytes, bytes]]
    ) -> None:
        seconds = perf_counter() - start
        metrics.notes.requests[route, status].append(seconds)
        metrics.notes.changed()
        if self._logs_requests:
            fields = {
                "request_id": tag[0][1].decode(),
                "method": scope["method"],
                "route": route,
                "status": status,
            }
            log.info("request", extra={"fields": fields | {"seconds": round(seconds, 6)}})

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        shadows = Shadows(lambda: self._catalogue.state.trials)
        images = Images(
            self._catalogue, Dispatcher(self._settings.threads, self._settings.queue_size, shadows)
        )
        self._handlers.update(
            {"/predict": images.predict, "/predict/batch": images.batch, "/explain": images.explain}
        )
        self._handlers[openapi.INFER] = partial(v2.infer, images)
        chores = [
            asyncio.create_task(_every_poll(chore))
            for chore in (self._catalogue.refresh, partial(self._tidy, os.getppid()))
        ]
        gc.freeze()  # what start-up made lives for ever, so collections need not walk it
        yield
        for chore in chores:
            chore.cancel()

    async def _tidy(self, parent: int) -> None:
        self._bodies.end_stalled()
        protocol.close_silent_connections()
        await asyncio.to_thread(release_memory)
        if os.getppid() != parent:  # the parent was killed, and nothing else would stop this worker
            os.kill(os.getpid(), signal.SIGTERM)
        with suppress(InkpawError):  # a key file may be missing for a moment while it is replaced
            self._keys.reload()


async def _every_poll(chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            await chore()
        except Exception as error:
            internal(error)


def _refused(refusal: Refusal) -> Reply:
    metrics.refusals(refusal.code).inc()
    headers = ((b"content-type", b"application/json"), *_EXTRA_HEADERS.get(refusal.status, ()))
    # A message may quote the client's own text, which need not be valid Unicode.
    return Reply(json.dumps(refusal.reply()).encode(), refusal.status, headers)


async def _as_response(_: object, error: Exception) -> Response:
    allow = {}
    if isinstance(error, HTTPException) and error.status_code == 405:
        allow = dict(error.headers or {})
        error = Refusal("method_not_allowed", f"This route takes {allow.get('Allow', 'GET')}. See /docs.")
    reply = _refused(
        error if isinstance(error, Refusal) else Refusal("not_found", "There is no such route. See /docs.")
    )
    return Response(
        reply.body, reply.status, {name.decode(): value.decode() for name, value in reply.headers} | allow
    )

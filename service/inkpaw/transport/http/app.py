"""The FastAPI application of one worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from time import perf_counter

from fastapi import Depends, FastAPI, Request
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inkpaw import __version__
from inkpaw.engine.metrics.families import Series
from inkpaw.engine.options import Inheritance
from inkpaw.engine.service import POLL_SECONDS, Board, Engine
from inkpaw.errors import Refusal, as_refusal
from inkpaw.transport.gate import EXPOSED, Gate
from inkpaw.transport.handler import Handler
from inkpaw.transport.http import openapi, pages, routes
from inkpaw.transport.http.asgi import head_of, response_of, through_handler
from inkpaw.transport.http.inquiries import route_for
from inkpaw.transport.settings import Settings


class App(FastAPI):
    def __init__(self, settings: Settings, board: Board, inheritance: Inheritance) -> None:
        super().__init__(
            title="inkpaw",
            version=__version__,
            root_path=settings.root_path,
            openapi_tags=openapi.TAGS,
            generate_unique_id_function=lambda route: route.name,
            docs_url=None,  # the stock page loads its script from a CDN
            redoc_url=None,
            redirect_slashes=False,  # it would name a scheme and host that only a proxy knows
            lifespan=self._lifespan,
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
            exception_handlers={Refusal: self._refuse, HTTPException: self._refuse},
        )
        self.engine = Engine(settings.engine, board, inheritance)
        self.handler = Handler(self.engine, Gate(settings, self.engine.recorder))
        self.is_draining = False
        self._is_started = False
        self.closing: list[asyncio.Task[None]] = []  # other transports, which need the engine until they end
        gate = self.handler.gate
        self._add_routes(is_keyed=gate.keys.required)
        self.add_middleware(Guard, handler=self.handler)
        if gate.origins:
            self.add_middleware(CORSMiddleware, gate.origins, ["GET", "POST"], ["*"], expose_headers=EXPOSED)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._start()  # here, because a mounted app gets no lifespan
        await super().__call__(scope, receive, send)

    def _add_routes(self, is_keyed: bool) -> None:
        """The gate checks keys. The dependency is only for the document, so that /docs sends them."""
        bearer = [Depends(HTTPBearer(auto_error=False))] if is_keyed else []
        images = openapi.image_routes(partial(through_handler, self.handler))
        for router in (images, routes.service(self.engine), routes.v2(self.engine)):
            self.include_router(
                router, dependencies=bearer, responses=openapi.errors(401) if is_keyed else {}
            )
        self.include_router(routes.health(self.engine, lambda: self.is_draining))
        pages.add(self)

    def _start(self) -> None:
        if not self._is_started:
            self._is_started = True
            self.engine.start()
            self.engine.every(POLL_SECONDS, self._reload_keys)

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.gather(*self.closing)
        await self.engine.stop()

    async def _reload_keys(self) -> None:
        keys = self.handler.gate.keys
        await asyncio.to_thread(keys.reload)
        self.engine.recorder.show("keys", {Series("key_file_failed", ()): keys.file_failed})

    async def _refuse(self, request: Request, error: Exception) -> Response:
        allow = {}
        if isinstance(error, Refusal):
            refusal = error
        elif isinstance(error, HTTPException) and error.status_code == 405:
            allow = dict(error.headers or {})
            refusal = Refusal(
                "method_not_allowed", f"This route takes {allow.get('Allow', 'GET')}. See /docs."
            )
        elif redirect := pages.without_slash(request):
            return redirect
        else:
            refusal = Refusal("not_found", "There is no such route. See /docs.")
        response = response_of(self.handler.gate.refusal(refusal))
        response.headers.update(allow)
        return response


class Guard:
    """Middleware that takes the routes without images through the gate. The handler does so for the rest."""

    def __init__(self, app: ASGIApp, handler: Handler) -> None:
        self._app = app
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or route_for(head := head_of(scope)):
            return await self._app(scope, receive, send)
        gate, start = self._handler.gate, perf_counter()

        async def accounted(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                request_id = gate.account(head, route, message["status"], start)
                message["headers"] = [*message["headers"], *pages.SECURITY_HEADERS, *request_id]
            await send(message)

        try:
            gate.check_key(head)
            await self._app(scope, receive, accounted)
        except Exception as error:
            await response_of(gate.refusal(as_refusal(error)))(scope, receive, accounted)

"""A worker process: one engine, behind uvicorn's server loop."""

import asyncio
import gc
import logging
import logging.config
import signal
import socket
from functools import partial
from multiprocessing.connection import Connection as Pipe
from typing import TYPE_CHECKING

import uvicorn

from inkpaw.engine.options import Inheritance
from inkpaw.errors import InkpawError
from inkpaw.machine import claim_process, follow_parent
from inkpaw.transport import logs, ports
from inkpaw.transport.link import Link, Word
from inkpaw.transport.settings import Settings

if TYPE_CHECKING:
    from inkpaw.transport.rpc.server import RpcServer

FINISH_SECONDS = 60  # after the drain, for the requests that were accepted

log = logging.getLogger(__name__)


def run(settings: Settings, pipe: Pipe, inheritance: Inheritance, parent: int) -> None:
    logging.config.dictConfig(logs.configuration(settings.log_format))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which sends SIGTERM
    follow_parent(parent, signal.SIGTERM)
    claim_process()
    try:
        server = _Server(settings, Link(pipe), inheritance)
    except InkpawError as error:
        log.error("%s", error)
        raise SystemExit(1) from None
    server.run([ports.join(settings.host, settings.port)])


class _Server(uvicorn.Server):
    def __init__(self, settings: Settings, link: Link, inheritance: Inheritance) -> None:
        # Imported here, because a missing onnxruntime is an InkpawError.
        from inkpaw.transport.http.app import App
        from inkpaw.transport.http.connection import Connection
        from inkpaw.transport.http.crowd import Crowd

        self._link = link
        self._settings = settings
        self._rpc: RpcServer | None = None
        self._app = App(settings, link, inheritance)
        self._crowd = Crowd()
        protocol = partial(Connection, self._app, self._crowd)
        config = uvicorn.Config(
            self._app,
            loop="uvloop",
            http=protocol,  # type: ignore[arg-type]
            ws="none",
            lifespan="on",
            log_config=None,
            server_header=False,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=FINISH_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self._settings.grpc_port is not None:
            from inkpaw.transport.rpc.server import RpcServer

            self._rpc = RpcServer(self._app.handler, lambda: self._app.is_draining)
            await self._rpc.start(f"{ports.bracketed(self._settings.host)}:{self._settings.grpc_port}")
        gc.freeze()  # what start-up made lives for ever, so collections need not walk it
        self._link.post(Word.LISTENING)
        self._app.engine.every(1, self._each_second)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.is_draining = True
        if self._rpc:
            stopping = self._rpc.stop(after=self._settings.drain_seconds, grace=FINISH_SECONDS)
            self._app.closing.append(asyncio.create_task(stopping))
        await super().shutdown(sockets)

    async def _each_second(self) -> None:
        self._link.post(Word.LISTENING)
        self._crowd.check_deadlines(seconds=1)

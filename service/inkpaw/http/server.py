"""The parent process: it binds the port, starts the workers and replaces any that die."""

import logging
import os
import socket
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from uvicorn import Config
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from inkpaw import limits
from inkpaw.errors import InkpawError
from inkpaw.http import logs
from inkpaw.http.keys import Keys
from inkpaw.http.settings import Settings
from inkpaw.machine import WORKER_ENVIRONMENT
from inkpaw.models.store import Store

log = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    config = Config(
        _Factory(settings),
        factory=True,
        workers=settings.processes,
        loop="uvloop",
        http="inkpaw.http.protocol:Protocol",
        ws="none",
        lifespan="on",
        log_config=logs.configuration(settings.log_format),
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=limits.IDLE_SECONDS,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=60,
        timeout_worker_healthcheck=30,
    )
    Keys(settings)
    store = Store(settings.models)
    for name in settings.only:
        store.require(name)
    with _reserve(settings) as reserved, tempfile.TemporaryDirectory(prefix="inkpaw-metrics-") as metrics:
        for name in settings.only or store.names():
            try:
                store.pull(name, settings.backbone_dir)  # once here, and not once in each worker
            except InkpawError as error:
                log.warning("%s: %s", name, error)
        os.environ.update(WORKER_ENVIRONMENT, PROMETHEUS_MULTIPROC_DIR=metrics)
        supervisor = _Supervisor(config, [_OwnSocket(*reserved.getsockname()[:2])])  # type: ignore[list-item]
        supervisor.run()
        return int(any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes))


def _reserve(settings: Settings) -> socket.socket:
    try:
        # An exclusive bind first, or a second server would quietly join this one's port.
        with _bind(settings.host, settings.port, shared=False) as probe:
            port = probe.getsockname()[1]
        return _bind(settings.host, port)
    except OSError as error:
        where = f"{settings.host} port {settings.port}"
        raise InkpawError(
            f"Cannot listen on {where}: {error.strerror}. Choose another --port or --host."
        ) from error


def _bind(host: str, port: int, shared: bool = True) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
    bound.bind((host, port))
    return bound


class _OwnSocket(NamedTuple):
    """Arrives in each worker as a socket of its own, so that the kernel spreads connections evenly.

    When workers share one socket, the first to wake often takes every connection of a burst.
    """

    host: str
    port: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind, tuple(self)


@dataclass(frozen=True)
class _Factory:
    settings: Settings

    def __call__(self) -> Any:
        try:
            from inkpaw.http.app import create  # the parent stays small by never importing this

            return create(self.settings)
        except InkpawError as error:
            log.error("%s", error)
            raise SystemExit(STARTUP_FAILURE) from None


class _Supervisor(Multiprocess):
    def init_processes(self) -> None:
        super().init_processes()
        while not all(process.is_ready(timeout=0.5) for process in self.processes):
            self.handle_signals()
            if self.should_exit.wait(0.02) or any(process.exitcode is not None for process in self.processes):
                return
        host, port = cast(_OwnSocket, self.sockets[0])
        host = f"[{host}]" if ":" in host else host
        reachable = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        image = "examples/seven.png" if Path("examples/seven.png").exists() else "IMAGE"
        message = "Listening on http://%s:%d. Try: curl --data-binary @%s http://%s:%d/predict"
        log.info(message, host, port, image, reachable, port)

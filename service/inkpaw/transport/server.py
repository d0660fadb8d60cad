"""The parent process: it holds the port, keeps the workers going, and adds up their metrics."""

import logging
import logging.config
import multiprocessing
import os
import resource
import signal
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from inkpaw.engine.metrics.families import Report
from inkpaw.engine.metrics.ledger import Ledger
from inkpaw.engine.options import Inheritance, Served
from inkpaw.errors import InkpawError
from inkpaw.machine import WORKER_ENVIRONMENT
from inkpaw.models.store import Store
from inkpaw.transport import logs, ports
from inkpaw.transport.keys import Keys
from inkpaw.transport.link import Message, Word
from inkpaw.transport.settings import Settings

HUNG_SECONDS = 60
RETRY_SECONDS = 3  # after a replacement that could not start

log = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    logging.config.dictConfig(logs.configuration(settings.log_format))
    Keys(settings)  # its errors are told once here, and not by each worker
    for name in settings.only:
        Store(settings.models).require(name)
    # The usual soft limit of 1,024 files is there for select(), which nothing here uses.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    os.environ.update(WORKER_ENVIRONMENT)
    with ExitStack() as held:
        host, port = held.enter_context(ports.reserve(settings.host, settings.port, "--port")).getsockname()[
            :2
        ]
        settings = replace(settings, host=host, port=port)
        if settings.grpc_port is not None:
            _require_grpc()
            reserved = held.enter_context(ports.reserve(host, settings.grpc_port, "--grpc-port"))
            settings = replace(settings, grpc_port=reserved.getsockname()[1])
        return Supervisor(settings).run()


def _require_grpc() -> None:
    if not all(map(find_spec, ("grpc", "tritonclient"))):
        raise InkpawError("--grpc-port needs the `grpc` extra: pip install '.[cpu,grpc]'")


@dataclass
class Worker:
    process: BaseProcess
    last_heard: float | None = None  # None until it listens


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workers: dict[Connection, Worker] = {}
        self._ledger = Ledger()
        self._served: Mapping[str, Served] = {}
        self._next_start = 0.0
        self._has_started = False
        self._is_stopping = False
        self._status = 0

    def run(self) -> int:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stop())
        while self._workers or not self._is_stopping:
            self._fill_vacancies()
            for pipe in wait(list(self._workers), timeout=0.25):
                assert isinstance(pipe, Connection)
                try:
                    self._hear(pipe, pipe.recv())
                except EOFError, OSError:
                    self._bury(pipe)
            self._kill_hung_workers()
        return self._status

    def _fill_vacancies(self) -> None:
        if time.monotonic() < self._next_start:
            return
        while len(self._workers) < self._settings.processes and not self._is_stopping:
            others_serve = any(worker.last_heard for worker in self._workers.values())
            ours, theirs = multiprocessing.Pipe()
            # Spawned, because an onnxruntime session does not survive a fork.
            process = multiprocessing.get_context("spawn").Process(
                target=_work,
                args=(self._settings, theirs, Inheritance(self._served, others_serve), os.getpid()),
            )
            with theirs:
                process.start()
            self._workers[ours] = Worker(process)
            if self._is_stopping:  # the signal came just now
                process.terminate()

    def _hear(self, pipe: Connection, message: Message) -> None:
        if isinstance(message, Report):
            self._ledger.add(pipe.fileno(), message)
        elif not isinstance(message, Word):
            self._served = message
        elif message is Word.SCRAPE:
            pipe.send_bytes(self._ledger.render())
        else:
            self._workers[pipe].last_heard = time.monotonic()
            if not self._has_started and all(worker.last_heard for worker in self._workers.values()):
                self._has_started = True
                self._announce()

    def _bury(self, pipe: Connection) -> None:
        worker = self._workers.pop(pipe)
        self._ledger.forget(pipe.fileno())
        pipe.close()
        worker.process.join()
        if self._is_stopping:
            return
        if not self._has_started:
            self._status = 1
            self._stop()
        elif worker.last_heard:
            log.error("A worker died with status %s, and is being replaced.", worker.process.exitcode)
        else:
            log.error("A new worker could not start. The others serve on, and it will be tried again.")
            self._next_start = time.monotonic() + RETRY_SECONDS

    def _kill_hung_workers(self) -> None:
        for pipe, worker in self._workers.items():
            is_silent = worker.last_heard and time.monotonic() - worker.last_heard > HUNG_SECONDS
            if is_silent and not pipe.poll():  # it may be this process that was paused
                worker.process.kill()

    def _stop(self) -> None:
        self._is_stopping = True
        for worker in self._workers.values():
            worker.process.terminate()

    def _announce(self) -> None:
        host, port = ports.bracketed(self._settings.host), self._settings.port
        if self._settings.grpc_port:
            log.info("Serving gRPC on %s:%d", host, self._settings.grpc_port)
        reachable = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        image = "examples/seven.png" if Path("examples/seven.png").exists() else "IMAGE"
        message = "Listening on http://%s:%d. Try: curl --data-binary @%s http://%s:%d/predict"
        log.info(message, host, port, image, reachable, port)


def _work(settings: Settings, pipe: Connection, inheritance: Inheritance, parent: int) -> None:
    from inkpaw.transport import worker  # the parent stays small by never importing this

    worker.run(settings, pipe, inheritance, parent)

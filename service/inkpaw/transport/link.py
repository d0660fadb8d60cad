"""What a worker tells the parent process, over a pipe of its own."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from multiprocessing.connection import Connection

from inkpaw.engine.metrics.families import Report
from inkpaw.engine.options import Served


class Word(Enum):
    LISTENING = auto()  # said each second, so that a worker which hangs is noticed
    SCRAPE = auto()  # the parent answers with the metrics of all workers


Message = Word | Report | Mapping[str, Served]


class Link:
    """The engine's Board. A thread does the sending, so that a slow parent delays no prediction."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._sender = ThreadPoolExecutor(1, "link")

    def post(self, report: Message) -> None:
        self._sender.submit(self._pipe.send, report)

    def post_served(self, served: Mapping[str, Served]) -> None:
        self.post(served)

    async def scrape(self) -> bytes:
        return await asyncio.get_running_loop().run_in_executor(self._sender, self._ask_for_metrics)

    def _ask_for_metrics(self) -> bytes:
        self._pipe.send(Word.SCRAPE)
        return self._pipe.recv_bytes()

"""Places where jobs wait for their turn. There is no batching timer: what is waiting runs together."""

import asyncio
import heapq
import itertools
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import NamedTuple

from inkpaw.engine.jobs import Job

type Work = Callable[[list[Job]], None]

TURN = 64  # the most jobs in one turn of the event loop
AWAKE_SECONDS = 0.00015  # about what a client on the same machine takes to send its next request


class Ticket(NamedTuple):
    came: float  # less any head start
    number: int
    job: Job


class LoopLane:
    """Runs on the event loop, for work that costs less than handing it to a thread."""

    def __init__(self, work: Work, done: Work) -> None:
        self._work = work
        self._done = done
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[Job] = deque()
        self._is_due = False
        self._last_turn = 0.0

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        if not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._turn)

    def _turn(self) -> None:
        jobs = [self._waiting.popleft() for _ in range(min(TURN, len(self._waiting)))]
        self._is_due = bool(self._waiting)
        if self._is_due:
            self._loop.call_soon(self._turn)
        self._work([job for job in jobs if not job.cancelled])
        self._done(jobs)
        before, self._last_turn = self._last_turn, perf_counter()
        if len(jobs) == 1 and self._last_turn - before < 4 * AWAKE_SECONDS:
            self._loop.call_soon(self._stay_awake, self._last_turn + AWAKE_SECONDS)

    def _stay_awake(self, until: float) -> None:
        """One client is sending digits back to back. Waking a core from sleep would add a quarter to each."""
        if not self._is_due and perf_counter() < until:
            self._loop.call_soon(self._stay_awake, until)


class ThreadLane:
    """Runs `work` on its own threads, and then `done` on the event loop.

    A further thread joins only once more than a batch is waiting: one thread gets more from the CPU's caches.
    """

    def __init__(self, name: str, work: Work, done: Work, threads: int, batch_size: int = 1) -> None:
        self._work = work
        self._done = done
        self._threads = threads
        self._batch_size = batch_size
        self._loop = asyncio.get_running_loop()
        self._pool = ThreadPoolExecutor(threads, name)
        self._waiting: list[Ticket] = []  # a heap
        self._numbers = itertools.count()
        self._working = 0  # threads
        self._lock = threading.Lock()

    def submit(self, job: Job, head_start: float = 0) -> None:
        """A job with a `head_start` goes before those that came up to that many seconds earlier."""
        with self._lock:
            heapq.heappush(self._waiting, Ticket(perf_counter() - head_start, next(self._numbers), job))
            if self._working < self._threads and self._needs(self._working + 1):
                self._working += 1
                self._pool.submit(self._work_off)

    def close(self) -> None:
        with self._lock:
            self._waiting.clear()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _needs(self, threads: int) -> bool:
        return len(self._waiting) >= (1 if threads == 1 else 2 * self._batch_size - 1)

    def _work_off(self) -> None:
        while jobs := self._take():
            self._work([job for job in jobs if not job.cancelled])
            self._loop.call_soon_threadsafe(self._done, jobs)

    def _take(self) -> list[Job]:
        with self._lock:
            if not self._needs(self._working):
                self._working -= 1
                return []
            count = min(self._batch_size, len(self._waiting))
            return [heapq.heappop(self._waiting).job for _ in range(count)]

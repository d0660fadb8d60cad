"""Spreading work over this machine's cores or a Dask cluster. Only the executor differs."""

import functools
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from typing import Any

from inkpaw.errors import InkpawError
from inkpaw.limits import MIB
from inkpaw.machine import WORKER_ENVIRONMENT, claim_process, follow_parent, usable_cpus

CHUNK_BYTES = MIB  # enough work to pay for the trip to a worker
CHUNK_ITEMS = 512
WATCH_SECONDS = 1  # between looks at whether the workers are alive


def spread[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result]:
    """`map` in other processes. A single item is not worth starting them for."""
    if scheduler:
        from inkpaw.cluster import on_cluster

        yield from on_cluster(work, items, scheduler)
        return
    rest = iter(items)
    first = list(islice(rest, 2))
    yield from map(work, first) if len(first) < 2 else _on_processes(work, chain(first, rest))


def on_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on all cores, for work that is mostly outside Python."""
    threads = usable_cpus()
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items, buffersize=2 * threads)


def ordered[Item, Result](
    executor: Executor,
    work: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int,
    result_of: Callable[[Future[Result]], Result],
) -> Iterator[Result]:
    """`Executor.map` with a buffer of `ahead` items, where the caller says how to wait for each result."""
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(executor.submit(work, item))
        if len(running) >= ahead:
            yield result_of(running.popleft())
    while running:
        yield result_of(running.popleft())


def chunks[Item](items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if total >= CHUNK_BYTES or len(chunk) >= CHUNK_ITEMS:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def _on_processes[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    import loky  # unlike multiprocessing, it does not run the caller's script again in each worker

    workers = usable_cpus()
    executor = loky.ProcessPoolExecutor(
        workers, env=WORKER_ENVIRONMENT, initializer=_start_worker, initargs=(os.getpid(),)
    )
    result_of = functools.partial(_watched_result, executor)
    try:
        yield from ordered(executor, work, items, ahead=2 * workers + 1, result_of=result_of)
    except BrokenExecutor as error:
        raise InkpawError(
            "A worker process was killed, perhaps because memory ran out. Run the command again."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)  # if we stop early, what they are doing is not wanted


def _watched_result[Result](executor: Any, future: Future[Result]) -> Result:
    """If a worker dies while it sends a result, loky waits for the rest until the pipe has no writer left."""
    while not wait([future], WATCH_SECONDS).done:
        workers = list(executor._processes.values())
        if any(worker.exitcode for worker in workers):
            for worker in workers:
                worker.terminate()
            executor._result_queue._writer.close()
    return future.result()


def _start_worker(parent: int) -> None:
    claim_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its workers
    follow_parent(parent, signal.SIGKILL)

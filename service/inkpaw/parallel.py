"""Spreading work over this machine's cores or a Dask cluster. Only the executor differs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from inkpaw.errors import InkpawError
from inkpaw.machine import WORKER_ENVIRONMENT, usable_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")


def spread(
    work: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result]:
    """`map` in other processes. A single item is not worth starting them for."""
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2 and not scheduler:
        yield from map(work, first)
        return
    with _cluster(scheduler) if scheduler else _processes() as (executor, workers):
        yield from ordered(executor, work, chain(first, rest), ahead=2 * workers + 1)


def ordered(
    executor: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Unlike Executor.map, this holds only `ahead` items at a time."""
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(executor.submit(work, item))
        if len(running) >= ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def chunks(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Groups of about a megabyte, or 512 small images: enough work to pay for the trip to a worker."""
    chunk: list[Item] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += max(size(item), 2048)
        if total >= 1 << 20:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


@contextmanager
def _processes() -> Iterator[tuple[Executor, int]]:
    import loky  # unlike multiprocessing, it does not run the caller's script again in each worker

    with loky.ProcessPoolExecutor(usable_cpus(), env=WORKER_ENVIRONMENT) as executor:
        yield executor, usable_cpus()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        import distributed

        client: Any = distributed.Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except ModuleNotFoundError as error:
        raise InkpawError("--scheduler needs Dask. Install inkpaw with its `dask` extra.") from error
    except (OSError, ValueError) as error:
        raise InkpawError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False), max(2, sum(client.nthreads().values()))

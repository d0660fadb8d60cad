"""Running work on a Dask cluster, and naming what went wrong with it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any

from inkpaw.errors import InkpawError
from inkpaw.parallel import ordered

try:
    import distributed
except ModuleNotFoundError as error:
    raise InkpawError("--scheduler needs Dask. Install inkpaw with its `dask` extra.") from error

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 20  # long enough for a worker to be restarted


def on_cluster[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Iterator[Result]:
    try:
        client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InkpawError(f"No Dask scheduler answers at {address}: {error}") from error

    def wait(future: futures.Future[Result]) -> Result:
        """Dask waits for ever on a cluster that has no workers."""
        seconds_without_workers = 0
        while not futures.wait([future], timeout=1).done:
            seconds_without_workers = 0 if _threads(client, address) else seconds_without_workers + 1
            if seconds_without_workers >= NO_WORKER_SECONDS:
                raise InkpawError(f"The Dask cluster at {address} has no workers. Start some: `dask worker`.")
        return future.result()

    with client:
        try:
            ahead = 2 * max(2, _threads(client, address)) + 1
            yield from ordered(client.get_executor(pure=False), work, items, ahead, wait)
        except distributed.KilledWorker as error:
            raise InkpawError(
                "Dask's workers keep dying on the same images. Give them more memory."
            ) from error
        except Exception as error:
            if client.status != "running" or isinstance(error, futures.CancelledError):
                raise _lost(address) from error
            raise


def _threads(client: Any, address: str) -> int:
    try:
        return sum(client.nthreads().values())
    except Exception as error:  # which one depends on how far the client has got in closing itself
        raise _lost(address) from error


def _lost(address: str) -> InkpawError:
    return InkpawError(f"The Dask scheduler at {address} went away. Start it, and run the command again.")

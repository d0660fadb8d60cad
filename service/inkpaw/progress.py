"""A bar on a terminal, and plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


@contextmanager
def progress(title: str, total: int | None, bar: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `advance(done, note="")`. In a log, a step with a note always gets its line."""
    if not (bar and sys.stderr.isatty()):
        last = time.monotonic()

        def write(done: int, note: str = "") -> None:
            nonlocal last
            if note or time.monotonic() - last > 10:
                last = time.monotonic()
                log.info("%s %d%s %s", title, done, f"/{total}" if total else "", note)

        yield write
        return
    from tqdm import tqdm

    with tqdm(desc=title, total=total, delay=0.5, unit="") as shown:

        def draw(done: int, note: str = "") -> None:
            shown.set_postfix_str(note, refresh=False)
            shown.update(done - shown.n)

        yield draw

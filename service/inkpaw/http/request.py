"""A request to one of the image routes, and reading its body within the limits."""

import asyncio
import zlib
from time import monotonic
from typing import NamedTuple

from starlette.types import Receive

from inkpaw import limits
from inkpaw.errors import Refusal, gone

Headers = dict[bytes, bytes]


class Request(NamedTuple):
    path: str
    query: bytes
    headers: Headers
    body: bytes
    receive: Receive


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    headers: tuple[tuple[bytes, bytes], ...] = ((b"content-type", b"application/json"),)


class Bodies:
    """Counts the bytes that this worker holds, and ends uploads that have stalled."""

    def __init__(self) -> None:
        self.held = 0
        # A timer for each read would cost more than the rest of a small request's parsing.
        self._last_heard: dict[asyncio.Task[object], float] = {}

    async def read(self, headers: Headers, receive: Receive) -> bytes:
        """The caller must take the body's length off `held` when it has answered."""
        declared = int(headers.get(b"content-length", 0))
        self._check(declared, declared)
        task, pieces, size = asyncio.current_task(), [], 0
        assert task
        try:
            while True:
                self._last_heard[task] = monotonic()
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise gone()
                piece = message["body"]
                self._check(size + len(piece), len(piece))
                pieces.append(piece)
                size += len(piece)
                self.held += len(piece)
                if not message["more_body"]:
                    break
        except asyncio.CancelledError:
            if task in self._last_heard:
                raise
            task.uncancel()
            raise Refusal(
                "upload_stalled", f"Nothing arrived for {limits.STALL_SECONDS} s. Send it again."
            ) from None
        finally:
            self._last_heard.pop(task, None)
            self.held -= size
        body = b"".join(pieces)
        if b"content-encoding" in headers:
            body = await asyncio.to_thread(_inflated, body, headers[b"content-encoding"])
            self._check(len(body), len(body))
        self.held += len(body)
        return body

    def end_stalled(self) -> None:
        for task, heard in list(self._last_heard.items()):
            if monotonic() - heard > limits.STALL_SECONDS:
                del self._last_heard[task]
                task.cancel()

    def _check(self, size: int, more: int) -> None:
        if size > limits.BODY_BYTES:
            raise Refusal(
                "body_too_large", f"The body is over {limits.BODY_BYTES >> 20} MiB. Send a smaller one."
            )
        # Small bodies keep some room of their own, so that large uploads cannot lock them out.
        if self.held + more > limits.HELD_BYTES + (16 * limits.MIB if size < 65536 else 0):
            raise Refusal("overloaded", "The server holds too many uploads. Try again in a second.")


def _inflated(body: bytes, encoding: bytes) -> bytes:
    if encoding.lower() == b"identity":
        return body
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, limits.BODY_BYTES + 1)
    except zlib.error:
        raise Refusal(
            "bad_request", "The body is not in gzip or deflate, as Content-Encoding needs."
        ) from None

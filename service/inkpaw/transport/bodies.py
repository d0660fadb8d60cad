"""Request bodies: how many bytes a worker holds, and undoing their compression."""

import gzip
import io
import zlib

from inkpaw import limits
from inkpaw.errors import Refusal

SMALL_BYTES = 64 << 10
SMALL_RESERVE = (
    16 * limits.MIB
)  # room that only small bodies may use, so that large ones cannot lock them out
_GZIP = b"\x1f\x8b\x08"


class Budget:
    def __init__(self) -> None:
        self.held = 0

    def check(self, size: int, more: int) -> None:
        """Whether a body of `size` bytes is allowed, and there is room for `more` of it."""
        if size > limits.BODY_BYTES:
            raise Refusal(
                "body_too_large", f"The body is over {limits.BODY_BYTES >> 20} MiB. Send a smaller one."
            )
        if self.held + more > limits.HELD_BYTES + (SMALL_RESERVE if size < SMALL_BYTES else 0):
            raise Refusal("overloaded", "The server holds too many uploads. Try again in a second.")


def inflated(body: bytes, encoding: bytes) -> bytes:
    """At most one byte more than the limit."""
    if encoding.lower() == b"identity":
        return body
    try:
        if not body.startswith(_GZIP):
            return _deflated(body)
        if body.count(_GZIP) > limits.GZIP_MEMBERS:
            raise ValueError(f"it has over {limits.GZIP_MEMBERS} members")
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.BODY_BYTES + 1)
    except (zlib.error, OSError, EOFError, ValueError) as error:
        message = f"The body is not whole gzip or deflate, as Content-Encoding needs ({error})."
        raise Refusal("bad_request", message) from None


def _deflated(body: bytes) -> bytes:
    stream = zlib.decompressobj()
    content = stream.decompress(body, limits.BODY_BYTES + 1)
    if not stream.eof and len(content) <= limits.BODY_BYTES:
        raise EOFError("it is cut short")
    return content

"""From a connection's bytes to its requests, by httptools."""

from collections import deque
from urllib.parse import unquote

import httptools

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.transport.handler import Call
from inkpaw.transport.http.asgi import AsgiCall, without_prefix
from inkpaw.transport.messages import Head, Headers


class Exchange:
    """One request, from its head until it is both complete and answered."""

    call: Call | AsgiCall | None = None
    is_complete = False
    is_handed_over = False  # the call has been told that the body is complete
    is_answered = False

    def __init__(self, head: Head, keep_alive: bool) -> None:
        self.head = head
        self.keep_alive = keep_alive
        self.pieces: list[bytes] = []  # of the body, not yet given to the call


class Parser:
    """Appends to `exchanges`. The methods named `on_...` are httptools' callbacks."""

    def __init__(self, root_path: str) -> None:
        self.exchanges: deque[Exchange] = deque()
        self.is_mid_request = False
        self._root_path = root_path
        self._url = b""
        self._headers: Headers = {}
        self._overhead = 0  # bytes since the last that were not of a head or trailer
        self._restart()

    def feed(self, data: bytes) -> None:
        self._overhead += len(data)
        try:
            self._feed(data)
        except httptools.HttpParserError:
            raise Refusal("bad_request", "This is not a valid HTTP/1.1 request.") from None
        if self._overhead > limits.HEAD_BYTES:
            raise Refusal("headers_too_large", f"The headers are over {limits.HEAD_BYTES >> 10} KiB.")

    def _feed(self, data: bytes) -> None:
        while True:
            try:
                return self._http.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self._restart()

    def _head_without_upgrade(self) -> bytes:
        """A server may ignore `Upgrade: h2c`, but httptools would drop the body. So it is asked again."""
        if self._headers.pop(b"upgrade", None) is None:
            raise Refusal("bad_request", "This server opens no tunnels.")
        version = self._http.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self._http.get_method(), self._url, version)]
        lines += [b"%s: %s" % field for field in self._headers.items()]
        return b"\r\n".join([*lines, b"", b""])

    def _restart(self) -> None:
        self._http = httptools.HttpRequestParser(self)
        self._http.set_dangerous_leniencies(lenient_data_after_close=True)  # it is ignored, and no error

    def on_message_begin(self) -> None:
        self._url = b""
        self._headers = {}
        self.is_mid_request = True

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value.rstrip(b" \t")

    def on_headers_complete(self) -> None:
        self._overhead = 0
        http = self._http
        if http.should_upgrade():
            return
        url = httptools.parse_url(self._url)
        path = unquote((url.path or b"/").decode("latin-1"))
        if self._root_path:
            path = without_prefix(path, self._root_path)
        head = Head(http.get_method().decode(), path, url.query or b"", self._headers)
        self.exchanges.append(Exchange(head, http.should_keep_alive() and http.get_http_version() == "1.1"))
        self._headers = {}  # trailers must not join the head

    def on_body(self, piece: bytes) -> None:
        self._overhead = 0
        self.exchanges[-1].pieces.append(piece)

    def on_message_complete(self) -> None:
        if not self._http.should_upgrade():
            self.exchanges[-1].is_complete = True
            self.is_mid_request = False

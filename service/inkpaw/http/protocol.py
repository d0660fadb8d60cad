"""What inkpaw changes in uvicorn's HTTP/1.1 protocol.

uvicorn's request cycle can stream both ways, and costs as much as classifying a digit. A small POST needs
none of that: it is collected first and gets a lighter cycle. The parser and the ASGI interface are the same.
This module leans on uvicorn's internals, which is why pyproject.toml holds uvicorn to one minor version.
"""

import asyncio
from time import monotonic
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from inkpaw import limits

SMALL_BYTES = 65536
LIGHT_PATHS = (b"/predict", b"/v2/models/")


class Protocol(HttpToolsProtocol):
    state: ClassVar[Any] = None
    cycle: Any
    _pieces: list[bytes] | None = None  # the body so far, of a request that will get a LightCycle
    _heard = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        Protocol.state, self._heard = self.server_state, monotonic()

    def on_message_begin(self) -> None:
        self.url, self.headers, self.expect_100_continue, self._heard = b"", [], False, monotonic()

    def on_headers_complete(self) -> None:
        parser = self.parser
        if (
            self.url.startswith(LIGHT_PATHS)
            and b"%" not in self.url
            and int(dict(self.headers).get(b"content-length", SMALL_BYTES)) < SMALL_BYTES
            and (self.cycle is None or self.cycle.response_complete)
            and not (self.expect_100_continue or self.flow.write_paused or parser.should_upgrade())
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
        ):
            self._pieces = []
            self.cycle = LightCycle(self, parser.should_keep_alive() and self._heard < self.deadline)
            return
        url, headers, expects = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.expect_100_continue = url, expects
        self.headers += headers
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._pieces is None:
            super().on_body(body)
        else:
            self._pieces.append(body)

    def on_message_complete(self) -> None:
        if self._pieces is None:
            return super().on_message_complete()
        path, _, query = self.url.partition(b"?")
        scope = {
            "type": "http",
            "method": "POST",
            "path": path.decode("latin-1"),
            "query_string": query,
            "headers": self.headers,
        }
        self.cycle.body, self._pieces = b"".join(self._pieces), None
        self.cycle.task = self.loop.create_task(self.cycle.run(scope))
        self.tasks.add(self.cycle.task)

    def shutdown(self) -> None:
        """uvicorn closes a connection with no request at once, though a new one's is usually on its way."""
        if self.cycle is None:
            self.loop.call_later(1, super().shutdown)
        else:
            super().shutdown()

    def close_if_silent(self) -> None:
        """One sweep over the connections, in place of a timer for every request."""
        silence = monotonic() - self._heard
        if self._pieces is not None and silence > limits.STALL_SECONDS:
            body = b'{"error":"The upload stalled. Send it again.","code":"upload_stalled"}'
            self.transport.write(
                STATUS_LINE[408] + b"content-type: application/json\r\nconnection: close\r\n\r\n" + body
            )
            self.transport.close()
        elif self.cycle is not None and not self.cycle.response_complete:
            self._heard = self._heard if self._pieces is not None else monotonic()
        elif silence > limits.IDLE_SECONDS:
            self.transport.close()


class LightCycle:
    """Stands in for uvicorn's RequestResponseCycle, for a body that is all here and a reply in one piece."""

    response_started = response_complete = disconnected = _whole = False
    body: bytes | None
    task: "asyncio.Task[None]"
    _gone: asyncio.Event | None = None

    def __init__(self, protocol: Protocol, keep_alive: bool) -> None:
        self.protocol, self.keep_alive = protocol, keep_alive
        self.written: list[bytes] = []

    @property
    def message_event(self) -> asyncio.Event:
        """uvicorn sets this when the connection is lost. Most requests never look at it."""
        self._gone = self._gone or asyncio.Event()
        return self._gone

    async def run(self, scope: Any) -> None:
        try:
            await self.protocol.app(scope, self.receive, self.send)
        finally:
            # A batch's replies are all made before any is written: system calls empty the CPU's caches.
            self.protocol.loop.call_soon(self._write)

    def _write(self) -> None:
        transport, whole = self.protocol.transport, self._whole
        if whole and not transport.is_closing():
            transport.write(b"".join(self.written))
        self.response_complete = True
        self.protocol.tasks.discard(self.task)
        if not (whole and self.keep_alive):
            transport.close()
        elif self.protocol.pipeline:
            self.protocol.on_response_complete()

    async def receive(self) -> dict[str, Any]:
        body, self.body = self.body, None
        if body is not None:
            return {"type": "http.request", "body": body, "more_body": False}
        await self.message_event.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: dict[str, Any]) -> None:
        if "status" in message:
            self.written.append(STATUS_LINE[message["status"]])
            for name, value in (*self.protocol.server_state.default_headers, *message["headers"]):
                self.written += name, b": ", value, b"\r\n"
            self.written.append(b"\r\n" if self.keep_alive else b"connection: close\r\n\r\n")
            self.response_started = True
            return
        self.written.append(message["body"])
        self._whole = True


def draining() -> bool:
    return bool(Protocol.state and Protocol.state.lame_duck)


def close_silent_connections() -> None:
    for connection in list(Protocol.state.connections if Protocol.state else ()):
        connection.close_if_silent()

"""One HTTP/1.1 connection, as a protocol for uvicorn. It owns deadlines and back-pressure.

uvicorn's own protocols make a task for each request, which costs as much as classifying a digit.
Here a request with images goes straight to the handler, and only the others go through ASGI.
"""

import asyncio
import socket
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from uvicorn.server import ServerState

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.transport.handler import Call
from inkpaw.transport.http.app import App
from inkpaw.transport.http.asgi import AsgiCall
from inkpaw.transport.http.inquiries import route_for
from inkpaw.transport.http.parser import Exchange, Parser
from inkpaw.transport.messages import Reply

if TYPE_CHECKING:
    from inkpaw.transport.http.crowd import Crowd

SLICE_BYTES = 32 << 10  # parsed at a time, which bounds how far a client can pipeline ahead
PROBE_SECONDS = 0.05
FIRST_REQUEST_SECONDS = 1  # at shutdown, a new connection's request is usually on its way
_STATUS_LINES = {status: b"HTTP/1.1 %d %s\r\n" % (status, status.phrase.encode()) for status in HTTPStatus}
_FIRST_BYTE = b"H"  # of every reply


class Connection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, app: App, crowd: Crowd, server_state: ServerState, **_: Any) -> None:
        self._app = app
        self._crowd = crowd
        self._server = server_state
        self._parser = Parser(app.root_path)
        self._exchanges = self._parser.exchanges
        self._unparsed = b""
        self._is_pumping = False
        self._is_reading = True
        self._can_write = True
        self._is_last = server_state.lame_duck  # the connection ends with its next reply
        self._has_sent_first_byte = False
        self._has_answered = False
        self._received = 0  # bytes since the deadlines were last checked
        self._credit: float = limits.GRACE_SECONDS
        self.idle_seconds = 0.0

    @property
    def is_waiting_for_us(self) -> bool:
        return self._can_write and bool(self._exchanges) and self._exchanges[0].is_complete

    # What the event loop calls

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._server.connections.add(self)  # type: ignore[arg-type]
        self._crowd.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._server.connections.discard(self)
        self._crowd.discard(self)
        self._drop_requests()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._unparsed += data
        self._pump()

    def eof_received(self) -> bool:
        """A client that has only closed its sending side still wants its reply."""
        self._is_last = True
        if self.is_waiting_for_us:
            asyncio.get_running_loop().call_later(PROBE_SECONDS, self._probe)
        return self.is_waiting_for_us

    def pause_writing(self) -> None:
        self._can_write = False

    def resume_writing(self) -> None:
        self._can_write = True
        self.idle_seconds = 0
        self._pump()

    # What uvicorn and the crowd call

    def retire(self, within: float) -> None:
        self._is_last = True

    def shutdown(self) -> None:
        self._is_last = True
        wait = 0 if self._has_answered else FIRST_REQUEST_SECONDS
        asyncio.get_running_loop().call_later(wait, self._close_if_unused)

    def abort(self) -> None:
        self._transport.abort()

    def check_deadlines(self, seconds: float) -> None:
        """`seconds` have passed since the last check."""
        received, self._received = self._received, 0
        self.idle_seconds = 0 if received or self.is_waiting_for_us else self.idle_seconds + seconds
        if self.idle_seconds > limits.IDLE_SECONDS:
            return self.abort()
        if not self._parser.is_mid_request or self.is_waiting_for_us or not self._is_reading:
            self._credit = limits.GRACE_SECONDS
            return
        earned = received / limits.LEAST_BYTES_PER_SECOND
        self._credit = min(limits.GRACE_SECONDS, self._credit + earned - seconds)
        if self._credit <= 0:
            rate = limits.LEAST_BYTES_PER_SECOND
            self._fail(
                Refusal("upload_stalled", f"The upload fell below {rate} bytes a second. Send it again.")
            )

    # Requests, one at a time and in order

    def _pump(self) -> None:
        """Parse and serve what has arrived, and stop reading while a request waits behind another."""
        if self._is_pumping:  # a reply that was given at once
            return
        self._is_pumping = True
        try:
            has_room = self._serve()
            while has_room and self._unparsed:
                data, self._unparsed = self._unparsed[:SLICE_BYTES], self._unparsed[SLICE_BYTES:]
                self._parser.feed(data)
                has_room = self._serve()
        except Refusal as refusal:
            return self._fail(refusal)
        finally:
            self._is_pumping = False
        if has_room != self._is_reading and not self._transport.is_closing():
            self._is_reading = has_room
            if has_room:
                self._transport.resume_reading()
            else:
                self._transport.pause_reading()

    def _serve(self) -> bool:
        """Move the first exchange on as far as it goes. Returns whether there is room to parse more."""
        exchanges = self._exchanges
        while exchanges:
            exchange = exchanges[0]
            if exchange.call is None and not self._can_write:
                return False
            call = exchange.call or self._begin(exchange)
            if exchange.pieces:
                call.add(b"".join(exchange.pieces))
                exchange.pieces.clear()
            if exchange.is_complete and not exchange.is_handed_over:
                exchange.is_handed_over = True
                call.finish()
            if not (exchange.is_complete and exchange.is_answered):
                break
            exchanges.popleft()
            if not exchange.keep_alive or self._transport.is_closing():
                self._close()
                return False
        return len(exchanges) < 2

    def _begin(self, exchange: Exchange) -> Call | AsgiCall:
        head = exchange.head
        if route := route_for(head):
            exchange.call = Call(self._app.handler, route, head, self._send)
        else:
            exchange.call = AsgiCall(self._app, head, self._app.root_path, self._send)
        if not exchange.is_complete and head.headers.get(b"expect", b"").lower() == b"100-continue":
            if exchange.call.wants_body:
                self._transport.write(_STATUS_LINES[HTTPStatus.CONTINUE] + b"\r\n")
            else:
                self._is_last = True  # the client may or may not go on to send the body
        return exchange.call

    def _send(self, reply: Reply) -> None:
        """The reply to the first exchange."""
        if not self._exchanges or self._transport.is_closing():
            return
        exchange = self._exchanges[0]
        exchange.is_answered = self._has_answered = True
        if self._is_last or (not exchange.is_complete and b"expect" in exchange.head.headers):
            exchange.keep_alive = False
        self._write(reply, exchange.keep_alive, with_body=exchange.head.method != "HEAD")
        self._pump()

    def _write(self, reply: Reply, keep_alive: bool, with_body: bool = True) -> None:
        parts = [_STATUS_LINES[reply.status]]  # type: ignore[index]
        for name, value in (*self._server.default_headers, *reply.fields):
            parts += name, b": ", value, b"\r\n"
        if not keep_alive:
            parts.append(b"connection: close\r\n")
        if with_body and reply.status != HTTPStatus.NOT_MODIFIED:
            parts += b"content-length: %d\r\n\r\n" % len(reply.body), reply.body
        else:
            parts.append(b"\r\n")
        message = b"".join(parts)
        self._transport.write(message[1:] if self._has_sent_first_byte else message)

    # Endings

    def _fail(self, refusal: Refusal) -> None:
        """The stream cannot be read any further."""
        self._is_last = True
        self._unparsed = b""
        first = self._exchanges[0] if self._exchanges else None
        if first and first.is_complete:  # a sound request came before the fault, and is owed its reply
            self._is_reading = False
            self._transport.pause_reading()
            first.keep_alive = False
            self._serve()
            return
        if first and isinstance(first.call, Call):
            first.call.refuse(refusal)
        elif not (first and first.is_answered):
            self._write(self._app.handler.gate.refusal(refusal), keep_alive=False)
        self._close()

    def _probe(self) -> None:
        """After its EOF, only a write tells whether a client is still there: one that is not resets."""
        if self._transport.is_closing():
            return
        if not self._has_sent_first_byte:
            self._has_sent_first_byte = True
            self._transport.write(_FIRST_BYTE)
        if self._transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            return self.abort()
        asyncio.get_running_loop().call_later(PROBE_SECONDS, self._probe)

    def _close_if_unused(self) -> None:
        if not self._exchanges and not self._parser.is_mid_request:
            self._close()

    def _close(self) -> None:
        self._drop_requests()
        self._transport.close()

    def _drop_requests(self) -> None:
        call = self._exchanges[0].call if self._exchanges else None
        self._exchanges.clear()
        self._unparsed = b""
        if call:
            call.abandon()

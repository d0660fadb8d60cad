"""The two bridges between callbacks and ASGI."""

import asyncio
from collections.abc import Callable

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Scope

from inkpaw.errors import internal
from inkpaw.transport.handler import Call, Handler
from inkpaw.transport.http.inquiries import route_for
from inkpaw.transport.messages import Head, Reply


def head_of(scope: Scope) -> Head:
    path = without_prefix(scope["path"], scope.get("root_path", ""))
    return Head(scope["method"], path, scope["query_string"], dict(scope["headers"]))


def without_prefix(path: str, prefix: str) -> str:
    """A proxy may have taken the prefix off already, or not."""
    return path[len(prefix) :] if path.startswith(prefix + "/") else path


async def through_handler(handler: Handler, request: Request) -> Response:
    """For FastAPI's image routes, when the app runs on a server other than ours."""
    head = head_of(request.scope)
    route = route_for(head)
    assert route
    replied: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
    call = Call(handler, route, head, replied.set_result)

    async def feed() -> None:
        try:
            async for piece in request.stream():
                call.add(piece)
            call.finish()
            await request.receive()  # all that can still come is word that the client has gone
        except ClientDisconnect:
            pass
        finally:
            call.abandon()

    feeding = asyncio.create_task(feed())
    try:
        reply = await asyncio.shield(replied)
    finally:
        feeding.cancel()
    return response_of(reply)


def response_of(reply: Reply) -> Response:
    fields = {name.decode(): value.decode("latin-1") for name, value in reply.fields}
    return Response(reply.body, reply.status, fields)


class AsgiCall:
    """For our protocol: a request that carries no image, answered by the ASGI app. Its body is ignored."""

    wants_body = False

    def __init__(self, app: ASGIApp, head: Head, root_path: str, send: Callable[[Reply], None]) -> None:
        self._send = send
        self._start: Message = {}
        self._pieces: list[bytes] = []
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "scheme": "http",
            "method": head.method,
            "root_path": root_path,
            "path": root_path + head.path,
            "query_string": head.query,
            "headers": list(head.headers.items()),
        }
        self._task = asyncio.create_task(self._run(app, scope))

    def add(self, piece: bytes) -> None: ...

    def finish(self) -> None: ...

    def abandon(self) -> None: ...

    async def _run(self, app: ASGIApp, scope: Scope) -> None:
        try:
            await app(scope, self._receive, self._collect)
            fields = [field for field in self._start["headers"] if field[0] != b"content-length"]
            reply = Reply(b"".join(self._pieces), self._start["status"], fields)
        except Exception as error:
            reply = Reply.of(internal(error))
        self._send(reply)

    async def _receive(self) -> Message:
        return await asyncio.Future()  # no such route reads a body; one that waits for a disconnect waits

    async def _collect(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
        else:
            self._pieces.append(message.get("body", b""))

"""One worker's gRPC server. Each call passes the same gate and handler as a request over HTTP."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any
from weakref import WeakValueDictionary

import grpc

from inkpaw import limits
from inkpaw.errors import Refusal, as_refusal
from inkpaw.transport import tensors
from inkpaw.transport.handler import Call, Handler
from inkpaw.transport.messages import Head, Reply, Route
from inkpaw.transport.rpc import messages

SERVICE = "inference.GRPCInferenceService"
# The REST route of each method, which decides whether it needs a key.
PATHS = {"ServerLive": "/v2/health/live", "ServerReady": "/v2/health/ready"}
QUESTIONS = (*PATHS, "ServerMetadata", "ModelReady", "ModelMetadata", "ModelConfig")
HEADERS = ("authorization", "x-api-key", "x-request-id", "traceparent")  # the metadata that means anything
INFER = Route("grpc:ModelInfer", messages.inquiry)

MOST_STREAMS = 256  # on one connection
# grpcio does not say how large a message is until all of it is in memory, so a connection may have
# only so many on their way.
MOST_UPLOADS = 16
UPLOAD_SECONDS = 2 * limits.GRACE_SECONDS
# grpcio hands over one call in each turn of the event loop, so each digit would run alone, at three times the
# cost. While calls overlap, each waits this long for others.
GATHER_SECONDS = 0.002

_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    404: grpc.StatusCode.NOT_FOUND,
    408: grpc.StatusCode.DEADLINE_EXCEEDED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    499: grpc.StatusCode.CANCELLED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


class RpcServer:
    def __init__(self, handler: Handler, is_draining: Callable[[], bool]) -> None:
        self._handler = handler
        self._is_draining = is_draining
        self._uploads: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()  # by connection
        self._calls = 0
        self._crowded_until = 0.0
        self._gathered: list[Call] = []
        # As streams, which are the same on the wire: a key is then checked before any message is read.
        methods = {name: partial(self._question, name) for name in QUESTIONS} | {"ModelInfer": self._infer}
        handlers = {name: grpc.stream_unary_rpc_method_handler(method) for name, method in methods.items()}
        self._server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(SERVICE, handlers)],
            options=[
                ("grpc.so_reuseport", 1),
                ("grpc.max_receive_message_length", limits.BODY_BYTES),
                ("grpc.max_concurrent_streams", MOST_STREAMS),
                ("grpc.max_connection_idle_ms", 1000 * limits.IDLE_SECONDS),
            ],
        )

    async def start(self, address: str) -> None:
        self._server.add_insecure_port(address)
        await self._server.start()

    async def stop(self, after: float, grace: float) -> None:
        await asyncio.sleep(after)
        await self._server.stop(grace)

    async def _infer(self, _: object, context: Any) -> bytes:
        replied: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        call = Call(self._handler, INFER, _head("ModelInfer", context), partial(_settle, replied))
        if self._calls:
            self._crowded_until = perf_counter() + 2 * GATHER_SECONDS
        self._calls += 1
        try:
            if call.wants_body:
                await self._read(call, context)
            reply = await replied
        except BaseException:  # above all, the client has gone
            call.abandon()
            raise
        finally:
            self._calls -= 1
        return await _sent(reply, context)

    async def _read(self, call: Call, context: Any) -> None:
        try:
            call.add(await self._message(context))
        except Refusal as refusal:
            return call.refuse(refusal)
        if perf_counter() > self._crowded_until:
            return call.finish()
        if not self._gathered:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._release)
        self._gathered.append(call)

    def _release(self) -> None:
        calls, self._gathered = self._gathered, []
        for call in calls:
            call.finish()

    async def _question(self, method: str, _: object, context: Any) -> bytes:
        gate, head, start = self._handler.gate, _head(method, context), perf_counter()
        try:
            gate.check_key(head)
            request = None if method in PATHS else messages.parsed(method, await self._message(context))
            reply = Reply(messages.response(method, await self._answer(method, request)), fields=())
        except Exception as error:
            reply = gate.refusal(as_refusal(error))
        added = gate.account(head, f"grpc:{method}", reply.status, start)
        return await _sent(reply._replace(fields=added), context)

    async def _answer(self, method: str, request: Any) -> Mapping[str, Any]:
        engine = self._handler.engine
        if method in PATHS:
            return {"live": True, "ready": not self._is_draining()}
        if method == "ServerMetadata":
            return tensors.SERVER
        try:
            model = await engine.model(request.name, request.version)
        except Refusal:
            if method == "ModelReady":
                return {"ready": False}
            raise
        if method == "ModelMetadata":
            return tensors.metadata(model, engine.catalogue.store.versions(model.name))
        return {"ready": True, "config": tensors.config(model)}

    async def _message(self, context: Any) -> bytes:
        peer = context.peer()
        turn = self._uploads.get(peer) or self._uploads.setdefault(peer, asyncio.Semaphore(MOST_UPLOADS))
        try:
            async with asyncio.timeout(UPLOAD_SECONDS), turn:
                message = await context.read()
        except TimeoutError:
            raise Refusal(
                "upload_stalled", f"The message took over {UPLOAD_SECONDS} s. Send it again."
            ) from None
        return message if isinstance(message, bytes) else b""


def _head(method: str, context: Any) -> Head:
    headers = {
        name.encode(): value.encode() for name, value in context.invocation_metadata() if name in HEADERS
    }
    return Head("POST", PATHS.get(method, method), b"", headers)


def _settle(replied: asyncio.Future[Reply], reply: Reply) -> None:
    if not replied.cancelled():
        replied.set_result(reply)


async def _sent(reply: Reply, context: Any) -> bytes:
    trailers = [(name.decode(), value.decode()) for name, value in reply.fields if name == b"x-request-id"]
    if refusal := reply.refusal:
        code = _CODES.get(refusal.status, grpc.StatusCode.INVALID_ARGUMENT)
        await context.abort(code, str(refusal), (*trailers, ("inkpaw-code", refusal.code)))
    if trailers:
        context.set_trailing_metadata(trailers)
    return reply.body

"""A request's head, a reply, and what a route makes of a body."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from inkpaw.engine.jobs import Outcome, Source, Task
from inkpaw.errors import Refusal
from inkpaw.models.model import Model
from inkpaw.transport.options import Options

type Headers = dict[bytes, bytes]  # names in lower case
type Fields = Sequence[tuple[bytes, bytes]]

JSON: Fields = ((b"content-type", b"application/json"),)
_FIELDS_BY_STATUS = {
    401: [(b"www-authenticate", b"Bearer")],
    503: [(b"retry-after", b"1")],
}


class Head(NamedTuple):
    method: str
    path: str  # without the prefix that the app is served under
    query: bytes
    headers: Headers


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    fields: Fields = JSON
    refusal: Refusal | None = None

    @classmethod
    def of(cls, refusal: Refusal) -> Reply:
        # Not orjson: a message may quote the client's own text, which need not be valid Unicode.
        body = json.dumps(refusal.reply()).encode()
        return cls(body, refusal.status, (*JSON, *_FIELDS_BY_STATUS.get(refusal.status, ())), refusal)


class Inquiry(NamedTuple):
    images: Sequence[Source]
    options: Options
    render: Callable[[Model | None, list[Outcome]], Reply]  # given the model, if one was named
    is_batch: bool = False  # otherwise there is one image, and its refusal is the request's
    task: Task = Task.PREDICT


class Route(NamedTuple):
    label: str  # in metrics and logs
    parse: Callable[[Head, bytes], Inquiry]

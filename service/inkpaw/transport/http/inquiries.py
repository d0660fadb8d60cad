"""The routes that take images: what each makes of a request, and the form of its reply."""

import functools
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl

import orjson

from inkpaw.engine.jobs import Outcome, Task
from inkpaw.errors import Refusal
from inkpaw.images.diagnose import unreadable
from inkpaw.models.model import Model
from inkpaw.transport.http import uploads, v2
from inkpaw.transport.messages import Head, Inquiry, Reply, Route
from inkpaw.transport.options import Options, refuse_unknown

INFER = "/v2/models/{name}/infer"
_INFER_PATH = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer/?")


def route_for(head: Head) -> Route | None:
    if head.method != "POST":
        return None
    if route := _ROUTES.get(head.path.removesuffix("/")):
        return route
    return _INFERENCE if _INFER_PATH.fullmatch(head.path) else None


def _single(head: Head, body: bytes, task: Task = Task.PREDICT) -> Inquiry:
    images, given = uploads.unpack(body, single=True)
    if len(images) > 1:
        raise Refusal(
            "several_files", f"This route takes one image and got {len(images)}. Use /predict/batch."
        )
    return Inquiry(images or [b""], _options(head.query, given), _render_one, False, task)


def _batch(head: Head, body: bytes) -> Inquiry:
    images, given = uploads.unpack(body)
    if all(isinstance(image, bytes) and not image for image in images):
        raise unreadable(b"")
    return Inquiry(images, _options(head.query, given), _render_all, is_batch=True)


def _inference(head: Head, body: bytes) -> Inquiry:
    match = _INFER_PATH.fullmatch(head.path)
    assert match
    request = v2.parse(head.headers, body)
    options = Options(match[1], match[2], request.wishes)
    return Inquiry(request.images, options, request.reply, is_batch=len(request.images) > 1)


def _render_one(_: Model | None, outcomes: list[Outcome]) -> Reply:
    return Reply(orjson.dumps(outcomes[0].reply()))


def _render_all(_: Model | None, outcomes: list[Outcome]) -> Reply:
    return Reply(orjson.dumps({"predictions": [outcome.reply() for outcome in outcomes]}))


def _options(query: bytes, in_body: Mapping[str, object]) -> Options:
    """The query's overrule the body's."""
    return Options.of({**in_body, **_query_fields(query)}) if in_body else _query_options(query)


@functools.lru_cache(maxsize=64)
def _query_options(query: bytes) -> Options:
    return Options.of(_query_fields(query))


def _query_fields(query: bytes) -> dict[str, str]:
    fields = dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))
    refuse_unknown(fields)
    return {name: value for name, value in fields.items() if value}


_INFERENCE = Route(INFER, _inference)
_ROUTES = {
    route.label: route
    for route in (
        Route("/predict", _single),
        Route("/predict/batch", _batch),
        Route("/explain", functools.partial(_single, task=Task.EXPLAIN)),
        Route("/read", functools.partial(_single, task=Task.READ)),
    )
}

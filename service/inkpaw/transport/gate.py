"""What every request passes, whichever way it is answered: its key, id, metrics and log line."""

import logging
import re
import uuid
from collections.abc import Sequence
from time import perf_counter
from urllib.parse import urlsplit

from inkpaw.engine.jobs import Outcome
from inkpaw.engine.metrics.recorder import Recorder
from inkpaw.errors import Refusal
from inkpaw.models.prediction import Prediction
from inkpaw.transport.keys import Keys
from inkpaw.transport.messages import Head, Reply
from inkpaw.transport.settings import Settings

OPEN = re.compile(r"/|/docs/?|/openapi\.json|/static/.*|(/v2)?/health/(live|ready)")
EXPOSED = ("retry-after", "x-request-id")  # to pages of the origins that may call
_REQUEST_ID = re.compile(rb"[\w.:=+/-]{1,128}")
# W3C Trace Context: a version other than ff, a trace id that is not all zeros, a parent id, and flags.
_TRACEPARENT = re.compile(
    rb"(?!ff)[0-9a-f]{2}-(?!0{32})(?P<trace>[0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(-.*)?"
)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}

log = logging.getLogger(__name__)


class Gate:
    def __init__(self, settings: Settings, recorder: Recorder) -> None:
        self.keys = Keys(settings)
        self.origins = [_origin(url) for url in settings.cors_origin]
        self._recorder = recorder
        self._logs_requests = settings.log_format == "json"

    def check_key(self, head: Head) -> None:
        if self.keys.required and not OPEN.fullmatch(head.path):
            self.keys.check(head.headers)

    def refusal(self, refusal: Refusal) -> Reply:
        self._recorder.count("refusals", refusal.code)
        return Reply.of(refusal)

    def account(
        self, head: Head, route: str, status: int, start: float, outcomes: Sequence[Outcome] = ()
    ) -> list[tuple[bytes, bytes]]:
        """Count and log a request. Returns the header that echoes its id, if it has one."""
        seconds = perf_counter() - start
        self._recorder.requests[route, status].append(seconds)
        given = head.headers.get(b"x-request-id")
        if given is None and not self._logs_requests:
            return []
        request_id = given if given and _REQUEST_ID.fullmatch(given) else uuid.uuid4().hex.encode()
        if self._logs_requests:
            fields = {"request_id": request_id.decode(), "method": head.method, "route": route}
            results = {"status": status, "seconds": round(seconds, 6), **_answered(outcomes)}
            log.info("request", extra={"fields": {**fields, **results, **_trace(head)}})
        return [(b"x-request-id", request_id)]

    def cors_fields(self, head: Head) -> list[tuple[bytes, bytes]]:
        """For replies that pass no middleware."""
        origin = head.headers.get(b"origin")
        if origin is None or not ("*" in self.origins or origin.decode("latin-1") in self.origins):
            return []
        return [
            (b"access-control-allow-origin", origin),
            (b"access-control-expose-headers", ", ".join(EXPOSED).encode()),
            (b"vary", b"Origin"),
        ]


def _answered(outcomes: Sequence[Outcome]) -> dict[str, object]:
    """What all of a request's answers share. What /read found is the client's data, and stays out."""
    answers = [each for each in outcomes if not isinstance(each, Refusal)]
    fields: dict[str, object] = {"images": len(outcomes)} if len(outcomes) > 1 else {}
    if len({(each.model, each.version) for each in answers}) == 1:
        fields |= {"model": answers[0].model, "version": answers[0].version}
    if len(outcomes) == 1 and isinstance(outcomes[0], Prediction):
        fields["label"] = outcomes[0].label
    return fields


def _trace(head: Head) -> dict[str, str]:
    match = _TRACEPARENT.fullmatch(head.headers.get(b"traceparent", b""))
    return {"trace_id": match["trace"].decode()} if match else {}


def _origin(url: str) -> str:
    """As a browser sends it: in lower case, with no path and no default port."""
    parts = urlsplit(url.lower())
    if not parts.netloc:
        return url
    return f"{parts.scheme}://{parts.netloc.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ''))}"

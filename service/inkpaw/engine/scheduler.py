"""Where each job waits, by what it will cost, and when it is refused instead.

A job holds a place in one bounded queue until it is answered. Each of its steps runs in a lane.
"""

from collections.abc import Callable
from time import perf_counter

from inkpaw.engine.jobs import Job, Step
from inkpaw.engine.lanes import LoopLane, ThreadLane
from inkpaw.engine.pipeline import Pipeline, settle
from inkpaw.errors import Refusal, as_refusal, gone
from inkpaw.images.header import CAMERA_FORMATS, glance, read_header

SMALL_PIXELS = 320 * 320  # a canvas: it gets a head start, and is light in any format
LIGHT_PIXELS = 1024 * 1024  # about 5 ms to decode
HUGE_PIXELS = 6_000_000  # hundreds of megabytes while it is decoded, so these go one at a time
LIGHT_BATCH_SIZE = 8
TINY_FOR_EACH_PHOTO = 16  # places in a queue. Such images, and headers, take microseconds
HEAD_START_SECONDS = 1
EXPLANATIONS = {"explain_ink": 64, "explain_photo": 8}  # each runs a model dozens of times


class Scheduler:
    """Use it on the event loop only."""

    def __init__(self, pipeline: Pipeline, threads: int, queue_size: int, backbone_batch: int = 1) -> None:
        self._pipeline = pipeline
        self._room = dict.fromkeys(("loop", "header"), TINY_FOR_EACH_PHOTO * queue_size)
        self._room |= dict.fromkeys(("light", "heavy", "huge", "read"), queue_size)
        self._room |= {queue: min(room, queue_size) for queue, room in EXPLANATIONS.items()}
        self.depths = dict.fromkeys(self._room, 0)
        self.waits: list[float] = []  # seconds from arrival to decoding, for the metrics to take away
        self._tiny = LoopLane(self._prepare, self._move_on)
        self._lanes = {
            "header": ThreadLane("header", _read_headers, self._move_on, threads=2),
            "light": ThreadLane("light", self._prepare, self._move_on, threads, LIGHT_BATCH_SIZE),
            "snapshot": ThreadLane("snapshot", self._prepare, self._move_on, threads, LIGHT_BATCH_SIZE),
            "heavy": ThreadLane("heavy", self._prepare, self._move_on, threads),
            "huge": ThreadLane("huge", self._prepare_or_read, self._move_on, threads=1),
            "read": ThreadLane("read", pipeline.read, self._move_on, threads),
            "backbone": ThreadLane("backbone", pipeline.infer, self._move_on, threads, backbone_batch),
            **{name: ThreadLane(name, pipeline.explain, self._move_on, threads=1) for name in EXPLANATIONS},
        }

    def submit(self, job: Job, done: Callable[[Job], None]) -> None:
        """Calls `done` once the job has an outcome, which may be at once."""
        job.done = done
        job.arrived = perf_counter()
        self._place(job)

    def has_room(self, job: Job) -> bool:
        """As far as can be told before its header is read."""
        queue = "loop" if job.is_tiny else "light" if job.model and not job.model.is_heavy else "heavy"
        return self.depths[queue] < self._room[queue] and self.depths["header"] < self._room["header"]

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    def _move_on(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._place(job)

    def _place(self, job: Job) -> None:
        if job.cancelled:
            job.outcome, job.step = gone(), Step.DONE
        if job.step is Step.DONE:
            if job.queue:
                self.depths[job.queue] -= 1
            return job.done(job)
        queue = _queue_for(job)
        if queue != job.queue:
            if job.may_be_shed and self.depths[queue] >= self._room[queue]:
                return self._shed(job)
            if job.queue:
                self.depths[job.queue] -= 1
            self.depths[queue] += 1
            job.queue = queue
        if queue == "loop":
            return self._tiny.submit(job)
        is_small = job.is_tiny or (job.header is not None and job.header.pixels <= SMALL_PIXELS)
        self._lanes[_lane_for(job)].submit(job, HEAD_START_SECONDS if is_small else 0)

    def _shed(self, job: Job) -> None:
        if job.step is Step.EXPLAIN:
            job.declined = None
        settle(job, overloaded())  # a job that waited for a second opinion keeps its first
        self._place(job)

    def _prepare(self, jobs: list[Job]) -> None:
        now = perf_counter()
        self.waits.extend([now - job.arrived for job in jobs])
        self._pipeline.prepare(jobs)

    def _prepare_or_read(self, jobs: list[Job]) -> None:
        self._prepare([job for job in jobs if job.step is Step.PREPARE])
        self._pipeline.read([job for job in jobs if job.step is Step.READ])


def overloaded() -> Refusal:
    return Refusal("overloaded", "The server has a full queue. Try again in a second.")


def _queue_for(job: Job) -> str:
    needs_backbone = bool(job.model and job.model.is_heavy)
    if job.step is Step.EXPLAIN:
        return "explain_photo" if needs_backbone else "explain_ink"
    if job.is_tiny and job.step is Step.READ:
        return "read"
    if job.is_tiny or not isinstance(job.source, bytes):
        return "loop" if job.is_tiny and not needs_backbone else "heavy"
    job.header = job.header or glance(job.source)
    if job.header is None:
        return "header"
    if job.header.held_pixels > HUGE_PIXELS:
        return "huge"
    if job.step is Step.READ:
        return "read"
    is_light = job.header.pixels <= (SMALL_PIXELS if _is_likely_photo(job) else LIGHT_PIXELS)
    return "light" if is_light and not needs_backbone else "heavy"


def _lane_for(job: Job) -> str:
    if job.step is Step.BACKBONE:
        return "backbone"
    # A small JPEG may be a digit, so it is light. But a flood of small photos must not stand before drawings.
    return "snapshot" if job.queue == "light" and _is_likely_photo(job) else job.queue


def _is_likely_photo(job: Job) -> bool:
    return not job.model and job.header is not None and job.header.format in CAMERA_FORMATS


def _read_headers(jobs: list[Job]) -> None:
    """On a thread, because a crafted header can take milliseconds."""
    for job in jobs:
        assert isinstance(job.source, bytes)
        try:
            job.header = read_header(job.source)
        except Exception as error:
            settle(job, as_refusal(error))

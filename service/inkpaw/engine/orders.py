"""The images of one request, fed to the scheduler a turn at a time."""

from collections import deque
from collections.abc import Callable, Sequence

from inkpaw.engine.jobs import Job, Outcome, Question, Source
from inkpaw.engine.lanes import TURN
from inkpaw.engine.scheduler import Scheduler, overloaded
from inkpaw.errors import Refusal


class Order:
    """Once admitted it is never shed half way, and it holds only TURN places in the queues."""

    def __init__(
        self,
        sources: Sequence[Source],
        question: Question,
        scheduler: Scheduler,
        on_job: Callable[[Job], None],
        done: Callable[[list[Outcome]], None],
    ) -> None:
        self._scheduler = scheduler
        self._on_job = on_job
        self._done = done
        self._outcomes: dict[int, Outcome] = {}
        self._waiting: deque[tuple[int, Job]] = deque()
        self._running: dict[Job, int] = {}  # each one's place among the sources
        for place, source in enumerate(sources):
            if isinstance(source, Refusal):
                self._outcomes[place] = source
            else:
                self._waiting.append((place, Job(source, question)))

    def start(self) -> None:
        if not all(self._scheduler.has_room(job) for _, job in self._waiting):
            raise overloaded()
        self._next_turn()

    def cancel(self) -> None:
        """`done` is still called, once the running jobs have let go of their images."""
        self._waiting.clear()
        for job in self._running:
            job.cancel()

    def _next_turn(self) -> None:
        if not self._waiting:
            return self._done([outcome for _, outcome in sorted(self._outcomes.items())])
        turn = [self._waiting.popleft() for _ in range(min(TURN, len(self._waiting)))]
        self._running = {job: place for place, job in turn}
        for _, job in turn:
            job.may_be_shed = False
            self._scheduler.submit(job, self._job_done)

    def _job_done(self, job: Job) -> None:
        self._outcomes[self._running.pop(job)] = job.outcome
        self._on_job(job)
        if not self._running:
            self._next_turn()

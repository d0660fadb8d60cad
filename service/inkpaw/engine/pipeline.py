"""Images in, outcomes out. The server, the command line, Python, shadows and training all come through here.

    bytes -> decode -> prepare -> each stage of a model -> prediction

No method raises for an image: its exception becomes its outcome, and the others go on.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched
from time import perf_counter
from typing import NamedTuple

from inkpaw.arrays import Pixels
from inkpaw.engine.jobs import Attempt, Job, Outcome, Question, Source, Step, Task
from inkpaw.engine.stages import run_stages
from inkpaw.engine.views import second_thoughts
from inkpaw.errors import Refusal, as_refusal
from inkpaw.images.decode import decode
from inkpaw.images.pages import Page, pages
from inkpaw.images.preparation import Prepared, as_imported, prepare
from inkpaw.models.explain import explain
from inkpaw.models.model import Model
from inkpaw.models.networks import InkNetwork
from inkpaw.models.prediction import Prediction
from inkpaw.reading import reader
from inkpaw.reading.results import Reading

# The second model that is asked overrules our first choice only in a case that is plain to it.
OVERRULING_UNFAMILIARITY = 0.8


class Run(NamedTuple):
    model: Model
    images: int
    seconds: float

    @property
    def seconds_each(self) -> list[float]:
        """An equal share for each of its images."""
        return [self.seconds / self.images] * self.images


@dataclass
class Timings:
    """Seconds for each image, or each batch. Threads append, and the metrics take away."""

    decode: list[float] = field(default_factory=list)
    prepare: list[float] = field(default_factory=list)
    read: list[float] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)


class Pipeline:
    """Each method after `predict` takes jobs that are at its step, and moves them to their next."""

    def __init__(self) -> None:
        self.timings = Timings()

    def predict(self, sources: Iterable[Source], question: Question) -> list[Outcome]:
        """Every step, in this thread."""
        jobs = [Job(source, question) for source in sources]
        while any(job.step is not Step.DONE for job in jobs):
            self.prepare([job for job in jobs if job.step is Step.PREPARE])
            self.infer([job for job in jobs if job.step is Step.BACKBONE])
            self.explain([job for job in jobs if job.step is Step.EXPLAIN])
            self.read([job for job in jobs if job.step is Step.READ])
        return [job.outcome for job in jobs]

    def prepare(self, jobs: Sequence[Job]) -> None:
        # One step at a time over all tiny images keeps that step's code in the CPU's caches, and saves a
        # quarter. Larger images must not all be in memory at once.
        decoded_early = [self._decode(job) if job.is_tiny else None for job in jobs]
        quick = []
        for job, pixels in zip(jobs, decoded_early, strict=True):
            try:
                model = self._route(job, self._decode(job) if pixels is None else pixels)
            except Exception as error:
                settle(job, as_refusal(error))
                continue
            if model.is_heavy:
                job.step = Step.BACKBONE
            else:
                quick.append(job)
        self.infer(quick)

    def infer(self, jobs: Sequence[Job]) -> None:
        by_model: dict[Model, list[Job]] = defaultdict(list)
        for job in jobs:
            assert job.model
            by_model[job.model].append(job)
        for model, waiting in by_model.items():
            for batch in batched(waiting, model.batch_size, strict=False):
                self._run_batch(model, batch)

    def explain(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            assert job.model and isinstance(job.outcome, Prediction)
            try:
                job.explanation = explain(job.model, job.prepared, job.outcome)
            except Exception as error:
                job.outcome = as_refusal(error)
            job.step = Step.DONE

    def read(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            start = perf_counter()
            try:
                settle(job, _read(job))
            except Exception as error:
                settle(job, as_refusal(error))
            self.timings.read.append(perf_counter() - start)

    def _decode(self, job: Job) -> Pixels | Prepared | Refusal:
        if isinstance(job.source, Page):
            return job.source.pixels
        if not isinstance(job.source, bytes):
            return job.source
        start = perf_counter()
        try:
            pixels = decode(job.source, job.decoded_side, plain=job.is_tiny)
        except Exception as error:
            return as_refusal(error)
        self.timings.decode.append(perf_counter() - start)
        return pixels

    def _route(self, job: Job, image: Pixels | Prepared | Refusal) -> Model:
        """Prepare the image for the model that was named, or for the one that suits it."""
        if isinstance(image, Refusal):
            raise image
        if isinstance(image, Prepared):
            job.prepared = image
        else:
            start = perf_counter()
            job.model, job.prepared = _prepared(job, image)
            self.timings.prepare.append(perf_counter() - start)
        assert job.model
        return job.model

    def _run_batch(self, model: Model, jobs: Sequence[Job]) -> None:
        start = perf_counter()
        try:
            images = [job.prepared for job in jobs]
            predictions = run_stages(model, images)
            for row, view in second_thoughts(model, images, predictions).items():
                jobs[row].prepared, predictions[row] = view
        except Exception as error:
            if len(jobs) == 1:
                return settle(jobs[0], as_refusal(error))
            for job in jobs:  # to find out whose fault it is
                self._run_batch(model, [job])
            return
        self.timings.runs.append(Run(model, len(jobs), perf_counter() - start))
        for job, prediction in zip(jobs, predictions, strict=True):
            if prediction.label is not None or not _ask_another(job, model, prediction):
                settle(job, prediction)


def settle(job: Job, outcome: Outcome) -> None:
    """Give a job its outcome. If a second model was asked and did no better, the first one's stands."""
    if job.declined and not _overrules(outcome):
        job.model, job.prepared, outcome = job.declined
    job.outcome = outcome
    wants_explanation = job.question.task is Task.EXPLAIN
    job.step = Step.EXPLAIN if wants_explanation and isinstance(outcome, Prediction) else Step.DONE


def _prepared(job: Job, pixels: Pixels) -> tuple[Model, Prepared]:
    model, lineup = job.model, job.question.lineup
    kind = model.kind if model else lineup.only_kind
    if kind != "imported":
        file = job.source if isinstance(job.source, bytes) else pixels
        prepared = prepare(file, kind, pixels)
        model = model or lineup.default("ink" if prepared.kind == "ink" else "photo")
        if not model.imported:
            return model, prepared
    assert model and model.imported
    return model, as_imported(pixels, model.imported.shape)


def _read(job: Job) -> Reading:
    model = job.model or job.question.lineup.default("ink")
    network = model.networks[-1]
    if not isinstance(network, InkNetwork):
        raise Refusal("wrong_model", f"{model.name} is no ink model, and reads no numbers. Try digits.")
    return reader.read(_pages(job.source), network.shares, model.manifest.labels, model.name, model.version)


def _pages(source: Source) -> Iterable[Page]:
    if isinstance(source, Refusal):
        raise source
    assert not isinstance(source, Prepared)
    if isinstance(source, bytes):
        return pages(source)
    return [source if isinstance(source, Page) else Page(source)]


def _ask_another(job: Job, model: Model, prediction: Prediction) -> bool:
    """Our own choice of model can be wrong: a black cat on a sheet passes for ink."""
    if job.question.model or job.declined or not job.prepared.may_be_other_kind:
        return False
    with suppress(Refusal):
        other = job.question.lineup.default("photo" if model.kind == "ink" else "ink")
        if not other.imported:  # that never declines, so its answer would prove nothing
            job.model, job.step = other, Step.PREPARE
            job.declined = Attempt(model, job.prepared, prediction)
    return job.declined is not None


def _overrules(second: Outcome) -> bool:
    if not isinstance(second, Prediction):
        return False
    return second.label is not None and second.unfamiliarity < OVERRULING_UNFAMILIARITY

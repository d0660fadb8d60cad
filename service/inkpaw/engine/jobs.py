"""One image on its way through the pipeline."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.engine.lineup import Lineup
from inkpaw.errors import Refusal
from inkpaw.images.decode import TINY_SIDE
from inkpaw.images.header import COARSE_SIDE, Header, is_plain_png
from inkpaw.images.pages import Page
from inkpaw.images.preparation import Prepared
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw.reading.results import Reading
from inkpaw.replies import Explanation

# A file's bytes, decoded pixels, one page of a file, a prepared image, or why there is no image.
type Source = bytes | Pixels | Page | Prepared | Refusal
type Outcome = Prediction | Reading | Refusal


class Task(Enum):
    PREDICT = auto()
    EXPLAIN = auto()
    READ = auto()  # whole numbers


class Step(Enum):
    """What a job needs next. The steps differ so much in cost that a server runs them in separate lanes."""

    PREPARE = auto()  # decoding, preparation, and any model that is not heavy
    BACKBONE = auto()
    EXPLAIN = auto()
    READ = auto()
    DONE = auto()


class Attempt(NamedTuple):
    """A model's answer, kept while another is asked."""

    model: Model
    prepared: Prepared
    prediction: Prediction


class Question(NamedTuple):
    """What is asked about each image of a request or a run."""

    lineup: Lineup
    model: Model | None = None  # None lets the pipeline choose
    task: Task = Task.PREDICT


class Job:
    # Set by the pipeline as the job moves on.
    prepared: Prepared
    outcome: Outcome
    declined: Attempt | None = None  # our first choice of model, while a second is being asked
    explanation: Explanation | None = None
    # The scheduler's notes.
    done: Callable[[Job], None]
    header: Header | None = None
    queue = ""
    arrived = 0.0
    may_be_shed = True
    cancelled = False

    def __init__(self, source: Source, question: Question) -> None:
        self.source = source
        self.question = question
        self.model = question.model or question.lineup.only_model
        self.step = Step.READ if question.task is Task.READ else Step.PREPARE
        if isinstance(source, bytes):
            self.is_tiny = is_plain_png(source, TINY_SIDE)
        else:
            self.is_tiny = isinstance(source, np.ndarray) and max(source.shape) <= TINY_SIDE

    @property
    def decoded_side(self) -> int:
        """What a reduced JPEG must leave. An imported graph gets enough to hide that it was reduced."""
        imported = self.model and self.model.imported
        return max(COARSE_SIDE, 2 * max(imported.shape)) if imported else COARSE_SIDE

    def cancel(self) -> None:
        """Steps that have not begun are dropped."""
        self.cancelled = True


def size_of(source: Source) -> int:
    """In bytes."""
    if isinstance(source, Page):
        return int(source.pixels.nbytes)
    return len(source) if isinstance(source, bytes) else getattr(source, "nbytes", 0)

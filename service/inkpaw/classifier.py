"""A model in this process: `inkpaw.load`."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, overload

import numpy as np
from PIL import Image

from inkpaw.engine.bulk import Bulk
from inkpaw.engine.jobs import Outcome, Question, Source, Task, size_of
from inkpaw.engine.pipeline import Pipeline
from inkpaw.engine.wishes import Wishes
from inkpaw.errors import InkpawError, Refusal
from inkpaw.files import read_image
from inkpaw.images import raw
from inkpaw.machine import DEVICES, backbone_folder
from inkpaw.models.prediction import Prediction
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw.parallel import CHUNK_ITEMS, chunks, on_threads
from inkpaw.reading.results import Reading

type Picture = str | os.PathLike[str] | bytes | Image.Image | np.ndarray[Any, Any]
type Pictures = list[Any] | tuple[Picture, ...]

KINDS = "a path, a file's bytes, a PIL image or an array, or a list of them"


class Classifier:
    """It keeps the versions that it loaded. Several threads may use it at once."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self._reading = question._replace(task=Task.READ)

    @property
    def labels(self) -> list[str]:
        models = self._question.lineup.models.values()
        return [label for model in models for label in model.manifest.labels]

    @overload
    def predict(
        self, image: Picture, *, top_k: int | None = None, min_confidence: float | None = None
    ) -> Prediction: ...

    @overload
    def predict(
        self, image: Pictures, *, top_k: int | None = None, min_confidence: float | None = None
    ) -> list[Prediction]: ...

    def predict(
        self, image: Picture | Pictures, *, top_k: int | None = None, min_confidence: float | None = None
    ) -> Any:
        """A prediction, or a list of them for a list. An image that cannot be read raises InkpawError."""
        return _answers(image, self._question, Wishes.checked(top_k, min_confidence))

    @overload
    def read(self, image: Picture, *, min_confidence: float | None = None) -> Reading: ...

    @overload
    def read(self, image: Pictures, *, min_confidence: float | None = None) -> list[Reading]: ...

    def read(self, image: Picture | Pictures, *, min_confidence: float | None = None) -> Any:
        """The numbers in an image, as /read gives them."""
        return _answers(image, self._reading, Wishes.checked(min_confidence=min_confidence))


def load(
    name: str | None = None,
    version: str | int | None = None,
    *,
    models: str | os.PathLike[str] = "models",
    device: str = "auto",
    backbone_dir: str | os.PathLike[str] | None = None,
) -> Classifier:
    """A model's current version, or a named one. Without a name, ink goes to digits and photos to pets."""
    if device not in DEVICES:
        raise InkpawError(f"device is one of: {', '.join(DEVICES)}.")
    runtime = Runtime(device, backbone_folder(backbone_dir))
    chosen = None if version is None else str(version)
    return Classifier(Bulk.of(Store(Path(models)), runtime, name, chosen).question())


def _answers(given: object, question: Question, wishes: Wishes) -> Any:
    is_list = isinstance(given, list | tuple)
    images: Sequence[object] = given if isinstance(given, list | tuple) else [given]
    answers: list[object] = []
    for outcome in _outcomes(images, question):
        if isinstance(outcome, Refusal):
            raise _placed(outcome, images[len(answers)], len(answers) if is_list else None)
        answers.append(wishes.applied(outcome))
    return answers if is_list else answers[0]


def _outcomes(images: Sequence[object], question: Question) -> Iterator[Outcome]:
    """A long list is read a chunk at a time. Threads gain nothing on tiny images, which are mostly Python."""

    def answer(chunk: list[Source]) -> list[Outcome]:
        return Pipeline().predict(chunk, question)

    parts = chunks(map(_source, images), size_of)
    first = next(parts, [])
    parts = chain([first], parts)
    is_worth_threads = len(first) < min(len(images), CHUNK_ITEMS)
    return chain.from_iterable(on_threads(answer, parts) if is_worth_threads else map(answer, parts))


def _source(image: object) -> Source:
    try:
        if isinstance(image, bytes | bytearray | memoryview):
            return bytes(image)
        if isinstance(image, str | os.PathLike):
            return read_image(Path(image))
        if isinstance(image, Image.Image):
            return raw.from_pillow(image)
        if hasattr(image, "__array__") or isinstance(image, list):
            return raw.from_array(image)
    except Refusal as refusal:
        return refusal
    return Refusal("not_an_image", f"This is a {type(image).__name__}. Give {KINDS}.")


def _placed(refusal: Refusal, image: object, index: int | None) -> Refusal:
    places = [] if index is None else [f"Image {index}"]
    if isinstance(image, str | os.PathLike):
        places.append(str(image)[:200])
    return Refusal(refusal.code, ": ".join([*places, str(refusal)]))

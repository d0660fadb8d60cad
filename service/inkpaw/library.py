"""Classifying a library of image files, from Python or from `inkpaw predict`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inkpaw.engine.bulk import Bulk
from inkpaw.engine.wishes import Wishes
from inkpaw.errors import InkpawError, Refusal
from inkpaw.folders import images_in
from inkpaw.machine import backbone_folder
from inkpaw.models.prediction import Prediction
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw.sorting import Sorter

type PathLike = str | os.PathLike[str]


class _Answer(NamedTuple):
    file: Path
    prediction: Prediction | None
    error: Refusal | None


class Result(_Answer):
    """The answer for one file, or one page of it. Exactly one of `prediction` and `error` is set."""

    page: int | None = None  # from 1, in a TIFF of several pages

    @property
    def label(self) -> str | None:
        """None if the image was declined or could not be read."""
        return self.prediction.label if self.prediction else None


def classify(
    *paths: PathLike | Iterable[PathLike],
    model: str | None = None,
    version: str | None = None,
    min_confidence: float | None = None,
    sort_into: PathLike | None = None,
    models: PathLike = "models",
    backbone_dir: PathLike | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Classify files, and everything inside folders, on all cores. Results come in order as they are ready.

    Without `model`, ink goes to digits and photos go to pets. `sort_into` copies each image into a folder
    named after its label. `scheduler` is the address of a Dask cluster to work on. A file that fails gives
    a Result with an `error`; a model that is unknown or will not load raises InkpawError.
    """
    wishes = Wishes.checked(min_confidence=min_confidence)
    target = Path(sort_into) if sort_into else None
    runtime = Runtime(backbone_dir=backbone_folder(backbone_dir))
    bulk = Bulk.of(Store(Path(models)), runtime, model, version, scheduler)
    sorter = Sorter(target) if target else None
    for (file, page), outcome in bulk.predict(images_in(_paths(paths), skip=target)):
        outcome = wishes.applied(outcome)
        if sorter and isinstance(outcome, Prediction):
            try:
                sorter.copy(file, outcome.label)
            except OSError as error:
                outcome = Refusal(
                    "copy_failed", f"The file could not be copied into {target}: {error.strerror}."
                )
        result = Result(file, None, outcome) if isinstance(outcome, Refusal) else Result(file, outcome, None)
        result.page = page
        yield result


def _paths(given: Iterable[object]) -> Iterator[Path]:
    for each in given:
        if isinstance(each, str | os.PathLike):
            yield Path(each)
        elif isinstance(each, Iterable) and not isinstance(each, bytes | bytearray | np.ndarray):
            yield from _paths(each)
        else:
            raise InkpawError(
                f"classify takes paths, and got {type(each).__name__}. "
                "For an image in memory, use inkpaw.load().predict(image)."
            )

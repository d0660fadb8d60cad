"""Examples after the service's own decoding and preparation, and for photos after the backbones."""

import functools
import hashlib
import logging
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from inkpaw.errors import Refusal
from inkpaw.images import photo
from inkpaw.images.decode import Pixels
from inkpaw.images.preparation import prepare
from inkpaw.machine import cache_dir
from inkpaw.models.model import Floats
from inkpaw.models.runtime import Runtime
from inkpaw.parallel import chunks, spread
from inkpaw.progress import progress
from inkpaw_training.data.sources import Example
from inkpaw_training.features.recipes import Extractor, Recipe

log = logging.getLogger(__name__)


def photo_record(stages: int) -> np.dtype[Any]:
    """What is kept of a photo. `features` has the photo, then its mirror image."""
    return np.dtype(
        [
            ("thumbnail", "u1", (16, 16)),
            ("features", "f4", (stages, 2, 1280)),
            ("imagenet", "f4", (stages, 1000)),
        ]
    )


class Sample(NamedTuple):
    example: Example
    data: Any  # the prepared pixels of ink, or a `photo_record`
    oddity: str

    @property
    def digest(self) -> bytes:
        """The same for the same picture, whatever file it came in."""
        return hashlib.md5(self.data["thumbnail"] if self.data.dtype.names else self.data).digest()


@dataclass(frozen=True)
class Loader:
    recipe: Recipe
    runtime: Runtime
    scheduler: str | None = None

    def load(self, examples: list[Example]) -> tuple[list[Sample], list[tuple[Example, str]]]:
        """The samples, and what was skipped with the reason."""
        results: dict[int, tuple[Any, str] | Refusal] = {}
        work = functools.partial(_work_on_chunk, self.recipe, self.runtime)
        with progress("Reading images", len(examples)) as advance:
            for done in spread(work, chunks(self._unknown(examples, results), _size), self.scheduler):
                for row, cached, result in done:
                    results[row] = result
                    if cached and not isinstance(result, Refusal):
                        _keep(cached, result[0])
                advance(len(results))
        pairs = [(example, results[row]) for row, example in enumerate(examples)]
        samples = [Sample(example, *result) for example, result in pairs if not isinstance(result, Refusal)]
        return samples, [(example, str(result)) for example, result in pairs if isinstance(result, Refusal)]

    def _unknown(
        self, examples: list[Example], results: dict[int, Any]
    ) -> Iterator[tuple[int, Path | None, Any]]:
        """The images that need work. Those with features on disk go straight into `results`."""
        folder, record = cache_dir() / "features" / self.recipe.key, photo_record(len(self.recipe.extractors))
        for row, example in enumerate(examples):
            source, cached = example.read(), None
            if isinstance(source, Refusal):
                results[row] = source
                continue
            if self.recipe.kind == "photo":
                cached = (
                    folder / hashlib.sha256(source if isinstance(source, bytes) else source.data).hexdigest()
                )
                if (kept := _recall(cached, record)) is not None:
                    results[row] = kept, ""
                    continue
            yield row, cached, source


def _size(item: tuple[int, Path | None, Any]) -> int:
    return len(item[2])


def _keep(path: Path, record: Any) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.crc32(record).to_bytes(4) + record.tobytes())
    except OSError as error:  # the cache only saves time
        log.debug("Not keeping features: %s", error)


def _recall(path: Path, record: np.dtype[Any]) -> Any:
    """None unless the file is there and whole."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    whole = len(stored) == 4 + record.itemsize and zlib.crc32(stored[4:]).to_bytes(4) == stored[:4]
    return np.frombuffer(stored, record, offset=4).reshape(()) if whole else None


def _work_on_chunk(recipe: Recipe, runtime: Runtime, chunk: list[tuple[int, Path | None, Any]]) -> list[Any]:
    return [(row, cached, _work_on(recipe, runtime, source)) for row, cached, source in chunk]


def _work_on(recipe: Recipe, runtime: Runtime, source: bytes | Pixels) -> tuple[Any, str] | Refusal:
    try:
        _, pixels, oddity = prepare(source, recipe.kind)
    except Refusal as refusal:
        return refusal
    if pixels is None:
        return Refusal("empty", "The image is blank.")
    if recipe.kind == "ink":
        return pixels, oddity
    record = np.zeros((), photo_record(len(recipe.extractors)))
    record["thumbnail"] = cv2.resize(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (16, 16), interpolation=cv2.INTER_AREA
    )
    for stage, extractor in enumerate(recipe.extractors):
        image = photo.resized(pixels, extractor.side)
        for side, seen in enumerate((image, cv2.flip(image, 1))):
            features, imagenet = session(extractor, runtime).run(None, {"image": seen[None]})
            record["features"][stage, side] = features[0]
            if not side:
                record["imagenet"][stage] = imagenet[0]
    return record, oddity


@functools.cache
def session(extractor: Extractor, runtime: Runtime) -> Any:
    outputs = ("features", "imagenet") if extractor.backbone else ("features",)
    return runtime.open(extractor.graph(runtime.backbone_dir).serialise(*outputs), extractor.backbone)


def ink_features(extractor: Extractor, runtime: Runtime, images: Pixels) -> Floats:
    run = session(extractor, runtime).run
    return np.concatenate([run(None, {"image": images[at : at + 16]})[0] for at in range(0, len(images), 16)])


def features(loader: Loader, stage: int, samples: list[Sample]) -> dict[str, Floats]:
    """The inputs of a stage's head, undistorted, by their names in its graph."""
    if loader.recipe.kind == "ink":
        images = np.array([sample.data for sample in samples])
        return {"features": ink_features(loader.recipe.extractors[stage], loader.runtime, images)}
    return {
        "features": np.array([sample.data["features"][stage, 0] for sample in samples]),
        "imagenet": np.array([sample.data["imagenet"][stage] for sample in samples]),
    }

"""Examples after the service's own decoding and preparation, and their features."""

import functools
import hashlib
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.errors import InkpawError, Refusal, as_refusal
from inkpaw.images import photo
from inkpaw.images.decode import decoded
from inkpaw.images.preparation import Kind, Prepared, prepare
from inkpaw.models.runtime import Runtime
from inkpaw.parallel import chunks, spread
from inkpaw.progress import progress
from inkpaw_training.data import cache, likeness
from inkpaw_training.data.examples import Example
from inkpaw_training.features.extractors import Extractor, session

INK_BATCH = 16  # more falls out of the CPU's cache
FINGERPRINT_BYTES = 4
LEAST_PHOTO_BYTES = 16_000  # in a chunk's size: a backbone takes as long over a thumbnail as over a photo


@dataclass(frozen=True, eq=False)
class Sample:
    example: Example
    data: Pixels  # prepared ink, or a photo's thumbnail
    oddity: str
    thumbnail: Pixels
    fingerprint: bytes  # of its decoded pixels, whatever kind of model they are prepared for

    @functools.cached_property
    def digest(self) -> bytes:
        """The same for the same picture, whatever file it came in."""
        return hashlib.md5(self.data.tobytes()).digest()


class Measure(NamedTuple):
    """Something to compute from each image, decoded and prepared. With a `key`, it is `width` numbers, and is
    kept on disk."""

    title: str
    compute: Callable[[Pixels, Prepared], Any]
    key: str = ""
    width: int = 0


class Task(NamedTuple):
    row: int
    place: Path | None
    source: bytes | Pixels


@dataclass(frozen=True)
class Loader:
    kind: Kind
    runtime: Runtime
    scheduler: str | None = None
    _rows: dict[tuple[Extractor, Sample], Floats] = field(default_factory=dict)

    def load(self, examples: list[Example]) -> tuple[list[Sample], list[tuple[Example, str]]]:
        """The samples, and what was skipped with the reason."""
        measure = _INK if self.kind == "ink" else _PHOTO
        samples, skipped = [], []
        for example, result in zip(examples, self._measured(measure, examples), strict=True):
            if isinstance(result, Refusal):
                skipped.append((example, str(result)))
            else:
                samples.append(
                    Sample(example, *result) if measure is _INK else _photo_sample(example, result)
                )
        if measure.key:
            cache.prune()
        return samples, skipped

    def features(self, extractor: Extractor, samples: list[Sample]) -> dict[str, Floats]:
        """The inputs of a stage's head, undistorted, by their names in its graph: (samples, width) each."""
        if not extractor.backbone:
            return {"features": self.ink_features(extractor, np.array([sample.data for sample in samples]))}
        if missing := [sample for sample in samples if (extractor, sample) not in self._rows]:
            self._run_backbone(extractor, missing)
        rows = np.array([self._rows[extractor, sample] for sample in samples])
        columns = np.split(rows, np.cumsum(list(extractor.widths.values()))[:-1], axis=1)
        return dict(zip(extractor.widths, map(np.ascontiguousarray, columns), strict=True))

    def ink_features(self, extractor: Extractor, images: Pixels) -> Floats:
        run = session(extractor, self.runtime).run
        batches = (images[at : at + INK_BATCH] for at in range(0, len(images), INK_BATCH))
        return np.concatenate([run(None, {"image": batch})[0] for batch in batches])

    def _run_backbone(self, extractor: Extractor, samples: list[Sample]) -> None:
        assert extractor.backbone
        extractor.backbone.fetch(self.runtime.backbone_dir)
        compute = functools.partial(_backbone_row, extractor, self.runtime)
        measure = Measure(f"Running {extractor}", compute, extractor.key, sum(extractor.widths.values()))
        for sample, row in zip(
            samples, self._measured(measure, [each.example for each in samples]), strict=True
        ):
            if isinstance(row, Refusal):
                raise InkpawError(f"{sample.example.name} could be read at first, and now fails: {row}")
            self._rows[extractor, sample] = row
        cache.prune()

    def _measured(self, measure: Measure, examples: list[Example]) -> list[Any]:
        """For each example, the measure or a Refusal."""
        results: dict[int, Any] = {}

        def unknown() -> Iterator[Task]:
            for row, example in enumerate(examples):
                source = example.read()
                if isinstance(source, Refusal):
                    results[row] = source
                    continue
                place = cache.place(measure.key, source) if measure.key else None
                if place and (kept := cache.recall(place, measure.width)) is not None:
                    results[row] = kept
                else:
                    yield Task(row, place, source)

        work = functools.partial(_work_on_chunk, self.kind, measure)
        least_bytes = LEAST_PHOTO_BYTES if measure.key else 0
        tasks = chunks(unknown(), lambda task: max(least_bytes, len(task.source)))
        with progress(measure.title, len(examples)) as advance:
            for done in spread(work, tasks, self.scheduler):
                for row, place, result in done:
                    results[row] = result
                    if place and not isinstance(result, Refusal):
                        cache.keep(place, result)
                advance(len(results))
        return [results[row] for row in range(len(examples))]


def fingerprint(pixels: Pixels) -> bytes:
    return zlib.crc32(np.ascontiguousarray(pixels).data).to_bytes(FINGERPRINT_BYTES)


def _work_on_chunk(kind: Kind, measure: Measure, tasks: list[Task]) -> list[tuple[int, Path | None, Any]]:
    return [(task.row, task.place, _work_on(kind, measure, task.source)) for task in tasks]


def _work_on(kind: Kind, measure: Measure, source: bytes | Pixels) -> Any:
    try:
        pixels = decoded(source)
        prepared = prepare(source, kind, pixels)
    except Exception as error:  # one image must not end the job
        return as_refusal(error)
    return Refusal("empty", "The image is blank.") if prepared.is_blank else measure.compute(pixels, prepared)


def _ink_fields(pixels: Pixels, prepared: Prepared) -> tuple[Pixels | None, str, Pixels, bytes]:
    return prepared.pixels, prepared.oddity, likeness.thumbnail(pixels), fingerprint(pixels)


def _photo_row(pixels: Pixels, _: Prepared) -> Pixels:
    """The fingerprint's bytes, then the thumbnail's."""
    return np.append(np.frombuffer(fingerprint(pixels), np.uint8), likeness.thumbnail(pixels))


def _photo_sample(example: Example, row: Floats) -> Sample:
    start, rest = np.split(row.astype(np.uint8), [FINGERPRINT_BYTES])
    thumbnail = rest.reshape(likeness.SIDE, likeness.SIDE)
    return Sample(example, thumbnail, "", thumbnail, start.tobytes())


def _backbone_row(extractor: Extractor, runtime: Runtime, _: Pixels, prepared: Prepared) -> Floats:
    assert prepared.pixels is not None
    image = photo.resized(prepared.pixels, extractor.side)
    return np.concatenate([rows[0] for rows in session(extractor, runtime).run(None, {"image": image[None]})])


_INK = Measure("Reading images", _ink_fields)
_PHOTO = Measure("Reading images", _photo_row, "thumbnail", FINGERPRINT_BYTES + likeness.SIDE**2)

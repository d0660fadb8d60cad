"""Predictions for a stream of images, on all cores or on a cluster."""

import functools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from inkpaw.errors import InkpawError, Refusal
from inkpaw.images.decode import Pixels
from inkpaw.models.predictor import DEFAULT_MODELS, Outcome, Predictor
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw.parallel import chunks, spread

Source: TypeAlias = bytes | Pixels | Refusal
Key = TypeVar("Key")


@dataclass(frozen=True)
class Bulk:
    """What a worker needs to load the same versions as every other worker."""

    store: Store
    runtime: Runtime
    model: str | None
    versions: tuple[tuple[str, str], ...]
    scheduler: str | None = None

    @classmethod
    def current(
        cls, store: Store, runtime: Runtime, model: str | None, scheduler: str | None = None
    ) -> "Bulk":
        names = [model] if model else list(DEFAULT_MODELS.values())
        for name in names:
            store.require(name)
            try:
                store.pull(name, runtime.backbone_dir)
            except InkpawError:
                if model:  # otherwise only the images that need this model fail
                    raise
        versions = tuple((name, store.current(name) or "") for name in names)
        # A cluster's workers have caches of their own to fill.
        return cls(
            Store(store.root.absolute()), replace(runtime, offline=not scheduler), model, versions, scheduler
        )

    def predict(self, images: Iterable[tuple[Key, Source]]) -> Iterator[tuple[Key, Outcome]]:
        """In the order given, holding only a few chunks at a time."""
        keys: deque[Key] = deque()

        def sources() -> Iterator[Source]:
            for key, source in images:
                keys.append(key)
                yield source

        pieces = chunks(sources(), lambda source: 0 if isinstance(source, Refusal) else len(source))
        for outcomes in spread(self._predict, pieces, self.scheduler):
            yield from ((keys.popleft(), outcome) for outcome in outcomes)

    def _predict(self, sources: list[Source]) -> list[Outcome]:
        predictor = _loaded(self)
        if self.model:
            predictor.model(self.model)  # one error for the run, not one for each image
        return predictor.predict(sources, self.model)


@functools.lru_cache(maxsize=2)
def _loaded(bulk: Bulk) -> Predictor:
    return Predictor.load(bulk.store, dict(bulk.versions), bulk.runtime)

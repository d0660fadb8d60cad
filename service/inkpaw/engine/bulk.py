"""Predictions for a stream of images, on all cores or on a cluster."""

import functools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from inkpaw.engine.jobs import Outcome, Question, Source, Task, size_of
from inkpaw.engine.lineup import DEFAULT_MODELS, Lineup
from inkpaw.engine.pipeline import Pipeline
from inkpaw.errors import InkpawError, Refusal
from inkpaw.models.manifest import Manifest, VersionKey
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw.parallel import chunks, spread
from inkpaw.reading.results import Reading

READING_WEIGHT = 4  # a byte is that much more work, so chunks are that much smaller


class Chosen(NamedTuple):
    """A model's version for a whole run, or why it has none."""

    name: str
    key: VersionKey | None
    failure: str = ""


@dataclass(frozen=True)
class Bulk:
    """What a worker needs to load the same versions as every other worker."""

    store: Store
    runtime: Runtime
    model: str | None
    chosen: tuple[Chosen, ...]
    scheduler: str | None = None

    @classmethod
    def of(
        cls,
        store: Store,
        runtime: Runtime,
        model: str | None,
        version: str | None = None,
        scheduler: str | None = None,
    ) -> Bulk:
        """A named model must be usable. Otherwise only the images that need a broken one fail."""
        store = Store(store.root.absolute())
        if model is None and version:
            raise InkpawError("A version belongs to a model. Name that too.")
        if model is None:
            defaults = tuple(_choose(store, name) for name in DEFAULT_MODELS.values())
            return cls(store, runtime, None, defaults, scheduler)
        folder = store.chosen_folder(model, version)
        for backbone in Manifest.read(folder).backbones:
            backbone.fetch(runtime.backbone_dir)
        return cls(store, runtime, model, (Chosen(model, VersionKey.of(folder)),), scheduler)

    @property
    def folder(self) -> Path:
        """The named model's version."""
        key = self.chosen[0].key
        assert self.model and key
        return self.store.folder(key.name, key.version)

    def predict[Key](
        self, images: Iterable[tuple[Key, Source]]
    ) -> Iterator[tuple[Key, Prediction | Refusal]]:
        return self._each(images, Task.PREDICT)

    def read[Key](self, images: Iterable[tuple[Key, Source]]) -> Iterator[tuple[Key, Reading | Refusal]]:
        return self._each(images, Task.READ)

    def _each[Key](self, images: Iterable[tuple[Key, Source]], task: Task) -> Iterator[tuple[Key, Any]]:
        """In the order given, holding only a few chunks at a time."""
        keys: deque[Key] = deque()

        def sources() -> Iterator[Source]:
            for key, source in images:
                keys.append(key)
                yield source

        work = functools.partial(self._answer, task)
        weight = READING_WEIGHT if task is Task.READ else 1
        for outcomes in spread(
            work, chunks(sources(), lambda source: weight * size_of(source)), self.scheduler
        ):
            yield from ((keys.popleft(), outcome) for outcome in outcomes)

    def question(self) -> Question:
        """With its models loaded into this process."""
        models, failures = {}, {}
        for name, key, failure in self.chosen:
            try:
                if key is None:
                    raise InkpawError(failure)
                models[name] = self._load(key)
            except InkpawError as error:
                failures[name] = str(error)
        lineup = Lineup(models, failures)
        return Question(lineup, lineup.model(self.model) if self.model else None)

    def _load(self, key: VersionKey) -> Model:
        folder = self.store.folder(key.name, key.version)
        model = Model.load(folder, self.runtime, warm=self.model is not None)
        if model.key != key:
            raise InkpawError(
                f"{folder} is not what it was when this run began, or differs between machines."
            )
        return model

    def _answer(self, task: Task, sources: list[Source]) -> list[Outcome]:
        return Pipeline().predict(sources, _kept_question(self)._replace(task=task))


_kept_question = functools.lru_cache(maxsize=2)(Bulk.question)  # a worker loads the models once for a run


def _choose(store: Store, name: str) -> Chosen:
    try:
        return Chosen(name, VersionKey.of(store.current_folder(name)))
    except InkpawError as error:
        return Chosen(name, None, str(error))

"""The versions that a worker has loaded, kept in step with the model store."""

import asyncio
import logging
import random
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from inkpaw.errors import InkpawError, Refusal
from inkpaw.files import replacing
from inkpaw.http import metrics
from inkpaw.http.settings import Settings
from inkpaw.machine import usable_cpus
from inkpaw.models.model import Model
from inkpaw.models.predictor import Predictor
from inkpaw.models.runtime import CPU, NoGpu, Runtime, has_gpu_build
from inkpaw.models.store import Store

MOST_PINNED = 4  # other versions that ?version= keeps in memory
RETRY_SECONDS = 30  # for a version that failed and has not changed: the hub may be back

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class State:
    predictor: Predictor
    trials: dict[str, tuple[Model, float]] = field(default_factory=dict)  # a share of 0 is a shadow
    troubled: frozenset[str] = frozenset()

    def roles(self) -> list[tuple[Model, str]]:
        trials = [(model, "candidate" if share else "shadow") for model, share in self.trials.values()]
        return [(model, "current") for model in self.predictor.models.values()] + trials


class Catalogue:
    def __init__(self, settings: Settings) -> None:
        self._store, self._only = Store(settings.models), settings.only
        self._expects_gpu = settings.device != "cpu" and has_gpu_build()
        # The parent has just tried the hub, so the first load does not wait for it again.
        self._runtime = Runtime(
            settings.device, settings.backbone_dir, offline=True, lone_threads=min(4, usable_cpus())
        )
        self._pinned: dict[tuple[str, str], Model] = {}
        self._pinning = asyncio.Lock()
        self._failed: dict[tuple[str, str], tuple[object, float, InkpawError]] = {}
        self._reported: set[str] = set()
        self._serving = metrics.shared_folder() / "serving"
        self.state = State(Predictor({}))
        self._adopt(self._read())
        self._runtime = replace(self._runtime, offline=False)
        failures = self.state.predictor.failures
        if not self.state.predictor.models or failures.keys() & self._only:
            raise InkpawError(f"Cannot start without {', '.join(failures) or 'a model'}.")

    async def refresh(self) -> None:
        """A new version is loaded and warmed on another thread. Requests see the old state until then."""
        self._adopt(await asyncio.to_thread(self._read))

    def pick(self) -> Predictor:
        """The versions for one request."""
        predictor = self.state.predictor
        for name, (model, share) in self.state.trials.items():
            if random.random() < share:
                predictor = replace(predictor, models={**predictor.models, name: model})
        return predictor

    async def pin(self, name: str | None, version: str) -> Predictor:
        if not name:
            raise Refusal("model_required", "A version belongs to a model. Add model=NAME.")
        if name not in self.state.predictor.failures:
            self.state.predictor.model(name)
        if not (model := self._in_memory(name, version)):
            async with self._pinning:
                try:
                    model = self._pinned[name, version] = await asyncio.to_thread(self._load, name, version)
                except Refusal:
                    raise
                except InkpawError as error:
                    raise Refusal("model_unavailable", f"{name} {version} did not load. {error}") from None
                if len(self._pinned) > MOST_PINNED:
                    del self._pinned[next(iter(self._pinned))]
        return Predictor({name: model})

    def versions(self, name: str) -> list[str]:
        return self._store.versions(name)

    def _in_memory(self, name: str, version: str) -> Model | None:
        in_use = (model for model, _ in self.state.roles() if model.name == name and model.version == version)
        return next(in_use, None) or self._pinned.get((name, version))

    def _load(self, name: str, version: str) -> Model:
        if model := self._in_memory(name, version):
            return model
        folder = self._store.folder(name, version)
        files = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*"))
        if (known := self._failed.get((name, version))) and known[0] == files and time.monotonic() < known[1]:
            raise known[2].with_traceback(None)
        try:
            return Model.load(folder, self._runtime)
        except InkpawError as error:
            self._failed[name, version] = files, time.monotonic() + RETRY_SECONDS, error
            raise

    def _read(self) -> State:
        before = self.state.predictor.models
        models, failures, trials, complaints = {}, {}, {}, {}
        for name in self._only or sorted({*self._store.names(), *before}):
            try:
                if (version := self._store.current(name)) is None and name not in before and not self._only:
                    continue  # its first version is being published
                models[name] = self._load(name, version or "")
                if candidate := self._store.pointer(name).candidate:
                    trials[name] = self._load(name, candidate.version), candidate.share
            except (InkpawError, OSError) as error:
                if isinstance(error, NoGpu) and not before:
                    raise
                if kept := models.get(name) or before.get(name) or self._inherited(name):
                    models[name] = kept
                    complaints[
                        f"Refused a version of {name}, and {kept.version} goes on serving. {error}"
                    ] = name
                else:
                    failures[name] = str(error)
                    complaints[f"{name} did not load. {error}"] = name
        for complaint in complaints.keys() - self._reported:
            log.error("%s", complaint)
            metrics.load_failures(complaints[complaint]).inc()
        self._reported = set(complaints)
        return State(Predictor(models, failures), trials, frozenset(complaints.values()))

    def _inherited(self, name: str) -> Model | None:
        """What the other workers went on serving, for one that replaces a dead worker."""
        with suppress(InkpawError, OSError):
            return self._load(name, (self._serving / name).read_text())
        return None

    def _adopt(self, state: State) -> None:
        if state == self.state:
            return
        before, self.state = self.state.roles(), state
        for model, role in set(before) - set(state.roles()):
            metrics.describe(model, role, in_use=False)
        for model, role in state.roles():
            metrics.describe(model, role, in_use=True)
            metrics.gpu_fallback(model.name).set(self._expects_gpu and model.provider == CPU)
            if (model, role) not in before:
                if role == "current":
                    with suppress(OSError), replacing(self._serving / model.name) as file:
                        file.write(model.version.encode())
                log.info("Loaded %s %s (%s) on %s", model.name, model.version, role, model.provider)
        for name in (*state.predictor.models, *state.predictor.failures):
            metrics.load_failures(name)
            metrics.load_failed(name).set(name in state.troubled)

"""The versions that a worker serves, kept in step with the model store.

When the store is at fault, the version that was serving goes on, and the fault is reported.
"""

import logging
import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from inkpaw.engine.lineup import Lineup
from inkpaw.engine.loader import AwaitingBackbone, Loader
from inkpaw.engine.options import EngineOptions, Inheritance, Served
from inkpaw.errors import InkpawError, Refusal
from inkpaw.models.manifest import not_imported
from inkpaw.models.model import Model
from inkpaw.models.runtime import NoGpu, Runtime
from inkpaw.models.store import SHIPPED, Store

MOST_PINNED = 4  # other versions that ?version= keeps in memory
HUB_PATIENCE_SECONDS = 4  # at the start. A slower download goes on while the other models serve

log = logging.getLogger(__name__)


class Trial(NamedTuple):
    model: Model
    share: float  # of the requests; 0 for a shadow


class Choice(NamedTuple):
    """What is to be served under one name."""

    model: Model | None
    has_pointer: bool = False
    trial: Trial | None = None
    complaint: str | None = None


@dataclass(frozen=True)
class State:
    lineup: Lineup
    trials: Mapping[str, Trial] = field(default_factory=dict)
    complaints: Mapping[str, str] = field(default_factory=dict)
    served: Mapping[str, Served] = field(default_factory=dict)

    def roles(self) -> Iterator[tuple[Model, str]]:
        for model in self.lineup.models.values():
            yield model, "current"
        for trial in self.trials.values():
            yield trial.model, "candidate" if trial.share else "shadow"


class Catalogue:
    """`refresh` and `pin` load models: call them on another thread, one at a time. The rest only read."""

    def __init__(self, options: EngineOptions, inheritance: Inheritance) -> None:
        self.store = Store(options.models)
        self._only = options.only
        runtime = Runtime(options.device, options.backbone_dir)
        self._loader = Loader(self.store, runtime)
        self._pinned: dict[tuple[str, str], Model] = {}
        self.state = State(Lineup({}), served=inheritance.served)
        first = self._read()
        if first.complaints:
            self._loader.wait_for_downloads(None if self._only else HUB_PATIENCE_SECONDS)
            first = self._read()
        self._adopt(first)
        needed = {*self._only, *(inheritance.served if inheritance.others_serve else ())}
        failures = first.lineup.failures
        if not first.lineup.models or needed & failures.keys():
            raise InkpawError(f"Cannot start without {', '.join(failures) or 'a model'}.")

    def refresh(self) -> None:
        """A new version is loaded and warmed first. Requests see the old state until then."""
        self._adopt(self._read())
        for (name, version), model in list(self._pinned.items()):
            if self._loadable(name, version) is not model:
                del self._pinned[name, version]

    def pick(self) -> Lineup:
        """The versions for one request."""
        state = self.state
        lineup = state.lineup
        for name, trial in state.trials.items():
            if random.random() < trial.share:
                lineup = replace(lineup, models={**lineup.models, name: trial.model})
        return lineup

    def in_memory(self, name: str, version: str) -> Model | None:
        for model, _ in self.state.roles():
            if model.name == name and model.version == version:
                return model
        return self._pinned.get((name, version))

    def pin(self, name: str, version: str) -> Model:
        """A stored version of a model that is served here."""
        lineup = self.state.lineup
        if name not in lineup.failures:
            lineup.model(name)  # --only hides the others
        try:
            model = self._pinned[name, version] = self._loader.load(name, version)
        except Refusal:
            raise
        except (InkpawError, OSError) as error:
            raise Refusal("model_unavailable", f"{name} {version} did not load. {error}") from None
        if len(self._pinned) > MOST_PINNED:
            del self._pinned[next(iter(self._pinned))]
        return model

    def _read(self) -> State:
        names = self._only or sorted({*self.store.names(), *self.state.served})
        choices = {name: self._choose(name) for name in names}
        models = {name: choice.model for name, choice in choices.items() if choice.model}
        complaints = {name: choice.complaint for name, choice in choices.items() if choice.complaint}
        failures = {name: complaint for name, complaint in complaints.items() if name not in models}
        # What a failed model last served is remembered, so that the shipped one never slips into its place.
        served = {name: before for name, before in self.state.served.items() if name in failures}
        served |= {name: Served(model.version, choices[name].has_pointer) for name, model in models.items()}
        trials = {name: choice.trial for name, choice in choices.items() if choice.trial}
        return State(Lineup(models, failures, self.store.strays()), trials, complaints, served)

    def _choose(self, name: str) -> Choice:
        try:
            choice = self._as_stored(name)
        except (InkpawError, OSError) as error:
            if isinstance(error, NoGpu) and not self.state.lineup.models:
                raise
            before = self.state.served.get(name)
            stand_in = self._stand_in(name, may_go_back=not isinstance(error, AwaitingBackbone))
            return Choice(stand_in, bool(before and before.has_pointer), complaint=str(error))
        return self._with_trial(name, choice) if choice.model else choice

    def _as_stored(self, name: str) -> Choice:
        version = self.store.current(name)
        has_pointer = self.store.has_pointer(name)  # asked second, in case the folder goes between the two
        if not has_pointer and self._has_lost_its_place(name, version):
            raise InkpawError(
                f"{self.store.root / name} or its current.json is gone. "
                "Put it back, or choose a version with `inkpaw models promote`."
            )
        if version is None:  # its first version is being published, or its last was removed
            return Choice(None, complaint=f"No version of {name} is current." if self._only else None)
        return Choice(self._loader.load(name, version), has_pointer)

    def _has_lost_its_place(self, name: str, implied: str | None) -> bool:
        """Without a pointer the store implies a version. That is no reason to drop the user's own."""
        before = self.state.served.get(name)
        if before is None or before.version.startswith(SHIPPED):
            return False
        if before.has_pointer:
            return implied != before.version
        return before.version not in self.store.versions(name) and (implied or SHIPPED).startswith(SHIPPED)

    def _with_trial(self, name: str, choice: Choice) -> Choice:
        try:
            candidate = self.store.pointer(name).candidate
            if candidate is None:
                return choice
            return choice._replace(trial=Trial(self._loader.load(name, candidate.version), candidate.share))
        except (InkpawError, OSError) as error:
            return choice._replace(complaint=str(error))

    def _stand_in(self, name: str, may_go_back: bool) -> Model | None:
        """What serves while the current version cannot: what did so far, or else what was current before."""
        if model := self.state.lineup.models.get(name):
            return model
        if before := self.state.served.get(name):
            return self._loadable(name, before.version)
        with suppress(InkpawError):
            for version in self.store.history(name)[1:] if may_go_back else ():
                if model := self._loadable(name, version):
                    return model
        return None

    def _loadable(self, name: str, version: str) -> Model | None:
        with suppress(InkpawError, OSError):
            return self._loader.load(name, version)
        return None

    def _adopt(self, state: State) -> None:
        before = self.state
        if state == before:
            return
        self.state = state
        in_use = set(before.roles())
        for model, role in state.roles():
            if (model, role) not in in_use:
                log.info("Loaded %s %s (%s) on %s", model.name, model.version, role, model.provider)
        for graph in set(state.lineup.strays.values()) - set(before.lineup.strays.values()):
            log.warning("%s", not_imported(graph))
        for name in new_complaints(before, state):
            if kept := state.lineup.models.get(name):
                log.error("%s %s serves, in spite of this: %s", name, kept.version, state.complaints[name])
            else:
                log.error("%s did not load. %s", name, state.complaints[name])


def new_complaints(before: State, after: State) -> list[str]:
    return [name for name, complaint in after.complaints.items() if before.complaints.get(name) != complaint]

"""From the bytes of an image to a prediction, by the right model. Every interface comes through here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from inkpaw.errors import InkpawError, Refusal
from inkpaw.images.decode import TINY_SIDE, Pixels, decode, is_plain_png
from inkpaw.images.preparation import Kind, Prepared, prepare
from inkpaw.models.model import Model, Prediction
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store, unknown_model

DEFAULT_MODELS: dict[Kind, str] = {"ink": "digits", "photo": "pets"}

Outcome: TypeAlias = Prediction | Refusal


@dataclass(frozen=True)
class Predictor:
    """A fixed set of versions, so that one request never sees two versions of a model."""

    models: Mapping[str, Model]
    failures: Mapping[str, str] = field(default_factory=dict)  # why the other models did not load

    @classmethod
    def load(cls, store: Store, versions: Mapping[str, str], runtime: Runtime) -> "Predictor":
        models, failures = {}, {}
        for name, version in versions.items():
            try:
                models[name] = Model.load(store.folder(name, version), runtime)
            except InkpawError as error:
                failures[name] = str(error)
        return cls(models, failures)

    def model(self, name: str) -> Model:
        if model := self.models.get(name):
            return model
        if name in self.failures:
            raise Refusal("model_unavailable", f"{name} did not load. {self.failures[name]}")
        raise unknown_model(name, sorted([*self.models, *self.failures]))

    def default(self, kind: Kind) -> Model:
        name = DEFAULT_MODELS[kind]
        if name in self.failures or (name in self.models and self.models[name].kind == kind):
            return self.model(name)
        fitting = [model for model in self.models.values() if model.kind == kind]
        if len(fitting) != 1:
            known = ", ".join(sorted([*self.models, *self.failures]))
            raise Refusal("model_required", f"No one model is meant for {kind} images. Name one of: {known}.")
        return fitting[0]

    def prepare(
        self, source: bytes | Pixels, name: str | None, pixels: Pixels | None = None
    ) -> tuple[Model, Prepared]:
        if name:
            model = self.model(name)
            return model, prepare(source, model.kind, pixels)
        kinds = {model.kind for model in self.models.values()}
        # A server of one kind has nothing to choose, and its model can say "unfamiliar".
        prepared = prepare(source, kinds.pop() if len(kinds) == 1 and not self.failures else None, pixels)
        return self.default(prepared.kind), prepared

    def second_opinion(self, outcome: Outcome, name: str | None) -> str | None:
        """The model to ask next if our own choice declined: a black cat on a sheet can pass for ink."""
        if name or isinstance(outcome, Refusal) or outcome.reason != "unfamiliar":
            return None
        with suppress(Refusal):
            return self.default("photo" if self.models[outcome.model].kind == "ink" else "ink").name
        return None

    def predict(self, sources: Sequence[bytes | Pixels | Refusal], name: str | None = None) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        batches: dict[Model, dict[int, Prepared]] = defaultdict(dict)
        for row, source in enumerate([_decoded_if_tiny(source) for source in sources]):
            try:
                if isinstance(source, Refusal):
                    raise source
                model, prepared = self.prepare(source, name)
                batches[model][row] = prepared
            except Refusal as refusal:
                outcomes[row] = refusal
        for model, batch in batches.items():
            rows = list(batch)
            for start in range(0, len(rows), model.batch_size):
                chunk = rows[start : start + model.batch_size]
                outcomes.update(zip(chunk, model.predict([batch[row] for row in chunk]), strict=True))
        for row, outcome in outcomes.items():
            if other := self.second_opinion(outcome, name):
                outcomes[row] = better(outcome, self.predict([sources[row]], other)[0])
        return [outcomes[row] for row in range(len(sources))]


def _decoded_if_tiny(source: bytes | Pixels | Refusal) -> bytes | Pixels | Refusal:
    """Decoding these in a pass of their own is faster. Larger images must not all be in memory at once."""
    if isinstance(source, bytes) and is_plain_png(source, TINY_SIDE):
        with suppress(Refusal):
            return decode(source, plain=True)
    return source


def better(first: Outcome, second: Outcome) -> Outcome:
    """Only a plain case overrules our own choice: to `pets`, squared paper looks a little like a kennel."""
    plain = isinstance(second, Prediction) and not second.reason and second.unfamiliarity < 0.8
    return second if plain else first

"""The versions that answer one request or one run, and which of them an image goes to."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from inkpaw.errors import Refusal
from inkpaw.images.preparation import Kind
from inkpaw.models.model import Model
from inkpaw.models.store import unknown_model

DEFAULT_MODELS: dict[Kind, str] = {"ink": "digits", "photo": "pets"}


@dataclass(frozen=True)
class Lineup:
    """It never changes, so one request never sees two versions of a model."""

    models: Mapping[str, Model]
    failures: Mapping[str, str] = field(default_factory=dict)  # why the other models did not load
    strays: Mapping[str, Path] = field(default_factory=dict)  # ONNX files that were never imported

    @classmethod
    def of(cls, model: Model) -> Lineup:
        return cls({model.name: model})

    @property
    def names(self) -> list[str]:
        return sorted([*self.models, *self.failures])

    @cached_property
    def only_model(self) -> Model | None:
        return next(iter(self.models.values())) if len(self.names) == 1 and self.models else None

    @cached_property
    def only_kind(self) -> Kind | None:
        """With models of one kind there is nothing to choose, and they can say "unfamiliar"."""
        kinds = {model.kind for model in self.models.values()}
        return next((kind for kind in DEFAULT_MODELS if kinds == {kind} and not self.failures), None)

    def model(self, name: str) -> Model:
        if model := self.models.get(name):
            return model
        if name in self.failures:
            raise Refusal("model_unavailable", f"{name} did not load. {self.failures[name]}")
        raise unknown_model(name, self.names, self.strays)

    def kinds_for(self, model: Model) -> list[str]:
        """The kinds of image that it gets when no model is named."""
        kinds: list[str] = []
        for kind in DEFAULT_MODELS:
            with suppress(Refusal):
                kinds += [kind] if (self.only_model or self.default(kind)) is model else []
        return kinds

    def default(self, kind: Kind) -> Model:
        name = DEFAULT_MODELS[kind]
        if name in self.failures or (name in self.models and self.models[name].kind in (kind, "imported")):
            return self.model(name)
        fitting = [model for model in self.models.values() if model.kind == kind]
        if len(fitting) != 1:
            known = ", ".join(self.names)
            raise Refusal("model_required", f"No one model is meant for {kind} images. Name one of: {known}.")
        return fitting[0]

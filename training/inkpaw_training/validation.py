"""Putting samples to any model, through the serving pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from inkpaw.engine.jobs import Question, Source
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.pipeline import Pipeline
from inkpaw.errors import Refusal
from inkpaw.images.preparation import Prepared
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw_training.data.samples import Loader, Sample
from inkpaw_training.features.extractors import Extractor

CHUNK = 64  # images that are read from their files together


@dataclass(frozen=True)
class Examiner:
    loader: Loader
    extractors: Sequence[Extractor]
    trained: Model  # on these extractors' features

    def answers(self, model: Model, samples: list[Sample]) -> list[Prediction]:
        """What was computed for training is used again if `model` would compute the same."""
        known = {trunk.digest for trunk in self.trained.trunks}
        is_alike = model.manifest.preparation == self.trained.manifest.preparation
        can_reuse = is_alike and all(trunk.digest in known for trunk in model.trunks)
        question = Question(Lineup.of(model), model)
        answers = []
        for chunk in batched(samples, CHUNK, strict=False):
            sources = [self._prepared(sample) if can_reuse else sample.example.read() for sample in chunk]
            for outcome in Pipeline().predict(sources, question):
                if isinstance(outcome, Refusal):
                    raise outcome
                assert isinstance(outcome, Prediction)
                answers.append(outcome)
        return answers

    def _prepared(self, sample: Sample) -> Source:
        if not self.trained.trunks:
            return Prepared("ink", sample.data, sample.oddity)
        features = {
            trunk.digest: {name: rows[0] for name, rows in self.loader.features(extractor, [sample]).items()}
            for trunk, extractor in zip(self.trained.trunks, self.extractors, strict=True)
        }
        return Prepared("photo", None, features=features)

"""A model that has been fitted, checked and scored, and is not stored yet."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inkpaw.errors import Refusal
from inkpaw.images.preparation import prepare
from inkpaw.models.manifest import REVISIONS, Manifest, VersionKey
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw_training import export, gate, scores, suspects
from inkpaw_training.data.samples import Loader, Sample
from inkpaw_training.data.split import Split
from inkpaw_training.history import History
from inkpaw_training.publish import Newcomer
from inkpaw_training.scores import Marked
from inkpaw_training.stages import Fitted
from inkpaw_training.validation import Examiner

USUAL_ODDITY = 0.03  # a model accepts what is odd about more than this share of its own images
CHECKED = {"ink": 500, "photo": 6}  # images that go the whole way from their files

Answered = tuple[Sample, Prediction]


@dataclass(frozen=True)
class Candidate:
    model: Model
    fitted: Fitted
    split: Split
    examiner: Examiner
    cross_validated: list[Answered]  # each by a twin of the model that had not seen it
    validated: list[Answered]  # by the model itself, which was not fitted on them

    @property
    def marked(self) -> list[Marked]:
        """What it is scored on."""
        return _marked(self.validated or self.cross_validated)

    @property
    def accuracy(self) -> float:
        return self.model.manifest.scores["accuracy"]

    def suspects(self) -> list[Marked]:
        unseen = _marked(self.cross_validated) or suspects.cross_validated_ink(
            self.split, self.examiner.loader
        )
        return suspects.ranked(unseen)

    def newcomer(self) -> Newcomer:
        files = self._history().files()
        return Newcomer(self.model.name, self.model.manifest, self.fitted.graphs, files, self._compare)

    def _history(self) -> History:
        if not self.cross_validated:
            return History(trained_on=frozenset(sample.fingerprint for sample in self.split.labelled))
        index = {label: number for number, label in enumerate(self.model.manifest.labels)}
        answers = {sample.fingerprint: index.get(each.label or "") for sample, each in self.cross_validated}
        return History(held_out=answers)

    def _compare(self, folder: Path) -> gate.Verdict:
        old, history = Model.load(folder, self.examiner.loader.runtime, warm=False), History.read(folder)
        samples = history.fair(self.split.validation)
        if not samples:
            return gate.Verdict(False, f"{old.version} was trained on all of the validation images")
        unseen = [sample for sample in samples if sample.fingerprint not in history.held_out]
        theirs = _labels(list(zip(unseen, self.examiner.answers(old, unseen), strict=True)))
        theirs |= {
            key: None if at is None else old.manifest.labels[at] for key, at in history.held_out.items()
        }
        ours = _labels(self.cross_validated + self.validated)
        verdict = gate.judge(_record(self.model, ours, samples), _record(old, theirs, samples), old.version)
        if left_out := len(self.split.validation) - len(samples):
            return verdict.noting(f"{left_out} more were left out, since {old.version} was trained on them")
        return verdict if history.is_known else verdict.noting(f"{old.version} may have been trained on some")


def examined(
    name: str, fitted: Fitted, split: Split, loader: Loader, training: Mapping[str, Any]
) -> Candidate:
    labelled = split.labelled
    oddities = Counter(sample.oddity for sample in labelled if sample.oddity)
    manifest = Manifest(
        labels=split.labels,
        kind=loader.kind,
        revision=REVISIONS[loader.kind],
        oddities=sorted(oddity for oddity, count in oddities.items() if count > USUAL_ODDITY * len(labelled)),
        looks_at_parts=loader.kind == "photo",
        stages=fitted.stages,
        training=dict(training),
    )
    key = VersionKey(name, "new", "")
    model = Model(key, manifest, fitted.graphs, loader.runtime)
    _check(model, fitted, split, loader)
    examiner = Examiner(loader, fitted.extractors, model)

    def answered(by: Model, samples: list[Sample]) -> list[Answered]:
        return list(zip(samples, examiner.answers(by, samples), strict=True))

    twins = ((Model(key, manifest, twin.graphs, loader.runtime), twin.unseen) for twin in fitted.twins)
    cross_validated = [pair for twin, unseen in twins for pair in answered(twin, unseen)]
    validated = answered(model, split.set_aside if fitted.twins else split.validation)
    candidate = Candidate(model, fitted, split, examiner, cross_validated, validated)
    model.manifest = scores.with_scores(manifest, candidate.marked)
    return candidate


def _check(model: Model, fitted: Fitted, split: Split, loader: Loader) -> None:
    """From the files onwards, so that this also covers the features that were kept on disk."""
    samples = split.validation[:: len(split.validation) // CHECKED[loader.kind] + 1]
    images = []
    for sample in samples:
        if isinstance(source := sample.example.read(), Refusal):
            raise source
        images.append(prepare(source, loader.kind))
    for extractor, network, stage in zip(fitted.extractors, fitted.networks, model.networks, strict=True):
        served = stage.judge(images).probabilities
        export.check(network, loader.features(extractor, samples)["features"], served)


def _marked(answered: list[Answered]) -> list[Marked]:
    return [Marked(sample.example, prediction) for sample, prediction in answered]


def _labels(answered: list[Answered]) -> dict[bytes, str | None]:
    return {sample.fingerprint: prediction.label for sample, prediction in answered}


def _record(model: Model, answers: dict[bytes, str | None], samples: list[Sample]) -> gate.Record:
    right = [answers[sample.fingerprint] == sample.example.label for sample in samples]
    return gate.Record(right, sum(model.manifest.training.get("data", {}).values()))

"""`inkpaw models import`: somebody's ONNX classifier becomes a version like any other."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

import onnx

from inkpaw import __version__
from inkpaw.engine.jobs import Question, Source
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.pipeline import Pipeline
from inkpaw.errors import InkpawError, Refusal
from inkpaw.models.manifest import REVISIONS, Manifest, Stage, VersionKey
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw.parallel import on_threads
from inkpaw.text import listed
from inkpaw_training import gate, scores
from inkpaw_training.data.examples import Example
from inkpaw_training.data.layouts import Level
from inkpaw_training.evaluate import answered, test_examples
from inkpaw_training.exchange import files, wrapping
from inkpaw_training.exchange.inputs import AS_BYTES, USUAL_SCALINGS, Input, Scaling, input_of
from inkpaw_training.publish import Newcomer, publish
from inkpaw_training.scores import Marked

GRAPH_FILE = "model.onnx"
BEYOND_DOUBT = 0.98  # with a lower accuracy, other scalings are tried
TRIED_ON = 100  # images
CLEARLY_BETTER = 0.05  # in accuracy

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Import:
    name: str
    file: Path
    labels: Path
    store: Store
    runtime: Runtime
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    size: tuple[int, int] | None = None
    data: Sequence[str] = ()
    classes: Level | None = None
    promote: bool = False


@dataclass(frozen=True)
class Foreign:
    """A graph with what is known of it, but for how its pixels are scaled."""

    job: Import
    graph: onnx.ModelProto
    input: Input
    labels: list[str]

    def model(self, scaling: Scaling) -> tuple[Model, wrapping.Wrapped]:
        made = wrapping.wrapped(self.graph, self.input, scaling, len(self.labels))
        stage = Stage(
            graph=GRAPH_FILE,
            sha256=sha256(made.graph).hexdigest(),
            side=max(self.input.shape),
            most_unfamiliarity=1,
            imported=made.imported,
        )
        origin = {"inkpaw": __version__, "imported": self.job.file.name, **scaling._asdict()}
        manifest = Manifest(
            labels=self.labels,
            kind="imported",
            revision=REVISIONS["imported"],
            stages=[stage],
            training=origin,
        )
        return Model(VersionKey(self.job.name, "new", ""), manifest, [made.graph], self.job.runtime), made


def import_model(job: Import) -> str:
    """Returns what happened, for the user to read."""
    job.store.require_writable(job.name)
    graph = files.read_graph(job.file)
    foreign = Foreign(job, graph, input_of(graph.graph, job.size), _labels(job.labels, graph))
    if foreign.input.is_integer and (job.mean or job.std):
        raise InkpawError("Its input is whole numbers, which take pixels as they are. Drop --mean and --std.")
    scaling = AS_BYTES if foreign.input.is_integer else Scaling.given(job.mean, job.std)
    model, made = foreign.model(scaling)
    batches = f"in batches of {made.imported.batch}" if made.imported.batch else "in batches of any size"
    lines = [
        f"Input: {foreign.input}, {batches}. The whole image is resized to that.",
        f"Pixels: {_scaling_in_words(scaling)}.",
        f"Output: {made.output}, for {len(foreign.labels)} labels: {listed(foreign.labels)}.",
    ]
    manifest, marked = model.manifest, []
    with ExitStack() as stack:
        if job.data:
            marked = _marked(model, test_examples(job.data, job.classes, job.name, foreign.labels, stack))
            manifest = scores.with_scores(manifest, marked)
            lines += [f"Validation: {scores.summary(manifest.scores)}.", *_doubts(foreign, scaling, marked)]
        else:
            lines.append("It has not been scored, and has no baseline for drift. --data gives both.")
        newcomer = Newcomer(job.name, manifest, [made.graph], {}, partial(_compare, job.runtime, marked))
        return "\n".join([*lines, *publish(job.store, newcomer, job.promote).lines])


def _labels(path: Path, graph: onnx.ModelProto) -> list[str]:
    """scikit-learn sorts its classes, and the user's list may be in another order."""
    labels, own = files.read_labels(path), wrapping.own_labels(graph)
    if own != labels and sorted(own) == sorted(labels):
        log.info("The graph has the same labels in another order. Its own order is used.")
        return own
    return labels


def _scaling_in_words(scaling: Scaling) -> str:
    known = {Scaling(): "from 0 to 1", AS_BYTES: "from 0 to 255"}
    return known.get(scaling) or f"from 0 to 1, then less the mean and over the deviation ({scaling.options})"


def _doubts(foreign: Foreign, scaling: Scaling, marked: list[Marked]) -> Iterator[str]:
    if scores.is_no_better_than_chance(marked):
        yield "This is no better than chance. Check --mean, --std and the order of --labels."
    if foreign.input.is_integer or scores.scores(marked)["accuracy"] >= BEYOND_DOUBT:
        return
    some = marked[:: len(marked) // TRIED_ON + 1]
    accuracies = {scaling: scores.scores(some)["accuracy"]}
    for other in USUAL_SCALINGS:
        if other != scaling and len(other.mean) in (1, foreign.input.channels):
            model, _ = foreign.model(other)
            accuracies[other] = scores.scores(_marked(model, [each.example for each in some]))["accuracy"]
    best = max(accuracies, key=accuracies.__getitem__)
    if accuracies[best] > accuracies[scaling] + CLEARLY_BETTER:
        yield (
            f"Its pixels are probably scaled wrongly. On {len(some)} of the images it scores "
            f"{accuracies[scaling]:.0%}, and {accuracies[best]:.0%} with: {best.options}"
        )


def _compare(runtime: Runtime, marked: list[Marked], folder: Path) -> gate.Verdict:
    if not marked:
        return gate.Verdict(False, "without --data nothing shows that the new one is as good")
    old = Model.load(folder, runtime, warm=False)
    theirs = _marked(old, [each.example for each in marked])
    records = (
        gate.Record([each.prediction.label == each.example.label for each in own], trained_on=0)
        for own in (marked, theirs)
    )
    return gate.judge(next(records), next(records), old.version)


def _marked(model: Model, examples: list[Example]) -> list[Marked]:
    """On threads, since the model is not stored yet for other processes to load."""
    question = Question(Lineup.of(model), model)

    def answer(pair: tuple[Example, Source]) -> tuple[Example, Prediction | Refusal]:
        (outcome,) = Pipeline().predict([pair[1]], question)
        assert isinstance(outcome, Prediction | Refusal)
        return pair[0], outcome

    return [Marked(*pair) for pair in answered(partial(on_threads, answer), examples)]

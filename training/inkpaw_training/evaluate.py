"""`inkpaw evaluate`: a stored model against labelled images, through the served path."""

from contextlib import ExitStack

from inkpaw.errors import InkpawError, Refusal
from inkpaw.models.bulk import Bulk
from inkpaw.models.manifest import Manifest
from inkpaw.progress import progress
from inkpaw_training.data import sources
from inkpaw_training.scores import scores


def evaluate(bulk: Bulk, name: str, data: list[str]) -> dict[str, object]:
    version = dict(bulk.versions)[name]
    labels = Manifest.read(bulk.store.folder(name, version)).labels
    truths, predictions, skipped = [], [], []
    with ExitStack() as stack:
        examples = [example for given in data for example in sources.examples(given, "test", stack)]
        if unknown := sorted({example.label for example in examples} - set(labels)):
            raise InkpawError(f"{name} has no class {unknown[0]!r}. Its classes are: {', '.join(labels)}.")
        with progress("Evaluating", len(examples)) as advance:
            for example, outcome in bulk.predict((example, example.read()) for example in examples):
                if isinstance(outcome, Refusal):
                    skipped.append(f"{example.name}: {outcome}")
                else:
                    truths.append(example.label)
                    predictions.append(outcome)
                advance(len(truths) + len(skipped))
    sources.report_skipped(skipped)
    if not truths:
        raise InkpawError("None of the files is a readable image.")
    return {"model": name, "version": version, **scores(truths, predictions), "skipped": len(skipped)}

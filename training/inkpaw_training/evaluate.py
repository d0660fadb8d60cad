"""`inkpaw evaluate`: a stored model against labelled images, through the served path."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from inkpaw.engine.bulk import Bulk
from inkpaw.engine.jobs import Source
from inkpaw.errors import InkpawError, Refusal
from inkpaw.models.manifest import Manifest
from inkpaw.progress import progress
from inkpaw.text import listed, printable
from inkpaw_training import scores
from inkpaw_training.data import labels, sources
from inkpaw_training.data.examples import Example
from inkpaw_training.data.layouts import Level
from inkpaw_training.report.files import write_files
from inkpaw_training.report.page import Report
from inkpaw_training.scores import Marked

CLASSES_PRINTED = 20  # the weakest


class Evaluation(NamedTuple):
    figures: dict[str, Any]  # for --json
    lines: list[str]  # for a person


def evaluate(bulk: Bulk, data: Sequence[str], level: Level | None, reports: Path) -> Evaluation:
    name, version = bulk.folder.parent.name, bulk.folder.name
    with ExitStack() as stack:
        examples = test_examples(data, level, name, Manifest.read(bulk.folder).labels, stack)
        marked = [Marked(*pair) for pair in answered(bulk.predict, examples)]
        overall, classes, coverages = scores.scores(marked), scores.by_class(marked), scores.coverages(marked)
        headline = f"{name} {version}: {scores.summary(overall)}"
        report = Report(f"{name} version {version} on {', '.join(data)}", [headline], marked)
        written = write_files(report, reports, f"{name}-{version}-evaluation")
    figures = {
        "model": name,
        "version": version,
        **overall,
        "skipped": len(examples) - len(marked),
        "classes": {each.label: _without_label(each) for each in classes},
        "coverage": [each._asdict() for each in coverages],
        **{kind: str(path) for kind, path in written.paths.items()},
    }
    lines = [headline, *_class_table(classes), *map(scores.coverage_in_words, coverages), *written.lines]
    return Evaluation(figures, lines)


def test_examples(
    data: Sequence[str], level: Level | None, name: str, known: list[str], stack: ExitStack
) -> list[Example]:
    """With their labels spelt as the model spells them."""
    found = [
        each for given in data for each in sources.for_testing(sources.data_set(given, stack, level), given)
    ]
    found = labels.respelt(found, labels.spellings((each.label for each in found), preferred=known))
    if unknown := sorted({each.label for each in found} - set(known)):
        raise InkpawError(f"{name} has no class {unknown[0]!r}. Its classes are: {listed(known)}.")
    return found


def answered[Answer](
    ask: Callable[[Iterable[tuple[Example, Source]]], Iterator[tuple[Example, Answer | Refusal]]],
    examples: list[Example],
) -> list[tuple[Example, Answer]]:
    """The readable examples with their answers. The others are reported."""
    answers, skipped = [], []
    with progress("Evaluating", len(examples)) as advance:
        for example, outcome in ask((example, example.read()) for example in examples):
            if isinstance(outcome, Refusal):
                skipped.append(f"{example.name}: {outcome}")
            else:
                answers.append((example, outcome))
            advance(len(answers) + len(skipped))
    sources.report_skipped(skipped)
    if not answers:
        raise InkpawError("None of the files is a readable image.")
    return answers


def _without_label(score: scores.ClassScore) -> dict[str, object]:
    return {field: value for field, value in score._asdict().items() if field != "label"}


def _class_table(classes: list[scores.ClassScore]) -> list[str]:
    lines = [f"{'images':>7} {'recall':>7} {'precision':>10} {'declined':>9}  class, the weakest first"]
    for each in classes[:CLASSES_PRINTED]:
        precision = "-" if each.precision is None else f"{each.precision:.1%}"
        figures = f"{each.images:>7} {each.recall:>7.1%} {precision:>10} {each.declined:>9.1%}"
        lines.append(f"{figures}  {printable(each.label)}")
    if len(classes) > CLASSES_PRINTED:
        lines.append(f"The report has the other {len(classes) - CLASSES_PRINTED} classes.")
    return lines

"""The report of a training run or an evaluation: one HTML file that needs nothing else.

It leads with what can be acted on: the weakest classes, the most confused pairs, and doubtful labels.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.util import find_spec
from pathlib import Path

import cv2

from inkpaw.errors import Refusal
from inkpaw.images.decode import decoded
from inkpaw.models.explain import data_url
from inkpaw_training import scores
from inkpaw_training.scores import ClassScore, Epoch, Marked

FIRST_ROWS = 10  # of a long table. The rest fold away
MOST_PICTURES = 48
MOST_CLASSES_IN_MATRIX = 60
PICTURE_SIDE = 128
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">"""


@dataclass(frozen=True)
class Report:
    title: str
    summary: Sequence[str]
    marked: Sequence[Marked]  # by networks that had not seen them
    suspects: Sequence[Marked] | None = None  # training images whose labels are probably wrong
    faults: Mapping[str, Sequence[str]] = field(default_factory=dict)
    histories: Mapping[str, Sequence[Epoch]] = field(default_factory=dict)


def page(report: Report) -> str:
    classes = scores.by_class(report.marked)
    style = Path(__file__).with_name("style.css").read_text()
    parts = [
        f"{_HEAD}<style>{style}</style><title>{escape(report.title)}</title><h1>{escape(report.title)}</h1>",
        *(f"<p>{escape(line)}</p>" for line in report.summary),
        *_classes(classes),
        *_confusions(report.marked),
        *_suspects(report.suspects),
        "<h2>Most confident mistakes</h2>",
        *_pictures(scores.mistakes(report.marked), "taken for"),
        *_faults(report.faults),
        "<h2>Confidence</h2>",
        *(f"<p>{scores.coverage_in_words(each)}</p>" for each in scores.coverages(report.marked)),
        *(_charts(report) if find_spec("matplotlib") else ()),  # `evaluate` runs without the train extra
        *_matrix(report.marked, classes),
    ]
    return "\n".join(parts)


def _classes(classes: list[ClassScore]) -> Iterator[str]:
    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.1%}"

    rows = [
        (each.label, each.images, *map(share, (each.recall, each.precision, each.declined)))
        for each in classes
    ]
    yield "<h2>Scores by class, the weakest first</h2>"
    yield from _folded_table(("class", "images", "recall", "precision", "declined"), rows, "classes")


def _confusions(marked: Sequence[Marked]) -> Iterator[str]:
    had = Counter(each.example.label for each in marked)
    pairs = Counter(
        (each.example.label, each.prediction.best_guess) for each in marked if not each.is_guessed
    )
    rows = [
        (f"{truth}, taken for {guess or 'a blank'}", count, f"{count / had[truth]:.1%}")
        for (truth, guess), count in pairs.most_common()
    ]
    if rows:
        yield "<h2>Most confused pairs</h2>"
        yield from _folded_table(("pair", "images", "of the class"), rows, "pairs")


def _suspects(suspects: Sequence[Marked] | None) -> Iterator[str]:
    if suspects is not None:
        yield "<h2>Training images whose labels are probably wrong</h2>"
        yield from _pictures(suspects, "but looks like")


def _faults(faults: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for heading, notes in faults.items():
        items = "".join(f"<li>{escape(note)}" for note in notes)
        yield f"<details><summary>{heading % len(notes)}</summary><ul>{items}</ul></details>"


def _charts(report: Report) -> Iterator[str]:
    from inkpaw_training.report.chart import line_chart

    bands = [(band.confidence, band.accuracy) for band in scores.bands(report.marked)]
    least = min(bands[0][0], 0.9)
    ideal = [(least, least), (1.0, 1.0)]
    yield line_chart("Accuracy at each confidence", "confidence", {"this model": bands, "ideal": ideal})
    if report.histories:
        numbered = {name: list(enumerate(epochs, 1)) for name, epochs in report.histories.items()}
        losses = {name: [(n, epoch.loss) for n, epoch in own] for name, own in numbered.items()}
        accuracies = {name: [(n, epoch.accuracy) for n, epoch in own] for name, own in numbered.items()}
        yield "<h2>Learning</h2>"
        yield line_chart("Training loss", "epoch", losses, are_shares=False)
        yield line_chart("Validation accuracy", "epoch", accuracies)


def _matrix(marked: Sequence[Marked], classes: list[ClassScore]) -> Iterator[str]:
    """Columns go by number, so that long names do not widen it."""
    counts = Counter((each.example.label, each.prediction.best_guess) for each in marked)
    shown = sorted(each.label for each in classes[:MOST_CLASSES_IN_MATRIX])
    some = (
        f" These are the weakest {len(shown)} of {len(classes)} classes." if len(shown) < len(classes) else ""
    )
    is_numbered = any(len(label) > 2 for label in shown)
    heads = [str(number) if is_numbered else escape(label) for number, label in enumerate(shown, 1)]
    yield f"<h2>Confusion matrix</h2><p>A row is the true class, and a column is the best guess.{some}</p>"
    yield '<div class="matrix"><table><tr><td>' + "".join(f"<th>{head}" for head in heads)
    for head, truth in zip(heads, shown, strict=True):
        cells = (
            f'<td class="{"right" if guess == truth else "wrong"}">{count}' if count else "<td>"
            for guess, count in ((guess, counts[truth, guess]) for guess in shown)
        )
        yield f'<tr><th class="name">{f"{head}. " if is_numbered else ""}{escape(truth)}' + "".join(cells)
    yield "</table></div>"


def _folded_table(head: Sequence[str], rows: Sequence[Sequence[object]], noun: str) -> Iterator[str]:
    yield _table(head, rows[:FIRST_ROWS])
    if rest := rows[FIRST_ROWS:]:
        yield f"<details><summary>{len(rest)} more {noun}</summary>{_table(head, rest)}</details>"


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        name, *figures = (escape(str(cell)) for cell in cells)
        return f'<tr><{tag} class="name">{name}' + "".join(f"<{tag}>{figure}" for figure in figures)

    return "\n".join(["<table>", line("th", head), *(line("td", row) for row in rows), "</table>"])


def _pictures(marked: Sequence[Marked], verb: str) -> Iterator[str]:
    if len(marked) > MOST_PICTURES:
        yield f"<p>The first {MOST_PICTURES} of {len(marked)}. The CSV beside this report has them all.</p>"
    else:
        yield f"<p>{len(marked) or 'None'} in all.</p>"
    for example, prediction in marked[:MOST_PICTURES]:
        claim = f"{example.label}, {verb} {prediction.best_guess or 'a blank'} ({prediction.confidence:.1%})"
        caption = f"<figcaption>{escape(claim)}<br>{escape(example.name)}</figcaption>"
        source = example.read()
        if not isinstance(source, Refusal):
            pixels = decoded(source)
            size = [max(1, side * PICTURE_SIDE // max(pixels.shape[:2])) for side in pixels.shape[1::-1]]
            picture = data_url(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
            yield f'<figure><img src="{picture}" alt="">{caption}</figure>'

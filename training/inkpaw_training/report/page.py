"""The report of a training run: one HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

import cv2

from inkpaw.errors import Refusal
from inkpaw.files import replacing
from inkpaw.images.decode import decode
from inkpaw.models.explain import data_url
from inkpaw.models.model import Prediction
from inkpaw_training.data.sources import Example
from inkpaw_training.data.split import Split
from inkpaw_training.fit import Epoch
from inkpaw_training.report.chart import line_chart
from inkpaw_training.scores import best_guess, reliability

MOST_MISTAKES, MOST_CLASSES_IN_MATRIX = 24, 60
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
svg { max-width: 41rem; display: block }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #ddd }
figure { display: inline-block; width: 9rem; margin: .4rem; vertical-align: top }
figcaption { font-size: .8rem; overflow-wrap: anywhere }
</style>"""


def write_report(
    path: Path,
    title: str,
    summary: Sequence[str],
    histories: Mapping[str, Sequence[Epoch]],
    split: Split,
    predictions: Sequence[Prediction],
) -> None:
    examples = [sample.example for sample in split.validation]
    truths, guesses = [example.label for example in examples], [best_guess(p) for p in predictions]
    pairs, had, said = Counter(zip(truths, guesses, strict=True)), Counter(truths), Counter(guesses)
    per_class = [
        (
            label,
            had[label],
            f"{pairs[label, label] / had[label]:.1%}",
            f"{pairs[label, label] / (said[label] or 1):.1%}",
        )
        for label in split.labels
    ]
    shown = sorted(
        sorted(split.labels, key=lambda label: pairs[label, label] - had[label])[:MOST_CLASSES_IN_MATRIX]
    )
    wrong = [(p, e) for p, e in zip(predictions, examples, strict=True) if best_guess(p) != e.label]
    wrong.sort(key=lambda mistake: -mistake[0].confidence)
    bands = [(confidence, right) for _, confidence, right in reliability(truths, predictions)]
    ideal = [(bands[0][0], bands[0][0]), (1.0, 1.0)]

    def curves(field: int) -> dict[str, list[tuple[float, float]]]:
        return {
            Path(name).stem: [(n, e[field]) for n, e in enumerate(epochs, 1)]
            for name, epochs in histories.items()
        }

    parts = [
        f"{_HEAD}<title>{escape(title)}</title><h1>{escape(title)}</h1>",
        *(f"<p>{escape(line)}</p>" for line in summary),
        "<h2>Learning</h2>",
        line_chart("Training loss", "epoch", curves(0), percent=False),
        line_chart("Validation accuracy", "epoch", curves(1)),
        "<h2>Scores by class</h2>",
        _table(("class", "images", "recall", "precision"), per_class),
        "<h2>Confusion matrix</h2><p>A row is the true class, and a column is the answer.</p>",
        _table(("", *shown), ((truth, *(pairs[truth, guess] or "" for guess in shown)) for truth in shown)),
        "<h2>Calibration</h2>",
        line_chart("Accuracy at each confidence", "confidence", {"this model": bands, "ideal": ideal}),
        "<h2>Most confident mistakes</h2>",
        *([_figure(*mistake) for mistake in wrong[:MOST_MISTAKES]] or ["<p>There were none.</p>"]),
        f"<h2>Skipped files: {len(split.skipped)}</h2>",
        *(f"<p>{escape(note)}</p>" for note in split.skipped),
    ]
    with replacing(path) as file:
        file.write("\n".join(parts).encode(errors="replace"))


def _table(head: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells)

    return "\n".join(["<table>", line("th", head), *(line("td", row) for row in rows), "</table>"])


def _figure(prediction: Prediction, example: Example) -> str:
    source = example.read()
    if isinstance(source, Refusal):
        return ""
    pixels = decode(source) if isinstance(source, bytes) else source
    size = [max(1, side * 128 // max(pixels.shape[:2])) for side in pixels.shape[1::-1]]
    picture = data_url(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    mistake = f"{example.label}, taken for {best_guess(prediction)} ({prediction.confidence:.1%})"
    caption = f"{escape(mistake)}<br>{escape(example.name)}"
    return f'<figure><img src="{picture}" alt=""><figcaption>{caption}</figcaption></figure>'

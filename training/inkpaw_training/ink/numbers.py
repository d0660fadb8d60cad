"""Teaching a model of digits to read whole numbers: right cuts are digits, and wrong ones are OTHER."""

import logging
import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.errors import InkpawError, Refusal
from inkpaw.images import cuts
from inkpaw.images.pages import pages
from inkpaw.models.networks import LEAST_SHARE
from inkpaw.reading import reader, search
from inkpaw_training.data import sources
from inkpaw_training.data.examples import OTHER, Example
from inkpaw_training.data.samples import Loader, Sample
from inkpaw_training.data.split import Split
from inkpaw_training.features.extractors import Extractor
from inkpaw_training.fit import Settings
from inkpaw_training.ink.miscuts import Cutout, labelled_runs, miscuts
from inkpaw_training.ink.network import fitted

MISCUTS_PER_DIGIT, MOST_MISCUTS = 0.4, 36_000
ROUNDS = 2  # of fitting a rough network and aligning by it. The second finds what the first could not
ROUGH_EPOCHS = 0.1  # of the real training's
WRONG_EACH = 12  # runs kept from one labelled number
UNLIKELIEST = 1e-3  # for each digit. An alignment below it has lost a digit, or the label is wrong
ALIGNED_SHARE, MOST_REPEATS = 0.5, 8  # aligned digits are repeated up to this share of the other samples

log = logging.getLogger(__name__)


def with_cuts(
    split: Split, numbers: list[Example], extractor: Extractor, loader: Loader, settings: Settings
) -> Split:
    """For a model of the ten digits: its split, with cuts of composed numbers and of the user's own."""
    if split.labels != list(string.digits):
        if numbers:
            raise InkpawError("--numbers needs an ink model of the classes 0 to 9. Add --data mnist.")
        return split
    composed = with_miscuts(split, settings.seed)
    if not numbers:
        return composed
    lines = list(_lines(numbers))
    rough = replace(settings, epochs=max(2, round(ROUGH_EPOCHS * settings.epochs)))
    split = composed
    for _ in range(ROUNDS):
        network, _ = fitted(extractor, loader, split, rough)
        aligned = [
            _aligned(slivers, text, partial(_shares, network, extractor, loader)) for slivers, text in lines
        ]
        log.info("Aligned %d of %d lines with their labels", sum(map(bool, aligned)), len(lines))
        right = [cutout for found in aligned for cutout in found if cutout.label != OTHER]
        wrong = [cutout for found in aligned for cutout in found if cutout.label == OTHER]
        repeats = int(np.clip(ALIGNED_SHARE * len(composed.train) / max(1, len(right)), 1, MOST_REPEATS))
        split = _extended(composed, right * repeats + wrong * (1 + repeats // 4))
    if not right:
        raise InkpawError(
            "No image of --numbers shows the number that it is labelled with. Check the labels."
        )
    return split


def with_miscuts(split: Split, seed: int) -> Split:
    digits = [Cutout(sample.example.label, sample.data) for sample in split.labelled]
    count = min(MOST_MISCUTS, round(MISCUTS_PER_DIGIT * len(digits)))
    return _extended(split, miscuts(digits, count, seed))


def _extended(split: Split, cutouts: list[Cutout]) -> Split:
    added = [Sample(Example("a cut", label, pixels), pixels, "", pixels, b"") for label, pixels in cutouts]
    return replace(split, train=split.train + added)


def _lines(numbers: list[Example]) -> Iterator[tuple[cuts.Slivers, str]]:
    """Each line of writing, cut up, with the digits that it shows."""
    skipped = []
    for example in numbers:
        source = example.read()
        try:
            if isinstance(source, Refusal):
                raise source
            strips = [strip for page in pages(bytes(source)) for strip in reader.strips(page)]
        except (Refusal, reader.TooBusy) as error:
            skipped.append(f"{example.name}: {error}")
            continue
        texts = [re.sub(r"\D", "", line) for line in example.label.splitlines()]
        by_width = sorted(range(len(strips)), key=lambda row: -strips[row].origin.width)
        written = sorted(by_width[: len(texts)])  # the rest are dirt
        for row, text in zip(written, texts, strict=False):
            yield cuts.Slivers(strips[row].ink.ink, cut=True), text
    sources.report_skipped(skipped)


def _shares(network: Any, extractor: Extractor, loader: Loader, marks: Sequence[Pixels]) -> Floats:
    probabilities = network.predict_proba(loader.ink_features(extractor, np.array(marks)))
    return np.asarray(probabilities[:, : len(string.digits)]).clip(LEAST_SHARE)


def _aligned(slivers: cuts.Slivers, text: str, judge: search.Judge) -> list[Cutout]:
    options = search.options(slivers, judge)
    path = search.aligned(options, string.digits, text)
    if path is None or path.score < UNLIKELIEST ** len(text):
        return []
    # (steps, slivers): how much of each step's ink each sliver holds
    shares = np.zeros((len(path.steps), len(slivers.all)))
    for row, step in zip(shares, path.steps, strict=True):
        row[step.run.start : step.run.stop] = [
            each.area for each in slivers.all[step.run.start : step.run.stop]
        ]
    labels = [step.label if step.is_digit else OTHER for step in path.steps]
    # The wrong cuts that the network likes best teach it most.
    tempting = [options.runs[row] for row in np.argsort(-options.probabilities.max(axis=1))]
    return list(labelled_runs(slivers, tempting, shares, labels, len(tempting), WRONG_EACH))

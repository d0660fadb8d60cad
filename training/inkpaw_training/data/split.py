"""Choosing the validation images, and finding what is wrong with a data set."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from inkpaw.arrays import Indices
from inkpaw.errors import InkpawError
from inkpaw_training.data import copies, sources
from inkpaw_training.data.examples import OTHER, Example
from inkpaw_training.data.samples import Loader, Sample

SHARE, MOST_PER_CLASS = 0.2, 300
MOST_REPEATS = 4


@dataclass(frozen=True)
class Split:
    labels: list[str]
    train: list[Sample]  # a small source's samples stand here several times. Some may be OTHER
    validation: list[Sample]
    strangers: list[Sample]  # held out like `validation`, and to be declined
    counts: dict[str, int]  # readable images with a label, by source
    faults: dict[str, list[str]]  # under headings that have a %d for their number

    @property
    def has_other(self) -> bool:
        return any(sample.example.label == OTHER for sample in self.train)

    @property
    def labelled(self) -> list[Sample]:
        """The training samples that have a label, once each."""
        return _once_each(sample for sample in self.train if sample.example.label != OTHER)

    @property
    def set_aside(self) -> list[Sample]:
        """The user's own validation images. No model is fitted on them."""
        return [sample for sample in self.validation if _is_set_aside(sample)]

    @property
    def everything(self) -> list[Sample]:
        """All but those set aside, once each."""
        samples = (*self.train, *self.validation, *self.strangers)
        return _once_each(sample for sample in samples if not _is_set_aside(sample))

    def targets(self, samples: list[Sample]) -> Indices:
        """OTHER comes after the labels."""
        number = {label: index for index, label in enumerate([*self.labels, OTHER])}
        return np.array([number[sample.example.label] for sample in samples], int)


def read_split(examples: Mapping[str, list[Example]], loader: Loader) -> Split:
    """`examples` are by source. Those of a test part are only checked for being copies."""
    everything = [example for listed in examples.values() for example in listed]
    labels = _labels(everything)
    origin = {id(example): name for name, listed in examples.items() for example in listed}
    loaded, skipped = loader.load(everything)
    # In an order that no file's name or place has a say in, so that every form of a set gives one model.
    loaded.sort(key=lambda sample: (sample.example.label, sample.digest))
    samples, faults = _sound(loaded, loader.kind == "photo")
    faults[sources.SKIPPED] = [f"{each.name}: {why}" for each, why in skipped if each.part != "test"]
    for heading, notes in faults.items():
        sources.report(heading, notes)

    def source(sample: Sample) -> str:
        return origin[id(sample.example)]

    # Scores should speak of real images, so drawn ones only train. So does a source with its own val/.
    spared = {sources.STYLES, *(source(sample) for sample in samples if _is_set_aside(sample))}
    if spared == {sources.STYLES} and all(source(sample) in spared for sample in samples):
        spared = set()
    is_held = _held_out(samples, [source(sample) not in spared for sample in samples])
    train = [sample for sample, out in zip(samples, is_held, strict=True) if not out]
    held = [sample for sample, out in zip(samples, is_held, strict=True) if out]
    for part in (train,) if any(map(_is_set_aside, held)) else (train, held):
        if missing := set(labels) - {sample.example.label for sample in part}:
            raise InkpawError(f"The class {min(missing)!r} needs at least two different readable images.")
    repeats = _repeats(Counter(map(source, samples)))
    return Split(
        labels,
        train=[sample for sample in train for _ in range(repeats[source(sample)])],
        validation=[sample for sample in held if sample.example.label != OTHER],
        strangers=[sample for sample in held if sample.example.label == OTHER],
        counts=dict(Counter(source(sample) for sample in samples if sample.example.label != OTHER)),
        faults={heading: notes for heading, notes in faults.items() if notes},
    )


def _labels(examples: list[Example]) -> list[str]:
    labels = sorted({each.label for each in examples if each.part in (None, "train")} - {OTHER})
    if len(labels) < 2:
        raise InkpawError(
            f"Training needs two classes or more, and the data has only {labels}. Add a subfolder."
        )
    if stray := next(
        (each for each in examples if each.part == "validation" and each.label not in labels), None
    ):
        raise InkpawError(f"{stray.name} is of the class {stray.label!r}, which has no training images.")
    return labels


def _sound(loaded: list[Sample], are_photos: bool) -> tuple[list[Sample], dict[str, list[str]]]:
    """The samples to train and validate on, and the faults among all."""
    train = [sample for sample in loaded if sample.example.part in (None, "train")]
    tests = [sample for sample in loaded if sample.example.part == "test"]
    set_aside = list(filter(_is_set_aside, loaded))

    def notes(samples: list[Sample], originals: dict[int, Sample]) -> list[str]:
        return [f"{samples[row].example.name} is {each.example.name}" for row, each in originals.items()]

    flattering = copies.originals(set_aside, train, are_photos)
    faults = {
        "%d images are filed under two classes": copies.under_two_classes(train + set_aside, are_photos),
        "Left out %d validation images that are copies of training images": notes(set_aside, flattering),
        "%d test images are copies of training images, and will flatter `evaluate`": notes(
            tests, copies.originals(tests, train, are_photos)
        ),
    }
    return train + [sample for row, sample in enumerate(set_aside) if row not in flattering], faults


def _held_out(samples: list[Sample], is_eligible: list[bool]) -> list[bool]:
    """Chosen by content and not by the seed, so that runs on much the same data hold out much the same."""
    by_label = defaultdict(list)
    for row in np.flatnonzero(is_eligible).tolist():
        by_label[samples[row].example.label].append(row)
    by_label |= {label: copies.distinct(samples, rows) for label, rows in by_label.items()}
    firsts = {label: _first_share(samples, rows) for label, rows in by_label.items()}
    groups = copies.copy_groups(samples, asked=(row for rows in firsts.values() for row in rows))
    chosen: set[int] = set()
    for label, rows in firsts.items():
        sizes = Counter(groups[by_label[label]].tolist())
        room = len(rows)
        for group in dict.fromkeys(groups[rows].tolist()):
            if room > 0:
                chosen.add(group)
                room -= sizes[group]
    return [group in chosen or _is_set_aside(sample) for group, sample in zip(groups, samples, strict=True)]


def _first_share(samples: list[Sample], rows: list[int]) -> list[int]:
    """Of one class's rows, which are in the order of their digests."""
    is_other = samples[rows[0]].example.label == OTHER
    rounded = math.floor if is_other else math.ceil  # a lone image to decline must be trained on
    return rows[: min(MOST_PER_CLASS, rounded(SHARE * len(rows)))]


def _repeats(counts: Counter[str]) -> dict[str, int]:
    """A small source is usually there for what the large one lacks, and should not drown."""
    largest = max(counts.values())
    repeats = {name: min(MOST_REPEATS, math.isqrt(largest // count)) for name, count in counts.items()}
    return repeats | {sources.STYLES: 1}


def _is_set_aside(sample: Sample) -> bool:
    return sample.example.part == "validation"


def _once_each(samples: Iterable[Sample]) -> list[Sample]:
    return list(dict.fromkeys(samples))

"""Choosing the validation images."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from inkpaw.errors import InkpawError
from inkpaw_training.data import sources
from inkpaw_training.data.samples import Loader, Sample

SHARE, MOST_PER_CLASS = 0.2, 300


@dataclass(frozen=True)
class Split:
    labels: list[str]
    train: list[Sample]  # a small source's samples stand here several times
    validation: list[Sample]
    counts: dict[str, int]  # readable images, by source
    skipped: list[str]

    def targets(self, samples: list[Sample]) -> np.ndarray:
        number = {label: index for index, label in enumerate(self.labels)}
        return np.array([number[sample.example.label] for sample in samples])


def read_split(examples: dict[str, list[sources.Example]], loader: Loader) -> Split:
    everything = [example for listed in examples.values() for example in listed]
    labels = sorted({example.label for example in everything})
    if len(labels) < 2:
        raise InkpawError(
            f"Training needs two classes or more, and the data has only {labels}. Add a subfolder."
        )
    samples, skipped = loader.load(everything)
    sources.report_skipped(notes := [f"{example.name}: {reason}" for example, reason in skipped])
    origin = {id(example): name for name, listed in examples.items() for example in listed}
    # Scores should speak of real images, so drawn ones only train.
    real = [sample for sample in samples if origin[id(sample.example)] != sources.STYLES]
    held = _held_out(samples, real or samples)
    train = [sample for sample, out in zip(samples, held, strict=True) if not out]
    validation = [sample for sample, out in zip(samples, held, strict=True) if out]
    for part in (train, validation):
        if missing := set(labels) - {sample.example.label for sample in part}:
            raise InkpawError(f"The class {min(missing)!r} needs at least two different readable images.")
    counts = Counter(origin[id(sample.example)] for sample in samples)
    # A small source is usually there for what the large one lacks, and should not drown.
    repeats = {
        name: 1 if name == sources.STYLES else min(4, math.isqrt(max(counts.values()) // count))
        for name, count in counts.items()
    }
    train = [sample for sample in train for _ in range(repeats[origin[id(sample.example)]])]
    return Split(labels, train, validation, dict(counts), notes)


def _held_out(samples: list[Sample], eligible: list[Sample]) -> list[bool]:
    """Chosen by content and not by the seed, so that no run validates on what an earlier one trained on."""
    by_label = defaultdict(set)
    for sample in eligible:
        by_label[sample.example.label].add(sample.digest)
    chosen = set()
    for digests in by_label.values():
        chosen.update(sorted(digests)[: min(MOST_PER_CLASS, math.ceil(SHARE * len(digests)))])
    held = np.array([sample.digest in chosen for sample in samples], bool)
    if held.any() and samples[0].data.dtype.names:
        _add_near_copies(np.array([sample.data["thumbnail"] for sample in samples], np.float32), held)
    return list(held)


def _add_near_copies(thumbnails: np.ndarray, held: np.ndarray) -> None:
    """A photo that was resized or saved again is still the same photo."""
    rows = thumbnails.reshape(len(held), -1)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    fresh = held.copy()
    while fresh.any():
        added = rows[fresh].T
        near = np.concatenate(
            [(rows[at : at + 1024] @ added).max(axis=1) for at in range(0, len(rows), 1024)]
        )
        fresh = (near > 0.998) & ~held
        held |= fresh

"""Which samples are copies of each other, and so must not be on two sides of a split."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from inkpaw.arrays import Indices
from inkpaw_training.data import likeness
from inkpaw_training.data.examples import OTHER, original_stem
from inkpaw_training.data.samples import Sample

Pair = tuple[int, int]

ROUNDS = 3  # of following copies of copies
# A group that takes more of its class is of things that look alike, such as discs, and not of copies.
LARGEST_GROUP = 0.5


def copy_groups(samples: Sequence[Sample], asked: Iterable[int] | None = None) -> Indices:
    """A number for each sample, which copies share. Only the turned copies of `asked` are sought."""
    wanted = set(range(len(samples)) if asked is None else asked)
    links = [*_sharing(samples, lambda each: each.digest), *_sharing(samples, _named_original)]
    for members in _rows_by(samples, lambda each: each.example.label):
        rows = distinct(samples, members)
        own = list(_turned_copies([samples[row] for row in rows], [row in wanted for row in rows]))
        if np.bincount(_groups(len(rows), own)).max() > LARGEST_GROUP * len(rows):
            own = list(likeness.same([samples[row].thumbnail for row in rows]))
        links += [(rows[one], rows[other]) for one, other in own]
    return _groups(len(samples), links)


def distinct(samples: Sequence[Sample], rows: list[int]) -> list[int]:
    """The first row of each picture."""
    return sorted({samples[row].digest: row for row in reversed(rows)}.values())


def under_two_classes(samples: Sequence[Sample], are_photos: bool) -> list[str]:
    """A line for each picture that is filed under two classes."""
    pairs = set(_sharing(samples, lambda each: each.digest))
    if are_photos:  # two people's 1s may be the same at this size, and two photos may not
        pairs |= set(likeness.same([sample.thumbnail for sample in samples]))
    examples = [(samples[one].example, samples[other].example) for one, other in sorted(pairs)]
    return [
        f"{one.name} ({one.label or 'other'}) is {other.name} ({other.label or 'other'})"
        for one, other in examples
        if one.label != other.label
    ]


def originals(asked: Sequence[Sample], among: Sequence[Sample], are_photos: bool) -> dict[int, Sample]:
    """For each of `asked` that is a copy of one of `among`, by its index, that one."""
    keys: list[Callable[[Sample], Hashable]] = [lambda each: each.digest, _named_original]
    found: dict[int, Sample] = {}
    for key in keys:
        known = {key(sample): sample for sample in among if key(sample)}
        found |= {row: known[key(sample)] for row, sample in enumerate(asked) if key(sample) in known}
    for label in {sample.example.label for sample in asked} if are_photos else ():
        rows = [row for row, sample in enumerate(asked) if sample.example.label == label]
        own = [sample for sample in among if sample.example.label == label]
        pairs = likeness.copies([asked[row].thumbnail for row in rows], [each.thumbnail for each in own])
        found |= {rows[row]: own[other] for row, other in pairs}
    return dict(sorted(found.items()))


def _named_original(sample: Sample) -> Hashable:
    """With the class, since each class may have a 1.jpg."""
    stem = original_stem(sample.example.name)
    return stem and sample.example.label != OTHER and (sample.example.label, stem)


def _turned_copies(samples: list[Sample], is_asked: list[bool]) -> Iterator[Pair]:
    thumbnails = [sample.thumbnail for sample in samples]
    rows, done = np.flatnonzero(is_asked).tolist(), set()
    for _ in range(ROUNDS):
        pairs = [
            (rows[row], other) for row, other in likeness.copies([thumbnails[r] for r in rows], thumbnails)
        ]
        yield from pairs
        done.update(rows)
        rows = sorted({other for _, other in pairs} - done)


def _rows_by(samples: Sequence[Sample], key: Callable[[Sample], Hashable]) -> Iterable[list[int]]:
    """Samples without a key are left out. OTHER's empty label is a key."""
    rows = defaultdict(list)
    for row, sample in enumerate(samples):
        if (value := key(sample)) not in (None, False):
            rows[value].append(row)
    return rows.values()


def _sharing(samples: Sequence[Sample], key: Callable[[Sample], Hashable]) -> Iterator[Pair]:
    for rows in _rows_by(samples, key):
        yield from pairwise(rows)


def _groups(count: int, links: list[Pair]) -> Indices:
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), bool), ends), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])

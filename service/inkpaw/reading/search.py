"""Choosing among the ways to cut a line into characters, by dynamic programming."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images.cuts import HEIGHT, Run, Sliver, Slivers
from inkpaw.reading import signs

# From redrawn marks to (marks, labels) probabilities. What a row lacks of 1 is the chance of no character.
type Judge = Callable[[Sequence[Pixels]], Floats]

JUNK_AMONG_RUNS = 10  # most runs are no character: its odds are this much higher than the network expects
RIVALS = 3  # different texts kept at each cut
# How much less likely a reading is for each of these, before the network has spoken.
CUT = 0.25  # a boundary through connected ink
JOIN = 0.3  # one character of pieces that stand side by side
SIGN_AS_DIGIT = 0.03  # what has the size and place of a sign is a digit, or part of one
STUB, UNEXPLAINED = 0.05, 1e-4  # ink left out: the tail of a stroke, or more than that
STUB_LENGTH = 0.3 * HEIGHT
INTERLEAVED = 3  # slivers of other pieces may come between two of one piece, up to about this many
FULL_HEIGHT = 0.6 * HEIGHT  # a lower digit is that much less likely


class Step(NamedTuple):
    """One way to account for a run of slivers."""

    run: Run
    label: str  # "" for ink that is left out
    probability: float  # that the label is right, given the run
    prior: float  # of the run itself
    is_digit: bool = False


class Path(NamedTuple):
    steps: tuple[Step, ...]
    score: float


class Options(NamedTuple):
    """Every run of a line, judged."""

    runs: list[Run]
    marks: list[Pixels]
    probabilities: Floats  # (runs, labels)
    priors: list[float]
    others: list[Step]  # signs, and leaving a sliver out


def options(slivers: Slivers, judge: Judge) -> Options:
    flourishes = signs.flourishes(slivers.piece_boxes)
    seen_as = [_as_sign(sliver, slivers, flourishes) for sliver in slivers.all]
    others = []
    for start, (sliver, sign) in enumerate(zip(slivers.all, seen_as, strict=True)):
        run = Run(start, start + 1, sliver.box)
        if sign:
            others.append(Step(run, sign.label, sign.confidence, 1))
        else:
            is_stub = sliver.area < STUB_LENGTH * slivers.pen
            others.append(Step(run, "", STUB if is_stub else UNEXPLAINED, 1))
    redrawn = {run: mark.pixels for run in slivers.runs() if (mark := slivers.redrawn(run))}
    priors = [_prior(run, slivers, seen_as, flourishes) for run in redrawn]
    marks = list(redrawn.values())
    return Options(list(redrawn), marks, judge(marks) if marks else np.zeros((0, 1)), priors, others)


def _as_sign(sliver: Sliver, slivers: Slivers, flourishes: set[int]) -> signs.Sign | None:
    piece = slivers.piece_boxes[sliver.piece]
    if sliver.piece in flourishes:
        return signs.FLOURISH if sliver.box.x == piece.x else signs.MORE_FLOURISH
    if piece != sliver.box:
        return None
    return signs.sign(sliver, signs.place(piece, list(slivers.piece_boxes.values())), slivers.pen)


def best_paths(found: Options, labels: Sequence[str]) -> list[Path]:
    """The likeliest first, each with another text."""
    digits = []
    for run, row, prior in zip(found.runs, found.probabilities.tolist(), found.priors, strict=True):
        highest = max(row)
        other = max(0.0, 1 - sum(row))
        prior /= 1 + (JUNK_AMONG_RUNS - 1) * other
        digits.append(Step(run, labels[row.index(highest)], highest, prior, True))
    starting = _by_start([*digits, *found.others])
    paths: dict[int, dict[str, Path]] = defaultdict(dict, {0: {"": Path((), 1.0)}})
    for start in range(len(found.others)):
        rivals = sorted(paths.pop(start).items(), key=lambda rival: -rival[1].score)[:RIVALS]
        for step in starting[start]:
            for text, path in rivals:
                _keep(paths[step.run.stop], text + step.label, path, step)
    return sorted(paths[len(found.others)].values(), key=lambda path: -path.score)


def aligned(found: Options, labels: Sequence[str], text: str) -> Path | None:
    """The likeliest path whose digits are those of `text`."""
    columns = {label: labels.index(label) for label in set(text)}
    steps = [
        Step(run, label, float(row[column]), prior, True)
        for run, row, prior in zip(found.runs, found.probabilities, found.priors, strict=True)
        for label, column in columns.items()
    ]
    starting = _by_start([*steps, *found.others])
    paths: dict[int, dict[str, Path]] = defaultdict(dict, {0: {"": Path((), 1.0)}})
    for start in range(len(found.others)):
        for done, path in paths.pop(start).items():
            for step in starting[start]:
                longer = done + step.label if step.is_digit else done
                if text.startswith(longer):
                    _keep(paths[step.run.stop], longer, path, step)
    return paths[len(found.others)].get(text)


def _by_start(steps: list[Step]) -> dict[int, list[Step]]:
    starting = defaultdict(list)
    for step in steps:
        starting[step.run.start].append(step)
    return starting


def _keep(paths: dict[str, Path], text: str, path: Path, step: Step) -> None:
    score = path.score * step.probability * step.prior
    if text not in paths or score > paths[text].score:
        paths[text] = Path((*path.steps, step), score)


def _prior(run: Run, slivers: Slivers, seen_as: list[signs.Sign | None], flourishes: set[int]) -> float:
    own = slivers.all[run.start : run.stop]
    prior = min(1.0, run.box.height / FULL_HEIGHT) ** 2
    has_sign = any(sign and sign.label for sign in seen_as[run.start : run.stop])
    has_flourish = any(sliver.piece in flourishes for sliver in own)
    starts_a_piece = own[0].box.x == slivers.piece_boxes[own[0].piece].x
    may_be_broken = starts_a_piece and own[0].piece not in flourishes  # a "flourish" may be this digit's top
    if has_sign or (has_flourish and not may_be_broken):
        prior *= SIGN_AS_DIGIT
    later = {sliver.piece for sliver in slivers.all[run.stop : run.stop + INTERLEAVED]}
    if any(sliver.piece in later for sliver in own):
        prior *= CUT
    reached = own[0].box
    for before, sliver in pairwise(own):
        if sliver.piece != before.piece and reached.gap_across(sliver.box) > 0:
            prior *= JOIN
        reached = reached.joined(sliver.box)
    return prior

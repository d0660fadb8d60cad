"""Whether a new version has earned the place of the current one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

AS_MUCH_DATA = 0.8  # of the current version's images
MORE_DATA = 1.1
# One-sided chances under a sign test. Little data needs strong evidence to replace much, and more data is
# turned down on a hint that it did harm.
SURELY_BETTER = 0.01
PROBABLY_WORSE = 0.15


class Record(NamedTuple):
    """How one version did. A declined image is not right."""

    right: Sequence[bool]  # for each validation image
    trained_on: int  # images; 0 if that is not known


class Verdict(NamedTuple):
    promote: bool
    why: str

    def noting(self, remark: str) -> Verdict:
        return Verdict(self.promote, f"{self.why}; {remark}")


def judge(new: Record, old: Record, old_version: str) -> Verdict:
    gains = sum(ours and not theirs for ours, theirs in zip(new.right, old.right, strict=True))
    losses = sum(theirs and not ours for ours, theirs in zip(new.right, old.right, strict=True))
    scores = (
        f"it scores {sum(new.right)} of {len(new.right)} where {old_version} scores {sum(old.right)} "
        "on the same validation images"
    )
    data = f"{new.trained_on:,} images against {old.trained_on:,}"
    if _chance(gains, losses) < SURELY_BETTER:
        return Verdict(True, f"{scores}, which is better by a paired test")
    if not (new.trained_on and old.trained_on):
        return Verdict(gains >= losses, scores)
    if new.trained_on < AS_MUCH_DATA * old.trained_on:
        if gains < losses:
            return Verdict(False, f"{scores}, and it had less data ({data})")
        return Verdict(False, f"{scores}, which is too little evidence for a model with less data ({data})")
    if gains >= losses:
        return Verdict(True, f"{scores}, and it had about as much data or more ({data})")
    if new.trained_on >= MORE_DATA * old.trained_on and _chance(losses, gains) > PROBABLY_WORSE:
        return Verdict(True, f"{scores}, which is within chance, and it had more data ({data})")
    return Verdict(False, f"{scores}, which is worse")


def _chance(wins: int, defeats: int) -> float:
    """Of so many wins or more, between two versions that are equally good."""
    games = wins + defeats
    return sum(math.comb(games, count) for count in range(wins, games + 1)) / (1 << games)

"""From the characters of a line to its numbers: where the spaces are, and which signs belong."""

import functools
import math
import re
from itertools import pairwise
from statistics import median

from inkpaw.images.boxes import Box
from inkpaw.reading.results import Character, Number

SIGNS = ".,-"
# Gaps, as shares of the characters' height. Some hands, and all boxed forms, space every digit widely.
NARROWEST_SPACE, SURE_SPACE = 0.85, 3.5
LONE_SPACE = 1.6  # where there is no other gap to compare with
MARGIN = 0.35  # over twice the usual gap
SHORT_DASH = 0.3  # a shorter one inside a number may be a point, written high
AFTER_POINT = 1.3  # hands leave more room there
# What is left of a number's confidence.
WITH_SHORT_DASH = 0.5
WITH_TWO_SIGNS = 0.25  # in a row. One of them is dirt, and either may be


def numbers(characters: list[Character], doubt: float, page: int, line: int) -> list[Number]:
    """`doubt` is the probability of the line's cuts, which its numbers share."""
    groups = [kept for group in _groups(characters) if (kept := _without_strays(group))]
    share = doubt ** (1 / max(1, len(groups)))
    found = []
    for group in groups:
        text = "".join(each.label for each in group)
        confidence = share * math.prod(each.confidence for each in group)
        box = functools.reduce(Box.joined, (each.box for each in group))
        if re.search(r"[.,-][.,-]", text.removeprefix("-")):
            confidence *= WITH_TWO_SIGNS
        if any(each.label == "-" and each.box.width < SHORT_DASH * box.height for each in group[1:]):
            confidence *= WITH_SHORT_DASH
        found.append(Number(text, confidence, box, page, line, group))
    return found


def _groups(characters: list[Character]) -> list[list[Character]]:
    heights = [each.box.height for each in characters if each.label not in SIGNS]
    if not heights:
        return []
    height = median(heights)
    gaps = [(after.box.left - before.box.right) / height for before, after in pairwise(characters)]
    groups = [[characters[0]]]
    for index, character in enumerate(characters[1:]):
        follows_point = characters[index].label in ".,"
        if gaps[index] > _space(gaps[:index] + gaps[index + 1 :]) * (AFTER_POINT if follows_point else 1):
            groups.append([])
        groups[-1].append(character)
    return groups


def _space(others: list[float]) -> float:
    """The narrowest gap that parts two numbers, given the line's other gaps."""
    if not others:
        return LONE_SPACE
    usual = sorted(others)[(len(others) - 1) // 2]
    return min(SURE_SPACE, max(NARROWEST_SPACE, 2 * usual + MARGIN))


def _without_strays(group: list[Character]) -> list[Character]:
    """A full stop or a dash after a number is no part of it."""
    while group and group[-1].label in SIGNS:
        group = group[:-1]
    return group

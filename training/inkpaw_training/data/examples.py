"""A labelled image, and the part of its data set that it belongs to."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from inkpaw.arrays import Pixels
from inkpaw.errors import InkpawError, Refusal
from inkpaw.files import read_image

type Part = Literal["train", "validation", "test"]

OTHER = ""  # the label of an image that the model must decline. No folder has this name

_ENDING = "(sets?|data|dataset|images|imgs|labels)?"
_PART_WORDS: dict[Part, re.Pattern[str]] = {
    "train": re.compile("(train|training|trainval|trn)" + _ENDING),
    "validation": re.compile("(val|valid|validate|validating|validation|dev)" + _ENDING),
    "test": re.compile("(test|testing|t10k|eval|evaluation|holdout)" + _ENDING),
}
_FILLERS = {"set", "data", "dataset", "split", "image", "images", "img", "imgs", "seg"}
_WORD = re.compile(r"t10k|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Roboflow's copies of `cat1.jpg` are called `cat1_jpg.rf.HASH.jpg`.
_ROBOFLOW_COPY = re.compile(r"(.+?)(_[a-z]{3,4})?\.rf\.\w+\.\w+", re.I)


class Unlabelled(InkpawError):
    """Images without labels. They are no fault in a competition's test part."""


class Example(NamedTuple):
    name: str
    label: str
    source: Path | bytes | Pixels
    part: Part | None = None  # None in a set that is not split

    def read(self) -> bytes | Pixels | Refusal:
        return read_image(self.source) if isinstance(self.source, Path) else self.source


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def part_named(name: str) -> Part | None:
    """As in `training_set`, `seg_test`, `test1`, `trainLabels.csv` or `PublicTest`."""
    for word in reversed(words(name)):
        for part, pattern in _PART_WORDS.items():
            if pattern.fullmatch(word):
                return part
    return None


def besides_part(name: str) -> frozenset[str]:
    """What else a part's name says: nothing for `train_images`, but a `test tube` may be a class."""
    return frozenset(word for word in words(name) if not part_named(word) and word not in _FILLERS)


def is_plain_part(name: str) -> bool:
    return bool(part_named(name)) and not besides_part(name)


def in_part(examples: list[Example], part: Part | None) -> list[Example]:
    """Those that do not know their part yet are given this one."""
    if part is None:
        return examples
    return [example if example.part else example._replace(part=part) for example in examples]


def original_stem(name: str) -> str | None:
    """For a file that is named as a copy of another, the other's name without its suffix."""
    match = _ROBOFLOW_COPY.fullmatch(name.rpartition("/")[2]) if ".rf." in name else None
    return match[1] if match else None

"""The names of classes: one spelling for each, and those that file names carry."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from inkpaw_training.data.examples import Example, original_stem, part_named

# cat.12, cat_12, cat-12, cat (12) and cat12; or a digit's 7_12
_NUMBERED = re.compile(r"(?P<word>.*[^\W\d_])[\s._-]*\(?\d+\)?|(?P<digit>\d)_.+")
# What cameras and programs call their files. Such a word tells the device, and not the subject.
_NO_CLASS = re.compile(
    r"_?(img|imgp|image|images|dsc[nf]?|pxl|p|pic|pict|picture|photo|mvimg|gopr|dji|scan|frame|file|capture"
    r"|download|untitled|screen ?shot|whatsapp)([\W\d_].*)?",
    re.I,
)
_FLOAT = re.compile(r"\d{1,9}[.,]0+|\d(\.\d+)?e\+0\d", re.I)  # 7, as a spreadsheet or NumPy writes it
LEAST_NAMED_ALIKE = 2  # a word that only one file has is its name, and not its class

log = logging.getLogger(__name__)


def cleaned(label: str) -> str:
    """macOS spells accents in two code points, and bytes that are not text cannot go into JSON."""
    text = unicodedata.normalize("NFC", label.strip() or label).encode(errors="backslashreplace").decode()
    return f"{float(text.replace(',', '.')):.15g}" if _FLOAT.fullmatch(text) else text


def from_file_names(files: Sequence[Path]) -> list[str] | None:
    """A label for each file, if every name is a class and a number."""
    labels = []
    for file in files:
        match = _NUMBERED.fullmatch(original_stem(file.name) or file.stem)
        label = match and (match["word"] or match["digit"])
        if not label or _NO_CLASS.fullmatch(label) or (part_named(label) and label.isalpha()):
            return None
        labels.append(label)
    counts = Counter(map(_same_class, labels))
    return labels if len(counts) > 1 and min(counts.values()) >= LEAST_NAMED_ALIKE else None


def spellings(labels: Iterable[str], preferred: Sequence[str] = ()) -> dict[str, str]:
    """From each label to its class's spelling: a `preferred` one, the lower-case one, or the usual one."""
    by_class = defaultdict(list)
    for label, _ in Counter(labels).most_common():
        by_class[_same_class(label)].append(label)
    known = {_same_class(label): label for label in preferred}
    chosen: dict[str, str] = {}
    for key, spelt in by_class.items():
        best = known.get(key) or cleaned(next((label for label in spelt if label.islower()), spelt[0]))
        if len({cleaned(label) for label in spelt}) > 1 and key not in known:
            log.info("%s are one class, %r.", " and ".join(map(repr, spelt)), best)
        chosen |= {label: label if label in preferred else best for label in spelt}
    return chosen


def respelt(examples: list[Example], spelling: dict[str, str]) -> list[Example]:
    return [
        example
        if spelling[example.label] == example.label
        else example._replace(label=spelling[example.label])
        for example in examples
    ]


def _same_class(label: str) -> str:
    """`Cat` is `cat`, but in a set of letters `A` is not `a`."""
    text = unicodedata.normalize("NFKC", cleaned(label))
    return text.casefold() if len(text) > 1 else text

"""Every form of `--numbers`: images of whole numbers, each with its text."""

import re
from contextlib import ExitStack
from pathlib import Path

from inkpaw.errors import InkpawError
from inkpaw_training.data import archives, sources, tree
from inkpaw_training.data.examples import Example, Part, part_named
from inkpaw_training.data.layouts import from_table

LINE_BREAK = "|"  # in a label
_TEXT = re.compile(r"[\d.,\-\s]*\d[\d.,\-\s]*")


def numbers(data: str, part: Part, stack: ExitStack) -> list[Example]:
    path = Path(data).expanduser()
    if not path.exists():
        raise InkpawError(f"{data} does not exist. --numbers is a folder or archive of images, or a table.")
    if path.suffix.lower() in tree.TABLE_SUFFIXES:
        return _from_table(path)
    folder = tree.scanned(path if path.is_dir() else archives.unpacked(path, stack), data, stack)
    parts = {part_named(each.name): each for each in folder.folders}
    if {"train", "test"} <= parts.keys():
        folder = parts[part]
    found = [example for each in folder.walk() for table in each.tables for example in _from_table(table)]
    found = found or [
        _example(file, file.stem.partition("_")[0], "its name up to the first _")
        for file in folder.all_images
    ]
    if not found:
        raise InkpawError(f"{data} has no images of numbers.")
    return found


def _from_table(table: Path) -> list[Example]:
    listed = from_table(sources.table_at(table), {})
    return [_example(Path(each.name), each.label, f"its label in {table}") for each in listed]


def _example(file: Path, label: str, origin: str) -> Example:
    text = "\n".join(" ".join(line.split()) for line in label.replace(LINE_BREAK, "\n").splitlines())
    if not _TEXT.fullmatch(text):
        raise InkpawError(
            f"{file}: {origin}, {label!r}, is no number. Name files as in 2048_7.jpg, or add a table."
        )
    return Example(str(file), text, file)

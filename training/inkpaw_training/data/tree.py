"""A data set's folders, listed once, with their files sorted by kind."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from inkpaw.files import is_no_image, visible
from inkpaw_training.data import archives
from inkpaw_training.data.examples import part_named

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
_IDX_IMAGES = re.compile(r"images[-.]idx3")
_DUMMY_LABELS = re.compile("submission", re.I)  # a competition's example of an answer


@dataclass
class Folder:
    name: str
    shown: str  # as the user would name it, which inside an archive is not its path
    path: Path
    images: list[Path] = field(default_factory=list)  # all that may be one
    tables: list[Path] = field(default_factory=list)
    packs: list[Path] = field(default_factory=list)  # IDX and parquet files
    others: list[Path] = field(default_factory=list)
    folders: list[Folder] = field(default_factory=list)

    def walk(self) -> Iterator[Folder]:
        yield self
        for folder in self.folders:
            yield from folder.walk()

    @cached_property
    def all_images(self) -> dict[Path, str]:
        """Here and below, each with the name to show for it."""
        return {image: f"{each.shown}/{image.name}" for each in self.walk() for image in each.images}

    @property
    def has_data(self) -> bool:
        return any(each.images or each.packs or each.tables for each in self.walk())

    @property
    def is_empty(self) -> bool:
        return not self.has_data and not any(each.others for each in self.walk())

    @property
    def image_folders(self) -> list[Folder]:
        return [folder for folder in self.folders if folder.all_images]


def scanned(path: Path, shown: str, stack: ExitStack) -> Folder:
    """Archives that hold a part, as Kaggle's `train.zip` does, are unpacked for as long as `stack` lasts."""
    seen = set()

    def scan(path: Path, name: str, shown: str) -> Folder:
        folder = Folder(name, shown, path)
        seen.add(path.resolve())
        for entry in visible(path):
            inner = path / entry.name
            if not entry.is_dir():
                _files_like(inner, folder).append(inner)
            elif inner.resolve() not in seen:  # links may lead in a circle
                folder.folders.append(scan(inner, entry.name, f"{shown}/{entry.name}"))
        for file in [] if folder.image_folders or folder.packs else folder.others:
            if part_named(file.name) and archives.is_archive(file):
                folder.folders.append(scan(archives.unpacked(file, stack), file.stem, f"{shown}/{file.name}"))
        return folder

    return scan(path, path.name, shown.rstrip("/"))


def is_pack(file: Path) -> bool:
    return file.suffix.lower() == ".parquet" or bool(_IDX_IMAGES.search(file.name))


def _files_like(file: Path, folder: Folder) -> list[Path]:
    if not is_no_image(file):
        return folder.images
    if file.suffix.lower() in TABLE_SUFFIXES and not _DUMMY_LABELS.search(file.name):
        return folder.tables
    return folder.packs if is_pack(file) else folder.others

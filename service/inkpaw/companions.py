"""The files that belong with a photo: its sidecars, and a Live Photo's video."""

import functools
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from inkpaw.files import visible

SUFFIXES = {".xmp", ".aae", ".json", ".mov", ".mp4", ".pp3", ".dop", ".thm", ".wav"}
FOLDERS_KEPT = 32  # listings. A walk comes back to a folder after each of its subfolders

_ORIGINAL_EDITS = re.compile(r"^(img_)o(?=\d)")  # an iPhone's IMG_O0001.AAE goes with IMG_0001
_TAKEOUT_TWIN = re.compile(r"([^.]+)(\..+)(\(\d+\))(\.json)", re.I)  # a.jpg(1).json goes with a(1).jpg


class Companion(NamedTuple):
    file: Path
    name: str  # as if it began with the photo's stem

    def beside(self, photo: Path, stem: str) -> str:
        """Its name once the photo's stem is `stem`."""
        if stem == photo.stem:
            return self.file.name
        is_original_edits = self.name.lower() != self.file.name.lower() and self.file.suffix.lower() == ".aae"
        return stem + ("-original" if is_original_edits else "") + self.name[len(photo.stem) :]


class Companions:
    """For one run, since it remembers what folders held."""

    def __init__(self) -> None:
        self._listing = functools.lru_cache(FOLDERS_KEPT)(_by_owner)

    def of(self, photo: Path) -> list[Companion]:
        """As in IMG_1.MOV, IMG_1.HEIC.xmp or IMG_1.HEIC.supplemental-metadata.json."""
        by_owner = self._listing(photo.parent)
        owners = dict.fromkeys((photo.stem.lower(), photo.name.lower()))
        return [companion for owner in owners for companion in by_owner.get(owner, ())]


def _by_owner(folder: Path) -> dict[str, list[Companion]]:
    """By the stem or the whole name, in lower case, of the photo that each would belong to."""
    found = defaultdict(list)
    for entry in visible(folder):
        file = folder / entry.name
        if file.suffix.lower() in SUFFIXES and entry.is_file():
            name = _TAKEOUT_TWIN.sub(r"\1\3\2\4", entry.name)
            if file.suffix.lower() == ".aae":
                name = _ORIGINAL_EDITS.sub(r"\1", name.lower()).removesuffix(".aae") + file.suffix
            owner = name.lower().rpartition(".")[0]
            start, _, last = owner.rpartition(".")
            is_takeout = start and "supplemental-metadata".startswith(last)  # long names are cut
            found[start if is_takeout else owner].append(Companion(file, name))
    return found

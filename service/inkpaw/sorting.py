"""Copying images into a folder for each label. Nothing is overwritten, and only whole copies show."""

import filecmp
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from inkpaw.companions import Companions
from inkpaw.files import DRAFTS, drafting

DECLINED = "_declined"
ABANDONED_SECONDS = 60  # a draft that nobody has written to for so long was left by a killed run
LONGEST_STEM_BYTES = 200  # leaves room for a checksum and a sidecar's suffixes within the usual limit of 255


class Sorter:
    def __init__(self, target: Path) -> None:
        self.target = target
        self._companions = Companions()
        for draft in target.glob(f"*/{DRAFTS}"):
            with suppress(OSError):
                if time.time() - draft.stat().st_ctime > ABANDONED_SECONDS:
                    draft.unlink()

    def copy(self, file: Path, label: str | None) -> None:
        """With its companions: under their own names if free, or else under one made from its content."""
        folder = self.target / folder_name(label)
        companions = self._companions.of(file)
        for stem in _stems(file):
            copies = {file: folder / f"{stem}{file.suffix}"}
            copies |= {each.file: folder / each.beside(file, stem) for each in companions}
            # First asked of all, so that no photo is left beside another photo's video.
            missing = {source: copy for source, copy in copies.items() if not _is_copy(source, copy)}
            if not any(map(os.path.lexists, missing.values())) and all(
                map(_place, missing, missing.values(), strict=True)
            ):
                return


def folder_name(label: str | None) -> str:
    """A label is the user's text: it must not climb out of the folder, or pass for the declined."""
    if label is None:
        return DECLINED
    return re.sub(r'^[._]|[\0-\x1f/\\:*?"<>|%]', lambda match: f"%{ord(match[0]):02X}", label)


def _stems(file: Path) -> Iterator[str]:
    yield file.stem
    stem = os.fsdecode(os.fsencode(file.stem)[:LONGEST_STEM_BYTES])
    checksum = hashlib.sha256(file.read_bytes()).hexdigest()[:8]
    yield f"{stem}-{checksum}"
    for number in count(1):
        yield f"{stem}-{checksum}-{number}"


def _is_copy(file: Path, copy: Path) -> bool:
    return copy.is_file() and filecmp.cmp(file, copy, shallow=False)


def _place(file: Path, copy: Path) -> bool:
    """False if another run has just given the name to another file."""
    with drafting(copy) as draft:
        shutil.copyfile(file, draft)
        times = file.stat()
        os.utime(draft, ns=(times.st_atime_ns, times.st_mtime_ns))
        try:
            os.link(draft, copy)  # unlike a rename, it fails if another run has taken the name
        except OSError:
            if os.path.lexists(copy):
                return _is_copy(file, copy)
            draft.rename(copy)  # FAT, and many network shares, have no hard links
    return True

"""Finding and reading image files, and writing files that appear whole or not at all."""

import errno
import os
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedRandom
from pathlib import Path

from inkpaw.errors import Refusal
from inkpaw.images import diagnose
from inkpaw.limits import FILE_BYTES

DRAFTS = ".inkpaw-*.part"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# What operating systems and network drives leave behind, in lower case.
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "@__thumb", "system volume information"}
_LITTER |= {"$recycle.bin", "recycler", "#recycle", "@recycle", "#snapshot", "@recently-snapshot"}


@contextmanager
def replacing(path: Path) -> Iterator[BufferedRandom]:
    """Write to a hidden neighbour, which takes the place of `path` once it is safely on disk."""
    with drafting(path) as draft:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync(path.parent)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`. Whatever is still under that name afterwards is deleted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(DRAFTS.replace("*", uuid.uuid4().hex))
    try:
        yield draft
    except OSError as error:
        if error.errno in _NO_ROOM:  # a failed write does not say which file it was to
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def sync(folder: Path) -> None:
    """Make a rename inside `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def visible(folder: Path) -> list[os.DirEntry[str]]:
    """In a fixed order, without what operating systems leave behind."""
    with os.scandir(folder) as entries:
        shown = (entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in _LITTER)
        return sorted(shown, key=lambda entry: entry.name)


def visible_files(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """Every file below `folder`, and any folder that cannot be listed, so that it is reported like a file."""
    seen = set()

    def walk(parent: Path) -> Iterator[Path]:
        if (real := parent.resolve()) in seen:  # links may lead in a circle
            return
        seen.add(real)
        try:
            entries = visible(parent)
        except OSError:
            yield parent
            return
        for entry in entries:
            path = parent / entry.name
            if not entry.is_dir():
                yield path
            elif not skip(path):
                yield from walk(path)

    return walk(folder)


def is_no_image(path: Path) -> bool:
    """Whether neither its name nor its first bytes are an image's. One that cannot be read may be either."""
    if path.suffix.lower() in diagnose.SUFFIXES or not path.is_file():
        return False
    try:
        with path.open("rb", buffering=0) as file:
            return not diagnose.starts_as_image(file.read(diagnose.SIGNATURE_BYTES))
    except OSError:
        return False


def read_image(path: Path) -> bytes | Refusal:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would block for ever
            return Refusal(
                "unreadable_file", "This is not a plain file, or is a folder that cannot be listed."
            )
        if status.st_size > FILE_BYTES and is_no_image(path) and path.suffix.lower() != ".pdf":
            return diagnose.not_an_image()
        if status.st_size > FILE_BYTES:
            return Refusal("body_too_large", f"The file is over {FILE_BYTES >> 20} MiB. Use a smaller copy.")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError as error:
        return Refusal("unreadable_file", f"The file cannot be read: {error.strerror}.")

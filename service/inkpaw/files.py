"""Files that appear whole or not at all."""

import hashlib
import http.client
import logging
import os
import shutil
import stat
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRandom
from pathlib import Path

from inkpaw.errors import InkpawError, Refusal
from inkpaw.limits import FILE_BYTES

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}

log = logging.getLogger(__name__)


@contextmanager
def replacing(path: Path) -> Iterator[BufferedRandom]:
    """Write to a hidden neighbour, which takes the place of `path` once it is safely on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync(path.parent)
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


def visible_files(folder: Path, skip: Path | None = None) -> Iterator[Path]:
    """Every file below `folder`, and any folder that cannot be listed, so that it is reported like a file."""
    seen = {skip.resolve()} if skip else set()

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
            yield from walk(parent / entry.name) if entry.is_dir() else [parent / entry.name]

    return walk(folder)


def read_image(path: Path) -> bytes | Refusal:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would block for ever
            return Refusal(
                "unreadable_file", "This is not a plain file, or is a folder that cannot be listed."
            )
        if status.st_size > FILE_BYTES:
            return Refusal("body_too_large", f"The file is over {FILE_BYTES >> 20} MiB. Use a smaller copy.")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError as error:
        return Refusal("unreadable_file", f"The file cannot be read: {error.strerror}.")


def download(url: str, path: Path, algorithm: str, digest: str) -> Path:
    """Fetch `url` to `path` unless it is there already."""
    if path.exists():
        return path
    log.info("Downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=15) as response, replacing(path) as file:
            shutil.copyfileobj(response, file)
            file.seek(0)
            if hashlib.file_digest(file, algorithm).hexdigest() != digest:
                raise OSError(f"its {algorithm} checksum is not {digest}")
    except (OSError, http.client.HTTPException) as error:
        raise InkpawError(f"Could not download {url}: {error}. Try again, or put it at {path}.") from error
    return path

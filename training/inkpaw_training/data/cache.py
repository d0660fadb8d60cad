"""What was computed from a photo, kept on disk by its content. It only saves time, so no failure matters."""

import hashlib
import logging
import os
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.machine import cache_dir

MOST_BYTES = 1 << 30
_PRIVATE = 0o700  # thumbnails and features tell what the photos show

log = logging.getLogger(__name__)


def place(key: str, source: bytes | Pixels) -> Path:
    content = source if isinstance(source, bytes) else source.tobytes()
    return _root() / key / hashlib.sha256(content).hexdigest()


def keep(path: Path, row: Floats) -> None:
    content = row.astype(np.float32).tobytes()
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _root().chmod(_PRIVATE)
        path.write_bytes(zlib.crc32(content).to_bytes(4) + content)
    except OSError as error:
        log.debug("Not keeping features: %s", error)


def recall(path: Path, width: int) -> Floats | None:
    """None unless the file is there and whole."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    is_whole = len(stored) == 4 + 4 * width and zlib.crc32(stored[4:]).to_bytes(4) == stored[:4]
    return np.frombuffer(stored, np.float32, offset=4) if is_whole else None


def prune() -> None:
    """Delete what was used longest ago, down to MOST_BYTES."""
    with suppress(OSError):
        files = [(entry.stat(), entry.path) for folder in _root().iterdir() for entry in os.scandir(folder)]
        total = 0
        for status, path in sorted(files, key=lambda file: -max(file[0].st_atime, file[0].st_mtime)):
            total += status.st_blocks * 512
            if total > MOST_BYTES:
                Path(path).unlink()


def _root() -> Path:
    return cache_dir() / "features"

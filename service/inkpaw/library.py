"""Classifying a library of image files, from Python or from `inkpaw predict`."""

import filecmp
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from inkpaw.errors import Refusal
from inkpaw.files import read_image, visible_files
from inkpaw.machine import cache_dir
from inkpaw.models.bulk import Bulk
from inkpaw.models.model import Prediction
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store

DECLINED = "_declined"


class Result(NamedTuple):
    """One file's answer. Exactly one of `prediction` and `error` is set."""

    file: Path
    prediction: Prediction | None
    error: Refusal | None

    @property
    def label(self) -> str | None:
        """None if the image was declined or could not be read."""
        return self.prediction.label if self.prediction else None


def classify(
    *paths: str | os.PathLike[str],
    model: str | None = None,
    sort_into: str | os.PathLike[str] | None = None,
    models: str | os.PathLike[str] = "models",
    backbone_dir: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Classify files, and everything inside folders, on all cores. Results come in order as they are ready.

    Without `model`, ink goes to digits and photos go to pets. `sort_into` copies each image into a folder
    named after its label. `scheduler` is the address of a Dask cluster to work on. A file that fails gives
    a Result with an `error`; a model that is unknown or will not load raises InkpawError.
    """
    target = Path(sort_into) if sort_into else None
    runtime = Runtime(backbone_dir=Path(backbone_dir or cache_dir() / "backbones").absolute())
    bulk = Bulk.current(Store(Path(models)), runtime, model, scheduler)
    files = (
        file
        for path in map(Path, paths)
        for file in (visible_files(path, target) if path.is_dir() else [path])
    )
    for file, outcome in bulk.predict((file, read_image(file)) for file in files):
        if target and isinstance(outcome, Prediction):
            try:
                _copy(file, target / folder_name(outcome.label))
            except OSError as error:
                outcome = Refusal(
                    "copy_failed", f"The file could not be copied into {target}: {error.strerror}."
                )
        yield Result(file, None, outcome) if isinstance(outcome, Refusal) else Result(file, outcome, None)


def folder_name(label: str | None) -> str:
    """A label is the user's text: it must not climb out of the folder, or pass for the declined."""
    if label is None:
        return DECLINED
    return re.sub(r'^[._]|[\0-\x1f/\\:*?"<>|%]', lambda match: f"%{ord(match[0]):02X}", label)


def _copy(file: Path, folder: Path) -> None:
    """Under its own name if that is free, and otherwise under one made from its content."""

    def names() -> Iterator[str]:
        yield file.name
        stem = (
            f"{os.fsdecode(os.fsencode(file.stem)[:200])}-{hashlib.sha256(file.read_bytes()).hexdigest()[:8]}"
        )
        yield from (f"{stem}{f'-{number}' if number else ''}{file.suffix}" for number in count())

    folder.mkdir(parents=True, exist_ok=True)
    for name in names():
        copy = folder / name
        try:
            # "x" claims the name or fails, so nothing is overwritten, even by another run.
            with file.open("rb") as source, copy.open("xb") as destination:
                try:
                    shutil.copyfileobj(source, destination)
                    destination.flush()
                except BaseException:
                    copy.unlink()
                    raise
            times = file.stat()
            return os.utime(copy, ns=(times.st_atime_ns, times.st_mtime_ns))
        except FileExistsError:
            if copy.is_file() and filecmp.cmp(file, copy, shallow=False):
                return None

"""Loading versions for a server, which must never wait for the hub or retry a failure in a tight loop."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from inkpaw.errors import InkpawError
from inkpaw.models.backbones import CURE, Backbone
from inkpaw.models.manifest import Manifest, VersionKey
from inkpaw.models.model import Model
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store

RETRY_SECONDS = 30  # for a failure whose files have not changed: the hub or the memory may be back


class AwaitingBackbone(InkpawError):
    """The version itself may be sound."""


class FileStamp(NamedTuple):
    name: str
    size: int
    modified: int


class Failure(NamedTuple):
    files: list[FileStamp]
    retry_at: float
    error: InkpawError


@dataclass
class Download:
    thread: threading.Thread
    error: str | None = None
    retry_at: float = float("inf")


class Loader:
    def __init__(self, store: Store, runtime: Runtime) -> None:
        self._store = store
        self._runtime = runtime
        self._in_use: WeakValueDictionary[VersionKey, Model] = WeakValueDictionary()
        self._failures: dict[VersionKey, Failure] = {}
        self._downloads: dict[Backbone, Download] = {}

    def load(self, name: str, version: str) -> Model:
        """What is in the version's folder now. It is loaded only if that is not in memory already."""
        folder = self._store.folder(name, version)
        key = VersionKey.of(folder)
        if model := self._in_use.get(key):
            return model
        self._require_backbones(Manifest.read(folder).backbones)
        files = _stamps(folder)
        failure = self._failures.get(key)
        if failure and failure.files == files and time.monotonic() < failure.retry_at:
            raise failure.error.with_traceback(None)
        try:
            model = Model.load(folder, self._runtime)
        except InkpawError as error:
            self._failures[key] = Failure(files, time.monotonic() + RETRY_SECONDS, error)
            raise
        self._in_use[model.key] = model
        return model

    def wait_for_downloads(self, seconds: float | None) -> None:
        start = time.monotonic()
        for download in self._downloads.values():
            download.thread.join(None if seconds is None else max(0, start + seconds - time.monotonic()))

    def _require_backbones(self, backbones: list[Backbone]) -> None:
        missing = [each for each in backbones if not each.path(self._runtime.backbone_dir).exists()]
        errors = [self._download(backbone).error for backbone in missing]
        if missing:
            pending = f"Its backbone is still being downloaded. If that never ends: {CURE}"
            raise AwaitingBackbone(next(filter(None, errors), pending))

    def _download(self, backbone: Backbone) -> Download:
        earlier = self._downloads.get(backbone)
        if earlier and time.monotonic() < earlier.retry_at:
            return earlier

        def fetch() -> None:
            try:
                backbone.fetch(self._runtime.backbone_dir)
            except InkpawError as error:
                download.error = str(error)
            download.retry_at = time.monotonic() + RETRY_SECONDS

        # A daemon, so that a hub which hangs cannot hold up the exit.
        download = Download(threading.Thread(target=fetch, daemon=True), earlier.error if earlier else None)
        self._downloads[backbone] = download
        download.thread.start()
        return download


def _stamps(folder: Path) -> list[FileStamp]:
    statuses = {path.name: path.stat() for path in sorted(folder.iterdir())}
    return [FileStamp(name, status.st_size, status.st_mtime_ns) for name, status in statuses.items()]

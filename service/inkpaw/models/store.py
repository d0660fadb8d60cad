"""Where model versions live, and which one is current.

MODELS/NAME/1, 2, ...      versions that were trained here; they never change
MODELS/NAME/current.json   the pointer; without it, the shipped version is current
"""

import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field

from inkpaw.errors import InkpawError, Refusal
from inkpaw.files import replacing, sync
from inkpaw.models.manifest import Manifest

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the shipped versions inside the package. A checkout has them in models/.
SHIPPED_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1] / "models"
SHIPPED = "shipped"  # in a pointer: whichever version this release ships, so that an upgrade breaks nothing
_NAME = re.compile(r"\w(?:[\w .-]{0,62}\w)?")


class Candidate(BaseModel, frozen=True):
    """A version on trial. It answers `share` of the requests, or with no share shadows them all."""

    version: str
    share: float = Field(0, ge=0, le=1)


class Pointer(BaseModel):
    history: list[str] = []  # the current version comes last
    candidate: Candidate | None = None


@dataclass(frozen=True)
class Store:
    root: Path

    def names(self) -> list[str]:
        found = {path.name for root in (self.root, SHIPPED_ROOT) for path in root.glob("*/")}
        return sorted(name for name in found if _NAME.fullmatch(name) and self.versions(name))

    def versions(self, name: str) -> list[str]:
        """Oldest first, starting with the shipped one."""
        if not _NAME.fullmatch(name):
            raise InkpawError(f"{name!r} cannot name a model. Use up to 64 letters, digits, '-' and '_'.")
        local = [path.name for path in (self.root / name).glob("*/") if re.fullmatch("[0-9]+", path.name)]
        return [*self._shipped(name), *sorted(local, key=int)]

    def folder(self, name: str, version: str) -> Path:
        self.require(name)
        if version not in (known := self.versions(name)):
            raise Refusal(
                "unknown_version", f"{name} has no version {version!r}. It has: {', '.join(known)}."
            )
        return (SHIPPED_ROOT if version.startswith(SHIPPED) else self.root) / name / version

    def require(self, name: str) -> None:
        if name not in (known := self.names()):
            raise unknown_model(name, known)

    def require_writable(self, name: str) -> None:
        self.versions(name)
        nearest = next(path for path in (self.root / name, *(self.root / name).parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InkpawError(
                f"{nearest} is not a folder that can be written to. Name another with --models."
            )

    def pointer(self, name: str) -> Pointer:
        path = self.root / name / "current.json"
        try:
            return Pointer.model_validate_json(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            # A version folder that was copied here without its pointer is still meant to be served.
            return Pointer(history=[SHIPPED] if self._shipped(name) else self.versions(name)[-1:])
        except (OSError, ValueError) as error:
            raise InkpawError(
                f"{path} cannot be read. Delete it, then run `inkpaw models promote`."
            ) from error

    def current(self, name: str) -> str | None:
        history = self.pointer(name).history
        return self.resolve(name, history[-1]) if history else None

    def resolve(self, name: str, version: str) -> str:
        return next(iter(self._shipped(name)), version) if version == SHIPPED else version

    def pull(self, name: str, backbone_dir: Path) -> list[Path]:
        """Fetch the backbones of the current version."""
        stages = Manifest.read(self.folder(name, self.current(name) or "")).stages
        return [stage.backbone.fetch(backbone_dir) for stage in stages if stage.backbone]

    @contextmanager
    def changing(self, name: str) -> Iterator[Pointer]:
        """The pointer, to edit. Other processes wait their turn, and readers see it before or after."""
        self.require_writable(name)
        (self.root / name).mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / name / ".lock"):
            pointer = self.pointer(name)
            self._write(name, pointer)  # from here on, a new folder is not current until the pointer says so
            yield pointer
            self._write(name, pointer)

    def add(self, name: str, files: Mapping[str, bytes]) -> str:
        """Store a new version, whole or not at all. Call it inside `changing`."""
        for abandoned in (self.root / name).glob(".draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = self.root / name / f".draft-{uuid.uuid4().hex}"
        version = str(max((int(known) for known in self.versions(name) if known.isdigit()), default=0) + 1)
        try:
            for file_name, content in files.items():
                with replacing(draft / file_name) as file:
                    file.write(content)
            draft.rename(self.root / name / version)
            sync(self.root / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return version

    def _write(self, name: str, pointer: Pointer) -> None:
        with replacing(self.root / name / "current.json") as file:
            file.write(pointer.model_dump_json(indent=2).encode())

    def _shipped(self, name: str) -> list[str]:
        return [path.name for path in (SHIPPED_ROOT / name).glob(f"{SHIPPED}-*")]


def promote(pointer: Pointer, version: str) -> None:
    entry = SHIPPED if version.startswith(SHIPPED) else version
    if pointer.history[-1:] != [entry]:
        pointer.history.append(entry)
    if pointer.candidate and pointer.candidate.version == version:
        pointer.candidate = None


def unknown_model(name: str, known: list[str]) -> Refusal:
    return Refusal("unknown_model", f"There is no model {name[:64]!r}. The models are: {', '.join(known)}.")

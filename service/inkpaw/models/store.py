"""Where model versions live, and which one is current.

MODELS/NAME/1, 2, ...      versions that were trained here; they never change
MODELS/NAME/current.json   the pointer; without it, the shipped version is current
MODELS/NAME/last-version   the highest number ever given, so that none is given twice
"""

import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field

from inkpaw.errors import InkpawError, Refusal
from inkpaw.files import replacing
from inkpaw.models.manifest import not_imported

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the shipped versions inside the package. A checkout has them in models/.
SHIPPED_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1] / "models"
SHIPPED = "shipped"  # in a pointer: whichever version this release ships, so that an upgrade breaks nothing
_POINTER, _LAST_VERSION = "current.json", "last-version"
_NAME = re.compile(r"\w(?:[\w .-]{0,62}\w)?")


class Candidate(BaseModel, frozen=True):
    """A version on trial. It answers `share` of the requests, or with no share shadows them all."""

    version: str
    share: float = Field(0, ge=0, le=1)


class Pointer(BaseModel):
    history: list[str] = []  # the current version comes last
    candidate: Candidate | None = None

    def promote(self, version: str) -> None:
        entry = SHIPPED if version.startswith(SHIPPED) else version
        if self.history[-1:] != [entry]:
            self.history.append(entry)
        self.end_trial_of(version)

    def forget(self, version: str) -> None:
        others = (entry for entry in self.history if entry != version)
        self.history = [entry for entry, _ in groupby(others)]  # no version is its own predecessor
        self.end_trial_of(version)

    def end_trial_of(self, version: str) -> None:
        if self.candidate and self.candidate.version == version:
            self.candidate = None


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

    def strays(self) -> dict[str, Path]:
        """ONNX files that were dropped here, by the name that they may be expected to have."""
        loose = {path.stem: path for path in self.root.glob("*.onnx")}
        return loose | {path.parent.name: path for path in self.root.glob("*/*.onnx")}

    def require(self, name: str) -> None:
        if not _NAME.fullmatch(name) or not self.versions(name):
            raise unknown_model(name, self.names(), self.strays())

    def require_writable(self, name: str) -> None:
        self.versions(name)
        nearest = next(path for path in (self.root / name, *(self.root / name).parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InkpawError(
                f"{nearest} is not a folder that can be written to. Name another with --models."
            )

    def has_pointer(self, name: str) -> bool:
        return (self.root / name / _POINTER).exists()

    def pointer(self, name: str) -> Pointer:
        path = self.root / name / _POINTER
        try:
            pointer = Pointer.model_validate_json(path.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            # A version folder that was copied here without its pointer is still meant to be served.
            return Pointer(history=[SHIPPED] if self._shipped(name) else self.versions(name)[-1:])
        except (OSError, ValueError) as error:
            raise InkpawError(
                f"{path} cannot be read. Delete it, then run `inkpaw models promote`."
            ) from error
        if (trial := pointer.candidate) and trial.version.startswith(SHIPPED):  # perhaps an earlier release's
            pointer.candidate = Candidate(version=self.resolve(name, SHIPPED), share=trial.share)
        return pointer

    def history(self, name: str) -> list[str]:
        """The current version, then those that were current before it. Some may be gone."""
        return [self.resolve(name, entry) for entry in reversed(self.pointer(name).history)]

    def current(self, name: str) -> str | None:
        return next(iter(self.history(name)), None)

    def current_folder(self, name: str) -> Path:
        self.require(name)
        version = self.current(name)
        if version is None:
            raise InkpawError(f"No version of {name} is current. Choose one with `inkpaw models promote`.")
        return self.folder(name, version)

    def chosen_folder(self, name: str, version: str | None) -> Path:
        """Of a version as a user names it, or else of the current one."""
        return self.folder(name, self.resolve(name, version)) if version else self.current_folder(name)

    def resolve(self, name: str, version: str) -> str:
        return next(iter(self._shipped(name)), version) if version == SHIPPED else version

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
        version = str(self._last_number(name) + 1)
        try:
            for file_name, content in files.items():
                with replacing(draft / file_name) as file:
                    file.write(content)
            draft.rename(self.root / name / version)
            self._keep_last_number(name, int(version))
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return version

    def remove(self, name: str, version: str) -> None:
        """Delete a trained version. The current one can go only if it is the model's last."""
        folder = self.folder(name, version)
        if version.startswith(SHIPPED):
            raise InkpawError(f"{name} {version} comes with inkpaw, and cannot be removed.")
        doomed = folder.with_name(f".draft-{uuid.uuid4().hex}")
        with self.changing(name) as pointer:
            if version == self.current(name) and self.versions(name) != [version]:
                raise InkpawError(f"{name} {version} is current. Promote another version or roll back first.")
            self._keep_last_number(name, self._last_number(name))
            pointer.forget(version)
            self._write(name, pointer)  # first, so that no reader is pointed at what is gone
            folder.rename(doomed)
            shutil.rmtree(doomed)

    def _last_number(self, name: str) -> int:
        used = [*self.versions(name), *self.pointer(name).history]
        with suppress(FileNotFoundError):
            used.append((self.root / name / _LAST_VERSION).read_text(errors="replace").strip())
        return max((int(version) for version in used if version.isdecimal()), default=0)

    def _keep_last_number(self, name: str, number: int) -> None:
        with replacing(self.root / name / _LAST_VERSION) as file:
            file.write(b"%d\n" % number)

    def _write(self, name: str, pointer: Pointer) -> None:
        with replacing(self.root / name / _POINTER) as file:
            file.write(pointer.model_dump_json(indent=2).encode())

    def _shipped(self, name: str) -> list[str]:
        return [path.name for path in (SHIPPED_ROOT / name).glob(f"{SHIPPED}-*")]


def unknown_model(name: str, known: list[str], strays: Mapping[str, Path]) -> Refusal:
    hint = f" {not_imported(Path(strays[name].name))}" if name in strays else ""
    message = f"There is no model {name[:64]!r}. The models are: {', '.join(known)}.{hint}"
    return Refusal("unknown_model", message)

"""Storing a new version, and making it current if it has earned that."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from inkpaw.errors import InkpawError
from inkpaw.models import manifest as stored
from inkpaw.models.manifest import Manifest
from inkpaw.models.store import Store
from inkpaw.text import listed
from inkpaw_training.gate import Verdict


class Newcomer(NamedTuple):
    name: str
    manifest: Manifest
    graphs: Sequence[bytes]
    other_files: Mapping[str, bytes]
    compare: Callable[[Path], Verdict]  # with the version in that folder, which has the same classes


class Published(NamedTuple):
    version: str
    lines: list[str]  # for the user to read


def publish(store: Store, newcomer: Newcomer, force: bool) -> Published:
    name, manifest = newcomer.name, newcomer.manifest
    files = {stage.graph: graph for stage, graph in zip(manifest.stages, newcomer.graphs, strict=True)}
    files |= {stored.FILE: manifest.model_dump_json(indent=1).encode() + b"\n", **newcomer.other_files}
    # The comparison is inside the lock, or two jobs could both beat a version that one has just replaced.
    with store.changing(name) as pointer:
        current = store.current(name)
        verdict = Verdict(True, "--promote was given") if force and current else _verdict(store, newcomer)
        version = store.add(name, files)
        if verdict.promote:
            pointer.promote(version)
    saved = f"Saved {name} version {version} in {store.folder(name, version)}."
    if verdict.promote:
        return Published(version, [saved, f"It is now current: {verdict.why}."])
    command = shlex.join(["inkpaw", "models", "promote", name, version])
    kept = f"It is not current, and {current} stays: {verdict.why}. To use it anyway: {command}"
    return Published(version, [saved, kept])


def _verdict(store: Store, newcomer: Newcomer) -> Verdict:
    name = newcomer.name
    history = store.history(name)
    if not history:
        return Verdict(True, "it is the first version")
    # As in a server, a version that was deleted gives way to the one that was current before it.
    rival = next((version for version in history if version in store.versions(name)), None)
    if rival is None:
        return Verdict(True, "every version that was current has been deleted")
    try:
        folder = store.folder(name, rival)
        labels = Manifest.read(folder).labels
        if set(labels) != set(newcomer.manifest.labels):
            return Verdict(False, f"its classes differ from that version's ({listed(labels)})")
        return newcomer.compare(folder)
    except (InkpawError, OSError) as error:
        return Verdict(False, f"the two could not be compared ({error})")

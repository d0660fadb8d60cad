"""`inkpaw models ...`"""

import sys
from argparse import Namespace

from inkpaw.errors import InkpawError
from inkpaw.models.manifest import Manifest, not_imported
from inkpaw.models.store import Candidate, Store
from inkpaw.text import listed


def do_list(store: Store, arguments: Namespace) -> None:
    print(f"{'MODEL':<16} {'VERSION':<10} {'STATE':<10} {'VALIDATION':<11} CLASSES")
    for name in store.names():
        states = _states(store, name)
        for version in store.versions(name):
            print(f"{name:<16} {version:<10} {states.get(version, ''):<10} {_details(store, name, version)}")
    for graph in store.strays().values():
        print(f"inkpaw: {not_imported(graph)}", file=sys.stderr)


def do_pull(store: Store, arguments: Namespace) -> None:
    in_use = [store.folder(name, version) for name in store.names() for version in _states(store, name)]
    backbones = {backbone for folder in in_use for backbone in Manifest.read(folder).backbones}
    for backbone in sorted(backbones, key=lambda each: each.repository):
        print(backbone.fetch(arguments.backbone_dir))


def do_promote(store: Store, arguments: Namespace) -> None:
    version = _verified(store, arguments, arguments.version)
    with store.changing(arguments.name) as pointer:
        pointer.promote(version)
    print(f"{arguments.name} {version} is now current.")


def do_rollback(store: Store, arguments: Namespace) -> None:
    name = arguments.name
    store.require(name)
    with store.changing(name) as pointer:
        leaving = pointer.history[-1:]
        while len(pointer.history) > 1:
            pointer.history.pop()
            if pointer.history[-1:] != leaving and (
                version := _usable(store, arguments, pointer.history[-1])
            ):
                break
        else:
            raise InkpawError(f"No usable version of {name} was current before this one.")
    print(f"{name} {version} is current again.")


def do_remove(store: Store, arguments: Namespace) -> None:
    store.remove(arguments.name, store.resolve(arguments.name, arguments.version))
    print(f"Removed {arguments.name} {arguments.version}.")


def do_try(store: Store, arguments: Namespace) -> None:
    version = _verified(store, arguments, arguments.version)
    with store.changing(arguments.name) as pointer:
        if version == store.current(arguments.name):
            raise InkpawError(f"{arguments.name} {version} is current already.")
        pointer.candidate = Candidate(version=version, share=arguments.share)
    role = f"answers {arguments.share:.0%} of" if arguments.share else "shadows"
    print(f"{arguments.name} {version} now {role} the requests.")


def do_untry(store: Store, arguments: Namespace) -> None:
    store.require(arguments.name)
    with store.changing(arguments.name) as pointer:
        pointer.candidate = None
    print(f"No version of {arguments.name} is on trial.")


def _states(store: Store, name: str) -> dict[str, str]:
    """Of the versions that are in use. One model's damaged pointer says nothing about the others."""
    try:
        current, trial = store.current(name), store.pointer(name).candidate
    except InkpawError as error:
        print(f"inkpaw: {error}", file=sys.stderr)
        return {}
    states = {trial.version: f"{trial.share:.0%} trial" if trial.share else "shadow"} if trial else {}
    return states | ({current: "current"} if current else {})


def _details(store: Store, name: str, version: str) -> str:
    try:
        manifest = Manifest.read(store.folder(name, version))
    except InkpawError as error:
        return str(error)
    accuracy = f"{manifest.scores['accuracy']:.2%}" if manifest.scores else "-"
    return f"{accuracy:<11} {listed(manifest.labels)}"


def _usable(store: Store, arguments: Namespace, version: str) -> str | None:
    """None for a version that is gone or damaged. It does not wait for the hub."""
    try:
        return _verified(store, arguments, version, warm=False)
    except InkpawError as error:
        print(f"inkpaw: Passing over {arguments.name} {version}. {error}", file=sys.stderr)
        return None


def _verified(store: Store, arguments: Namespace, version: str, warm: bool = True) -> str:
    from inkpaw.models.model import Model
    from inkpaw.models.runtime import Runtime

    folder = store.chosen_folder(arguments.name, version)
    return Model.load(folder, Runtime(backbone_dir=arguments.backbone_dir), warm).version

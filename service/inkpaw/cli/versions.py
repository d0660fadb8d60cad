"""`inkpaw models ...`"""

from argparse import Namespace

from inkpaw.errors import InkpawError
from inkpaw.models.manifest import Manifest
from inkpaw.models.store import Candidate, Store, promote


def do_list(store: Store, arguments: Namespace) -> None:
    print(f"{'MODEL':<16} {'VERSION':<10} {'STATE':<10} {'VALIDATION':<11} CLASSES")
    for name in store.names():
        states = {store.current(name): "current"}
        if trial := store.pointer(name).candidate:
            states.setdefault(trial.version, f"{trial.share:.0%} trial" if trial.share else "shadow")
        for version in store.versions(name):
            try:
                manifest = Manifest.read(store.folder(name, version))
                details = f"{manifest.scores.get('accuracy', 0):<11.2%} {', '.join(manifest.labels)}"
            except InkpawError as error:
                details = str(error)
            print(f"{name:<16} {version:<10} {states.get(version, ''):<10} {details}")


def do_pull(store: Store, arguments: Namespace) -> None:
    for path in sorted({path for name in store.names() for path in store.pull(name, arguments.backbone_dir)}):
        print(path)


def do_promote(store: Store, arguments: Namespace) -> None:
    version = _verified(store, arguments, arguments.version)
    with store.changing(arguments.name) as pointer:
        promote(pointer, version)
    print(f"{arguments.name} {version} is now current.")


def do_rollback(store: Store, arguments: Namespace) -> None:
    store.require(arguments.name)
    with store.changing(arguments.name) as pointer:
        if len(pointer.history) < 2:
            raise InkpawError(f"No version of {arguments.name} was current before this one.")
        pointer.history.pop()
        version = _verified(store, arguments, pointer.history[-1])
    print(f"{arguments.name} {version} is current again.")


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


def _verified(store: Store, arguments: Namespace, version: str) -> str:
    from inkpaw.models.model import Model
    from inkpaw.models.runtime import Runtime

    folder = store.folder(arguments.name, store.resolve(arguments.name, version))
    return Model.load(folder, Runtime(backbone_dir=arguments.backbone_dir)).version

"""What each command does. Each imports only what it needs, and returns its exit status."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from inkpaw.cli.output import row_of, write_rows
from inkpaw.errors import InkpawError
from inkpaw.models.store import Store

if TYPE_CHECKING:
    from inkpaw.engine.bulk import Bulk
    from inkpaw.models.runtime import Runtime
    from inkpaw_training.job import Job


def serve(arguments: Namespace) -> int:
    from inkpaw.transport.server import run
    from inkpaw.transport.settings import Settings

    def listed(name: str) -> tuple[str, ...]:
        given = getattr(arguments, name, None) or os.environ.get(f"INKPAW_{name.upper()}", "").split(",")
        return tuple(word.strip() for word in given if word.strip())

    lists: dict[str, Any] = {name: listed(name) for name in ("only", "cors_origin", "api_keys")}
    return run(Settings(**_options(Settings, arguments) | lists))


def train(arguments: Namespace) -> int:
    with _train_extra():
        from inkpaw_training import job
    print(job.train(_job(arguments)))
    return 0


def study(arguments: Namespace) -> int:
    with _train_extra():
        from inkpaw_training.study import study
    print(study(_job(arguments)))
    return 0


def evaluate(arguments: Namespace) -> int:
    from inkpaw_training.evaluate import evaluate
    from inkpaw_training.evaluate_numbers import evaluate_numbers

    bulk = _bulk(arguments, arguments.name)
    if arguments.numbers:
        result = evaluate_numbers(bulk, arguments.numbers)
    else:
        result = evaluate(bulk, arguments.data, arguments.classes, arguments.reports)
    print(json.dumps(result.figures) if arguments.json else "\n".join(result.lines))
    return 0


def predict(arguments: Namespace) -> int:
    from inkpaw.library import classify

    options = ("model", "version", "min_confidence", "sort_into", "models", "backbone_dir", "scheduler")
    results = classify(*arguments.paths, **{name: getattr(arguments, name) for name in options})
    rows = (
        row_of(result.file, result.page, outcome.reply())
        for result in results
        if (outcome := result.prediction or result.error)
    )
    return write_rows(rows, arguments.format, "label", "Classifying")


def read(arguments: Namespace) -> int:
    from inkpaw.engine.wishes import Wishes
    from inkpaw.folders import images_in

    wishes = Wishes(min_confidence=arguments.min_confidence)
    outcomes = _bulk(arguments, arguments.model).read(images_in(arguments.paths, pdfs=True))
    rows = (row_of(*place, wishes.applied(outcome).reply()) for place, outcome in outcomes)
    return write_rows(rows, arguments.format, "text", "Reading")


def models(arguments: Namespace) -> int:
    from inkpaw.cli import versions

    action = {"import": _import, "export": _export}.get(arguments.action)
    (action or getattr(versions, f"do_{arguments.action}"))(Store(arguments.models), arguments)
    return 0


def _import(store: Store, arguments: Namespace) -> None:
    from inkpaw_training.exchange.importing import Import, import_model

    print(import_model(Import(store=store, runtime=_runtime(arguments), **_options(Import, arguments))))


def _export(store: Store, arguments: Namespace) -> None:
    from inkpaw_training.exchange.exporting import export_model

    folder = store.chosen_folder(arguments.name, arguments.version)
    print(export_model(folder, arguments.file, arguments.backbone_dir))


def _bulk(arguments: Namespace, model: str) -> Bulk:
    from inkpaw.engine.bulk import Bulk

    return Bulk.of(
        Store(arguments.models), _runtime(arguments), model, arguments.version, arguments.scheduler
    )


def _runtime(arguments: Namespace) -> Runtime:
    from inkpaw.models.runtime import Runtime

    return Runtime(backbone_dir=arguments.backbone_dir)


def _options(record: Any, arguments: Namespace) -> dict[str, Any]:
    """Those that are fields of a dataclass."""
    return {field.name: getattr(arguments, field.name) for field in fields(record) if field.name in arguments}


def _job(arguments: Namespace) -> Job:
    from inkpaw_training.job import Job

    return Job(store=Store(arguments.models), runtime=_runtime(arguments), **_options(Job, arguments))


@contextmanager
def _train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InkpawError(
            f"Training needs {error.name}. Add the `train` extra: pip install '.[cpu,train]'"
        ) from error

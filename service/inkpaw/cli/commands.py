"""What each command does. Each imports only what it needs, and returns its exit status."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING

from inkpaw.errors import InkpawError
from inkpaw.models.store import Store

if TYPE_CHECKING:
    from inkpaw.models.runtime import Runtime
    from inkpaw_training.job import Job


def serve(arguments: Namespace) -> int:
    from inkpaw.http.server import run
    from inkpaw.http.settings import Settings

    def listed(name: str) -> tuple[str, ...]:
        given = getattr(arguments, name, None) or os.environ.get(f"INKPAW_{name.upper()}", "").split(",")
        return tuple(word.strip() for word in given if word.strip())

    options = vars(arguments)
    options.update({name: listed(name) for name in ("only", "cors_origin", "api_keys")})
    return run(Settings(**{field.name: options[field.name] for field in fields(Settings)}))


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
    from inkpaw.models.bulk import Bulk
    from inkpaw_training.evaluate import evaluate
    from inkpaw_training.scores import summary

    bulk = Bulk.current(Store(arguments.models), _runtime(arguments), arguments.name, arguments.scheduler)
    result = evaluate(bulk, arguments.name, arguments.data)
    print(
        json.dumps(result) if arguments.json else f"{arguments.name} {result['version']}: {summary(result)}"
    )
    return 0


def predict(arguments: Namespace) -> int:
    from inkpaw.cli.predict import run

    return run(arguments)


def models(arguments: Namespace) -> int:
    from inkpaw.cli import versions

    getattr(versions, f"do_{arguments.action}")(Store(arguments.models), arguments)
    return 0


def _runtime(arguments: Namespace) -> "Runtime":
    from inkpaw.models.runtime import Runtime

    return Runtime(backbone_dir=arguments.backbone_dir)


def _job(arguments: Namespace) -> "Job":
    from inkpaw_training.job import Job

    options = {field.name: getattr(arguments, field.name) for field in fields(Job) if field.name in arguments}
    return Job(store=Store(arguments.models), runtime=_runtime(arguments), **options)


@contextmanager
def _train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InkpawError(
            f"Training needs {error.name}. Add the `train` extra: pip install '.[cpu,train]'"
        ) from error

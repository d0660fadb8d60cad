"""The HTTP service as an ASGI app inside another program."""

import os
from collections.abc import Iterable
from pathlib import Path

from fastapi import FastAPI

from inkpaw.engine.metrics.local import LocalBoard
from inkpaw.engine.options import Inheritance
from inkpaw.machine import backbone_folder
from inkpaw.transport.http.app import App
from inkpaw.transport.settings import Settings


def create_app(
    models: str | os.PathLike[str] = "models",
    *,
    only: Iterable[str] = (),
    api_keys: Iterable[str] = (),
    device: str = "auto",
    backbone_dir: str | os.PathLike[str] | None = None,
) -> FastAPI:
    """Every route of `inkpaw serve`, for `app.mount("/ml", inkpaw.create_app())`. It loads the models now."""
    settings = Settings(
        workers=1,
        device=device,
        models=Path(models),
        backbone_dir=backbone_folder(backbone_dir),
        only=_listed(only),
        api_keys=_listed(api_keys),
    )
    return App(settings, LocalBoard(), Inheritance())


def _listed(words: Iterable[str]) -> tuple[str, ...]:
    """A lone string is one word. Taken as its letters, each of them would be a key."""
    return (words,) if isinstance(words, str) else tuple(words)

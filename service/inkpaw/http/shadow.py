"""Copies of live images for a version on trial. Nothing waits for them."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from inkpaw.http import metrics
from inkpaw.images.preparation import Prepared, prepare
from inkpaw.models.model import Model, Prediction

MOST_WAITING = 64
DUTY = 0.05  # the share of one core that shadows may take; images beyond it are skipped


class Shadows:
    def __init__(self, trials: Callable[[], Mapping[str, tuple[Model, float]]]) -> None:
        self._trials = trials
        self._pool = ThreadPoolExecutor(1, "shadow")
        self._waiting: dict[Model, list[tuple[bytes, Prepared, Prediction]]] = {}
        self._task: asyncio.Task[None] | None = None

    def copy(self, model: Model, images: Iterable[tuple[bytes, Prepared]], answers: list[Prediction]) -> None:
        shadow, share = self._trials().get(model.name, (model, 1))
        if share or shadow is model:
            return
        waiting = self._waiting.setdefault(shadow, [])
        room = MOST_WAITING - len(waiting)
        for (data, prepared), answer in zip(images, answers[:room], strict=False):
            waiting.append((b"" if prepared.kind == shadow.kind else data, prepared, answer))
        if len(answers) > room:
            metrics.shadows(shadow.name, shadow.version, "skipped").inc(len(answers) - room)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        await asyncio.sleep(0.05)  # let the replies go first
        while self._waiting:
            shadow = next(iter(self._waiting))
            waiting = self._waiting.pop(shadow)
            batch, rest = waiting[: shadow.batch_size], waiting[shadow.batch_size :]
            if rest:
                self._waiting[shadow] = rest
            answers, seconds = await asyncio.get_running_loop().run_in_executor(
                self._pool, _run, shadow, batch
            )
            for (_, _, served), answer in zip(batch, answers, strict=True):
                metrics.shadows(
                    shadow.name, shadow.version, "agreed" if answer.label == served.label else "disagreed"
                ).inc()
                metrics.version_seconds(shadow.name, shadow.version).observe(seconds / len(batch))
            await asyncio.sleep(seconds / DUTY)


def _run(shadow: Model, batch: list[tuple[bytes, Prepared, Prediction]]) -> tuple[list[Prediction], float]:
    images = [prepare(data, shadow.kind) if data else prepared for data, prepared, _ in batch]
    start = perf_counter()
    return shadow.predict(images), perf_counter() - start

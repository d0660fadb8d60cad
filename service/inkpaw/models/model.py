"""A loaded model version: prepared images in, predictions out."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inkpaw.errors import InkpawError
from inkpaw.images import photo
from inkpaw.images.decode import Pixels
from inkpaw.images.preparation import Prepared
from inkpaw.models.manifest import Manifest
from inkpaw.models.runtime import CPU, Runtime

Floats: TypeAlias = NDArray[Any]
OUTPUTS = ["probabilities", "unfamiliarity"]


class Prediction(NamedTuple):
    """`label` is None when the image is declined, and then `reason` is "blank" or "unfamiliar"."""

    model: str
    version: str
    label: str | None
    reason: str | None
    confidence: float
    probabilities: dict[str, float]
    unfamiliarity: float = 0.0  # above 1 is too unfamiliar to answer
    stage: int = 0

    def reply(self) -> dict[str, object]:
        reply: dict[str, object] = {"model": self.model, "version": self.version, "label": self.label}
        if self.reason:
            reply["reason"] = self.reason
        else:
            reply["confidence"] = self.confidence
        if self.probabilities:
            reply["probabilities"] = self.probabilities
        return reply


class Model:
    def __init__(
        self, name: str, version: str, manifest: Manifest, graphs: list[bytes], runtime: Runtime
    ) -> None:
        self.name, self.version, self.manifest, self.kind = name, version, manifest, manifest.kind
        self.sessions = [
            runtime.open(g, stage.backbone) for g, stage in zip(graphs, manifest.stages, strict=True)
        ]
        self.provider: str = self.sessions[0].get_providers()[0]
        # On a CPU, larger batches only fall out of the cache.
        self.batch_size = 32 if self.kind == "ink" or self.provider != CPU else 1
        # Most photos end at the first stage, so only that is worth a second copy with more threads.
        self._lone_sessions = list(self.sessions)
        if (backbone := manifest.stages[0].backbone) and runtime.lone_threads > 1 and self.provider == CPU:
            self._lone_sessions[0] = runtime.open(graphs[0], backbone, runtime.lone_threads)
        for stage in range(len(graphs)):  # warms it up, and shows that graph and manifest agree
            shape = (manifest.stages[stage].side,) * 2 + ((3,) if self.kind == "photo" else ())
            probabilities, _ = self.run(stage, [np.full(shape, 128, np.uint8)])
            if probabilities.shape != (1, len(manifest.labels)) or not np.isfinite(probabilities).all():
                raise InkpawError(f"The graph of {name} {version} does not fit its manifest. Train it again.")

    @classmethod
    def load(cls, folder: Path, runtime: Runtime) -> "Model":
        manifest = Manifest.read(folder)
        try:
            return cls(folder.parent.name, folder.name, manifest, read_graphs(folder, manifest), runtime)
        except InkpawError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InkpawError(f"{folder} does not load ({error}). Copy the version again.") from error

    def run(
        self, stage: int, images: Sequence[Pixels], outputs: list[str] = OUTPUTS, lone: bool = False
    ) -> list[Floats]:
        if self.kind == "photo":
            images = [photo.resized(image, self.manifest.stages[stage].side) for image in images]
        session = (self._lone_sessions if lone else self.sessions)[stage]
        return session.run(outputs, {"image": np.array(images)})  # type: ignore[no-any-return]

    def predict(self, images: Sequence[Prepared], lone: bool = False) -> list[Prediction]:
        """`lone` says that the machine is otherwise idle."""

        def run(stage: int, rows: list[int]) -> list[Floats]:
            return self.run(stage, [images[row].pixels for row in rows], lone=lone)  # type: ignore[misc]

        oddities = [None if image.pixels is None else image.oddity for image in images]
        return decide(self.name, self.version, self.manifest, oddities, run)


def read_graphs(folder: Path, manifest: Manifest) -> list[bytes]:
    graphs = [(folder / stage.graph).read_bytes() for stage in manifest.stages]
    for graph, stage in zip(graphs, manifest.stages, strict=True):
        if hashlib.sha256(graph).hexdigest() != stage.sha256:
            raise InkpawError(f"{folder / stage.graph} fails its checksum. Copy the version again.")
    return graphs


def decide(
    name: str,
    version: str,
    manifest: Manifest,
    oddities: Sequence[str | None],
    run: Callable[[int, list[int]], list[Floats]],
) -> list[Prediction]:
    """Take each image through the stages. An oddity of None is a blank; `run` gives a stage's OUTPUTS."""
    labels = manifest.labels
    answers = [Prediction(name, version, None, "blank", 0.0, {})] * len(oddities)
    waiting = [row for row, oddity in enumerate(oddities) if oddity is not None]
    for index, stage in enumerate(manifest.stages):
        if not waiting:
            break
        probabilities, distances = run(index, waiting)
        rows, waiting = waiting, []
        last, least, most = stage is manifest.stages[-1], stage.least_confidence, stage.most_unfamiliarity
        # Six places are all that float32 holds, and keep replies short.
        rounded = probabilities.astype(np.float64).round(6).tolist()
        for row, shares, distance in zip(rows, rounded, distances.tolist(), strict=True):
            confidence, oddity = max(shares), oddities[row]
            if not last and (confidence < least or distance > most):
                waiting.append(row)
                continue
            known = distance <= most and (not oddity or oddity in manifest.oddities)
            label, reason = (labels[shares.index(confidence)], None) if known else (None, "unfamiliar")
            by_label = dict(zip(labels, shares, strict=True))
            answers[row] = Prediction(
                name, version, label, reason, confidence, by_label, distance / most, index
            )
    return answers

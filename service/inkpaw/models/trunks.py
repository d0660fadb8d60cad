"""A backbone at one size, loaded once in a process however many models stand on it."""

import hashlib
import threading
from collections.abc import Sequence
from itertools import batched
from weakref import WeakValueDictionary

import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.errors import InkpawError, Refusal
from inkpaw.models.manifest import Stage
from inkpaw.models.runtime import CPU, Runtime, Session

# cuDNN plans anew for each batch size that it meets, so batches are padded to these, which are warmed.
GPU_BATCH_SIZES = (1, 4, 16, 32)
# On a CPU a batch saves reading the weights again, until its activations push them out of the cache.
CPU_BATCH_SIZE, CPU_BATCH_PIXELS = 4, 5 * 160 * 160

_shared: WeakValueDictionary[tuple[str, Runtime], Trunk] = WeakValueDictionary()
_sharing = threading.Lock()


class Trunk:
    """It opens on first use, so that a run which meets no photo never waits for the weights."""

    def __init__(self, digest: str, graph: bytes, stage: Stage, runtime: Runtime) -> None:
        self.digest = digest
        self._graph = graph
        self._stage = stage
        self._runtime = runtime
        self._opening = threading.Lock()
        self._session: Session = None
        self._failure: str | None = None
        self.provider = CPU

    @classmethod
    def shared(cls, graph: bytes, stage: Stage, runtime: Runtime) -> Trunk:
        """Shared by content, so no model can be given another's backbone."""
        assert stage.backbone
        digest = hashlib.sha256(graph + stage.backbone.sha256.encode()).hexdigest()
        with _sharing:
            return _shared.setdefault((digest, runtime), cls(digest, graph, stage, runtime))

    def open(self) -> None:
        with self._opening:
            if self._session is None:
                self._session = self._runtime.open(self._graph, self._stage.backbone)
                self.provider = self._session.get_providers()[0]
                self._warm()

    def run(self, images: Sequence[Pixels]) -> dict[str, Floats]:
        """From (side, side, 3) images to a row for each under every name in `backbone_outputs`."""
        if self._session is None:
            self._open_or_refuse()
        runs = [self._session.run(None, {"image": np.array(batch)}) for batch in self._batches(images)]
        outputs = (np.concatenate(pieces)[: len(images)] for pieces in zip(*runs, strict=True))
        return dict(zip(self._stage.backbone_outputs, outputs, strict=True))

    def _batches(self, images: Sequence[Pixels]) -> list[Sequence[Pixels]]:
        if self.provider == CPU:
            size = max(1, CPU_BATCH_PIXELS // self._stage.side**2)
            return list(batched(images, size, strict=False))
        size = next((size for size in GPU_BATCH_SIZES if size >= len(images)), len(images))
        return [[*images, *[images[0]] * (size - len(images))]]

    def _open_or_refuse(self) -> None:
        """One try for all images: a hub that hangs must not be waited for by each."""
        if self._failure is None:
            try:
                return self.open()
            except InkpawError as error:
                self._failure = str(error)
        raise Refusal("model_unavailable", self._failure)

    def _warm(self) -> None:
        grey = np.full((self._stage.side, self._stage.side, 3), 128, np.uint8)
        for size in () if self.provider == CPU else GPU_BATCH_SIZES:
            self.run([grey] * size)

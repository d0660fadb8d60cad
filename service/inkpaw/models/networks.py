"""One stage of a model, ready to run."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images import photo
from inkpaw.images.preparation import Prepared
from inkpaw.models.manifest import Stage
from inkpaw.models.runtime import Runtime, Session, open_head
from inkpaw.models.trunks import Trunk

OUTPUTS = ["probabilities", "unfamiliarity"]
OPTIONAL_OUTPUTS = ["other", "rival"]
INK_BATCH_SIZE = 32  # larger batches only fall out of the CPU's cache
LEAST_SHARE = 1e-7  # so that a search can multiply them
MOST_OTHER = 0.99  # likewise


class Judged(NamedTuple):
    """With a row for each image."""

    probabilities: Floats
    unfamiliarity: Floats
    other: list[float]  # the probability of no class; 0 from a network that was not taught any
    rival: list[float]  # the belief in another animal; 0 from a network of other things


class Network:
    trunk: Trunk | None = None

    def __init__(self, stage: Stage, head: Session, provider: str) -> None:
        self.stage = stage
        self.head = head
        self.outputs: list[str] = [output.name for output in head.get_outputs()]
        self.knows_animals = "rival" in self.outputs
        self._provider = provider
        self._judged = OUTPUTS + [name for name in OPTIONAL_OUTPUTS if name in self.outputs]

    @property
    def provider(self) -> str:
        return self.trunk.provider if self.trunk else self._provider

    def seen(self, pixels: Pixels) -> Pixels:
        """A prepared image, as the graph gets it."""
        return pixels

    def run(self, images: Sequence[Pixels], outputs: list[str] = OUTPUTS) -> list[Floats]:
        return self._run_head(outputs, {"image": np.array(images)})

    def judge(self, images: Sequence[Prepared]) -> Judged:
        """None may be blank."""
        found = dict(zip(self._judged, self._run_prepared(images), strict=True))
        none = [0.0] * len(images)
        other, rival = (found[name].tolist() if name in found else none for name in OPTIONAL_OUTPUTS)
        return Judged(found["probabilities"], found["unfamiliarity"], other, rival)

    def _run_prepared(self, images: Sequence[Prepared]) -> list[Floats]:
        return self.run(_pixels(images), self._judged)

    def _run_head(self, outputs: list[str], inputs: Mapping[str, np.ndarray]) -> list[Floats]:
        return list(self.head.run(outputs, inputs))


class WholeNetwork(Network):
    """A stage whose graph is all its own."""

    def __init__(self, stage: Stage, graph: bytes, runtime: Runtime) -> None:
        session = runtime.open(graph)
        super().__init__(stage, session, session.get_providers()[0])


class InkNetwork(WholeNetwork):
    def shares(self, marks: Sequence[Pixels]) -> Floats:
        """(marks, labels). What a row lacks of 1 is the probability that its mark is none of the classes."""
        batches = batched(marks, INK_BATCH_SIZE, strict=False)
        return np.concatenate([self._shares(batch) for batch in batches])

    def _shares(self, marks: Sequence[Pixels]) -> Floats:
        if not self.stage.knows_other:
            probabilities, distances = self.run(marks)
            other = (distances / self.stage.most_unfamiliarity).clip(0, 1) ** 2  # the nearest thing it has
            return np.asarray(probabilities * (1 - MOST_OTHER * other[:, None]))
        probabilities, other = self.run(marks, ["probabilities", "other"])
        return np.asarray(probabilities - other[:, None] / probabilities.shape[1]).clip(LEAST_SHARE)


class ImportedNetwork(WholeNetwork):
    def run(self, images: Sequence[Pixels], outputs: list[str] = OUTPUTS) -> list[Floats]:
        assert self.stage.imported
        size = self.stage.imported.batch
        if size is None or size == len(images):
            return super().run(images, outputs)
        padded = [*images, *[images[0]] * (-len(images) % size)]
        batches = [self.run(batch, outputs) for batch in batched(padded, size, strict=True)]
        return [np.concatenate(output)[: len(images)] for output in zip(*batches, strict=True)]


class PhotoNetwork(Network):
    """A stage cut in two: a trunk that all models share, and this model's head."""

    trunk: Trunk

    def __init__(self, stage: Stage, graph: bytes, runtime: Runtime) -> None:
        import onnx  # 10 MiB that a server of ink models can do without

        from inkpaw.models.graphs import part_of

        whole = onnx.load_from_string(graph)
        outputs = [output.name for output in whole.graph.output]
        self.trunk = Trunk.shared(part_of(whole, ["image"], stage.backbone_outputs), stage, runtime)
        super().__init__(
            stage, open_head(part_of(whole, stage.backbone_outputs, outputs)), self.trunk.provider
        )

    def seen(self, pixels: Pixels) -> Pixels:
        return photo.resized(pixels, self.stage.side)

    def run(self, images: Sequence[Pixels], outputs: list[str] = OUTPUTS) -> list[Floats]:
        return self._run_head(outputs, self.trunk.run([self.seen(image) for image in images]))

    def _run_prepared(self, images: Sequence[Prepared]) -> list[Floats]:
        known = [image.features[self.trunk.digest] for image in images if image.features]
        if not known:
            return super()._run_prepared(images)
        features = {name: np.array([row[name] for row in known]) for name in self.stage.backbone_outputs}
        return self._run_head(self._judged, features)


def _pixels(images: Sequence[Prepared]) -> list[Pixels]:
    return [image.pixels for image in images if image.pixels is not None]

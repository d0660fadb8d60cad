"""A loaded model version: its manifest, and a network for each stage."""

import hashlib
from pathlib import Path

import numpy as np

from inkpaw.errors import InkpawError
from inkpaw.images.oddities import SEVERAL, WIDE
from inkpaw.models.manifest import Manifest, VersionKey
from inkpaw.models.networks import INK_BATCH_SIZE, ImportedNetwork, InkNetwork, Network, PhotoNetwork
from inkpaw.models.runtime import CPU, Runtime
from inkpaw.models.trunks import CPU_BATCH_SIZE, GPU_BATCH_SIZES

_NETWORKS = {"ink": InkNetwork, "photo": PhotoNetwork, "imported": ImportedNetwork}


class Model:
    def __init__(self, key: VersionKey, manifest: Manifest, graphs: list[bytes], runtime: Runtime) -> None:
        self.key = key
        self.name = key.name
        self.version = key.version
        self.manifest = manifest
        self.kind = manifest.kind
        self.networks: list[Network] = [
            _NETWORKS[self.kind](stage, graph, runtime)
            for stage, graph in zip(manifest.stages, graphs, strict=True)
        ]
        self.trunks = [network.trunk for network in self.networks if network.trunk]
        self.imported = manifest.stages[0].imported
        self.is_heavy = self.imported.is_heavy if self.imported else bool(self.trunks)

    @classmethod
    def load(cls, folder: Path, runtime: Runtime, warm: bool = True) -> Model:
        """Without `warm`, backbones are fetched and opened only when a photo needs them."""
        key = VersionKey.of(folder)
        manifest = Manifest.read(folder)
        try:
            model = cls(key, manifest, read_graphs(folder, manifest), runtime)
            if warm or not model.trunks:
                model._warm()
        except InkpawError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InkpawError(f"{folder} does not load ({error}). Copy the version again.") from error
        if VersionKey.of(folder) != key:
            raise InkpawError(f"{folder} changed while it was being loaded. Try again.")
        return model

    @property
    def provider(self) -> str:
        return self.networks[0].provider

    @property
    def batch_size(self) -> int:
        if self.imported and self.imported.batch:
            return self.imported.batch
        if not self.is_heavy:
            return INK_BATCH_SIZE
        return CPU_BATCH_SIZE if self.provider == CPU else max(GPU_BATCH_SIZES)

    def accepts(self, oddity: str) -> bool:
        """Whether this is normal among its images."""
        usual = self.manifest.oddities
        if oddity == WIDE:  # a network that knows what is no class can judge that for itself
            return self.manifest.stages[-1].knows_other or WIDE in usual or SEVERAL in usual
        return oddity in usual

    def _warm(self) -> None:
        """Also shows that graphs and manifest agree."""
        for trunk in self.trunks:
            trunk.open()
        for network in self.networks:
            side = network.stage.side
            shape = (side, side, 3) if self.kind == "photo" else (side, side)
            grey = np.full(self.imported.shape if self.imported else shape, 128, np.uint8)
            probabilities, _ = network.run([grey])
            if probabilities.shape != (1, len(self.manifest.labels)) or not np.isfinite(probabilities).all():
                raise InkpawError(f"{self.name} {self.version} does not fit its manifest. Train it again.")


def read_graphs(folder: Path, manifest: Manifest) -> list[bytes]:
    graphs = [(folder / stage.graph).read_bytes() for stage in manifest.stages]
    for graph, stage in zip(graphs, manifest.stages, strict=True):
        if hashlib.sha256(graph).hexdigest() != stage.sha256:
            raise InkpawError(f"{folder / stage.graph} fails its checksum. Copy the version again.")
    return graphs

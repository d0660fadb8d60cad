"""Pretrained weights, which a stored model names but does not hold."""

import hashlib
import os
from pathlib import Path

from pydantic import BaseModel, Field

from inkpaw.errors import InkpawError
from inkpaw.files import download

WEIGHTS_FILE = "model.safetensors"
_CURE = (
    "Run `inkpaw models pull` where huggingface.co can be reached, and name its folder with --backbone-dir."
)


class Backbone(BaseModel, frozen=True):
    repository: str = Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    revision: str = Field(pattern=r"^[0-9a-f]{40}$")
    sha256: str
    licence: str

    def fetch(self, folder: Path) -> Path:
        """The weights' path under `folder`, after a download from the Hugging Face hub if need be."""
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        url = f"{hub}/{self.repository}/resolve/{self.revision}/{WEIGHTS_FILE}"
        try:
            return download(url, folder / self.repository / WEIGHTS_FILE, "sha256", self.sha256)
        except InkpawError as error:
            raise InkpawError(f"{error} {_CURE}") from error

    def read(self, folder: Path, offline: bool = False) -> bytes:
        path = folder / self.repository / WEIGHTS_FILE if offline else self.fetch(folder)
        if not path.exists():
            raise InkpawError(f"The weights of {self.repository} could not be fetched from the hub. {_CURE}")
        weights = path.read_bytes()
        if hashlib.sha256(weights).hexdigest() != self.sha256:
            raise InkpawError(f"{path} fails its checksum. Delete it and run `inkpaw models pull`.")
        return weights

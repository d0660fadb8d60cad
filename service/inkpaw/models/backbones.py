"""Pretrained weights, which a stored model names but does not hold."""

import hashlib
import logging
import os
import shutil
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field

from inkpaw.errors import InkpawError

WEIGHTS_FILE = "model.safetensors"
HUB = "https://huggingface.co"
CURE = "Run `inkpaw models pull` where the hub can be reached, and name its folder with --backbone-dir."

log = logging.getLogger(__name__)


class Backbone(BaseModel, frozen=True):
    repository: str = Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    revision: str = Field(pattern=r"^[0-9a-f]{40}$")
    sha256: str
    licence: str

    def path(self, folder: Path) -> Path:
        return folder / self.repository / WEIGHTS_FILE

    def fetch(self, folder: Path) -> Path:
        """The weights' path under `folder`, after a download from the Hugging Face hub if need be."""
        path = self.path(folder)
        if path.exists():
            return path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(".lock")):  # of several workers, one downloads
                if not path.exists():
                    self._download(path)
        except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InkpawError(f"Could not download {self.repository}: {cause}. {CURE}") from error
        return path

    def read(self, folder: Path) -> bytes:
        path = self.fetch(folder)
        weights = path.read_bytes()
        if hashlib.sha256(weights).hexdigest() != self.sha256:
            raise InkpawError(f"{path} fails its checksum. Delete it and run `inkpaw models pull`.")
        return weights

    def _download(self, path: Path) -> None:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read once, at the import
        from huggingface_hub import hf_hub_download

        log.info("Downloading %s", self.repository)
        staging = path.with_name(".download")
        try:
            fetched = hf_hub_download(
                self.repository,
                WEIGHTS_FILE,
                revision=self.revision,
                local_dir=staging,
                endpoint=(os.environ.get("HF_ENDPOINT") or HUB).rstrip("/"),
            )
            if hashlib.sha256(Path(fetched).read_bytes()).hexdigest() != self.sha256:
                raise InkpawError("the file fails its checksum")
            Path(fetched).replace(path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

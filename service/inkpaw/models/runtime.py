"""onnxruntime sessions, on the device that was asked for."""

import functools
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inkpaw.errors import InkpawError
from inkpaw.machine import cache_dir
from inkpaw.models.backbones import WEIGHTS_FILE, Backbone

INSTALL = "Install inkpaw with exactly one of its extras `cpu` and `gpu`, as in: pip install '.[cpu]'"

try:
    import onnxruntime as ort
except ModuleNotFoundError as error:
    raise InkpawError(f"onnxruntime is not installed. {INSTALL}") from error

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    device: str = "cpu"
    backbone_dir: Path = field(default_factory=lambda: cache_dir() / "backbones")
    offline: bool = False
    lone_threads: int = 1  # the cores that a photo may take when nothing else is waiting

    def open(self, graph: bytes, backbone: Backbone | None = None, threads: int = 1) -> Any:
        """An InferenceSession. One thread each is fastest while there are other images to work on."""
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # spin within a run only
        if backbone:
            options.enable_cpu_mem_arena = False  # each session would keep its own peak for ever
            weights = backbone.read(self.backbone_dir, self.offline)
            options.add_external_initializers_from_files_in_memory([WEIGHTS_FILE], [weights], [len(weights)])
        if self.device != "cpu":
            try:
                return _open_on_gpu(graph, options)
            except Exception as error:  # onnxruntime's errors share no narrower base
                if self.device == "cuda":
                    raise NoGpu(f"--device cuda: {error}") from error
                _report_fallback(str(error))
        return ort.InferenceSession(graph, options, providers=[CPU], enable_fallback=0)


def has_gpu_build() -> bool:
    return CUDA in ort.get_available_providers()


class NoGpu(InkpawError):
    """The GPU was demanded and is not in use."""


def _open_on_gpu(graph: bytes, options: Any) -> Any:
    if not has_gpu_build():
        raise RuntimeError("this onnxruntime is the CPU build; a GPU needs the `gpu` extra in place of `cpu`")
    ort.preload_dlls()
    # TF32 rounds to 10 bits, which would move answers away from the CPU's.
    session = ort.InferenceSession(graph, options, providers=[(CUDA, {"use_tf32": 0})], enable_fallback=0)
    if session.get_providers()[0] != CUDA:
        raise RuntimeError("onnxruntime could not start CUDA; it needs an NVIDIA driver for CUDA 13")
    return session


@functools.cache
def _report_fallback(cause: str) -> None:
    log.info("Using the CPU: %s", cause)

"""onnxruntime sessions, on the device that was asked for."""

import functools
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inkpaw.errors import InkpawError
from inkpaw.machine import backbone_folder
from inkpaw.models.backbones import WEIGHTS_FILE, Backbone

INSTALL = "Install inkpaw with exactly one of its extras `cpu` and `gpu`, as in: pip install '.[cpu]'"

try:
    import onnxruntime as ort
except ModuleNotFoundError as error:
    raise InkpawError(f"onnxruntime is not installed. {INSTALL}") from error

type Session = Any  # onnxruntime has no type hints

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
CUDA_OPTIONS = {
    "use_tf32": 0,  # TF32 rounds to 10 bits, which would move answers away from the CPU's
    "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm for each new batch size
}
_ERRORS_ONLY = 3

log = logging.getLogger(__name__)


class NoGpu(InkpawError):
    """The GPU was demanded and is not in use."""


@dataclass(frozen=True)
class Runtime:
    device: str = "cpu"
    backbone_dir: Path = field(default_factory=backbone_folder)

    def open(self, graph: bytes, backbone: Backbone | None = None) -> Session:
        options = _options()
        if backbone:
            options.enable_cpu_mem_arena = False  # each session would keep its own peak for ever
            weights = backbone.read(self.backbone_dir)
            options.add_external_initializers_from_files_in_memory([WEIGHTS_FILE], [weights], [len(weights)])
        if self.device != "cpu":
            try:
                return _open_on_gpu(graph, options)
            except Exception as error:  # onnxruntime's errors share no narrower base
                if self.device == "cuda":
                    raise NoGpu(f"--device cuda: {error}") from error
                _report_fallback(str(error))
        return _open_on_cpu(graph, options)


def open_head(graph: bytes) -> Session:
    """A head takes microseconds on the CPU. On a GPU, each would cost a context of its own."""
    options = _options()
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.disable_prepacking", "1")  # a second copy of its weights
    return _open_on_cpu(graph, options)


def has_gpu_build() -> bool:
    return CUDA in ort.get_available_providers()


def _options() -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # images are worked on side by side, not in parts
    options.log_severity_level = _ERRORS_ONLY
    return options


def _open_on_cpu(graph: bytes, options: Any) -> Session:
    return ort.InferenceSession(graph, options, providers=[CPU], enable_fallback=0)


def _open_on_gpu(graph: bytes, options: Any) -> Session:
    if not has_gpu_build():
        raise RuntimeError("this onnxruntime is the CPU build; a GPU needs the `gpu` extra in place of `cpu`")
    ort.preload_dlls()
    session = ort.InferenceSession(graph, options, providers=[(CUDA, CUDA_OPTIONS)], enable_fallback=0)
    if session.get_providers()[0] != CUDA:
        raise RuntimeError("onnxruntime could not start CUDA; it needs an NVIDIA driver for CUDA 13")
    return session


@functools.cache
def _report_fallback(cause: str) -> None:
    log.info("Using the CPU: %s", cause)

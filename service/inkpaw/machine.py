"""What this process may use of its machine."""

import math
import os
import threading
import time
import warnings
from pathlib import Path

DEVICES = ("auto", "cpu", "cuda")
WORKER_ENVIRONMENT = {
    # Worker processes are already one to a core.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc: freed buffers serve the next image without page faults, and do not pile up thread by thread.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "MALLOC_ARENA_MAX": "1",
}


def claim_process() -> None:
    """Settings for a process that is inkpaw's own. A program that imports inkpaw keeps its own."""
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"  # images are worked on side by side, not in parts
    warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata is the file's business


def follow_parent(parent: int, signal_number: int) -> None:
    """Signal this process once `parent` is gone. After a SIGKILL, nothing else would stop it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal_number)

    threading.Thread(target=watch, name="parent", daemon=True).start()


def usable_cpus(root: Path = Path("/")) -> int:
    """The affinity mask, cut down to the cgroup quota. Libraries see the host's count in a container."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    groups = root / "sys/fs/cgroup"
    own = next((line[4:] for line in _words(root / "proc/self/cgroup") if line.startswith("0::/")), "")
    # Version 2 keeps "quota period" in one file, and any ancestor may set it. Version 1 has two files.
    quotas = [_words(groups / group / "cpu.max") for group in (Path(own), *Path(own).parents)]
    quotas.append(_words(groups / "cpu/cpu.cfs_quota_us") + _words(groups / "cpu/cpu.cfs_period_us"))
    shares = [int(pair[0]) / int(pair[1]) for pair in quotas if len(pair) == 2 and pair[0].isdigit()]
    return math.ceil(min([count, *shares]))


def release_memory() -> None:
    """glibc keeps what is freed in mid-heap, and loading a backbone frees more than the backbone takes."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inkpaw"


def backbone_folder(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(given or cache_dir() / "backbones").absolute()


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []

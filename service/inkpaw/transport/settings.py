"""The options of `inkpaw serve`, as the parent process hands them to each worker."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from inkpaw.engine.options import EngineOptions
from inkpaw.machine import backbone_folder, usable_cpus

MOST_WORKERS = 8  # by default. Each holds its own copy of the models, so past this, threads use the cores


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    grpc_port: int | None = None
    workers: int | None = None
    device: str = "auto"
    models: Path = Path("models")
    backbone_dir: Path = field(default_factory=backbone_folder)
    only: tuple[str, ...] = ()
    api_keys: tuple[str, ...] = field(default=(), repr=False)
    api_key_file: Path | None = None
    cors_origin: tuple[str, ...] = ()
    root_path: str = ""
    log_format: str = "text"
    drain_seconds: int = 1
    queue_size: int = 256

    @property
    def processes(self) -> int:
        return self.workers or min(MOST_WORKERS, usable_cpus())

    @property
    def engine(self) -> EngineOptions:
        # Twice each process's share of the cores, since connections never spread evenly.
        threads = min(usable_cpus(), 2 * math.ceil(usable_cpus() / self.processes))
        return EngineOptions(self.models, self.backbone_dir, self.device, self.only, threads, self.queue_size)

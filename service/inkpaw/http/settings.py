"""The options of `inkpaw serve`, as the parent process hands them to each worker."""

from dataclasses import dataclass, field
from pathlib import Path

from inkpaw.machine import usable_cpus


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    workers: int | None
    device: str
    models: Path
    backbone_dir: Path
    only: tuple[str, ...]
    api_keys: tuple[str, ...] = field(repr=False)
    api_key_file: Path | None
    cors_origin: tuple[str, ...]
    log_format: str
    drain_seconds: int
    queue_size: int

    @property
    def processes(self) -> int:
        # Each process holds its own copy of the models. Past eight, threads use the other cores.
        return self.workers or min(8, usable_cpus())

    @property
    def threads(self) -> int:
        """For each process: twice its share of the cores, since connections never spread evenly."""
        return min(usable_cpus(), 2 * -(-usable_cpus() // self.processes))

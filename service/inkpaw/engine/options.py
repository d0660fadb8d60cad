"""What an engine is told when it starts. The parent process imports this too, so it stays light."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Served(NamedTuple):
    version: str
    has_pointer: bool  # whether a pointer file chose it


@dataclass(frozen=True)
class Inheritance:
    """What a server was serving, for a worker that replaces a dead one."""

    served: Mapping[str, Served] = field(default_factory=dict)
    others_serve: bool = False  # then it is better to stay out than to join with a model missing


@dataclass(frozen=True)
class EngineOptions:
    models: Path
    backbone_dir: Path
    device: str = "cpu"
    only: tuple[str, ...] = ()
    threads: int = 1  # in each lane
    queue_size: int = 256

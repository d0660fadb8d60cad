"""What a stored version has seen, so that it is never judged on images that it was trained on.

An ink model keeps the fingerprints of its training images. A photo model is fitted on all its images, and
keeps what it answered when each was held out: a label's index or null, by the fingerprint.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from inkpaw_training.data.copies import copy_groups
from inkpaw_training.data.samples import FINGERPRINT_BYTES, Sample

TRAINED_ON_FILE, HELD_OUT_FILE = "trained-on.bin", "held-out.json"


@dataclass(frozen=True)
class History:
    trained_on: frozenset[bytes] = frozenset()
    held_out: dict[bytes, int | None] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> History:
        """Empty for a version that was imported, or stored by 0.1.0."""
        packed, answers = b"", {}
        with suppress(FileNotFoundError):
            packed = (folder / TRAINED_ON_FILE).read_bytes()
        with suppress(FileNotFoundError, ValueError):
            stored = json.loads((folder / HELD_OUT_FILE).read_bytes())
            answers = {bytes.fromhex(key): index for key, index in stored.items()}
        starts = range(0, len(packed), FINGERPRINT_BYTES)
        return cls(frozenset(packed[at : at + FINGERPRINT_BYTES] for at in starts), answers)

    def files(self) -> dict[str, bytes]:
        answers = {key.hex(): index for key, index in sorted(self.held_out.items())}
        contents = {
            TRAINED_ON_FILE: b"".join(sorted(self.trained_on)),
            HELD_OUT_FILE: json.dumps(answers, separators=(",", ":")).encode() if answers else b"",
        }
        return {name: content for name, content in contents.items() if content}

    @property
    def is_known(self) -> bool:
        return bool(self.trained_on or self.held_out)

    def fair(self, samples: Sequence[Sample]) -> list[Sample]:
        """Those with a held-out answer, and those of which it has seen no copy."""
        groups = copy_groups(samples).tolist()
        pairs = list(zip(samples, groups, strict=True))
        seen = {
            group
            for sample, group in pairs
            if sample.fingerprint in self.trained_on or sample.fingerprint in self.held_out
        }
        return [sample for sample, group in pairs if group not in seen or sample.fingerprint in self.held_out]

"""The stored form of a model version: `manifest.json`, beside the ONNX graphs that it names."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from inkpaw.errors import InkpawError
from inkpaw.models.backbones import Backbone

FORMAT = 2
FILE = "manifest.json"
# A change that moves prepared pixels takes a new revision, and must keep the earlier ones for stored models.
REVISIONS = {"ink": 1, "photo": 1, "imported": 1}
LONGEST_SIDE = 1024  # of a graph's input
IMPORT = "inkpaw models import NAME FILE.onnx --labels FILE"


class VersionKey(NamedTuple):
    """What a loaded version is known by. The manifest has the graphs' checksums, so it speaks for them."""

    name: str
    version: str
    digest: str

    @classmethod
    def of(cls, folder: Path) -> VersionKey:
        return cls(folder.parent.name, folder.name, hashlib.sha256(_content(folder)).hexdigest())


class Imported(BaseModel, frozen=True):
    """What is particular to a graph that was made elsewhere."""

    shape: tuple[int, ...]  # of one image: (height, width) or (height, width, 3)
    batch: int | None  # the only batch size that it runs at, if it has one
    is_heavy: bool  # too slow for the event loop


class Stage(BaseModel, frozen=True):
    """One graph. `image` (batch, side, side[, 3]) uint8 gives `probabilities` (batch, labels) and
    `unfamiliarity` (batch,), and for explanations `hidden_N` and `weights_N`."""

    graph: str = Field(pattern=r"^\w[\w.-]*$")
    sha256: str
    backbone: Backbone | None = None
    # Where the graph's backbone ends and the model's own head begins.
    backbone_outputs: tuple[str, ...] = ("features", "imagenet")
    side: int = Field(gt=0, le=LONGEST_SIDE)
    knows_other: bool = False  # it was taught what to decline, and also gives `other` (batch,), a probability
    # Less sure or more unfamiliar than this, an image goes to the next stage. The last stage declines it.
    least_confidence: float = 0.0
    most_unfamiliarity: float = Field(gt=0)
    imported: Imported | None = None


class Baseline(BaseModel, frozen=True):
    """How the validation images were answered, for comparison with live traffic."""

    labels: dict[str, float] = {}  # shares; "" is the declined
    confidence: list[float] = []  # evenly spaced quantiles
    unfamiliarity: list[float] = []


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    labels: list[str] = Field(min_length=2)
    kind: Literal["ink", "photo", "imported"]
    revision: int
    oddities: list[str] = []  # those that were normal among the training images
    looks_at_parts: bool = False  # before it declines a photo
    stages: list[Stage] = Field(min_length=1)
    baseline: Baseline = Baseline()
    scores: dict[str, float] = {}
    training: dict[str, Any] = {}  # the command, data, credits, seed and settings

    @property
    def preparation(self) -> tuple[object, ...]:
        """Models with the same preparation see the same pixels."""
        imported = self.stages[0].imported
        return self.kind, self.revision, imported and imported.shape

    @property
    def backbones(self) -> list[Backbone]:
        return [stage.backbone for stage in self.stages if stage.backbone]

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        try:
            fields = json.loads(_content(folder))
            if fields["format"] > FORMAT or fields["revision"] > REVISIONS[fields["kind"]]:
                raise InkpawError(f"{folder / FILE} is from a newer inkpaw. Upgrade inkpaw to open it.")
            return cls.model_validate(fields)
        except (ValidationError, KeyError, TypeError) as error:
            raise _damaged(folder, "a field is wrong") from error
        except ValueError as error:
            raise _damaged(folder, str(error)) from error


def not_imported(graph: Path) -> str:
    return f"{graph} is a bare ONNX file, which is not served. Add it with `{IMPORT}`."


def _content(folder: Path) -> bytes:
    try:
        return (folder / FILE).read_bytes()
    except OSError as error:
        if graph := isinstance(error, FileNotFoundError) and next(folder.glob("*.onnx"), None):
            raise InkpawError(f"{not_imported(graph)} If inkpaw made it, copy its {FILE} too.") from error
        raise _damaged(folder, error.strerror) from error


def _damaged(folder: Path, cause: str | None) -> InkpawError:
    return InkpawError(f"{folder / FILE} is missing or damaged ({cause}). Copy the version again.")

"""The stored form of a model version: `manifest.json`, beside the ONNX graphs that it names."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from inkpaw.errors import InkpawError
from inkpaw.models.backbones import Backbone

FORMAT = 1
FILE = "manifest.json"
# A change that moves prepared pixels takes a new revision, and must keep the earlier ones for stored models.
REVISIONS = {"ink": 1, "photo": 1}


class Stage(BaseModel, frozen=True):
    """One graph. `image` (batch, side, side[, 3]) uint8 gives `probabilities` (batch, labels) and
    `unfamiliarity` (batch,), and for explanations `hidden_N` and `weights_N`."""

    graph: str = Field(pattern=r"^\w[\w.-]*$")
    sha256: str
    backbone: Backbone | None = None
    side: int = Field(gt=0, le=1024)
    # Less sure or more unfamiliar than this, an image goes to the next stage. The last stage declines it.
    least_confidence: float = 0.0
    most_unfamiliarity: float = Field(gt=0)


class Baseline(BaseModel, frozen=True):
    """How the validation images were answered, for comparison with live traffic."""

    labels: dict[str, float] = {}  # shares; "" is the declined
    confidence: list[float] = []  # evenly spaced quantiles
    unfamiliarity: list[float] = []


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    labels: list[str] = Field(min_length=2)
    kind: Literal["ink", "photo"]
    revision: int
    oddities: list[str] = []  # those that were normal among the training images
    stages: list[Stage] = Field(min_length=1)
    baseline: Baseline = Baseline()
    scores: dict[str, float] = {}
    training: dict[str, Any] = {}  # the command, data, credits, seed and settings

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT or fields["revision"] > REVISIONS[fields["kind"]]:
                raise InkpawError(f"{path} was written by a newer inkpaw. Upgrade inkpaw to open it.")
            return cls.model_validate(fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = "a field is wrong" if isinstance(error, ValidationError | KeyError) else error
            raise InkpawError(f"{path} is missing or damaged ({cause}). Copy the version again.") from error

"""The JSON of every reply. mypy holds the code to these, and the OpenAPI document is made from them."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field

type Reason = Literal["blank", "unfamiliar", "unsure"]
type Box = Annotated[list[int], Field(description="x, y, width and height, in the upright image's pixels")]


class ErrorReply(TypedDict):
    error: Annotated[str, Field(description="The cause and the cure")]
    code: Annotated[str, Field(description="A name that never changes")]


class PredictionReply(TypedDict):
    model: str
    version: str
    label: Annotated[str | None, Field(description="null when the image is declined")]
    confidence: NotRequired[float]
    reason: NotRequired[Reason]
    probabilities: NotRequired[dict[str, float]]


class BatchReply(TypedDict):
    predictions: list[PredictionReply | ErrorReply]


class PathReply(TypedDict):
    neurons: Annotated[list[int], Field(description="One in each hidden layer")]
    strength: float


class Explanation(TypedDict, total=False):
    stage: int
    seen: Annotated[str, Field(description="What the model saw, as a PNG data URL")]
    layers: Annotated[list[list[float]], Field(description="The activations of each hidden layer")]
    paths: list[PathReply]
    heat: Annotated[list[list[float]], Field(description="Rows of a grid over `seen`, from 0 to 1")]


class ExplanationReply(PredictionReply, Explanation):
    pass


class CharacterReply(TypedDict):
    label: str
    confidence: float
    box: Box


class NumberReply(TypedDict):
    text: str
    confidence: float
    box: Box
    page: int
    characters: list[CharacterReply]


class ReadingReply(TypedDict):
    model: str
    version: str
    text: Annotated[
        str | None, Field(description="Spaces between numbers, line breaks between lines. null when declined")
    ]
    reason: NotRequired[Reason]
    confidence: float
    numbers: Annotated[list[NumberReply], Field(description="The best guess, also when declined")]


class TrialReply(TypedDict):
    version: str
    share: Annotated[float, Field(description="Of the requests; 0 for a shadow")]


class ModelReply(TypedDict):
    name: str
    version: str
    provider: str
    labels: list[str]
    kind: Literal["ink", "photo", "imported"]
    scores: dict[str, float]
    candidate: TrialReply | None
    default_for: Annotated[
        list[str], Field(description="The kinds of image that it gets if no model is named")
    ]


class ModelsReply(TypedDict):
    models: list[ModelReply]
    failed: Annotated[dict[str, str], Field(description="Why each other model did not load")]


class LiveReply(TypedDict):
    live: bool


class ReadyReply(LiveReply):
    ready: bool
    failed: list[str]


# The Open Inference Protocol


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


class TensorMetadata(TypedDict):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    parameters: Annotated[
        dict[str, list[str]], Field(description="`labels`, in the order of `probabilities`")
    ]


class ModelReadyReply(TypedDict):
    name: str
    ready: bool


class TensorConfig(TypedDict):
    name: str
    data_type: str
    dims: list[int]


class ModelConfig(TypedDict):
    name: str
    platform: str
    backend: str
    max_batch_size: int
    input: list[TensorConfig]
    output: list[TensorConfig]
    parameters: dict[str, dict[str, str]]


class OutputReply(TensorMetadata):
    data: NotRequired[list[float | str]]
    parameters: NotRequired[dict[str, int]]


class InferenceReply(TypedDict):
    model_name: str
    model_version: str
    id: NotRequired[str]
    outputs: list[OutputReply]

"""Putting a foreign graph between inkpaw's own input and outputs.

    image (uint8) -> scale, arrange -> their graph -> softmax if need be -> probabilities

What its outputs mean is found by running it, since exporters name and shape them in every way.
"""

import timeit
from typing import Literal, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from inkpaw.arrays import Floats, Pixels
from inkpaw.errors import InkpawError
from inkpaw.models.graphs import part_of
from inkpaw.models.manifest import Imported
from inkpaw.models.networks import OUTPUTS
from inkpaw.models.runtime import Session, open_head
from inkpaw_training.exchange.inputs import Input, Scaling, no_classifier
from inkpaw_training.features.graph import OPSET, Graph

PREFIX = "their/"  # keeps their names apart from ours
LEAST_IR_VERSION = 4  # before it, every weight had to be listed as an input
PROBES = 3
SUMS_TO_ONE = 0.01  # float16 leaves this much error
AGREEMENT = 1e-3  # between an image's probabilities alone and in a batch
HEAVY_SECONDS = 0.0005  # for one image alone. More would hold up the event loop

Meaning = Literal["probabilities", "logits", "scores from 0 to 1", "one probability", "one logit"]


class Output(NamedTuple):
    name: str
    meaning: Meaning

    def __str__(self) -> str:
        second = ", of the second label" if self.meaning.startswith("one") else ""
        return f"{self.name.removeprefix(PREFIX)!r}, {self.meaning}{second}"


class Wrapped(NamedTuple):
    graph: bytes
    output: Output
    imported: Imported


def own_labels(model: onnx.ModelProto) -> list[str]:
    """Those of skl2onnx's ZipMap, in the order of the probabilities."""
    attributes = (each for node in model.graph.node if node.op_type == "ZipMap" for each in node.attribute)
    return [text for each in attributes for text in (*map(bytes.decode, each.strings), *map(str, each.ints))]


def wrapped(theirs: onnx.ModelProto, given: Input, scaling: Scaling, labels: int) -> Wrapped:
    theirs = compose.add_prefix(theirs, PREFIX, rename_functions=False)
    g = Graph(given.shape)
    _feed(g, given, scaling)
    g.nodes += theirs.graph.node
    g.tensors += theirs.graph.initializer
    images = _probes(given.shape)
    output = _scores_output(g, theirs, images, given.batch or 1, labels)
    _finish(g, output, labels)
    graph = _part(g, theirs, OUTPUTS)
    session = _opened(graph)
    alone = np.concatenate([_run(session, [image] * (given.batch or 1))[0][:1] for image in images])
    if not np.isfinite(alone).all():
        raise InkpawError("The graph gives NaN for plain images. Check its weights, --mean and --std.")
    batch = given.batch or (None if _takes_batches(session, images, alone) else 1)
    is_heavy = _seconds(session, images[:1] * (batch or 1)) > HEAVY_SECONDS
    return Wrapped(graph, output, Imported(shape=given.shape, batch=batch, is_heavy=is_heavy))


def _feed(g: Graph, given: Input, scaling: Scaling) -> None:
    if {len(scaling.mean), len(scaling.std)} - {1, given.channels}:
        raise InkpawError(
            f"--mean and --std take one number, or one for each of its {given.channels} channels."
        )
    height, width = given.shape[:2]
    x = g("Reshape", "image", [-1, height, width, given.channels])
    if given.layout == "channels first":
        x = g("Transpose", x, perm=[0, 3, 1, 2])
    if not given.is_integer:
        per_channel = (-1, 1, 1) if given.layout == "channels first" else (-1,)
        factor, offset = (each.reshape(per_channel) for each in scaling.factor_and_offset())
        x = g("Add", g("Mul", g("Cast", x, to=TensorProto.FLOAT), factor), offset)
    if given.layout in ("flat", "no channel axis"):
        x = g("Reshape", x, [0, -1] if given.layout == "flat" else [0, height, width])
    g("Cast", x, to=given.element, out=PREFIX + given.name)


def _scores_output(
    g: Graph, theirs: onnx.ModelProto, images: list[Pixels], batch: int, labels: int
) -> Output:
    """The output with a number for each label. Of several, probabilities go first."""
    makers = {name: node for node in theirs.graph.node for name in node.output}
    names = [_before_zipmap(each.name, makers) for each in theirs.graph.output]
    graph = _part(g, theirs, names, are_floats=False)
    session = _opened(graph)
    runs = [_run(session, [image] * batch) for image in images]
    found, shapes = [], []
    for name, values in zip(names, zip(*runs, strict=True), strict=True):
        shapes.append(f"{name.removeprefix(PREFIX)} {list(np.shape(values[0]))}")
        if isinstance(values[0], np.ndarray) and values[0].dtype.kind == "f":
            is_one_row = sum(size > 1 for size in values[0].shape) <= 1 + (batch > 1)
            width = values[0].size / batch
            if is_one_row and (width == labels or (width, labels) == (1, 2)):
                rows = np.concatenate([each.reshape(batch, -1) for each in values]).astype(float)
                found.append(Output(name, _meaning(rows, _is_sigmoid(name, makers))))
    if not found:
        raise InkpawError(
            f"No output has a score for each of the {labels} labels: it gives {', '.join(shapes)}. "
            "Either it is no classifier, or --labels is not its list."
        )
    best = min(found, key=lambda output: output.meaning != "probabilities")
    if not any(
        "image" in node.input for node in onnx.load_from_string(_part(g, theirs, [best.name])).graph.node
    ):
        raise no_classifier("its scores do not depend on its input")
    return best


def _meaning(rows: Floats, is_sigmoid: bool) -> Meaning:
    if rows.shape[1] == 1:
        return "one probability" if is_sigmoid else "one logit"
    if is_sigmoid:
        return "scores from 0 to 1"
    is_shares = rows.min() > -SUMS_TO_ONE and np.abs(rows.sum(axis=1) - 1).max() < SUMS_TO_ONE
    return "probabilities" if is_shares else "logits"  # a softmax also undoes a log-softmax


def _finish(g: Graph, output: Output, labels: int) -> None:
    is_single = output.meaning.startswith("one")
    x = g("Reshape", g("Cast", output.name, to=TensorProto.FLOAT), [-1, 1 if is_single else labels])
    if output.meaning == "one logit":
        x = g("Sigmoid", x)
    if is_single:
        x = g("Concat", g("Sub", 1.0, x), x, axis=1)
    elif output.meaning == "logits":
        x = g("Softmax", x, axis=1)
    elif output.meaning == "scores from 0 to 1":
        x = g("Add", x, 1e-12)
        x = g("Div", x, g("MatMul", x, np.ones((labels, 1))))
    g("Identity", x, out="probabilities")
    g("MatMul", x, np.zeros(labels), out="unfamiliarity")  # nothing is known of what it was trained on


def _before_zipmap(name: str, makers: dict[str, onnx.NodeProto]) -> str:
    maker = _maker(name, makers)
    return str(maker.input[0]) if maker and maker.op_type == "ZipMap" else name


def _is_sigmoid(name: str, makers: dict[str, onnx.NodeProto]) -> bool:
    maker = _maker(name, makers)
    return maker is not None and maker.op_type == "Sigmoid"


def _maker(name: str, makers: dict[str, onnx.NodeProto]) -> onnx.NodeProto | None:
    """The last node that changes the values."""
    node = makers.get(name)
    while node and node.op_type in ("Identity", "Cast", "Reshape", "Squeeze", "Flatten"):
        node = makers.get(node.input[0])
    return node


def _part(g: Graph, theirs: onnx.ModelProto, outputs: list[str], are_floats: bool = True) -> bytes:
    """In their opset. Our few nodes mean the same in every one that onnxruntime runs."""
    opsets = list(theirs.opset_import)
    if not any(each.domain in ("", "ai.onnx") for each in opsets):
        opsets.append(helper.make_opsetid("", OPSET))
    graph = helper.make_graph(g.nodes, "inkpaw", [g.input], [], g.tensors)
    graph.sparse_initializer.extend(theirs.graph.sparse_initializer)
    ir_version = max(LEAST_IR_VERSION, theirs.ir_version)
    whole = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version, functions=theirs.functions)
    return part_of(whole, ["image"], outputs, are_floats)


def _probes(shape: tuple[int, ...]) -> list[Pixels]:
    """Noise, from dark to bright."""
    rng = np.random.default_rng(0)
    return [rng.integers(256 * (step + 1) // PROBES, size=shape, dtype=np.uint8) for step in range(PROBES)]


def _opened(graph: bytes) -> Session:
    try:
        return open_head(graph)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InkpawError(f"onnxruntime cannot load the graph: {_words(error)}") from error


def _run(session: Session, images: list[Pixels]) -> list[np.ndarray]:
    try:
        return list(session.run(None, {"image": np.array(images)}))
    except Exception as error:
        height, width = images[0].shape[:2]
        cure = "If it wants another size than it declares, give --size."
        raise InkpawError(f"The graph fails on a {width}x{height} image: {_words(error)} {cure}") from error


def _takes_batches(session: Session, images: list[Pixels], alone: Floats) -> bool:
    """Some exporters declare a free batch, and write a 1 into a Reshape."""
    try:
        together = _run(session, images)[0]
    except InkpawError:
        return False
    return together.shape == alone.shape and bool(np.abs(together - alone).max() < AGREEMENT)


def _seconds(session: Session, images: list[Pixels]) -> float:
    return min(timeit.repeat(lambda: _run(session, images), number=1, repeat=PROBES))


def _words(error: Exception) -> str:
    return " ".join(str(error).replace(PREFIX, "").split())[:400]

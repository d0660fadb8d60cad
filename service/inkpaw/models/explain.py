"""Why a model answered as it did, read from the graph that serves it."""

import base64
from itertools import batched, product

import cv2
import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images.preparation import Prepared
from inkpaw.models.model import Model
from inkpaw.models.networks import Network
from inkpaw.models.prediction import Prediction
from inkpaw.replies import Explanation, PathReply

PATHS = 12
CELLS, CELLS_IF_HEAVY = 14, 5  # each way. Each cell costs a run of the model
BLANK = {"ink": 0, "photo": 116}  # no ink; ImageNet's mean grey
TINY = 1e-12  # a probability of 0 would make the odds infinite
REACH, LEAST_REACH = 0.7, 3.0  # of a blanked region from its cell's middle: in cells, and in pixels


def explain(model: Model, prepared: Prepared, prediction: Prediction) -> Explanation:
    """A declined image is explained by its most probable class, and a blank one not at all."""
    if prepared.pixels is None:
        return {}
    network = model.networks[prediction.stage]
    seen = network.seen(prepared.pixels)
    names = network.outputs
    values = dict(zip(names, network.run([seen], names), strict=True))
    hidden = [values[name][0] for name in names if name.startswith("hidden_")]
    weights = [values[name] for name in names if name.startswith("weights_")]
    answer = int(values["probabilities"][0].argmax())
    return {
        "stage": prediction.stage,
        "seen": data_url(seen),
        "layers": [layer.astype(float).round(5).tolist() for layer in hidden],
        "paths": _paths(hidden, weights, answer),
        "heat": _heat(model, network, seen, answer).astype(float).round(3).tolist(),
    }


def data_url(pixels: Pixels) -> str:
    _, png = cv2.imencode(".png", pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    return "data:image/png;base64," + base64.b64encode(png.tobytes()).decode()


def _paths(hidden: list[Floats], weights: list[Floats], answer: int) -> list[PathReply]:
    """The last hidden neurons that push the answer most, each traced back through its strongest input."""
    if not hidden:
        return []
    # With two classes scikit-learn has one output neuron, which speaks for the second.
    last = weights[-1] if weights[-1].shape[1] > 1 else weights[-1] * [-1, 1]
    pushes = hidden[-1] * last[:, answer]
    paths: list[PathReply] = []
    for neuron in np.argsort(-pushes)[: min(PATHS, int((pushes > 0).sum()))].tolist():
        neurons = [neuron]
        for layer in range(len(hidden) - 1, 0, -1):
            sign = np.sign(hidden[layer][neurons[0]])
            neurons.insert(0, int((sign * hidden[layer - 1] * weights[layer][:, neurons[0]]).argmax()))
        paths.append({"neurons": neurons, "strength": round(float(pushes[neuron]), 4)})
    return paths


def _heat(model: Model, network: Network, seen: Pixels, answer: int) -> Floats:
    """(cells, cells), 0 to 1: how far the answer's log-odds fall when the region around a cell is blanked."""
    cells = CELLS_IF_HEAVY if model.is_heavy else CELLS
    blank = BLANK.get(model.kind, np.median(seen, axis=(0, 1)))
    copies = [seen]
    for region in product(_spans(seen.shape[0], cells), _spans(seen.shape[1], cells)):
        copies.append(seen.copy())
        copies[-1][region] = blank
    batches = batched(copies, model.batch_size, strict=False)
    shares = np.concatenate([network.run(batch)[0] for batch in batches]).astype(np.float64) + TINY
    odds = np.log(shares[:, answer] / np.delete(shares, answer, axis=1).sum(axis=1))
    falls = (odds[0] - odds[1:]).clip(0).reshape(cells, cells)
    return np.asarray(falls / (falls.max() or 1))


def _spans(length: int, cells: int) -> list[slice]:
    step = length / cells
    reach = max(LEAST_REACH, REACH * step)
    middles = ((cell + 0.5) * step for cell in range(cells))
    return [slice(max(0, round(middle - reach)), round(middle + reach)) for middle in middles]

"""Why a model answered as it did, read from the graph that serves it."""

import base64

import cv2
import numpy as np

from inkpaw.images import photo
from inkpaw.images.decode import Pixels
from inkpaw.images.preparation import Prepared
from inkpaw.models.model import Floats, Model, Prediction

PATHS = 12
GRID = {"ink": 14, "photo": 5}  # a photo's blanked copies each cost a run of the backbone
BLANK = {"ink": 0, "photo": 116}  # no ink; ImageNet's mean grey


def explain(model: Model, prepared: Prepared, prediction: Prediction) -> dict[str, object]:
    """The reply of /predict, and more. A declined image is explained by its most probable class."""
    if prepared.pixels is None:
        return prediction.reply()
    stage = prediction.stage
    seen = photo.resized(prepared.pixels, model.manifest.stages[stage].side)
    names = [output.name for output in model.sessions[stage].get_outputs()]
    values = dict(zip(names, model.run(stage, [seen], names), strict=True))
    hidden = [values[name][0] for name in names if name.startswith("hidden_")]
    weights = [values[name] for name in names if name.startswith("weights_")]
    answer = int(values["probabilities"][0].argmax())
    return prediction.reply() | {
        "stage": stage,
        "seen": data_url(seen),
        "layers": [layer.astype(float).round(5).tolist() for layer in hidden],
        "paths": _paths(hidden, weights, answer),
        "heat": _heat(model, stage, seen, answer).astype(float).round(3).tolist(),
    }


def data_url(pixels: Pixels) -> str:
    _, png = cv2.imencode(".png", pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    return "data:image/png;base64," + base64.b64encode(png.tobytes()).decode()


def _paths(hidden: list[Floats], weights: list[Floats], answer: int) -> list[dict[str, object]]:
    """The last hidden neurons that push the answer most, each traced back through its strongest input."""
    if not hidden:
        return []
    # With two classes scikit-learn has one output neuron, which speaks for the second.
    last = weights[-1] if weights[-1].shape[1] > 1 else weights[-1] * [-1, 1]
    pushes = hidden[-1] * last[:, answer]
    paths: list[dict[str, object]] = []
    for neuron in np.argsort(-pushes)[: min(PATHS, int((pushes > 0).sum()))].tolist():
        neurons = [neuron]
        for layer in range(len(hidden) - 1, 0, -1):
            sign = np.sign(hidden[layer][neurons[0]])
            neurons.insert(0, int((sign * hidden[layer - 1] * weights[layer][:, neurons[0]]).argmax()))
        paths.append({"neurons": neurons, "strength": round(float(pushes[neuron]), 4)})
    return paths


def _heat(model: Model, stage: int, seen: Pixels, answer: int) -> Floats:
    """(cells, cells), 0 to 1: how far the answer's log-odds fall when the region around a cell is blanked."""
    cells = GRID[model.kind]
    step, reach = len(seen) / cells, max(3.0, 0.7 * len(seen) / cells)
    spans = [
        slice(max(0, round((i + 0.5) * step - reach)), round((i + 0.5) * step + reach)) for i in range(cells)
    ]
    copies = [seen.copy() for _ in range(1 + cells * cells)]
    for index, copy in enumerate(copies[1:]):
        copy[spans[index // cells], spans[index % cells]] = BLANK[model.kind]
    batches = (copies[at : at + model.batch_size] for at in range(0, len(copies), model.batch_size))
    shares = np.concatenate([model.run(stage, batch)[0] for batch in batches]).astype(np.float64) + 1e-12
    odds = np.log(shares[:, answer] / np.delete(shares, answer, axis=1).sum(axis=1))
    falls = (odds[0] - odds[1:]).clip(0).reshape(cells, cells)
    return falls / (falls.max() or 1)  # type: ignore[no-any-return]

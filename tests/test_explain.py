import base64

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from inkpaw.engine.stages import run_stages
from inkpaw.images.decode import decode
from inkpaw.images.preparation import Prepared
from inkpaw.models.explain import BLANK, explain
from inkpaw.models.manifest import Manifest, Stage, VersionKey
from inkpaw.models.model import Model
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import SHIPPED_ROOT
from inkpaw_training.calibrate import add_unfamiliarity
from inkpaw_training.export import export
from inkpaw_training.features.strokes import pixel_graph
from redraw import saved
from support import shared


@pytest.mark.parametrize(("classes", "hidden"), [(10, (20, 12)), (2, (8,)), (3, ())])
def test_activations_and_paths_follow_scikit_learns_weights(digits, classes, hidden):
    images, targets = digits[0][:500], digits[1][:500] % classes
    inputs = images.reshape(-1, 784).astype(np.float32) / 255
    network = MLPClassifier(hidden, "tanh", random_state=0)
    network.partial_fit(inputs, targets, classes=range(classes))
    g = pixel_graph()
    add_unfamiliarity(g, {"features": inputs}, targets, np.random.default_rng(0))
    stage = Stage(graph="g", sha256="", side=28, most_unfamiliarity=1)
    manifest = Manifest(labels=[*map(str, range(classes))], kind="ink", revision=1, stages=[stage])
    model, image = (
        Model(VersionKey("m", "1", ""), manifest, [export(g, network, classes)], Runtime()),
        Prepared("ink", images[0]),
    )
    (prediction,) = run_stages(model, [image])
    reply = explain(model, image, prediction)

    assert len(reply["layers"]) == len(hidden)
    layer = inputs[0]
    for shown, weights, biases in zip(reply["layers"], network.coefs_, network.intercepts_, strict=False):
        layer = np.tanh(layer @ weights + biases)
        assert shown == pytest.approx(layer, abs=1e-4)
    if hidden:
        answer, last = int(prediction.label), network.coefs_[-1]
        pushes = layer * (last[:, answer] if classes > 2 else last[:, 0] * (2 * answer - 1))
        assert reply["paths"][0]["neurons"][-1] == pushes.argmax()


@pytest.mark.parametrize("name", ["digits", "pets"])
def test_blanking_the_hottest_region_hurts_more_than_blanking_any(server, digits, backbones, name):
    model, rng = Model.load(SHIPPED_ROOT / name / "shipped-2", Runtime()), np.random.default_rng(0)
    images = (
        map(saved, digits[0][:30])
        if name == "digits"
        else (p.read_bytes() for p in sorted(shared("pets/oxford").glob("*/*"))[::12])
    )
    wins = []
    for image in images:
        reply = server.call(f"/explain?model={name}", image).json
        assert reply["probabilities"] == pytest.approx(
            server.predict(image, f"model={name}")["probabilities"], abs=1e-4
        )
        seen, heat = decode(base64.b64decode(reply["seen"].partition(",")[2])), np.array(reply["heat"])
        answer, reach, left = np.argmax([*reply["probabilities"].values()]), len(seen) // 7, []
        for cell in (heat.argmax(), *rng.integers(heat.size, size=5)):
            y, x = (int((i + 0.5) * len(seen) / len(heat)) for i in divmod(cell, len(heat)))
            blanked = seen.copy()
            blanked[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach] = BLANK[model.kind]
            left.append(np.delete(model.networks[reply["stage"]].run([blanked])[0][0], answer).sum())
        wins.append(left[0] > np.median(left[1:]))
    assert np.mean(wins) >= 0.85

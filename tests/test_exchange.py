"""`inkpaw models import` and `export`. Answers are compared with plain onnxruntime's on the user's file."""

import json
import shutil
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier

import inkpaw
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw_training.exchange.importing import Import, import_model
from redraw import saved
from support import PHOTO, SEVEN, cli, form, serving, shared, until

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGES = [np.random.default_rng(n).integers(0, 60 * n, (50, 70, 3), np.uint8) for n in range(1, 5)]


def network(shape=("n", 3, 20, 30), ending=None, outputs=3, opset=13, element=TensorProto.FLOAT, rows=-1):
    """A linear classifier with a weight for each pixel, so that any mix-up of axes shows."""
    count = int(np.prod([size if isinstance(size, int) else 224 for size in shape[1:]]))
    weights = np.random.default_rng(0).normal(0, count**-0.5, (count, outputs)).astype(np.float32)
    if element == TensorProto.UINT8:
        weights /= 255
    nodes = [
        helper.make_node("Cast", ["image"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Reshape", ["floats", "shape"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["logits"]),
        helper.make_node(ending or "Identity", ["logits"], ["probabilities"]),
    ]
    graph = helper.make_graph(
        nodes,
        "theirs",
        [helper.make_tensor_value_info("image", element, shape)],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [shape[0], outputs])],
        [
            numpy_helper.from_array(weights, "weights"),
            numpy_helper.from_array(np.array([rows, count]), "shape"),
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def imported(root, model, labels="a\nb\nc\n", **options):
    if model is not None:
        onnx.save(model, root / "theirs.onnx")
    (root / "labels.txt").write_text(labels, newline="")
    job = Import(
        "mine", root / "theirs.onnx", root / "labels.txt", Store(root / "models"), Runtime(), **options
    )
    return import_model(job)


def answers(root, images):
    predictions = inkpaw.load("mine", models=root / "models").predict([saved(image) for image in images])
    return np.array([list(each.probabilities.values()) for each in predictions])


def by_hand(path, shape, mean=0, std=1, dtype=np.float32):
    """As the graph's maker would feed it."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    is_first = len(shape) == 4 and shape[1] in (1, 3)
    height, width = (
        side if isinstance(side, int) else 224 for side in (shape[2:] if is_first else shape[1:3])
    )
    rows = []
    for image in IMAGES:
        picture = Image.fromarray(image).convert("RGB" if 3 in shape[1:] else "L")
        pixels = np.atleast_3d(picture.resize((width, height), Image.BILINEAR))
        x = pixels if dtype == np.uint8 else (pixels / 255 - mean) / std
        x = x.transpose(2, 0, 1) if is_first else x if len(shape) == 4 else x[..., 0]
        batch = np.array([x] * (shape[0] if isinstance(shape[0], int) else 1), dtype)
        rows.append(session.run(None, {"image": batch})[0][0])
    return np.array(rows)


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        (("n", 3, 20, 30), {}, "30x20 RGB, channels first, float32, in batches of any size"),
        ((1, 3, 20, 30), {"opset": 9}, "in batches of 1"),
        (("n", 3, 20, 30), {"rows": 1}, "in batches of 1"),
        ((3, 20, 30, 3), {"ending": "Softmax", "opset": 21}, "channels last, float32, in batches of 3"),
        (("n", 20, 30, 1), {"ending": "LogSoftmax"}, "30x20 grey"),
        (("n", 20, 30), {"ending": "Softmax"}, "no channel axis"),
        (("n", 3, "h", "w"), {}, "224x224 RGB"),
        (("n", 20, 30, 3), {"element": TensorProto.UINT8}, "from 0 to 255"),
        (("n", 1, 20, 30), {"element": TensorProto.DOUBLE}, "float64"),
    ],
)
def test_it_answers_as_its_own_graph_does(shape, options, words, tmp_path):
    dtype = helper.tensor_dtype_to_np_dtype(options.get("element", TensorProto.FLOAT))
    scaling = {"mean": MEAN, "std": STD} if 3 in shape[1:] and dtype != np.uint8 else {}
    said = imported(tmp_path, network(shape, **options), **scaling)
    is_shares = options.get("ending") == "Softmax"
    assert words in said and f"'probabilities', {'probabilities' if is_shares else 'logits'}" in said
    theirs = by_hand(tmp_path / "theirs.onnx", shape, dtype=dtype, **scaling)
    assert answers(tmp_path, IMAGES) == pytest.approx(
        theirs if is_shares else softmax(theirs, axis=1), abs=1e-4
    )


def test_one_sigmoid_speaks_for_the_second_label(tmp_path):
    assert "one probability" in imported(
        tmp_path, network(ending="Sigmoid", outputs=1), "\ufeffcat\r\ndog\r\n\r\n"
    )
    assert answers(tmp_path, IMAGES)[:, 1:] == pytest.approx(
        by_hand(tmp_path / "theirs.onnx", ("n", 3, 20, 30)), abs=1e-4
    )


def test_external_weights_are_taken_in_and_twin_labels_kept_apart(tmp_path):
    onnx.save(network(), tmp_path / "theirs.onnx", save_as_external_data=True, location="theirs.data")
    imported(tmp_path, None, "crane\nkite\ncrane\n", mean=(127.5,), std=(127.5,))
    theirs = softmax(by_hand(tmp_path / "theirs.onnx", ("n", 3, 20, 30), 0.5, 0.5), axis=1)
    (tmp_path / "theirs.data").unlink()
    assert answers(tmp_path, IMAGES) == pytest.approx(theirs, abs=1e-4)
    assert inkpaw.load("mine", models=tmp_path / "models").labels == ["crane", "kite", "crane (2)"]


@pytest.mark.parametrize("location", ["../secret", "ABSOLUTE", "link", "absent"])
def test_weights_must_lie_in_its_folder(location, tmp_path):
    model, inner = network(), tmp_path / "inner"
    inner.mkdir()
    weights = model.graph.initializer[0]
    (tmp_path / "secret").write_bytes(weights.raw_data)
    (inner / "link").symlink_to(tmp_path / "secret")
    onnx.external_data_helper.set_external_data(
        weights, location.replace("ABSOLUTE", str(tmp_path / "secret"))
    )
    weights.ClearField("raw_data")
    (inner / "theirs.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(
        inkpaw.InkpawError, match="not beside it" if location == "absent" else "outside its folder"
    ):
        imported(inner, None)
    assert not (inner / "models").exists()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (network(outputs=512), r"each of the 3 labels: it gives probabilities \[1, 512\]"),
        (network(("n", 4)), r"no image classifier: its input's shape is \(batch, 4\)"),
        (network(("n", 16, 8, 8)), "no image classifier"),
        (network(element=TensorProto.STRING), "of the type STRING"),
        (network(ending="Log"), "NaN"),
        (network(ending="NoSuchOperator"), "cannot load.*NoSuchOperator"),
        (onnx.ModelProto(), "not an ONNX model"),
    ],
)
def test_what_is_no_classifier_is_refused(model, cause, tmp_path):
    with pytest.raises(inkpaw.InkpawError, match=cause):
        imported(tmp_path, model)
    assert not (tmp_path / "models").exists()


@pytest.fixture(scope="module")
def mlp(digits):
    """Fitted on standardised pixels, as PyTorch's tutorial has them, and exported with its ZipMap."""
    rows = ((digits[0].reshape(-1, 784) / 255 - 0.1307) / 0.3081).astype(np.float32)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPClassifier((32,), max_iter=20, random_state=0).fit(rows[400:2400], digits[1][400:2400])
        return fitted.predict_proba(rows[:20]), to_onnx(fitted, rows[:1])


def test_a_scikit_learn_model_is_scored_served_and_tried_like_any_other(mlp, digits, digit_folder, tmp_path):
    theirs, graph = mlp
    onnx.save(graph, tmp_path / "mlp.onnx")
    (tmp_path / "labels.txt").write_text("\n".join("1234567890"))
    words = ["models", "import", "mine", "mlp.onnx", "--labels", "labels.txt"]
    wrong = cli(*words, "--mean", 1, "--data", digit_folder, cwd=tmp_path).stdout
    assert "28x28 grey, flat" in wrong and "probably scaled wrongly" in wrong
    scaling = ["--mean", "0.1307", "--std", "0.3081"]
    assert "now current" in cli(*words, *scaling, "--data", digit_folder, cwd=tmp_path).stdout
    assert "not current" in cli(*words, "--std", "1/255", cwd=tmp_path).stdout
    cli("models", "try", "mine", 3, cwd=tmp_path)
    with serving("--models", tmp_path / "models", "--only", "mine") as server:
        batch = server.call("/predict/batch", form(*map(saved, digits[0][:20]))).json["predictions"]
        assert [list(each["probabilities"].values()) for each in batch] == pytest.approx(theirs, abs=1e-4)
        assert np.shape(server.call("/explain", saved(digits[0][0])).json["heat"]) == (14, 14)
        assert (
            server.call("/v2/models/mine/infer", PHOTO, {"Inference-Header-Content-Length": "0"}).status
            == 200
        )
        assert server.call("/read", SEVEN).json["code"] == "wrong_model"
        assert server.metric("batch_size_count") < server.metric("batch_size_sum")
        assert server.metric("baseline_label_share", model="mine") == pytest.approx(1)
        until(lambda: server.metric("shadow_total", version="3"))


def test_a_dropped_file_is_met_with_the_command(tmp_path):
    for place in ("loose.onnx", "inside/model.onnx", "triton/1/model.onnx"):
        (tmp_path / "models" / place).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(network(), tmp_path / "models" / place)
    listing = cli("models", "list", cwd=tmp_path)
    assert (listing.stdout + listing.stderr).count("inkpaw models import") == 3
    imported(tmp_path, network())
    with serving("--models", tmp_path / "models") as server:
        for name in ("loose", "inside", "triton"):
            assert "inkpaw models import" in server.predict(query=f"model={name}")["error"]
        assert "damaged" not in server.log
        assert not server.metric("baseline_label_share", model="mine")  # or any traffic would pass for drift
        assert 'baseline_label_share{label="",model="mine"}' not in server.call("/metrics").body.decode()


@pytest.mark.parametrize("name", ["digits", "pets"])
def test_an_export_needs_only_onnxruntime(name, backbones, digits, tmp_path):
    cli("models", "export", name, "out/one.onnx", cwd=tmp_path)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["one.onnx"]
    onnx.checker.check_model(tmp_path / "out/one.onnx")
    session = onnxruntime.InferenceSession((tmp_path / "out/one.onnx").read_bytes())
    metadata = session.get_modelmeta().custom_metadata_map
    labels, size = json.loads(metadata["labels"]), json.loads(metadata["input"])["shape"][1:3]
    if name == "digits":
        images, truths = digits[0][:200], digits[1][:200].astype(str)
    else:
        paths = sorted(shared("pets/oxford").glob("*/*"))[::10]
        images = np.array([Image.open(path).convert("RGB").resize(size, Image.BILINEAR) for path in paths])
        truths = [path.parent.name for path in paths]
    (shares,) = session.run(["probabilities"], {"image": images})
    assert np.mean(np.array(labels)[shares.argmax(axis=1)] == truths) >= 0.94


def test_an_import_can_be_exported_and_imported_again(tmp_path):
    imported(tmp_path, network((1, 3, 20, 30)), mean=MEAN, std=STD)
    before = answers(tmp_path, IMAGES)
    cli("models", "export", "mine", "theirs.onnx", "--version", 1, cwd=tmp_path)
    shutil.rmtree(tmp_path / "models")
    imported(tmp_path, None)
    assert answers(tmp_path, IMAGES) == pytest.approx(before, abs=1e-5)

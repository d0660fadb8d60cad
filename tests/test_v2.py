"""The Open Inference Protocol, with the clients that people use. Each runs in a process of its own, since
one brings gevent and the other configures logging."""

import base64
import json
import subprocess
import sys

import pytest
from PIL import Image

from redraw import saved
from support import ROOT, SEVEN, kserve_python


@pytest.mark.parametrize("protocol", ["http", "grpc"])
@pytest.mark.parametrize("script", ["by_triton", pytest.param("by_kserve", marks=pytest.mark.slow)])
def test_a_real_client_gets_what_predict_gives(server, script, protocol):
    address = server.url if protocol == "http" else server.grpc_address
    python = kserve_python() if script == "by_kserve" else sys.executable
    lines = subprocess.check_output(
        [python, f"tests/clients/{script}.py", protocol, address], cwd=ROOT, text=True
    )
    expected = pytest.approx(list(server.predict()["probabilities"].values()), abs=1e-4)
    assert lines
    assert all(json.loads(line) == [["7", "7"], [expected, expected]] for line in lines.splitlines())


def infer(server, *images, **changes):
    data = [base64.b64encode(image).decode() for image in images]
    tensor = {"name": "image", "datatype": "BYTES", "shape": [len(images)], "data": data} | changes
    return server.call("/v2/models/digits/infer", json.dumps({"inputs": [tensor]}).encode())


def test_json_and_bare_bodies(server):
    assert infer(server, SEVEN).json["outputs"][0]["data"] == ["7"]
    bare = server.call("/v2/models/digits/infer", SEVEN, {"Inference-Header-Content-Length": "0"})
    assert bare.body[int(bare.headers["Inference-Header-Content-Length"]) :].startswith(b"\1\0\0\0" + b"7")


def test_a_blank_has_an_empty_label(server):
    labels, shares = infer(server, saved(Image.new("L", (9, 9))), SEVEN).json["outputs"]
    assert labels["data"] == ["", "7"]
    assert shares["shape"] == [2, 10] and shares["data"][:10] == [0] * 10


def test_errors(server):
    assert infer(server, SEVEN, b"junk").json["error"].startswith("Image 1:")
    assert infer(server, SEVEN, shape=[2]).status == infer(server, SEVEN, datatype="FP32").status == 400

"""The Open Inference Protocol, with the clients that people use. Each runs in a process of its own, since
one brings gevent and the other configures logging."""

import base64
import json
import subprocess
import sys

import pytest
from PIL import Image

from redraw import saved
from support import ROOT, SEVEN

TRITON = """
import json, sys, numpy as np, tritonclient.http as triton
client = triton.InferenceServerClient(sys.argv[1].removeprefix("http://"))
assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("digits", "shipped-1")
assert not client.is_model_ready("birds")
assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
assert client.get_model_metadata("digits")["versions"] == ["shipped-1"]
image = triton.InferInput("image", [2], "BYTES")
image.set_data_from_numpy(np.array([open("examples/seven.png", "rb").read()] * 2, object))
text = [triton.InferRequestedOutput(name, binary_data=False) for name in ("label", "probabilities")]
packed = [{"request_compression_algorithm": name} for name in ("gzip", "deflate")]
for options in ({}, {"outputs": text}, {"model_version": "shipped-1"}, *packed):
    result = client.infer("digits", [image], request_id="r1", **options)
    assert result.get_response()["id"] == "r1"
    labels, shares = map(result.as_numpy, ("label", "probabilities"))
    print(json.dumps([labels.astype(str).tolist(), shares.tolist()]))
"""
KSERVE = """
import asyncio, json, sys, numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
async def main(url):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await client.is_server_live(url) and await client.is_server_ready(url)
    assert await client.is_model_ready(url, "digits")
    image = InferInput("image", [2], "BYTES")
    image.set_data_from_numpy(np.array([open("examples/seven.png", "rb").read()] * 2, object))
    result = await client.infer(url, InferRequest("digits", [image], request_id="r1"), model_name="digits")
    assert result.id == "r1"
    labels, shares = (output.as_numpy() for output in result.outputs)
    print(json.dumps([labels.astype(str).tolist(), shares.tolist()]))
asyncio.run(main(sys.argv[1]))
"""


@pytest.mark.parametrize("script", [TRITON, KSERVE], ids=["tritonclient", "kserve"])
def test_a_real_client_gets_what_predict_gives(server, script):
    lines = subprocess.check_output(
        [sys.executable, "-c", script, server.url], cwd=ROOT, text=True
    ).splitlines()
    expected = pytest.approx(list(server.predict()["probabilities"].values()), abs=1e-5)
    assert lines
    assert all(json.loads(line) == [["7", "7"], [expected, expected]] for line in lines)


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

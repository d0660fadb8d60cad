"""Call a server with tritonclient, and print each answer: python by_triton.py http|grpc ADDRESS"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

protocol, address = sys.argv[1], sys.argv[2].removeprefix("http://")
triton = importlib.import_module(f"tritonclient.{protocol}")
client, as_json = triton.InferenceServerClient(address), {"as_json": True} if protocol == "grpc" else {}
assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("digits", "shipped-2")
assert not client.is_model_ready("birds")
assert {"binary_tensor_data", "classification"} <= set(client.get_server_metadata(**as_json)["extensions"])
assert client.get_model_metadata("digits", **as_json)["versions"] == ["shipped-2"]
config = client.get_model_config("digits", **as_json)
assert config.get("config", config)["input"][0]["data_type"] == "TYPE_STRING"


def tensor(array, datatype):
    made = triton.InferInput("image", list(array.shape), datatype)
    made.set_data_from_numpy(array)
    return made


file = Path("examples/seven.png").read_bytes()
files, rgb = (
    tensor(np.array([file] * 2, object), "BYTES"),
    np.array([Image.open("examples/seven.png").convert("RGB")] * 2),
)
calls = [(files, {}), (files, {"model_version": "shipped-2"})]
calls += [(tensor(pixels, "UINT8"), {}) for pixels in (rgb, rgb.transpose(0, 3, 1, 2), rgb[..., 0])]
if protocol == "http":
    text = [triton.InferRequestedOutput(name, binary_data=False) for name in ("label", "probabilities")]
    calls += [
        (files, {"outputs": text}),
        *((files, {"request_compression_algorithm": name}) for name in ("gzip", "deflate")),
    ]
else:
    calls.append((files, {"compression_algorithm": "gzip"}))
for image, options in calls:
    result = client.infer("digits", [image], request_id="r1", **options)
    assert result.get_response(**as_json)["id"] == "r1"
    labels, shares = map(result.as_numpy, ("label", "probabilities"))
    print(json.dumps([labels.astype(str).tolist(), shares.tolist()]))

top = client.infer("digits", [files], outputs=[triton.InferRequestedOutput("probabilities", class_count=3)])
top = top.as_numpy("probabilities").astype(str)
assert top.shape == (2, 3) and top[1, 0] == f"{shares[1, 7]:f}:7:7", top
assert client.infer("digits", [tensor(np.frombuffer(file, np.uint8)[None], "UINT8")]).as_numpy("label") == [
    b"7"
]
assert client.infer("digits", [files], parameters={"min_confidence": "1"}).as_numpy("label")[0] == b""

"""Call a server with KServe's client, and print each answer: python by_kserve.py http|grpc ADDRESS"""

import asyncio
import json
import sys
from pathlib import Path

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from PIL import Image


async def main(protocol, url):
    if protocol == "grpc":
        client, at, named = InferenceGRPCClient(url), (), {}
    else:
        client, at, named = InferenceRESTClient(RESTConfig(protocol="v2")), (url,), {"model_name": "digits"}
    assert await client.is_server_live(*at) and await client.is_server_ready(*at)
    assert await client.is_model_ready(*at, "digits")
    files = np.array([Path("examples/seven.png").read_bytes()] * 2, object)
    pixels = np.array([Image.open("examples/seven.png").convert("L")] * 2)
    for array, datatype, is_binary in (
        (files, "BYTES", True),
        (pixels, "UINT8", True),
        (pixels, "UINT8", False),
    ):
        image = InferInput("image", list(array.shape), datatype)
        image.set_data_from_numpy(array, binary_data=is_binary)
        result = await client.infer(*at, InferRequest("digits", [image], request_id="r1"), **named)
        assert result.id == "r1"
        labels, shares = (output.as_numpy() for output in result.outputs)
        print(json.dumps([labels.astype(str).tolist(), shares.tolist()]))


asyncio.run(main(*sys.argv[1:]))

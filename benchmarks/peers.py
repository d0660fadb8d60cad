"""The servers to beat, each tuned: `python peers.py mosec|fastapi|kserve`, with its settings in PEER (JSON).

Each does what its users would: a full Pillow decode, a resize, onnxruntime, JSON. None checks its input.
"""

import asyncio
import io
import json
import logging
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort
from PIL import Image

PEER = json.loads(os.environ["PEER"])


class Classifier:
    """PEER["graph"] is an ONNX file from `image` (uint8) to `probabilities`."""

    def __init__(self):
        options = ort.SessionOptions()
        options.intra_op_num_threads = PEER.get("threads", 1)
        self.session = ort.InferenceSession(PEER["graph"], options, providers=["CPUExecutionProvider"])
        _, side, _, *colours = self.session.get_inputs()[0].shape
        self.size, self.mode = (side, side), "RGB" if colours else "L"

    def pixels(self, data):
        image = Image.open(io.BytesIO(data))
        if image.mode != self.mode or image.size != self.size:
            image = image.convert(self.mode).resize(self.size, Image.Resampling.BILINEAR)
        return np.asarray(image)

    def __call__(self, files):
        (rows,) = self.session.run(
            ["probabilities"], {"image": np.array([self.pixels(data) for data in files])}
        )
        return [{"label": int(row.argmax()), "probabilities": row[:10].tolist()} for row in rows]


def fastapi_app():
    from fastapi import FastAPI, Request
    from fastapi.responses import JSONResponse

    app, classify = FastAPI(), Classifier()

    @app.post("/predict")
    async def predict(request: Request):
        return JSONResponse(classify([await request.body()])[0])

    return app


if sys.argv[1] == "mosec":
    import mosec

    class Worker(mosec.Worker):
        def __init__(self):
            super().__init__()
            self.classify = Classifier()

        def deserialize(self, data):
            return data

        def forward(self, data):
            return self.classify(data) if PEER["batch"] > 1 else self.classify([data])[0]


def serve_by_kserve():
    """KServe runs gRPC in one process. It listens on every interface, and has no setting for that."""
    import grpc
    import kserve
    from kserve.protocol.rest.server import RESTServer

    classify, listen, rest = Classifier(), grpc.aio._server.Server.add_insecure_port, RESTServer.__init__

    def rest_on_loopback(self, *arguments, **options):
        rest(self, *arguments, **options)
        self.config.host = "127.0.0.1"

    class Model(kserve.Model):
        async def predict(self, payload, headers=None, response_headers=None):
            shares = [each["probabilities"] for each in classify(payload.inputs[0].as_numpy())]
            output = kserve.InferOutput("probabilities", [len(shares), 10], "FP32")
            output.set_data_from_numpy(np.array(shares, np.float32))
            return kserve.InferResponse("1", self.name, [output])

    grpc.aio._server.Server.add_insecure_port = lambda self, _: listen(self, f"127.0.0.1:{PEER['grpc_port']}")
    RESTServer.__init__ = rest_on_loopback
    logging.disable(logging.INFO)  # no line for each request
    model = Model("digits")
    model.ready = True
    asyncio.set_event_loop(asyncio.new_event_loop())  # KServe expects one, and Python 3.14 makes none
    kserve.ModelServer(http_port=PEER["port"], enable_latency_logging=False).start([model])


def main():
    if sys.argv[1] == "kserve":
        serve_by_kserve()
    elif sys.argv[1] == "mosec":
        os.environ.update(MOSEC_ADDRESS="127.0.0.1", MOSEC_PORT=str(PEER["port"]), MOSEC_TIMEOUT="30000")
        server = mosec.Server()
        server.append_worker(
            Worker, num=PEER["workers"], max_batch_size=PEER["batch"], max_wait_time=1, route="/predict"
        )
        server.run()
    else:
        import uvicorn

        options = {"loop": "uvloop", "http": "httptools", "access_log": False, "log_level": "warning"}
        uvicorn.run("peers:fastapi_app", factory=True, port=PEER["port"], workers=PEER["workers"], **options)


if __name__ == "__main__":
    main()

"""Starting servers and loading them with wrk, all on loopback."""

import base64
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import grpc
import psutil
from tritonclient.grpc import service_pb2

HERE = Path(__file__).parent
INKPAW = [sys.executable, "-m", "inkpaw"]


class Server(NamedTuple):
    port: int
    process: psutil.Process
    start_seconds: float

    def pss_mib(self):
        return sum(p.memory_full_info().pss for p in (self.process, *self.process.children(True))) / 2**20


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@contextmanager
def running(command, path, probe, **peer):
    port = free_port()
    environment = os.environ | {"INKPAW_PORT": str(port), "PEER": json.dumps(peer | {"port": port})}
    start = time.perf_counter()
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while True:
            with (
                suppress(OSError),
                urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", probe, timeout=30),
            ):
                break
            if process.poll() is not None or time.perf_counter() - start > 120:
                raise SystemExit(f"{command} did not start")
            time.sleep(0.02)
        yield Server(port, process, time.perf_counter() - start)
    finally:
        if process.poll() is None:
            family = [process, *process.children(True)]
            process.terminate()
            for straggler in psutil.wait_procs(family, 3)[1]:
                straggler.kill()


def inkpaw(*options):
    return running([*INKPAW, "serve", *map(str, options)], "/health/ready", None)


def peer(name, probe, path="/predict", **settings):
    python = HERE.parent / ".venv-kserve/bin/python" if name == "kserve" else sys.executable
    return running([python, HERE / "peers.py", name], path, probe, **settings)


def raw(image):
    return "", image


def multipart(*images):
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\n\r\n'
    body = b"".join(head + image + b"\r\n" for image in images) + b"--edge--\r\n"
    return "Content-Type: multipart/form-data; boundary=edge\r\n", body


def in_json(image):
    return "Content-Type: application/json\r\n", json.dumps(
        {"image": base64.b64encode(image).decode()}
    ).encode()


def v2_binary(image):
    tensor = {
        "name": "image",
        "shape": [1],
        "datatype": "BYTES",
        "parameters": {"binary_data_size": 4 + len(image)},
    }
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    return f"Inference-Header-Content-Length: {len(head)}\r\n", head + len(image).to_bytes(
        4, "little"
    ) + image


def load(server, path, messages, connections, seconds, shedding=False):
    """`messages` are (header lines, body). Gives `rate` (good replies a second), `p50` and `p99` (ms)."""
    with tempfile.NamedTemporaryFile() as file:
        for headers, body in messages:
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
            file.write(b"%010d" % (len(head) + len(body)) + head.encode() + body)
        file.flush()
        options = [
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout",
            "30s",
            "-s",
            HERE / "requests.lua",
        ]
        output = subprocess.check_output(
            ["wrk", *options, f"http://127.0.0.1:{server.port}", "--", file.name], text=True
        )
    result = json.loads(output.splitlines()[-1])
    if result["lost"] or (result["refused"] and not shedding):
        raise SystemExit(f"Requests to {path} failed: {result}")
    return result


def load_by_grpc(port, images, seconds):
    """64 calls at a time on 8 connections. h2load repeats one message, so the images take turns."""
    path = "/inference.GRPCInferenceService/ModelInfer"
    options = ["-c8", "-m8", "-D", f"{1000 * seconds // len(images)}ms"]
    options += ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    rates = []
    for image in images:
        tensor = {"name": "image", "datatype": "BYTES", "shape": [1], "contents": {"bytes_contents": [image]}}
        message = service_pb2.ModelInferRequest(model_name="digits", inputs=[tensor]).SerializeToString()
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            channel.unary_unary(path)(message, timeout=30, wait_for_ready=True)  # h2load cannot see a refusal
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"\0" + len(message).to_bytes(4) + message)
            file.flush()
            command = ["h2load", *options, "-d", file.name, f"http://127.0.0.1:{port}{path}"]
            rates.append(float(re.search(r"([\d.]+) req/s", subprocess.check_output(command, text=True))[1]))
    return {"rate": statistics.harmonic_mean(rates)}


def medians(trials, rounds):
    """Each trial once to warm up, then all in turn `rounds` times, so that noise hits them alike."""
    for trial in trials.values():
        trial(seconds=1)
    runs = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in runs[0][name]}
        for name in trials
    }

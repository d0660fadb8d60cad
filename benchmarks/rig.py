"""Starting servers and loading them with wrk, all on loopback."""

import base64
import json
import os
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

import psutil

HERE = Path(__file__).parent
INKPAW = [sys.executable, "-m", "inkpaw"]


class Server(NamedTuple):
    port: int
    process: psutil.Process
    start_seconds: float

    def pss_mib(self):
        return sum(p.memory_full_info().pss for p in (self.process, *self.process.children(True))) / 2**20


@contextmanager
def running(command, path, probe, **peer):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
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
        family = [process, *process.children(True)] if process.poll() is None else []
        process.terminate()
        for straggler in psutil.wait_procs(family, 3)[1]:
            straggler.kill()


def inkpaw(*options):
    return running([*INKPAW, "serve", *map(str, options)], "/health/ready", None)


def peer(name, probe, **settings):
    return running([sys.executable, HERE / "peers.py", name], "/predict", probe, **settings)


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


def medians(trials, rounds):
    """Each trial once to warm up, then all in turn `rounds` times, so that noise hits them alike."""
    for trial in trials.values():
        trial(seconds=1)
    runs = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in runs[0][name]}
        for name in trials
    }

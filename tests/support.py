"""Real processes, real data, and what a test may skip without."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import namedtuple
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from redraw import saved

ROOT = Path(__file__).parents[1]
INKPAW = [sys.executable, "-m", "inkpaw"]
SEVEN = (ROOT / "examples/seven.png").read_bytes()
PHOTO = saved(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8), "JPEG")
SHIPPED = "shipped-2"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what}, and CI skips nothing")
    pytest.skip(what)


def shared(name):
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        missing(f"../shared/data/{name} is missing")
    return path


def program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or missing(f"{name} is not installed")


def kserve_python():
    path = ROOT / ".venv-kserve/bin/python"
    return path if path.exists() else missing("KServe's environment is missing: `make test-slow` makes it")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def until(condition, seconds=20):
    """The first true value of `condition`, which may also refuse connections for a while."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise AssertionError(f"not true within {seconds} s")


def cli(*words, cwd, env=None, ok=True, **options):
    command = [*INKPAW, *map(str, words)]
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


@contextmanager
def background(command, **options):
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            family = []
            with suppress(psutil.Error):
                family = psutil.Process(process.pid).children(recursive=True)
            for member in (process, *family):
                with suppress(psutil.Error):
                    member.kill()


class Answer(namedtuple("Answer", "status headers body")):
    @property
    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def call(self, path, body=None, headers=None, method=None):
        """On a new connection, so that calls spread over the workers."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def predict(self, body=SEVEN, query=""):
        return self.call(f"/predict?{query}", body).json

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.call("/metrics").body.decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == f"inkpaw_{name}" and labels.items() <= s.labels.items()
        )

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)


class Server(Client):
    def __init__(self, process, log):
        self.process, self._log = process, log
        until(lambda: "Listening on" in self.log or process.poll() is not None, 60)
        assert process.poll() is None, self.log
        super().__init__(int(re.search(r"Listening on http://[\d.]+:(\d+)", self.log)[1]))

    @property
    def log(self):
        return self._log.read_text()

    @property
    def grpc_address(self):
        return re.search(r"Serving gRPC on ([\d.:]+)", self.log)[1]

    @property
    def workers(self):
        return [
            p for p in psutil.Process(self.process.pid).children() if "spawn_main" in " ".join(p.cmdline())
        ]


@contextmanager
def serving(*options, env=None, command=INKPAW, **popen):
    with tempfile.TemporaryDirectory() as folder:
        log, settings = Path(folder, "log"), {"INKPAW_PORT": "0", "INKPAW_WORKERS": "2", "TMPDIR": folder}
        environment = os.environ | settings | (env or {})
        with (
            log.open("w") as file,
            background(
                [*command, "serve", *options], cwd=folder, env=environment, stderr=file, **popen
            ) as process,
        ):
            yield Server(process, log)
            assert "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def traffic(call, threads=4, pause=0.002):
    """Calls without end while the block runs. Yields the list of answers and exceptions."""
    results, stop = [], threading.Event()

    def keep_calling():
        while not stop.wait(pause):
            try:
                results.append(call())
            except (OSError, http.client.HTTPException) as error:
                results.append(error)

    callers = [threading.Thread(target=keep_calling) for _ in range(threads)]
    for caller in callers:
        caller.start()
    try:
        until(lambda: len(results) > threads)
        yield results
    finally:
        stop.set()
        for caller in callers:
            caller.join()


def head(path, length, *lines):
    fields = "".join(f"{line}\r\n" for line in lines)
    return f"POST {path} HTTP/1.1\r\nHost: x\r\n{fields}Content-Length: {length}\r\n\r\n".encode()


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def statuses(results):
    return {getattr(result, "status", repr(result)) for result in results}


def form(*files, field="file", **fields):
    parts = [(f'name="{field}"; filename="x.txt"', content) for content in files]
    parts += [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    pieces = (
        f"--cut\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + content + b"\r\n"
        for head, content in parts
    )
    return b"".join(pieces) + b"--cut--\r\n"


def tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root

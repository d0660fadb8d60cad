"""Fetching backbones, from a stand-in for the hub on loopback."""

import hashlib
import http.server
import socket
import threading
from contextlib import contextmanager

import pytest

from inkpaw.models.manifest import Manifest
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from support import PHOTO, ROOT, cli, serving, until


@contextmanager
def hub(busy=0, spoil=b""):
    """Serves the cached weights, after turning `busy` requests away. Yields its address and what it heard."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self)
            repository, _, rest = self.path[1:].partition("/resolve/")
            is_busy = len(heard) <= busy
            content = (
                b"" if is_busy else (Runtime().backbone_dir / repository / "model.safetensors").read_bytes()
            )
            self.send_response(429 if is_busy else 200)
            self.send_header("Retry-After", "1")
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", rest[:40])
            self.send_header("Content-Length", str(len(content + spoil)))
            self.end_headers()
            self.wfile.write(content + spoil if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}", heard
        host.shutdown()


@pytest.fixture
def empty(tmp_path, backbones):
    return {"INKPAW_BACKBONE_DIR": str(tmp_path / "weights"), "HF_HOME": str(tmp_path / "hf")}


def test_a_download_sends_the_token_waits_its_turn_and_asks_for_nothing_else(empty, tmp_path):
    with hub(busy=2) as (address, heard):
        cli(
            "models",
            "pull",
            cwd=tmp_path,
            env=empty | {"HF_ENDPOINT": address + "/", "HF_TOKEN": "hf_made_up"},
        )
    assert all(request.path.endswith("/model.safetensors") for request in heard)
    assert {request.headers["Authorization"] for request in heard} == {"Bearer hf_made_up"}
    wanted = Manifest.read(Store(tmp_path).current_folder("pets")).backbones
    assert set((tmp_path / "weights").rglob("*.safetensors")) == {
        b.path(tmp_path / "weights") for b in wanted
    }


def test_spoilt_weights_are_not_kept(empty, tmp_path):
    with hub(spoil=b"x") as (address, _):
        assert (
            "checksum"
            in cli("models", "pull", cwd=tmp_path, env=empty | {"HF_ENDPOINT": address}, ok=False).stderr
        )
    assert not list(tmp_path.rglob("*.safetensors"))


def test_offline_asks_nobody_and_names_the_cure(empty, tmp_path):
    with hub() as (address, heard):
        offline = empty | {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "1"}
        with serving(env=offline) as server:
            assert server.predict()["label"] == "7"
            assert server.call("/health/ready").json == {"ready": True, "live": True, "failed": ["pets"]}
            for path in ("/predict", "/predict?model=pets"):
                answer = server.call(path, PHOTO)
                assert answer.status == 503 and "inkpaw models pull" in answer.json["error"]
        for words in (["serve", "--port", 0, "--only", "pets"], ["models", "pull"]):
            assert (
                "models pull" in cli(*words, cwd=tmp_path, env=offline | {"HF_ENDPOINT": ""}, ok=False).stderr
            )
    assert not heard


def test_a_hub_that_hangs_does_not_hold_up_digits(empty, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        hanging = empty | {
            "HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
            "HF_HUB_ETAG_TIMEOUT": "999",
        }
        assert cli("predict", ROOT / "examples/seven.png", cwd=tmp_path, env=hanging).stdout.startswith("7")
        with serving(env=hanging) as server:
            assert server.predict()["label"] == "7"
            assert "being downloaded" in server.predict(PHOTO)["error"]


def test_a_server_fetches_what_it_lacks(empty):
    with hub() as (address, _), serving(env=empty | {"HF_ENDPOINT": address}) as server:
        until(lambda: all(server.call("/predict?model=pets", PHOTO).status == 200 for _ in range(10)))

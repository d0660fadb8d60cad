"""The interface of a real server with two workers."""

import base64
import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from inkpaw import limits
from redraw import saved
from support import ROOT, SEVEN, cli, form, program

BASE64 = base64.b64encode(SEVEN).decode()
JPEG = saved(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8), "JPEG")


def in_json(**fields):
    return json.dumps(fields).encode()


def test_the_reply(server):
    reply = server.predict()
    assert list(reply) == ["model", "version", "label", "confidence", "probabilities"]
    assert (reply["model"], reply["label"]) == ("digits", "7")
    assert reply["confidence"] == reply["probabilities"]["7"] > 0.99
    assert sum(reply["probabilities"].values()) == pytest.approx(1, abs=1e-4)


BODIES = {
    "raw": SEVEN,
    "multipart": form(SEVEN, field="anything"),
    "multipart with other fields": form(SEVEN, note="hello", model="digits"),
    "base64": in_json(image=BASE64),
    "data URL": in_json(image=f"data:image/jpeg;base64,{BASE64}"),
    "unpadded and URL-safe": in_json(image=base64.urlsafe_b64encode(SEVEN + b"\0").decode().rstrip("=")),
    "wrapped": in_json(image=base64.encodebytes(SEVEN).decode()),
    "wrapped by a shell": b'{"image": "' + base64.encodebytes(SEVEN) + b'"}',
    "byte order mark": json.dumps({"image": BASE64}, indent=2).encode("utf-8-sig"),
    "UTF-16, as PowerShell saves it": json.dumps({"image": BASE64}).encode("utf-16"),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_bytes_decide_and_not_the_content_type(server, name):
    expected = server.predict()
    for content_type in ("", "application/json", "application/x-www-form-urlencoded", "multipart/form-data"):
        assert server.call("/predict", BODIES[name], {"Content-Type": content_type}).json == expected


def test_real_clients(server):
    expected = server.predict()
    assert httpx.post(f"{server.url}/predict", files={"image": ('a"\n.txt', SEVEN)}).json() == expected
    assert server.call("/predict", iter([SEVEN[:99], SEVEN[99:]])).json == expected
    assert server.call("/predict", gzip.compress(SEVEN), {"Content-Encoding": "gzip"}).json == expected


def test_curl(server, tmp_path):
    def curl(*options):
        return json.loads(
            subprocess.check_output([program("curl"), "-s", *options, f"{server.url}/predict"], cwd=ROOT)
        )

    (tmp_path / "a.jpg").write_bytes(JPEG)
    assert curl("--data-binary", "@examples/seven.png", "-H", "Expect: 100-continue")["label"] == "7"
    assert curl("-F", "file=@examples/seven.png", "--http1.0")["label"] == "7"
    assert curl("-d", "@examples/seven.png")["code"] == curl("-d", f"@{tmp_path}/a.jpg")["code"] == "mangled"
    assert curl("-F", "file=examples/seven.png")["code"] == curl("-d", "seven.png")["code"] == "file_name"


REFUSALS = {
    "empty": ("/predict", b"", 400, "empty", "--data-binary"),
    "text": ("/predict", b"hello\n", 415, "not_an_image", "JPEG"),
    "cut JPEG": ("/predict", JPEG[:5000], 400, "damaged_image", "cut short"),
    "cut PNG": ("/predict", SEVEN[:-200], 400, "damaged_image", "cut short"),
    "read as text": ("/predict", SEVEN.decode(errors="replace").encode(), 400, "mangled", "as text"),
    "path in JSON": ("/predict", in_json(image="C:\\cats\\tom.JPG"), 400, "file_name", "file name"),
    "URL": ("/predict", in_json(image="http://127.0.0.1:1/cat"), 400, "file_name", "address"),
    "unknown model": ("/predict?model=birds", SEVEN, 404, "unknown_model", "digits, pets"),
    "path as model": ("/predict?model=../x&version=1", SEVEN, 404, "unknown_model", "digits, pets"),
    "unknown version": ("/predict?model=digits&version=../..", SEVEN, 404, "unknown_version", "shipped-1"),
    "version alone": ("/predict?version=1", SEVEN, 422, "model_required", "model="),
    "two files": ("/predict", form(SEVEN, SEVEN), 400, "several_files", "/predict/batch"),
    "cut form": ("/predict", form(SEVEN)[:-20], 400, "bad_multipart", "cut short"),
    "bad base64": ("/predict", in_json(image="a!b"), 400, "bad_base64", "base64"),
    "wrong field": ("/predict", in_json(picture=BASE64), 400, "bad_json", '"image"'),
    "deep JSON": ("/predict", b"[" * 60000, 400, "bad_json", "JSON"),
    "empty batch": ("/predict/batch", in_json(images=[]), 400, "empty", "empty"),
    "long batch": ("/predict/batch", form(*[b"x"] * 1001), 413, "too_many_images", "1000"),
    "long JSON batch": ("/predict/batch", in_json(images=[""] * 10**6), 413, "too_many_images", "1000"),
    "wrong method": ("/predict", None, 405, "method_not_allowed", "POST"),
    "wrong path": ("/predicts", SEVEN, 404, "not_found", "/docs"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_its_cause_and_is_counted(server, name):
    path, body, status, code, words = REFUSALS[name]
    before = server.metric("refusals_total", code=code)
    answer = server.call(path, body)
    assert (answer.status, list(answer.json), answer.json["code"]) == (status, ["error", "code"], code)
    assert words in answer.json["error"]
    assert server.metric("refusals_total", code=code) == before + 1


def test_the_body_limit(server):
    assert server.call("/predict", b"", {"Content-Length": str(limits.BODY_BYTES + 1)}).status == 413
    assert server.call("/predict", (bytes(limits.MIB) for _ in range(66))).status == 413
    assert (
        server.call("/predict", gzip.compress(bytes(99 * limits.MIB), 1), {"Content-Encoding": "gzip"}).status
        == 413
    )


def test_a_batch_keeps_its_order_and_its_good_images(server, digits):
    images = [b"junk", *map(saved, digits[0][:150]), SEVEN[:99], SEVEN]
    singly = [server.predict(image) for image in images]
    for body in (form(*images), in_json(images=[base64.b64encode(image).decode() for image in images])):
        together = server.call("/predict/batch", body).json["predictions"]
        assert [(r.get("label"), r.get("code")) for r in together] == [
            (r.get("label"), r.get("code")) for r in singly
        ]
    assert singly[0]["code"] == "not_an_image" and singly[-1]["label"] == "7"


def test_pipelined_and_split_requests_are_answered_in_order(server):
    def post(body):
        return b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body) + body

    stream = (
        post(SEVEN) + post(b"junk") + post(SEVEN) + b"GET /health/live HTTP/1.1\r\nConnection: close\r\n\r\n"
    )
    for step in (len(stream), 50):
        with server.socket() as connection, connection.makefile("rb") as reader:
            for at in range(0, len(stream), step):
                connection.sendall(stream[at : at + step])
            replies = reader.read().split(b"HTTP/1.1 ")[1:]
        assert [reply[:3] for reply in replies] == [b"200", b"415", b"200", b"200"]


def test_n_images_count_as_n_across_workers(server, digits):
    names = ("predictions_total", "confidence_count", "batch_size_sum")
    before = [server.metric(name, model="digits") for name in names]
    batches = server.metric("batch_size_count", model="digits")
    images = [*map(saved, digits[0][:200])]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(server.predict, images))
    server.call("/predict/batch", form(*images))
    assert [server.metric(name, model="digits") for name in names] == [count + 400 for count in before]
    assert server.metric("batch_size_count", model="digits") <= batches + 210
    assert server.metric("queue_depth") == 0


def test_no_label_comes_from_a_client(server):
    server.call("/secret-path")
    server.call("/v2/models/secret-name/infer", b"{}")
    server.call("/v2/models/secret-name")
    server.predict(query="model=secret-name")
    assert b"secret" not in server.call("/metrics").body


def test_models_and_health(server, backbones):
    models = {model["name"]: model for model in server.call("/models").json["models"]}
    assert models["pets"]["labels"] == ["cat", "dog"]
    assert models["digits"]["provider"] == "CPUExecutionProvider"
    assert models["digits"]["scores"]["accuracy"] > 0.99
    assert server.call("/health/ready").json == {"ready": True, "live": True, "failed": []}
    assert server.predict(JPEG)["model"] == "pets"
    assert (
        "access-control-allow-origin"
        not in server.call("/predict", SEVEN, {"Origin": "http://a.test"}).headers
    )


def test_a_taken_port_is_not_shared(server, tmp_path):
    assert "--port" in cli("serve", "--port", server.port, cwd=tmp_path, ok=False).stderr


def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "-c", checks]
    done = subprocess.run([*command, "-n", "20", "--seed", "1"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr

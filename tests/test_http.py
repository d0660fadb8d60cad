"""The interface of a real server with two workers."""

import base64
import gzip
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import httpx
import numpy as np
import pytest

from inkpaw import limits
from redraw import saved
from support import ROOT, SEVEN, cli, form, head, program, shared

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
    "a bare data URL": f"data:image/png;base64,{BASE64}\n".encode(),
    "bare base64": BASE64.encode(),
    "a data URL in a form": form(note="hello", picture=f"data:image/png;base64,{BASE64}"),
    "the same, URL-encoded": urlencode(
        {"model": "digits", "img": f"data:image/png;base64,{BASE64}"}
    ).encode(),
    "the same, by curl -d": f"img=data:image/png;base64,{BASE64}&_=1".encode(),
    "fields of the client's own": in_json(image=BASE64, id=3, session="a", _modle=1),
    "byte order mark": json.dumps({"image": BASE64}, indent=2).encode("utf-8-sig"),
    "UTF-16, as PowerShell saves it": json.dumps({"image": BASE64}).encode("utf-16"),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_bytes_decide_and_not_the_content_type(server, name):
    expected = server.predict()
    for content_type in ("", "application/json", "application/x-www-form-urlencoded", "multipart/form-data"):
        assert server.call("/predict", BODIES[name], {"Content-Type": content_type}).json == expected


def test_pixels_as_tutorials_send_them(server, digits):
    images = digits[0][:40]
    expected = [server.predict(saved(image)) for image in images]
    for pixels in (
        images[0].ravel(),
        images[0],
        images[0].reshape(1, 784) / 255,
        images[:1, ..., None] / 255,
    ):
        assert server.predict(in_json(pixels=pixels.tolist())) == expected[0]
    for pixels in (images.reshape(-1, 784) / 255, images):
        together = server.call("/predict/batch", in_json(pixels=pixels.tolist())).json["predictions"]
        assert [reply["label"] for reply in together] == [reply["label"] for reply in expected]


def test_top_k_and_min_confidence(server):
    shares = server.predict()["probabilities"]
    best = sorted(shares.items(), key=lambda pair: -pair[1])[:3]
    for reply in (
        server.predict(query="top_k=3&_=17&model="),
        server.predict(in_json(image=BASE64, top_k=3)),
        server.call("/explain?top_k=3", form(SEVEN, top_k="1")).json,
        server.call("/predict/batch", form(SEVEN, top_k="3")).json["predictions"][0],
    ):
        assert list(reply["probabilities"].items()) == best
    assert server.predict(query=f"min_confidence={shares['7']}")["label"] == "7"
    for path in ("/predict", "/read"):
        assert server.call(f"{path}?min_confidence=1", SEVEN).json["reason"] == "unsure"
    doubtful = (path.read_bytes() for path in sorted(shared("digits/cvl").glob("*/*")))
    unsure = next(image for image in doubtful if server.predict(image).get("reason") == "unsure")
    assert server.predict(unsure, "min_confidence=0")["label"] is not None


def test_a_generated_client_has_every_route_and_works(server, tmp_path):
    options = ["--url", f"{server.url}/openapi.json", "--meta", "none", "--fail-on-warning"]
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}  # it runs ruff
    subprocess.run(
        [sys.executable, "-m", "openapi_python_client", "generate", *options],
        cwd=tmp_path,
        env=path,
        check=True,
    )
    operations = [
        each for path in server.call("/openapi.json").json["paths"].values() for each in path.values()
    ]
    modules = {path.stem for path in tmp_path.glob("inkpaw_client/api/*/[a-z]*.py")}
    assert modules == {each["operationId"] for each in operations} and len(modules) == len(operations)
    script = (
        "import sys; from inkpaw_client import Client, models; from inkpaw_client.api.images import predict\n"
        "body = models.PredictJsonBody(image=sys.argv[2])\n"
        "print(predict.sync(client=Client(sys.argv[1]), body=body, top_k=1).label)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, server.url, BASE64], cwd=tmp_path) == b"7\n"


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
    "unknown version": ("/predict?model=digits&version=../..", SEVEN, 404, "unknown_version", "shipped-2"),
    "version alone": ("/predict?version=1", SEVEN, 422, "model_required", "model="),
    "misspelt option": ("/predict?modle=pets", SEVEN, 400, "unknown_option", "model, version, top_k"),
    "misspelt field": ("/read", in_json(image=BASE64, Model="pets"), 400, "unknown_option", "'Model'"),
    "misspelt part": ("/predict/batch", form(SEVEN, topk="1"), 400, "unknown_option", "top_k"),
    "no count": ("/predict?top_k=0", SEVEN, 400, "bad_option", "1 or more"),
    "a percentage": ("/predict?min_confidence=90", SEVEN, 400, "bad_option", "from 0 to 1"),
    "783 pixels": ("/predict", in_json(pixels=[0] * 783), 400, "bad_pixels", "784"),
    "ragged pixels": ("/predict", in_json(pixels=[[0, 1], [1]]), 400, "bad_pixels", "differ in length"),
    "standardised pixels": ("/predict", in_json(pixels=[-0.4] * 784), 400, "bad_pixels", "from 0 to 1"),
    "two rows of pixels": ("/predict", in_json(pixels=[[0] * 784] * 2), 400, "several_files", "batch"),
    "endless pixels": ("/predict", in_json(pixels=[0] * 1001**2), 413, "too_many_pixels", "binary"),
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
    images = [*map(saved, digits[0][:200])]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(server.predict, images))
    server.call("/predict/batch", form(*images))
    assert [server.metric(name, model="digits") for name in names] == [count + 400 for count in before]
    assert server.metric("queue_depth") == 0


def test_digits_of_separate_requests_run_together(server, digits):
    before = server.metric("batch_size_count", model="digits")
    with ExitStack() as stack:
        connections = [stack.enter_context(server.socket()) for _ in range(60)]
        for connection in connections:  # once it has answered, a connection has surely been accepted
            connection.sendall(b"GET /health/live HTTP/1.1\r\nHost: x\r\n\r\n")
            connection.recv(4096)
        for worker in server.workers:  # so that all the requests are there when it next looks
            worker.suspend()
            stack.callback(worker.resume)
        for connection, image in zip(connections, map(saved, digits[0]), strict=False):
            connection.sendall(head("/predict?model=digits", len(image)) + image)
        for worker in server.workers:
            worker.resume()
        assert all(connection.recv(4096).startswith(b"HTTP/1.1 200") for connection in connections)
    assert server.metric("batch_size_count", model="digits") - before <= 6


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


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "-c", checks]
    done = subprocess.run([*command, "-n", "20", "--seed", "1"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr

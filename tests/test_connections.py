"""Clients that are odd, slow or greedy, against a real server."""

import gzip
import json
import resource
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urljoin

import pytest
import requests
from fastapi import FastAPI
from fastapi.testclient import TestClient

import inkpaw
from inkpaw import limits
from support import PHOTO, ROOT, SEVEN, Client, background, form, free_port, head, program, serving, until

JAVA = """
import java.net.URI; import java.net.http.*; import java.nio.file.Path;
class Send { public static void main(String[] given) throws Exception {
    var client = HttpClient.newHttpClient();
    var body = HttpRequest.BodyPublishers.ofFile(Path.of(given[1]));
    var request = HttpRequest.newBuilder(URI.create(given[0])).POST(body).build();
    for (int i = 0; i < 2; i++)
        System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
} }
"""
NGINX = """
daemon off; pid nginx.pid; error_log stderr crit; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{ listen 127.0.0.1:{port}; location /ml/ {{ proxy_pass {upstream}; }} }}
}}
"""


def whole_reply(connection):
    with connection.makefile("rb") as reader:
        return reader.read()


def test_clients_that_offer_an_upgrade_to_http2(server, tmp_path):
    (tmp_path / "Send.java").write_text(JAVA)
    url, image = f"{server.url}/predict", ROOT / "examples/seven.png"
    curl = [program("curl"), "-s", "--http2", "--data-binary", f"@{image}", url]
    lines = subprocess.check_output([program("java"), tmp_path / "Send.java", url, image]).splitlines()
    lines += [
        subprocess.check_output(curl),
        subprocess.check_output([*curl, "-H", "Transfer-Encoding: chunked"]),
    ]
    assert [json.loads(line)["label"] for line in lines] == ["7"] * 4


def test_forms_as_clients_make_them(server):
    expected, url = server.predict(), f"{server.url}/predict"
    version = expected["version"]
    assert requests.post(url, files={"file": SEVEN, "model": "digits", "note": "hi"}).json() == expected
    assert requests.post(url, files={"file": SEVEN, "model": "pets"}).json()["model"] == "pets"
    assert requests.post(url, files={"other": ("", b""), "file": SEVEN}).json() == expected
    assert server.predict(b"This is a message in MIME format.\r\n\r\n" + form(SEVEN)) == expected
    assert server.predict(form(SEVEN, model="digits", version=version)) == expected
    assert server.predict(form(SEVEN, model="digits", version="9"))["code"] == "unknown_version"
    assert server.predict(b'{"image": "", "model": "digits", "version": 9}')["code"] == "unknown_version"
    replies = requests.post(f"{url}/batch", files={"a": b"junk", "b": SEVEN}).json()["predictions"]
    assert [reply.get("label") for reply in replies] == [None, "7"]


def test_gzip_of_several_members_and_cut_short(server):
    members = gzip.compress(SEVEN[:500]) + gzip.compress(SEVEN[500:])
    assert server.call("/predict", members, {"Content-Encoding": "gzip"}).json["label"] == "7"
    for body in (members[:-30], gzip.compress(b"") * 20_000):
        assert server.call("/predict", body, {"Content-Encoding": "gzip"}).json["code"] == "bad_request"


@pytest.mark.parametrize("count", [1, 60])
def test_a_client_that_half_closes_gets_its_reply(server, count):
    body = form(*[PHOTO] * count)
    with server.socket() as connection:
        connection.sendall(head("/predict/batch", len(body)) + body)
        connection.shutdown(socket.SHUT_WR)
        reply = whole_reply(connection)
    assert reply.startswith(b"HTTP/1.1 200") and reply.count(b'"model"') == count


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (b"\x16\x03\x01 a TLS greeting", [400]),
        (b"CONNECT x:1 HTTP/1.1\r\n\r\n", [400]),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * (limits.HEAD_BYTES + 100), [431]),
        (b"POST /predict HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", [400]),
        (head("/predict", len(SEVEN)) + SEVEN + b"\0\0", [200]),
    ],
    ids=["TLS", "tunnel", "long head", "bad chunk", "junk after a request"],
)
def test_a_broken_stream_is_answered_and_closed(server, sent, statuses):
    with server.socket() as connection:
        connection.sendall(sent)
        assert [
            int(reply[:3]) for reply in whole_reply(connection).split(b"HTTP/1.1 ")[1:] if reply[:3].isdigit()
        ] == statuses


@pytest.mark.parametrize("body", [SEVEN, b"junk"], ids=["images", "refusals"])
def test_pipelining_without_reading_takes_no_memory(body):
    stream = (head("/predict", len(body)) + body) * 200
    with serving("--only", "digits", "--workers", 1) as server, server.socket() as connection:
        (worker,) = server.workers
        before = worker.memory_info().rss
        connection.settimeout(0.5)
        end = time.monotonic() + 3
        with suppress(TimeoutError):
            while time.monotonic() < end:
                connection.sendall(stream)
        assert worker.memory_info().rss - before < 30 * limits.MIB
        assert server.predict()["label"] == "7"


@pytest.mark.slow
def test_one_rule_for_slow_uploads():
    """A steady 1 kB/s outlasts the grace. A trickle does not, and what it held is given back."""
    steady_body = SEVEN + bytes(34_000 - len(SEVEN))
    with serving("--only", "digits", "--workers", 1) as server, ExitStack() as stack:
        steady, silent, *hogs = (stack.enter_context(server.socket()) for _ in range(5))
        steady.sendall(head("/predict", len(steady_body), "Connection: close"))
        silent.sendall(b"POST /predict HTTP/1.1\r\n")
        for hog in hogs:
            hog.sendall(head("/predict", limits.BODY_BYTES) + bytes(limits.BODY_BYTES - 20_000))
        time.sleep(1)  # for the server to read it all
        assert server.call("/predict", bytes(100_000)).status == 503
        assert server.predict()["label"] == "7"
        for second in range(34):
            steady.sendall(steady_body[1000 * second :][:1000])
            for hog in hogs if second in (10, 20) else ():
                hog.sendall(b"x")
            time.sleep(1)
        assert b'"label":"7"' in whole_reply(steady)
        assert all(whole_reply(each).startswith(b"HTTP/1.1 408") for each in (silent, *hogs))
        assert server.metric("refusals_total", code="upload_stalled") == 4
        assert server.call("/predict", bytes(100_000)).status == 415


@pytest.mark.parametrize("hard", [1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]])
def test_idle_connections_do_not_shut_out_health_checks(hard):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))

    with serving("--only", "digits", preexec_fn=limit_files) as server, ExitStack() as stack:
        for _ in range(2600):
            stack.enter_context(server.socket())
        with ThreadPoolExecutor(4) as pool:
            assert {answer.status for answer in pool.map(server.call, ["/health/live"] * 40)} == {200}
        assert server.predict()["label"] == "7"


@pytest.mark.parametrize("stripped", ["/", ""], ids=["prefix taken off", "prefix passed on"])
def test_behind_nginx_under_a_prefix(stripped, tmp_path):
    front = Client(free_port())
    with serving("--only", "digits", "--root-path", "ml/", "--cors-origin", "HTTPS://A.test:443/") as server:
        (tmp_path / "nginx.conf").write_text(NGINX.format(port=front.port, upstream=server.url + stripped))
        with background([program("nginx"), "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf"]):
            until(lambda: front.call("/ml/health/ready").status == 200)
            assert front.call("/ml/openapi.json").json["servers"] == [{"url": "/ml"}]
            assert front.call("/ml/static/docs.js").status == front.call("/ml/").status == 200
            assert (
                urljoin("https://x/ml/docs/", front.call("/ml/docs/").headers["Location"])
                == "https://x/ml/docs"
            )
            for path, body in (("/ml/predict/", SEVEN), ("/ml/models", None)):
                answer = front.call(path, body, {"Origin": "https://a.test"})
                assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (
                    200,
                    "https://a.test",
                )


def test_the_app_can_be_mounted_in_another(server, tmp_path):
    app = FastAPI()
    app.mount("/ml", inkpaw.create_app(models=tmp_path, only=["digits"], api_keys=["k"]))
    with TestClient(app, headers={"X-API-Key": "k"}) as client:
        assert client.post("/ml/predict", content=SEVEN).json() == server.predict()
        assert client.post("/ml/predict", content=SEVEN, headers={"X-API-Key": "no"}).status_code == 401
        assert client.post("/ml/predict", content=b"junk").json()["code"] == "not_an_image"
        assert 'inkpaw_requests_total{route="/predict",status="200"} 1.0' in client.get("/ml/metrics").text

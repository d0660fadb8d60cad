"""Keys, CORS, logs, and silence towards the outside."""

import json
import re
import subprocess

import psutil

from support import INKPAW, SEVEN, cli, program, serving, until

TRACE = "0123456789abcdef" * 2
PUBLIC = {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}


def test_keys_cover_every_route_but_health_and_can_be_rotated(tmp_path):
    file = tmp_path / "keys"
    file.write_bytes(b"\xef\xbb\xbffirst-secret \r\n\r\n# a comment\r\n")
    options = ("--only", "digits", "--api-key-file", file, "--log-format", "json")
    with serving(*options, env={"INKPAW_API_KEYS": "env-secret, other-secret"}) as server:

        def accepted(key):
            return {
                server.call("/predict", SEVEN, {"Authorization": f"Bearer {key}"}).status for _ in range(12)
            }

        for route, methods in server.call("/openapi.json").json["paths"].items():
            path, body = (
                route.format(name="digits", version="shipped-2"),
                SEVEN if "post" in methods else None,
            )
            assert server.call(path, body).status == (200 if route in PUBLIC else 401), route
            assert server.call(path, body, {"X-API-Key": "other-secret"}).status != 401, route
        assert server.call("/static/../metrics").status == 404
        assert accepted("first-secret") == accepted("env-secret") == {200}
        assert accepted("") == accepted("wrong-secret") == accepted("# a comment") == {401}
        file.write_text("second-secret\n")
        until(lambda: accepted("second-secret") == {200} and accepted("first-secret") == {401})
        assert "secret" not in server.log


def test_an_empty_key_file_does_not_open_the_service(tmp_path):
    (tmp_path / "keys").write_text("\n")
    assert "no keys" in cli("serve", "--port", 0, "--api-key-file", "keys", cwd=tmp_path, ok=False).stderr


def test_json_logs_request_ids_and_cors():
    with serving("--only", "digits", "--log-format", "json", "--cors-origin", "http://a.test") as server:
        given = server.call(
            "/predict",
            SEVEN,
            {"X-Request-ID": "abc-1", "Origin": "http://a.test", "traceparent": f"00-{TRACE}-{'1' * 16}-01"},
        ).headers
        made = server.call("/models", None, {"X-Request-ID": '"<odd>', "Origin": "http://b.test"}).headers
        assert (given["X-Request-ID"], given["Access-Control-Allow-Origin"]) == ("abc-1", "http://a.test")
        assert "Access-Control-Allow-Origin" not in made
        until(lambda: made["X-Request-ID"] in server.log)
        lines = {line.get("request_id"): line for line in map(json.loads, server.log.splitlines())}
        assert (lines["abc-1"]["route"], lines["abc-1"]["status"]) == ("/predict", 200)
        expected = {"model": "digits", "version": "shipped-2", "label": "7", "trace_id": TRACE}
        assert lines["abc-1"].items() >= expected.items()


def test_it_listens_on_loopback_only(server):
    sockets = [
        c for worker in server.workers for c in worker.net_connections() if c.status == psutil.CONN_LISTEN
    ]
    assert [c.laddr.ip.removeprefix("::ffff:") for c in sockets] == ["127.0.0.1"] * 4  # HTTP and gRPC


def test_nothing_calls_out(backbones, digit_folder, tmp_path):
    trace = [
        program("strace"),
        "-f",
        "--seccomp-bpf",
        "-A",
        "-o",
        tmp_path / "calls",
        "-e",
        "trace=connect,bind",
    ]
    with serving("--grpc-port", 0, command=[*trace, *INKPAW]) as server:
        assert server.predict(query="model=pets")["model"] == "pets"
    subprocess.run(
        [*trace, *INKPAW, "train", "x", "--data", digit_folder, "--epochs", "1"], cwd=tmp_path, check=True
    )
    calls = (tmp_path / "calls").read_text()
    assert re.search(r"bind\(.*AF_INET", calls)
    assert not re.search(r"connect\(.*AF_INET", calls)


def test_revoking_works_through_a_latin_1_comment_or_a_deleted_file(tmp_path):
    file = tmp_path / "keys"
    file.write_text("old\n")
    with serving("--only", "digits", "--api-key-file", file, env={"INKPAW_API_KEYS": "fixed"}) as server:

        def accepted(key):
            return {server.call("/predict", SEVEN, {"X-API-Key": key}).status for _ in range(12)}

        file.write_bytes("# für Zoë\nnew\n".encode("latin-1"))
        until(lambda: accepted("old") == {401} and accepted("new") == {200})
        file.unlink()
        until(lambda: accepted("new") == {401}, 10)
        assert accepted("fixed") == {200} and accepted("") == {401}
        assert "Its keys are refused" in server.log
        until(
            lambda: (
                b"inkpaw_key_file_failed 1.0" in server.call("/metrics", None, {"X-API-Key": "fixed"}).body
            )
        )
        file.write_text("newer\n")
        until(lambda: accepted("newer") == {200})

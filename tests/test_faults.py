"""Overload, lost clients, dead workers, shutdown and failed start-ups."""

import asyncio
import io
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.http.request import Bodies
from redraw import saved
from support import SEVEN, cli, form, free_port, serving, statuses, traffic, until

PHOTO = saved(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8), "JPEG")


def head(path, length):
    return f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()


def test_overload_is_shed_while_the_rest_still_answers(backbones):
    with (
        serving("--queue-size", 2) as server,
        traffic(lambda: server.call("/predict?model=pets", PHOTO), 40) as results,
    ):
        until(lambda: statuses(results) == {200, 503})
        assert server.call("/health/ready").status == 200
        assert server.predict()["label"] == "7"
        assert server.metric("queue_depth", queue="heavy") <= 4
        assert server.metric("refusals_total", code="overloaded") > 0
    assert statuses(results) == {200, 503}
    assert all(result.headers["Retry-After"] == "1" for result in results if result.status == 503)


def test_work_for_a_client_that_has_gone_is_dropped(backbones):
    body = form(*[PHOTO] * 500)
    with serving() as server:
        with server.socket() as connection:
            connection.sendall(head("/predict/batch?model=pets", len(body)) + body)
            until(lambda: server.metric("batch_size_sum"))
        until(
            lambda: server.metric("refusals_total", code="client_gone") and not server.metric("queue_depth")
        )
        assert server.metric("batch_size_sum") < 400


def test_stalled_uploads_time_out(server):
    with server.socket() as small, server.socket() as large:
        small.sendall(head("/predict", 1000) + b"x")
        large.sendall(head("/predict", 10**6) + b"x")
        for connection in (small, large):
            with connection.makefile("rb") as reader:
                reply = reader.read()
            assert reply.startswith(b"HTTP/1.1 408") and b"upload_stalled" in reply


def test_held_bytes_are_bounded_and_given_back():
    async def receive():
        return {"type": "http.request", "body": bytes(60 * limits.MIB), "more_body": False}

    bodies = Bodies()
    for _ in range(3):
        asyncio.run(bodies.read({}, receive))
    with pytest.raises(Refusal, match="too many uploads"):
        asyncio.run(bodies.read({}, receive))
    assert bodies.held == 180 * limits.MIB


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_many_huge_images_fit_under_a_memory_cap():
    page = Image.open(io.BytesIO(SEVEN)).resize((8160, 6120))
    files = [
        saved(page.convert("RGBA"), compress_level=1),
        saved(page.convert("RGB"), "JPEG", progressive=True),
    ]
    with serving("--only", "digits", "--workers", 1) as server, ThreadPoolExecutor(12) as pool:
        (worker,) = server.workers
        cap = worker.memory_info().data + 600 * limits.MIB  # twelve at once would take 2,400
        resource.prlimit(worker.pid, resource.RLIMIT_DATA, (cap, cap))
        replies = [pool.submit(server.predict, file) for file in files * 6]
        until(lambda: server.metric("queue_depth") > 4)
        tiny = saved(page.resize((28, 28)))
        assert [server.predict(tiny)["label"] for _ in range(20)] == ["7"] * 20
        assert not all(reply.done() for reply in replies)  # so the event loop was not waiting for them
        assert [reply.result().get("label") for reply in replies] == ["7"] * 12


def test_a_killed_worker_is_replaced_and_counts_stay():
    with serving("--only", "digits") as server:
        for _ in range(50):
            server.predict()
        assert server.metric("predictions_total") == 50
        server.workers[0].kill()
        until(lambda: server.log.count("Loaded digits") == 3)
        assert [server.predict()["label"] for _ in range(50)] == ["7"] * 50
        assert server.metric("predictions_total") == 100
        workers = server.workers
        server.process.kill()
        until(lambda: all(not w.is_running() or w.status() == psutil.STATUS_ZOMBIE for w in workers))


def test_sigterm_turns_unready_and_finishes_what_was_accepted():
    with (
        serving("--only", "digits", "--drain-seconds", 2) as server,
        server.socket() as slow,
        server.socket() as fresh,
    ):
        slow.sendall(head("/predict", len(SEVEN)) + SEVEN[:9])
        server.process.send_signal(signal.SIGTERM)
        until(lambda: server.call("/health/ready").status == 503)
        assert server.predict()["label"] == "7"

        def closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", server.port))

        until(closed)
        fresh.sendall(head("/predict", len(SEVEN)) + SEVEN)
        slow.sendall(SEVEN[9:])
        assert b'"label":"7"' in slow.recv(4096) and b'"label":"7"' in fresh.recv(4096)
        assert server.process.wait(10) == 0


def test_without_the_hub_digits_answers_and_pets_names_the_cure(tmp_path):
    offline = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "INKPAW_BACKBONE_DIR": str(tmp_path)}
    with serving(env=offline) as server:
        assert server.predict()["label"] == "7"
        assert server.call("/health/ready").json == {"ready": True, "live": True, "failed": ["pets"]}
        for path in ("/predict", "/predict?model=pets"):
            answer = server.call(path, PHOTO)
            assert answer.status == 503 and "inkpaw models pull" in answer.json["error"]
    assert (
        "models pull"
        in cli("serve", "--port", 0, "--only", "pets", cwd=tmp_path, env=offline, ok=False).stderr
    )


def test_cuda_without_a_gpu_fails_at_start(tmp_path):
    done = cli(
        "serve",
        "--port",
        0,
        cwd=tmp_path,
        env={"INKPAW_DEVICE": "cuda", "CUDA_VISIBLE_DEVICES": ""},
        ok=False,
    )
    assert "--device cuda" in done.stderr and "Listening" not in done.stderr

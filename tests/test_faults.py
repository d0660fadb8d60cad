"""Overload, lost clients, dead workers, shutdown and failed start-ups."""

import io
import resource
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from inkpaw import InkpawError, limits
from inkpaw.transport import ports
from redraw import saved
from support import PHOTO, ROOT, SEVEN, cli, form, has_ended, head, serving, statuses, traffic, until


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


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.slow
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
        until(lambda: all(map(has_ended, workers)))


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


def test_the_server_needs_no_temporary_folder_and_no_room_to_write():
    def forbid_writing():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))  # enough for its log

    with serving("--only", "digits", env={"TMPDIR": "/nonexistent"}, preexec_fn=forbid_writing) as server:
        assert [server.predict()["label"] for _ in range(20)] == ["7"] * 20
        assert server.metric("predictions_total") == 20
        assert all(file.path.endswith("log") for worker in server.workers for file in worker.open_files())


@pytest.mark.slow
def test_a_replacement_that_cannot_start_does_not_stop_the_others(models):
    shutil.copytree(models / "digits/1", models / "mine/1")
    with serving("--models", models, "--only", "mine") as server:
        (models / "mine").rename(models.parent / "away")
        server.workers[0].kill()
        until(lambda: "could not start" in server.log)
        assert {server.predict()["label"] for _ in range(20)} == {"7"}
        (models.parent / "away").rename(models / "mine")
        until(lambda: server.log.count("Loaded mine") == 3)


def test_a_port_is_one_servers_from_its_first_moment():
    with ports.reserve("127.0.0.1", 0, "--port") as reserved:
        address = reserved.getsockname()
        with pytest.raises(InkpawError, match="already in use"):
            ports.reserve(*address, "--port")
        with ports.join(*address) as first, ports.join(*address) as second:
            first.listen()
            second.listen()
            socket.create_connection(address).close()
        with pytest.raises(InkpawError, match="already in use"):
            ports.reserve(*address, "--port")
    ports.reserve(*address, "--port").close()


@pytest.mark.slow
def test_a_photo_model_takes_little_memory(backbones, tmp_path):
    def memory():
        time.sleep(1.5)  # freed memory is given back each second
        return sum(worker.memory_full_info().pss for worker in server.workers)

    with serving("--models", tmp_path) as server:
        shutil.copytree(ROOT / "tests/stored/format-1/photo", tmp_path / "first")
        until(lambda: server.log.count("Loaded first") == 2)
        before = memory()
        for number in range(10):
            shutil.copytree(ROOT / "tests/stored/format-1/photo", tmp_path / f"more{number}")
        until(lambda: server.log.count("Loaded more") == 20)
        assert memory() - before < 10 * 10 * limits.MIB

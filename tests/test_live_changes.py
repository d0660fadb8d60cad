"""Changing models under a running server with two workers, under load."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from redraw import saved
from support import SEVEN, cli, form, serving, statuses, traffic, until


@pytest.fixture
def live(models):
    with serving("--models", models, "--only", "digits") as server:
        yield server


def everywhere(server, version):
    return until(lambda: all(server.predict()["version"] == version for _ in range(20)), 5)


@pytest.mark.slow
def test_promotion_training_and_rollback_lose_no_request(live, models, digit_folder):
    with traffic(lambda: live.call("/predict/batch", form(*[SEVEN] * 8))) as results:
        for words, version in (
            (["models", "promote", "digits", "1"], "1"),
            (["train", "digits", "--data", digit_folder, "--epochs", "2", "--promote"], "3"),
            (["models", "rollback", "digits"], "1"),
            (["models", "rollback", "digits"], "shipped-2"),
        ):
            cli(*words, cwd=models.parent)
            everywhere(live, version)
    assert statuses(results) == {200}
    assert all(len({reply["version"] for reply in result.json["predictions"]}) == 1 for result in results)
    assert live.metric("model_info", version="shipped-2") == live.metric("model_info") == 1
    assert "before" in cli("models", "rollback", "digits", cwd=models.parent, ok=False).stderr


def cut_graph(folder):
    (folder / "strokes.onnx").write_bytes((folder / "strokes.onnx").read_bytes()[:-100])


def newer_format(folder):
    (folder / "manifest.json").write_text(json.dumps({"format": 99}))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (cut_graph, "checksum"),
        (newer_format, "newer inkpaw"),
        (lambda f: (f / "strokes.onnx").unlink(), "Copy the version"),
    ],
)
def test_a_bad_version_is_refused_until_it_is_whole(live, models, spoil, cause):
    spoil(models / "digits/1")
    assert cause in cli("models", "promote", "digits", "1", cwd=models.parent, ok=False).stderr
    with traffic(lambda: live.call("/predict", SEVEN)) as results:
        (models / "digits/current.json").write_text('{"history": ["1"]}')
        until(lambda: live.metric("load_failures_total", model="digits") >= 2)
        assert cause in live.log and live.metric("load_failed") == 1
        everywhere(live, "shipped-2")
        shutil.copytree(models / "digits/2", models / "digits/1", dirs_exist_ok=True)
        everywhere(live, "1")
    assert statuses(results) == {200}
    assert live.metric("load_failed") == 0


def test_a_new_worker_also_keeps_to_the_last_good_version(live, models):
    cut_graph(models / "digits/1")
    (models / "digits/current.json").write_text('{"history": ["1"]}')
    live.workers[0].kill()
    until(lambda: live.log.count("Loaded digits shipped-2") == 3)
    everywhere(live, "shipped-2")


def test_a_version_can_be_pinned_and_the_server_writes_nothing(models):
    def contents():
        return {path: path.stat().st_mtime_ns for path in (models, *models.rglob("*"))}

    before = contents()
    with serving("--models", models, "--only", "digits") as server:
        assert [server.predict(query=f"model=digits&version={v}")["version"] for v in "121"] == [
            "1",
            "2",
            "1",
        ]
        assert server.call("/v2/models/digits").json["versions"] == ["shipped-2", "1", "2"]
        assert server.predict()["version"] == "shipped-2"
        assert server.call("/predict?model=pets&version=shipped-2", SEVEN).status == 404
    assert contents() == before


def test_a_candidate_takes_its_share(live, models):
    cli("models", "try", "digits", "2", "--share", "0.25", cwd=models.parent)
    until(lambda: live.log.count("(candidate)") == 2, 5)
    assert 55 < [live.predict()["version"] for _ in range(400)].count("2") < 145  # five standard deviations
    assert live.metric("version_seconds_count", version="2") > 55
    cli("models", "untry", "digits", cwd=models.parent)
    everywhere(live, "shipped-2")


def test_a_shadow_is_compared_and_never_answers(live, models, digits):
    # The versions are sure to disagree on some of the digits that lie on their side.
    images = [*map(saved, digits[0][1000:1050]), *(saved(digit.T) for digit in digits[0][1050:1100])]
    same = sum(live.predict(i)["label"] == live.predict(i, "model=digits&version=2")["label"] for i in images)
    cli("models", "try", "digits", "2", cwd=models.parent)
    until(lambda: live.log.count("(shadow)") == 2, 5)
    for image in images:
        assert live.predict(image)["version"] == "shipped-2"
        time.sleep(0.01)
    until(lambda: live.metric("shadow_total", version="2") == 100)
    assert live.metric("shadow_total", outcome="agreed") == same
    assert 40 < same < 100


@pytest.mark.slow
def test_two_training_jobs_at_once_lose_nothing(digit_folder, tmp_path):
    def train(seed):
        cli("train", "mine", "--data", digit_folder, "--epochs", 1, "--seed", seed, "--promote", cwd=tmp_path)

    with ThreadPoolExecutor() as pool:
        list(pool.map(train, (1, 2, 3)))
    seeds = [
        json.loads(path.read_text())["training"]["seed"]
        for path in tmp_path.glob("models/mine/*/manifest.json")
    ]
    assert sorted(seeds) == [1, 2, 3]
    assert json.loads((tmp_path / "models/mine/current.json").read_text())["history"] == ["1", "2", "3"]

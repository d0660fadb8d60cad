"""What needs an NVIDIA GPU. pytest collects this file only where the GPU runtime is installed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from inkpaw.engine.jobs import Question
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.pipeline import Pipeline
from inkpaw.models.model import Model
from inkpaw.models.runtime import CUDA, Runtime
from inkpaw.models.store import Store
from support import PHOTO, SEVEN, serving


@pytest.mark.parametrize("name", ["digits", "pets"])
def test_the_gpu_answers_as_the_cpu_does_in_batches_of_any_size(name, backbones, digits, tmp_path):
    folder, images = Store(tmp_path).current_folder(name), list(digits[0][:40])
    cpu, gpu = (Model.load(folder, Runtime(device)) for device in ("cpu", "cuda"))
    assert gpu.provider == CUDA
    expected = Pipeline().predict(images, Question(Lineup.of(cpu), cpu))
    for count in (1, 3, 17, 40):
        found = Pipeline().predict(images[:count], Question(Lineup.of(gpu), gpu))
        assert [each.label for each in found] == [each.label for each in expected[:count]]
        differences = [
            ours.confidence - theirs.confidence for ours, theirs in zip(found, expected, strict=False)
        ]
        assert np.abs(differences).max() < 1e-3


def test_a_server_batches_photos_across_requests(backbones):
    with serving("--device", "cuda", "--workers", 1) as server, ThreadPoolExecutor(64) as pool:
        assert {model["provider"] for model in server.call("/models").json["models"]} == {CUDA}
        assert server.predict(SEVEN)["label"] == "7"
        assert {
            reply["model"] for reply in pool.map(server.predict, [PHOTO] * 400, ["model=pets"] * 400)
        } == {"pets"}
        assert server.metric("batch_size_count", model="pets") < 400
        assert server.metric("gpu_fallback") == 0


def test_a_hidden_gpu_raises_the_alert(backbones):
    with serving("--only", "digits", env={"CUDA_VISIBLE_DEVICES": ""}) as server:
        assert server.predict(SEVEN)["label"] == "7"
        assert server.metric("gpu_fallback") == 1

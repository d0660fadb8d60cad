"""Reading whole numbers, beside PP-OCRv6 small from the rapidocr package. Both run on one thread."""

import io
import re
import time
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from inkpaw.engine.jobs import Question, Task
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.pipeline import Pipeline
from inkpaw.files import visible_files
from inkpaw.models.model import Model
from inkpaw.models.runtime import Runtime
from rig import inkpaw, load, medians, raw
from rows import Row

HEIGHT, LEAST_WIDTH = 48, 320  # as rapidocr feeds its recogniser


class Peer:
    """The recogniser alone, without the detector, and allowed only digits and a point."""

    def __init__(self):
        graph = Path(distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx"))
        self.session = Runtime().open(graph.read_bytes())
        alphabet = ["", *self.session.get_modelmeta().custom_metadata_map["character"].split("\n")]
        self.columns = [0, *(alphabet.index(character) for character in "0123456789.")]

    def __call__(self, data):
        pixels = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))[:, :, ::-1]
        width = round(HEIGHT * pixels.shape[1] / pixels.shape[0])
        batch = np.zeros((1, 3, HEIGHT, max(width, LEAST_WIDTH)), np.float32)
        batch[0, :, :, :width] = cv2.resize(pixels, (width, HEIGHT)).transpose(2, 0, 1) / 127.5 - 1
        best = self.session.run(None, {"x": batch})[0][0][:, self.columns].argmax(axis=1)
        return re.sub(r"(.)\1*", r"\1", "".join("_0123456789."[index] for index in best)).replace("_", "")


def numbers(bench):
    cv2.setNumThreads(1)
    paths = list(visible_files(Path(bench.number_folder)))
    files, truths = [path.read_bytes() for path in paths], [path.name.partition("_")[0] for path in paths]
    model = Model.load(bench.shipped("digits"), Runtime())
    question = Question(Lineup.of(model), model, Task.READ)

    def ours(data):
        return Pipeline().predict([data], question)[0].guess.replace(",", ".")

    def timed(read):
        start = time.perf_counter()
        right = sum(read(data) == truth for data, truth in zip(files, truths, strict=True))
        return {"ms": 1000 * (time.perf_counter() - start) / len(files), "right": 100 * right / len(files)}

    us, peer = timed(ours), timed(Peer())
    yield Row("One number, one thread", "PP-OCRv6 small", "ms", us["ms"], peer["ms"], 5)
    yield Row("Its best guess is right", "PP-OCRv6 small", "%", us["right"], peer["right"], 1)
    with inkpaw("--models", bench.models) as server:
        trials = {
            "read": lambda seconds=bench.seconds: load(server, "/read", [*map(raw, files)], 16, seconds)
        }
        rate = medians(trials, bench.rounds)["read"]["rate"]
    yield Row("/read", "one thread of ours", "req/s", rate, 1000 / us["ms"], None)

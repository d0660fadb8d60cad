"""The pipeline, the scheduler and the ledger, with no server and no process."""

import asyncio
import threading

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from inkpaw.engine import pipeline as pipeline_module
from inkpaw.engine.jobs import Job, Question
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.metrics.families import Series
from inkpaw.engine.metrics.ledger import Ledger
from inkpaw.engine.metrics.recorder import Recorder
from inkpaw.engine.orders import Order
from inkpaw.engine.pipeline import Pipeline, Timings
from inkpaw.engine.scheduler import Scheduler
from inkpaw.errors import Refusal
from inkpaw.models.model import Model
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from redraw import saved
from support import PHOTO, ROOT, SEVEN


@pytest.fixture(scope="module")
def lineup(backbones, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("none"))
    return Lineup({name: Model.load(store.current_folder(name), Runtime()) for name in ("digits", "pets")})


def summary(outcome):
    return outcome.code if isinstance(outcome, Refusal) else (outcome.model, outcome.label)


def test_each_image_gets_its_own_outcome_in_order(lineup):
    blank = np.zeros((9, 9), np.uint8)
    outcomes = Pipeline().predict([b"junk", SEVEN, Refusal("empty", ""), PHOTO, blank], Question(lineup))
    assert [*map(summary, outcomes)] == [
        "not_an_image",
        ("digits", "7"),
        "empty",
        ("pets", None),
        ("digits", None),
    ]


@pytest.mark.parametrize("step", ["decode", "prepare", "run_stages"])
def test_an_exception_at_any_step_fails_only_its_image(lineup, digits, monkeypatch, step):
    files = [saved(image) for image in digits[0][:5]]
    question = Question(lineup, lineup.model("digits"))
    expected = [*map(summary, Pipeline().predict(files, question))]
    culprit = pipeline_module.prepare(files[2], "ink").pixels
    real = getattr(pipeline_module, step)

    def faulty(first, *rest, **options):
        if first is files[2] or (
            step == "run_stages" and any(np.array_equal(i.pixels, culprit) for i in rest[0])
        ):
            raise IndexError
        return real(first, *rest, **options)

    monkeypatch.setattr(pipeline_module, step, faulty)
    expected[2] = "internal"
    assert [*map(summary, Pipeline().predict(files, question))] == expected


def test_models_share_a_backbone_also_with_those_of_the_first_release(lineup):
    stored = Model.load(ROOT / "tests/stored/format-1/photo/1", Runtime())
    again = Model.load(ROOT / "tests/stored/format-1/photo/1", Runtime())
    assert stored.trunks == again.trunks and stored.trunks[0] is not stored.trunks[1]
    assert set(stored.trunks) & set(lineup.model("pets").trunks)


class Held(Pipeline):
    """Its backbones wait until they are let go."""

    def __init__(self):
        super().__init__()
        self.go = threading.Event()

    def infer(self, jobs):
        if any(job.model.trunks for job in jobs):
            self.go.wait(20)
        super().infer(jobs)


def submitted(scheduler, source, question):
    future = asyncio.get_running_loop().create_future()
    job = Job(source, question)
    scheduler.submit(job, future.set_result)
    return job, future


@pytest.mark.parametrize(
    ("side", "format", "model", "queue"),
    [
        (28, "PNG", None, "loop"),
        (28, "PNG", "pets", "heavy"),
        (280, "JPEG", None, "light"),
        (800, "PNG", None, "light"),
        (800, "BMP", None, "light"),  # two megabytes, and cheap
        (800, "JPEG", None, "heavy"),
        (800, "JPEG", "digits", "light"),
        (4000, "JPEG", "digits", "heavy"),  # decoded at an eighth
        (4000, "WEBP", "digits", "huge"),  # a few bytes, and dear
    ],
)
def test_a_queue_is_chosen_by_cost(lineup, side, format, model, queue):
    async def main():
        scheduler = Scheduler(Pipeline(), threads=1, queue_size=4)
        file = saved(Image.new("RGB", (side, side)), format, lossless=True, method=0)
        job = await submitted(scheduler, file, Question(lineup, model and lineup.model(model)))[1]
        assert (job.queue, job.outcome.reason) == (queue, "blank")
        assert not any(scheduler.depths.values())

    asyncio.run(main())


def test_a_full_queue_of_photos_sheds_photos_and_answers_digits(lineup):
    async def main():
        pipeline = Held()
        scheduler = Scheduler(pipeline, threads=1, queue_size=3)
        sent = [submitted(scheduler, PHOTO, Question(lineup)) for _ in range(8)]
        futures = [future for _, future in sent]
        while sum(future.done() for future in futures) < 5:
            await asyncio.sleep(0.01)
        assert (await submitted(scheduler, SEVEN, Question(lineup))[1]).outcome.label == "7"
        waiting = [job for job, future in sent if not future.done()]
        waiting[-1].cancel()
        pipeline.go.set()
        outcomes = [summary(job.outcome) for job in await asyncio.gather(*futures)]
        assert [outcomes.count(each) for each in ("overloaded", "client_gone", ("pets", None))] == [5, 1, 2]
        assert not any(scheduler.depths.values())

    asyncio.run(main())


def test_a_drawing_does_not_wait_for_small_photos_to_be_decoded(lineup):
    go = threading.Event()

    class SlowOnJpegs(Pipeline):
        def prepare(self, jobs):
            if any(job.header.format == "JPEG" for job in jobs):
                go.wait(20)
            super().prepare(jobs)

    async def main():
        scheduler = Scheduler(SlowOnJpegs(), threads=1, queue_size=8)
        blank = Image.new("RGB", (280, 280))
        photos = [submitted(scheduler, saved(blank, "JPEG"), Question(lineup))[1] for _ in range(4)]
        await asyncio.sleep(0.05)
        await submitted(scheduler, saved(blank, "PNG"), Question(lineup))[1]
        assert not any(photo.done() for photo in photos)
        go.set()
        await asyncio.gather(*photos)

    asyncio.run(main())


def test_digits_of_different_requests_run_as_one_batch(lineup, digits):
    async def main():
        pipeline = Pipeline()
        scheduler = Scheduler(pipeline, threads=1, queue_size=4)
        futures = [
            submitted(scheduler, saved(d), Question(lineup, lineup.model("digits")))[1]
            for d in digits[0][:20]
        ]
        await asyncio.gather(*futures)
        assert [run.images for run in pipeline.timings.runs] == [20]

    asyncio.run(main())


def test_an_order_longer_than_its_queue_is_never_shed_half_way(lineup):
    async def main():
        scheduler = Scheduler(Pipeline(), threads=1, queue_size=2)
        done = asyncio.get_running_loop().create_future()
        Order([SEVEN, b"junk"] * 50, Question(lineup), scheduler, lambda _: None, done.set_result).start()
        assert [*map(summary, await done)] == [("digits", "7"), "not_an_image"] * 50

    asyncio.run(main())


def test_the_ledger_adds_workers_up_and_keeps_a_dead_ones_counts():
    ledger = Ledger()
    for worker, values in enumerate(([1, 2, 3], [2, 99])):
        recorder = Recorder()
        recorder.count("refusals", 'a"\n', times=len(values))
        recorder.observe("batch_size", "m", values=values)
        recorder.show("queues", {Series("queue_depth", ("q",)): 5 + worker})
        ledger.add(worker, recorder.take(Timings(), []))

    def samples():
        families = text_string_to_metric_families(ledger.render().decode())
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    assert samples()["inkpaw_queue_depth", "q"] == 11
    ledger.forget(0)
    found = samples()
    assert (found["inkpaw_queue_depth", "q"], found["inkpaw_refusals_total", 'a"\n']) == (6, 5)
    assert [found["inkpaw_batch_size_bucket", le, "m"] for le in ("1.0", "2.0", "32.0", "+Inf")] == [
        1,
        3,
        4,
        5,
    ]
    assert found["inkpaw_batch_size_sum", "m"] == 107

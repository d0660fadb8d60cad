"""The serving comparisons. Each function yields Rows, measured side by side."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import inputs
from inkpaw.images.preparation import prepare
from inkpaw.machine import usable_cpus
from inkpaw.models.model import Model
from inkpaw.models.runtime import Runtime
from rig import in_json, inkpaw, load, medians, multipart, peer, raw, v2_binary
from rows import Row

DIGITS, PETS = "/predict?model=digits", "/predict?model=pets"
CPUS = usable_cpus()


def trial(bench, server, path, images, connections, encode=raw, **options):
    return partial(load, server, path, [*map(encode, images)], connections, seconds=bench.seconds, **options)


def digits(bench):
    images, graph = bench.digits, inputs.plain_network(bench.folder / "plain.onnx")
    bench.command(
        "train", "plain", "--data", "mlxtend", "--features", "pixels", "--hidden", "256,128", "--epochs", "5"
    )
    with (
        inkpaw("--models", bench.models) as ours,
        peer("mosec", images[0], graph=graph, workers=CPUS, batch=32) as mosec,
        peer("mosec", images[0], graph=graph, workers=1, batch=1) as mosec_alone,
        peer("fastapi", images[0], graph=graph, workers=CPUS) as fastapi,
    ):
        routes = {
            "pixels": (ours, "/predict?model=plain"),
            "shipped": (ours, DIGITS),
            "fastapi": (fastapi, "/predict"),
        }
        many = medians(
            {n: trial(bench, *to, images, 64) for n, to in {**routes, "mosec": (mosec, "/predict")}.items()},
            bench.rounds,
        )
        one = medians(
            {
                n: trial(bench, *to, images, 1)
                for n, to in {**routes, "mosec": (mosec_alone, "/predict")}.items()
            },
            bench.rounds,
        )
    best = min(("fastapi", "mosec"), key=lambda name: one[name]["p50"])
    yield Row("Digit, pixel network", "mosec", "req/s", many["pixels"]["rate"], many["mosec"]["rate"], 2)
    yield Row("Digit, shipped model", "mosec", "req/s", many["shipped"]["rate"], many["mosec"]["rate"], 1.25)
    yield Row(
        "Digit, shipped model", "FastAPI", "req/s", many["shipped"]["rate"], many["fastapi"]["rate"], 1.8
    )
    for name, work in (("pixels", "pixel network"), ("shipped", "shipped model")):
        yield Row(
            f"Lone digit, {work}",
            {"fastapi": "FastAPI"}.get(best, best),
            "ms",
            one[name]["p50"],
            one[best]["p50"],
            1,
        )


def encodings(bench):
    images = bench.digits
    with inkpaw("--models", bench.models) as ours:
        trials = {
            "raw": trial(bench, ours, DIGITS, images, 64),
            "Multipart": trial(bench, ours, DIGITS, images, 64, multipart),
            "Base64": trial(bench, ours, DIGITS, images, 64, in_json),
            "/v2, binary": trial(bench, ours, "/v2/models/digits/infer", images, 64, v2_binary),
            "batch": trial(
                bench, ours, "/predict/batch?model=digits", [images], 8, lambda all: multipart(*all)
            ),
        }
        rates = {name: result["rate"] for name, result in medians(trials, bench.rounds).items()}
    for name in ("Multipart", "Base64", "/v2, binary"):
        yield Row(name, "our raw body", "req/s", rates[name], rates["raw"], 0.75)
    yield Row(
        "Batch of 256 digits",
        "our single requests",
        "images/s",
        rates["batch"] * len(images),
        rates["raw"],
        1.5,
    )


def pets(bench):
    images, graph = bench.photos, inputs.resnet18(bench.folder / "resnet18.onnx")
    model = Model.load(bench.shipped("pets"), Runtime())
    prepared = [prepare(image, "photo") for image in images]

    def bare(work, items, seconds=None):
        start = time.perf_counter()
        with ThreadPoolExecutor(CPUS) as pool:
            done = len(list(pool.map(work, items * 3)))
        return {"rate": done / (time.perf_counter() - start)}

    with (
        inkpaw("--models", bench.models) as ours,
        peer("mosec", images[0], graph=graph, workers=CPUS, batch=1) as mosec,
        peer("fastapi", images[0], graph=graph, workers=1, threads=CPUS) as fastapi,
    ):
        trials = {
            "ours": trial(bench, ours, PETS, images, 8),
            "mosec": trial(bench, mosec, "/predict", images, 8),
            "graphs": partial(bare, lambda image: model.predict([image]), prepared),
            "files": partial(bare, lambda image: model.predict([prepare(image, "photo")]), images),
            "ours alone": trial(bench, ours, PETS, images, 1),
            "fastapi alone": trial(bench, fastapi, "/predict", images, 1),
        }
        got = medians(trials, bench.rounds)
    rate = got["ours"]["rate"]
    yield Row("Pet photo", "mosec, ResNet-18", "req/s", rate, got["mosec"]["rate"], 5)
    yield Row(
        "Lone pet photo", "FastAPI, ResNet-18", "ms", got["ours alone"]["p50"], got["fastapi alone"]["p50"], 4
    )
    yield Row("Pet photo", "our graphs, bare loop", "req/s", rate, got["graphs"]["rate"], 0.8)
    yield Row("Pet photo", "the same loop, decoding too", "req/s", rate, got["files"]["rate"], None)


def large(bench):
    for work, name, images, connections in (
        ("12-megapixel JPEG", "pets", inputs.phone_photos(bench.photos), 8),
        ("280x280 canvas PNG", "digits", inputs.canvases(bench.digits), 64),
    ):
        with (
            inkpaw("--models", bench.models) as ours,
            peer("fastapi", images[0], model=str(bench.shipped(name)), workers=CPUS) as fastapi,
        ):
            trials = {"ours": trial(bench, ours, f"/predict?model={name}", images, connections)}
            got = medians(
                trials | {"peer": trial(bench, fastapi, "/predict", images, connections)}, bench.rounds
            )
        yield Row(work, "FastAPI, our graphs", "req/s", got["ours"]["rate"], got["peer"]["rate"], 2)


def pressure(bench):
    with inkpaw("--models", bench.models) as ours, ThreadPoolExecutor(1) as pool:
        photos, small = (
            trial(bench, ours, PETS, bench.photos, 16),
            trial(bench, ours, DIGITS, bench.digits, 4),
        )

        def mixed(seconds=bench.seconds):
            background = pool.submit(photos, seconds=seconds)
            return small(seconds=seconds) | {"photos": background.result()["rate"]}

        trials = {
            "mixed": mixed,
            "digits": trial(bench, ours, DIGITS, bench.digits, 64),
            "crowd": trial(bench, ours, DIGITS, bench.digits, 640),
            "photos": photos,
        }
        got = medians(trials, bench.rounds)
        # A refused client is held for 0.25 s, so each of these connections offers four requests a second.
        flood = load(
            ours,
            PETS,
            [*map(raw, bench.photos)],
            int(10 * got["photos"]["rate"] / 4) + 256 * CPUS,
            20,
            shedding=True,
        )
    yield Row("Digit p99 while photos saturate", "the limit", "ms", got["mixed"]["p99"], 25, 1)
    yield Row(
        "Digit, 640 connections",
        "our 64 connections",
        "req/s",
        got["crowd"]["rate"],
        got["digits"]["rate"],
        0.9,
    )
    offered = (flood["rate"] + flood["refused"] / 20) / got["photos"]["rate"]
    yield Row(
        f"Good replies at {offered:.0f}x capacity",
        "our peak",
        "req/s",
        flood["rate"],
        got["photos"]["rate"],
        0.9,
    )


def footprint(bench):
    with inkpaw("--models", bench.folder / "none", "--workers", 2) as ours:
        busy = [trial(bench, ours, PETS, bench.photos, 8), trial(bench, ours, DIGITS, bench.digits, 64)]
        sizes, served = [], 0  # after photos, after digits, and so on
        while served < 1_000_000:
            for each, seconds in zip(busy, (1, 10), strict=True):
                served += each(seconds=seconds)["rate"] * seconds
                sizes.append(ours.pss_mib())
    print("PSS in MiB over a million requests:", *map(round, sizes), file=sys.stderr)
    yield Row("Ready after start", "the limit", "s", ours.start_seconds, 3, 1)
    yield Row("PSS after digits, two workers", "the limit", "MiB", max(sizes[1::2]), 450, 1)
    yield Row("PSS straight after photos", "the limit", "MiB", max(sizes[::2]), 450, 1)
    yield Row("PSS after a million requests", "our first 10 s", "MiB", sizes[-1], sizes[1], 0.97)

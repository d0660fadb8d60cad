"""Each feature through each interface, on an input and on ten times as much. Time should grow no faster."""

import base64
import io
import json
import shutil
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import tritonclient.grpc as triton
from PIL import Image

import inkpaw as library
import inputs
from inkpaw.images.decode import decode
from inkpaw.models.runtime import Runtime
from inkpaw_training.data.samples import Loader
from inkpaw_training.data.sources import data_set
from inkpaw_training.data.split import read_split
from rig import free_port, inkpaw, multipart
from rows import Row


def milliseconds(work, repeats):
    def once():
        start = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - start)

    return min(once() for _ in range(repeats))


def scaled(name, prepare, size, repeats=3):
    """`prepare(size)` gives the work to time."""
    small, large = (milliseconds(prepare(each), repeats) for each in (size // 10, size))
    return Row(name.format(size), "ten times a tenth", "ms", large, 10 * small, None)


def cycled(items, count):
    return [items[index % len(items)] for index in range(count)]


def page_of(numbers, lines):
    page = Image.new("L", (900, 70 * lines), 255)
    for line, data in enumerate(cycled(numbers, lines)):
        number = Image.open(io.BytesIO(data)).convert("L")
        page.paste(number.resize((number.width * 50 // number.height, 50)), (30, 70 * line + 10))
    return inputs.saved(page, "PNG")


def enlarged(data, pixels, format):
    image = Image.open(io.BytesIO(data)).convert("RGB")
    factor = (pixels / (image.width * image.height)) ** 0.5
    return inputs.saved(image.resize((round(factor * image.width), round(factor * image.height))), format)


def interfaces(bench):
    digits, photos, numbers = bench.digits, bench.photos, inputs.files(bench.number_folder)
    arrays, port = [decode(each) for each in digits], free_port()
    with inkpaw("--models", bench.models, "--grpc-port", port) as server:
        client, model = triton.InferenceServerClient(f"127.0.0.1:{port}"), library.load(models=bench.models)

        def post(path, body):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            return lambda: urllib.request.urlopen(f"http://127.0.0.1:{server.port}{path}", body).read()

        def by_grpc(array, datatype):
            tensor = triton.InferInput("image", list(array.shape), datatype)
            tensor.set_data_from_numpy(array)
            return lambda: client.infer("digits", [tensor])

        def by_v2(count):
            data = [base64.b64encode(each).decode() for each in cycled(digits, count)]
            tensor = {"name": "image", "datatype": "BYTES", "shape": [count], "data": data}
            return post("/v2/models/digits/infer", {"inputs": [tensor]})

        def pixels(count):
            return np.array(cycled(arrays, count))

        batch = "/predict/batch?model="
        for name, prepare, size in (
            (
                "/predict/batch, {:,} digits",
                lambda n: post(f"{batch}digits", multipart(*cycled(digits, n))[1]),
                1000,
            ),
            (
                "The same as JSON pixels",
                lambda n: post(f"{batch}digits", {"pixels": pixels(n).tolist()}),
                1000,
            ),
            ("The same by /v2", by_v2, 1000),
            ("The same by gRPC", lambda n: by_grpc(np.array(cycled(digits, n), object), "BYTES"), 1000),
            ("The same by gRPC, as UINT8", lambda n: by_grpc(pixels(n), "UINT8"), 1000),
            ("The same by inkpaw.load", lambda n: lambda: model.predict(cycled(digits, n)), 1000),
            ("/predict/batch, {} photos", lambda n: post(f"{batch}pets", multipart(*photos[:n])[1]), 200),
            ("The same by inkpaw.load", lambda n: lambda: model.predict(photos[:n]), 200),
            ("/read, a page of {} lines", lambda n: post("/read", page_of(numbers, n)), 20),
            (
                "/explain, a digit of {:,} pixels",
                lambda n: post("/explain", enlarged(digits[0], n, "PNG")),
                800_000,
            ),
            (
                "/explain, a photo of {:,} pixels",
                lambda n: post("/explain", enlarged(photos[0], n, "JPEG")),
                2_000_000,
            ),
        ):
            yield scaled(name, prepare, size)


def write_forms(examples, root):
    """The same digits as class folders, a zip, a table, a CSV of pixels and parquet."""
    files = [inputs.saved(Image.fromarray(each.source), "PNG") for each in examples]
    labels = [each.label for each in examples]
    for number, (label, data) in enumerate(zip(labels, files, strict=True)):
        (root / "folders" / label).mkdir(parents=True, exist_ok=True)
        (root / "folders" / label / f"n{number}.png").write_bytes(data)
    shutil.make_archive(root / "archive", "zip", root / "folders")
    (root / "table.csv").write_text(
        "id,label\n" + "".join(f"n{n},{label}\n" for n, label in enumerate(labels))
    )
    rows = np.column_stack([np.array(labels, int), [each.source.ravel() for each in examples]])
    np.savetxt(root / "pixels.csv", rows, "%d", ",")
    table = pyarrow.table({"image": [{"bytes": data} for data in files], "label": labels})
    pyarrow.parquet.write_table(table, root / "rows.parquet")


def data_forms(bench):
    """From the files to the split, which is all that differs between forms. Then whole commands."""
    size = 20_000
    examples = data_set(bench.mnist, ExitStack())
    for count in (size // 10, size):
        write_forms([each for each in examples if each.part == "train"][:count], bench.folder / str(count))

    def reading(form):
        def read(path):
            with ExitStack() as stack:
                read_split({"set": data_set(str(path), stack)}, Loader("ink", Runtime()))

        return lambda count: lambda: read(bench.folder / str(count) / form)

    def command(*words):
        return lambda count: lambda: bench.command(*words, Path(str(count), "folders"))

    for form in ("folders", "archive.zip", "table.csv", "pixels.csv", "rows.parquet"):
        yield scaled(f"Reading {{:,}} digits from {form}", reading(form), size, repeats=1)
    yield scaled(
        "inkpaw train, 5 epochs of them", command("train", "x", "--epochs", "5", "--data"), size, repeats=1
    )
    yield scaled("inkpaw evaluate on them", command("evaluate", "digits", "--data"), size, repeats=1)
    yield scaled("inkpaw predict on them", command("predict"), size, repeats=1)

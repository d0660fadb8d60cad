"""Data as people keep it: each form gives the examples that clean class folders give, or names its fault."""

import io
import json
import logging
import shutil
import zipfile
from contextlib import ExitStack

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from inkpaw import InkpawError
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw_training.data.labels import spellings
from inkpaw_training.data.sources import examples
from inkpaw_training.job import Job, train
from redraw import saved
from support import tree

# Every picture is one flat grey, by which a test knows it: 1 to 4 train, 5 and 6 validate, 7 and 8 test.
LABELS = dict(zip(range(1, 9), ["cat", "dog"] * 4, strict=True))
TRAIN, VALIDATION, TEST = (1, 2, 3, 4), (5, 6), (7, 8)


def picture(number):
    return saved(np.full((8, 8), 10 * number, np.uint8))


def files(pattern, numbers=TRAIN):
    return {pattern.format(n=n, label=LABELS[n], Label=LABELS[n].title()): picture(n) for n in numbers}


def table(head, row, numbers=TRAIN):
    rows = [row.format(n=n, label=LABELS[n], cat=n % 2, dog=1 - n % 2) for n in numbers]
    return "\n".join([*filter(None, [head]), *rows, ""]).encode()


def pixel_table(head, row, numbers=TRAIN, separator=","):
    heads = separator.join(f"pixel{index}" for index in range(64))
    rows = [row.format(n=n, label=LABELS[n], pixels=separator.join([str(10 * n)] * 64)) for n in numbers]
    return "\r\n".join([*filter(None, [head.format(pixels=heads)]), *rows, ""]).encode()


def parquet(numbers, is_labelled=True, is_named=True):
    labels = [1 - n % 2 if is_labelled else -1 for n in numbers]
    columns = {
        "image": [{"bytes": picture(n), "path": None} for n in numbers],
        "label": labels if is_named else [LABELS[n] for n in numbers],
        "width": [8] * len(numbers),
    }
    features = {"image": {"_type": "Image"}, "label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if is_named else None
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), file)
    return file.getvalue()


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return file.getvalue()


def read(path, part="train", level=None):
    """Each picture's number, with its label and whether it validates."""
    found = {}
    with ExitStack() as stack:
        for example in examples(str(path), part, stack, level):
            source = example.read()
            pixels = np.asarray(Image.open(io.BytesIO(source))) if isinstance(source, bytes) else source
            assert int(pixels[0, 0]) // 10 not in found
            found[int(pixels[0, 0]) // 10] = example.label, example.part == "validation"
    return found


def expected(numbers):
    return {n: (LABELS[n], n in VALIDATION) for n in numbers}


def split(*names, inner="{label}/{n}.png"):
    parts = zip(names, (TRAIN, TEST, VALIDATION), strict=False)
    return {path: data for name, numbers in parts for path, data in files(f"{name}/{inner}", numbers).items()}


SUBMISSION = {"sample_submission.csv": table("id,label", "{n},0.5", TEST)}
# The files; and what `evaluate` reads, if anything.
FORMS = {
    "training_set": (split("training_set", "test_set"), TEST),
    "capitals and spaces": (split("Train Data", "TestData", "Validation Set"), TEST),
    "doubled, beside predictions": (
        split("seg_train/seg_train", "seg_test/seg_test") | files("seg_pred/seg_pred/{n}.png", VALIDATION),
        TEST,
    ),
    "food-11": (split("training", "evaluation", "validation"), TEST),
    "only val": (files("train/{label}/{n}.png") | files("val/{label}/{n}.png", VALIDATION), VALIDATION),
    "parts inside classes": (split("{label}/train", "{label}/test", inner="{n}.png"), TEST),
    "cat.0.jpg": (files("train/{label}.{n}.png") | files("test1/{n}.png", TEST) | SUBMISSION, None),
    "cat.0.jpg, still zipped": (
        {
            "train.zip": zipped(files("train/{label}.{n}.png")),
            "test1.zip": zipped(files("test1/{n}.png", TEST)),
        },
        None,
    ),
    "cat (1).jpg": (files("{label} ({n}).png"), TRAIN),
    "train_images": (
        files("train_images/{n}.png")
        | files("test_images/{n}.png", TEST)
        | {
            "train.csv": table("image_id,label", "{n}.png,{label}"),
            "test.csv": table("image_id", "{n}.png", TEST),
        }
        | SUBMISSION,
        None,
    ),
    "ids that the test folder has too": (
        files("train/{n}.png")
        | {
            "test/1.png": picture(7),
            "test/2.png": picture(8),
            "trainLabels.csv": table("id,breed", "{n},{label}"),
        },
        None,
    ),
    "a table for each part": (
        files("images/{n}.png", TRAIN + TEST)
        | {"meta/train.csv": table("file,class", "{n}.png,{label}")}
        | {"meta/test.csv": table("file,class", "{n}.png,{label}", TEST)},
        TEST,
    ),
    "a column of parts": (
        files("img/{n}.png", TRAIN + TEST)
        | {
            "all.csv": table(",filepaths,labels,data set", "{n},C:\\me\\img\\{n}.PNG,{label},train")
            + table("", "{n},img/{n}.png,{label},test", TEST)
        },
        TEST,
    ),
    "class folders and a table for the test": (
        files("Train/{label}/{n}.png")
        | files("Test/{n}.png", TEST)
        | {"Train.csv": table("Width,ClassId,Path", "8,{label},Train/{label}/{n}.png")}
        | {"Test.csv": table("Width,ClassId,Path", "8,{label},Test/{n}.png", TEST)},
        TEST,
    ),
    "images in batches": (
        files("images_part_1/{n}.png", (1, 2))
        | files("images_part_2/{n}.png", (3, 4))
        | {"metadata.csv": table("image_id,dx", "{n},{label}")},
        TRAIN,
    ),
    "Roboflow's one-hot table": (
        files("train/{n}_png.rf.0a.png")
        | files("valid/{n}_png.rf.0b.png", VALIDATION)
        | {"train/_classes.csv": table("filename, cat, dog", "{n}_png.rf.0a.png, {cat}, {dog}")}
        | {"valid/_classes.csv": table("filename, cat, dog", "{n}_png.rf.0b.png, {cat}, {dog}", VALIDATION)},
        VALIDATION,
    ),
    "the hub's metadata.jsonl": (
        files("train/{n}.png")
        | {"train/metadata.jsonl": table("", '{{"file_name": "{n}.png", "label": "{label}"}}')},
        None,
    ),
    "earlier predictions beside the classes": (
        files("{label}/{n}.png")
        | {"out.csv": table("file,label", "{label}/{n}.png,{label}"), "n.csv": b"\xff"},
        TRAIN,
    ),
    "sidecars and annotations": (
        files("images/{label}/{n}.png") | {"images/cat/1.xml": b"<a/>", "annotations/1.xml": b"<a/>"},
        TRAIN,
    ),
    "an images folder in each class": (files("{label}/images/{n}.png"), TRAIN),
    "Cat and cat": (files("{Label}/{n}.png", (1, 2)) | files("{label}/{n}.png", (3, 4)), TRAIN),
    "Kaggle's pixels": (
        {"train.csv": pixel_table("label,{pixels}", "{label},{pixels}")}
        | {"test.csv": pixel_table("{pixels}", "{pixels}", TEST)}
        | SUBMISSION,
        None,
    ),
    "pixels without headings": (
        {"mnist_train.csv": pixel_table("", "{label},{pixels}")}
        | {"mnist_test.csv": pixel_table("", "{label},{pixels}", TEST)},
        TEST,
    ),
    "pixels from pandas, with the label last": (
        {
            "all.csv": b"\xef\xbb\xbf"
            + pixel_table(";{pixels};Label", '{n};{pixels};"{label}"', separator=";")
        },
        TRAIN,
    ),
    "parquet": (
        {
            "data/train-00000-of-00002.parquet": parquet((1, 2)),
            "data/train-00001-of-00002.parquet": parquet((3, 4)),
        }
        | {
            "data/validation-0.parquet": parquet(VALIDATION),
            "data/test-0.parquet": parquet(TEST, is_labelled=False),
        }
        | {"README.md": b"# A set"},
        VALIDATION,
    ),
    "parquet in parts": (
        {
            "default/train/0000.parquet": parquet(TRAIN, is_named=False),
            "default/test/0000.parquet": parquet(TEST),
        },
        TEST,
    ),
}


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_examples(form, is_zipped, tmp_path):
    content, tested = FORMS[form]
    data = tree(tmp_path / "outer/set", content)
    if is_zipped:
        data = shutil.make_archive(tmp_path / "set", "zip", tmp_path / "outer")
    found = read(data)
    has_validation = tested == VALIDATION or form in ("capitals and spaces", "food-11")
    assert found == expected(TRAIN + (VALIDATION if has_validation else ()))
    if tested:
        assert read(data, "test") == expected(tested)
    else:
        with pytest.raises(InkpawError, match="no labelled test"):
            read(data, "test")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", table("file,label", "img/{n}.png,{label}")),
        (
            "labels.csv",
            b"\xef\xbb\xbfsep=;\r\nMy pets;;\r\n;;\r\n" + table("Label;Datei;", '"{label}";"{n}.png";'),
        ),
        ("labels.tsv", table("", "img\\{n}.png\t{label}")),
        ("labels.txt", table("", "img/{n}.png {label}")),
        ("labels.csv", table("id|name|class", "{n}| {n}.PNG | {label} ") + b"|gone.png|cat\n||\nTotal|4|\n"),
        ("test.csv", pixel_table("label,{pixels}", "{label},{pixels}") + b",,,\r\n"),
        ("a.csv", pixel_table("note,label,{pixels}", "none,{label},{pixels}")),
        ("test-0.parquet", parquet(TRAIN)),
    ],
)
def test_one_file_is_used_whatever_its_name(name, content, tmp_path):
    tree(tmp_path, files("img/{n}.png") | {name: content})
    assert read(tmp_path / name) == read(tmp_path / name, "test") == expected(TRAIN)


NESTED = files("animals/{label}/{n}.png", (1, 3)) | files("toys/{label}/{n}.png", (2, 4))
FLAT = files("{n}.png")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (NESTED, "folders in folders, such as animals/cat"),
        (files("train/{n}.png") | files("test/{n}.png", TEST), "train has no subfolders of images, no table"),
        (files("IMG_{n}.png", (1, 2)) | files("DSC_{n}.png", (3, 4)), "no names like"),
        (files("batch_1/{n}.png", (1, 2)) | files("batch_2/{n}.png", (3, 4)), "not named like a class"),
        (files("train/images/{n}.png") | {"train/labels/1.txt": b"0 .5 .5 1 1"}, "no table"),
        (FLAT | {"a.csv": table("file,age,sex", "{n}.png,{n}0,f")}, "which column.*age, sex"),
        (FLAT | {"a.csv": table("file,cat,dog", "{n}.png,1,{dog}")}, "several labels"),
        (FLAT | {"a.csv": table("file,class", "{n}.png,{label}") + b"1.png,dog\n"}, "several labels"),
        (FLAT | {"a.csv": table("file,label", "{n}.png,{label}") + b"1.png,\n"}, "Row 6.*no label"),
        (FLAT | {"a.csv": table("file,label", "{n}.png,{label}").decode().encode("utf-16")}, "UTF-8"),
        (
            files("{label}/{n}.png") | {"a.csv": table("file,camera", "{n}.png,x{n}")},
            "Both a.csv and the folders",
        ),
        ({"train.csv": pixel_table("{pixels}", "{pixels}")}, "no labels"),
        (
            {"a.csv": pixel_table("label,{pixels}", "{label},{pixels}") + b"cat,1,2\n"},
            "not a table of pixels",
        ),
        ({"a.parquet": parquet(TRAIN)[:-9]}, "cut short"),
        ({"small/train.parquet": parquet(TRAIN), "large/train.parquet": parquet(TRAIN)}, "several data sets"),
    ],
)
def test_what_is_ambiguous_is_named(content, cause, tmp_path):
    with pytest.raises(InkpawError, match=cause):
        read(tree(tmp_path, content))


def test_the_user_says_which_folders_are_classes(tmp_path):
    tree(tmp_path, NESTED)
    assert read(tmp_path, level="inner") == expected(TRAIN)
    assert {label for label, _ in read(tmp_path, level="outer").values()} == {"animals", "toys"}


def test_numbers_as_labels_have_one_spelling():
    assert {*spellings(["7", "7.0", "7,00", "7.000000000000000000e+00", "\uff17"]).values()} == {"7"}
    assert spellings(["007", "1.5"]) == {"007": "007", "1.5": "1.5"}


def test_letters_keep_their_case(tmp_path):
    assert read(tree(tmp_path, {"A/1.png": picture(1), "a/2.png": picture(2)})) == {
        1: ("A", False),
        2: ("a", False),
    }


def test_every_form_gives_the_same_model(digits, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    rows = list(enumerate(zip(digits[0][:200], digits[1][:200].tolist(), strict=True)))
    listed = "".join(f"{n},{label}.0\n" for n, (_, label) in reversed(rows))
    pixels = "".join(f"{label},{','.join(map(str, image.ravel()))}\n" for _, (image, label) in rows)
    forms = {
        "folders": {f"{label}/{n}.png": saved(image) for n, (image, label) in rows},
        "table": {f"train/{n}.png": saved(image) for n, (image, _) in rows}
        | {"train.csv": f"id,y\n{listed}".encode()},
        "pixels": {"digits.csv": pixels.encode()},
    }
    for name, content in forms.items():
        data = str(tree(tmp_path / name, content))
        train(
            Job(name, [data], Store(tmp_path / "models"), Runtime(), epochs=2, reports=tmp_path / "reports")
        )
    assert len({(tmp_path / f"models/{name}/1/strokes.onnx").read_bytes() for name in forms}) == 1
    assert caplog.text.count(f"Classes: 0 ({(digits[1][:200] == 0).sum()}), 1 (") == 3

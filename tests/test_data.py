"""The forms of --data, and the split."""

import functools
import gzip
import hashlib
import http.server
import io
import shutil
import tarfile
import threading
import zipfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from inkpaw import InkpawError
from inkpaw.models.runtime import Runtime
from inkpaw_training.data import downloads
from inkpaw_training.data.archives import unpack
from inkpaw_training.data.samples import Loader
from inkpaw_training.data.sources import examples
from inkpaw_training.data.split import read_split
from redraw import saved
from support import SEVEN, shared, tree


def labels(data, part="train"):
    with ExitStack() as stack:
        return [example.label for example in examples(str(data), part, stack)]


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + np.array(array.shape, ">u4").tobytes()
        + array.astype(np.uint8).tobytes()
    )


def idx_files(suffix="", pack=bytes):
    parts = {"train": np.array([1, 2, 3]), "t10k": np.array([4])}
    files = {f"{part}-labels-idx1-ubyte{suffix}": pack(idx(values)) for part, values in parts.items()}
    return files | {
        f"{part}-images-idx3-ubyte{suffix}": pack(idx(np.ones((len(v), 5, 5)))) for part, v in parts.items()
    }


LITTER = ["a/Thumbs.db", "a/.DS_Store", "a/._1.png", "__MACOSX/a/1.png", ".git/config", "README.txt"]
LAYOUTS = {
    "classes": (
        dict.fromkeys(["a/1.png", "a/deep/2.png", "猫 b/1.png", *LITTER], SEVEN),
        ["a", "a", "猫 b"],
        None,
    ),
    "accents from macOS": (dict.fromkeys(["cafe\u0301/1.png", "tea/1.png"], SEVEN), ["café", "tea"], None),
    "a class called train": (dict.fromkeys(["bus/1.png", "train/1.png"], SEVEN), ["bus", "train"], None),
    "parts": (
        dict.fromkeys(["train/a/1.png", "train/b/1.png", "test/b/1.png", "val/a/1.png"], SEVEN),
        ["a", "b", "a"],
        ["b"],
    ),
    "IDX": (idx_files(), ["1", "2", "3"], ["4"]),
    "gzipped IDX": (idx_files(".gz", gzip.compress), ["1", "2", "3"], ["4"]),
}


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar", "zstdtar"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, packing, tmp_path):
    files, train, test = LAYOUTS[layout]
    data = tree(tmp_path / "outer/set", files)
    if packing:
        data = shutil.make_archive(tmp_path / "packed", packing, tmp_path / "outer")
    assert (labels(data), labels(data, "test")) == (train, test or train)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a/1.png": SEVEN, "b/.keep": b""}, "'b'.*is empty"),
        ({"1.png": SEVEN}, "no subfolders"),
        ({name: content[:-2] for name, content in idx_files().items()}, "cut short"),
        ({"test/a/1.png": SEVEN}, "no train/"),
    ],
)
def test_mistakes_are_named(files, cause, tmp_path):
    with pytest.raises(InkpawError, match=cause):
        labels(tree(tmp_path, files))


def test_an_archive_cannot_write_outside(tmp_path):
    target = tmp_path / "escaped"
    climbing = "../" * 12 + str(target)
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo(climbing))
    with tarfile.open(tmp_path / "b.tar", "w") as tar:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        tar.addfile(tarfile.TarInfo("out/escaped"))
    for name in ("a.tar", "b.tar"):
        with pytest.raises(InkpawError, match="cannot be unpacked"):
            labels(tmp_path / name)
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as zipped:
        zipped.writestr(climbing, SEVEN)
    assert labels(tmp_path / "c.zip")
    assert not target.exists()


def test_named_sets_are_downloaded_once_and_checked(tmp_path, monkeypatch):
    site = tree(tmp_path / "site", idx_files(".gz", gzip.compress))
    tree(
        tmp_path / "oxford",
        dict.fromkeys(
            ["images/Bengal_1.jpg", "images/pug_2.jpg", "images/pug_15.jpg", "images/pug_2.mat"], SEVEN
        ),
    )
    shutil.make_archive(site / "images", "gztar", tmp_path / "oxford")
    sums = {path.name: hashlib.md5(path.read_bytes()).hexdigest() for path in site.iterdir()}
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setattr(downloads, "MNIST_URL", f"http://127.0.0.1:{host.server_port}/")
        monkeypatch.setattr(downloads, "OXFORD_URL", f"http://127.0.0.1:{host.server_port}/images.tar.gz")
        with pytest.raises(InkpawError, match="checksum"):
            labels("mnist")
        assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
        monkeypatch.setattr(downloads, "OXFORD_MD5", sums.pop("images.tar.gz"))
        monkeypatch.setattr(downloads, "MNIST_MD5", sums)
        assert (labels("mnist"), labels("oxford-pets")) == (["1", "2", "3"], ["cat", "dog"])
        host.shutdown()
    assert (labels("mnist", "test"), labels("oxford-pets", "test")) == (["4"], ["dog"])


def sides(root, features):
    """The stems of the files on each side of the split."""
    split = read_split(
        {"set": examples(str(root), "train", ExitStack())},
        Loader("photo" if features == "photo" else "ink", Runtime()),
    )
    return [{sample.example.source.stem for sample in part} for part in (split.train, split.validation)]


def test_copies_of_a_digit_stay_on_one_side(digit_folder, tmp_path):
    root = shutil.copytree(digit_folder, tmp_path / "set")
    for path in list(root.rglob("*.png")):
        path.with_suffix(".bmp").write_bytes(saved(Image.open(io.BytesIO(path.read_bytes())), "BMP"))
    train, validation = sides(root, "strokes")
    assert len(validation) > 70 and not train & validation
    assert sides(digit_folder, "strokes")[1] == validation


def test_resized_copies_of_a_photo_stay_on_one_side(backbones, tmp_path):
    for label in ("cat", "dog"):
        for path in sorted(shared(f"pets/train/{label}").iterdir())[:20]:
            image = Image.open(io.BytesIO(path.read_bytes())).convert("RGB")
            smaller = saved(image.resize((image.width * 2 // 3, image.height * 2 // 3)), "JPEG", quality=60)
            tree(
                tmp_path / label,
                {f"{label}{path.stem}.png": saved(image), f"{label}{path.stem}.jpg": smaller},
            )
    train, validation = sides(tmp_path, "photo")
    assert len(train) > 20 and validation and not train & validation


def test_a_zip_may_mix_the_names_of_windows_and_macos(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        for name in ("caf1/a.png", "th22/a.png", "猫/a.png"):
            zipped.writestr(name, SEVEN)
    unflagged = (tmp_path / "a.zip").read_bytes().replace(b"caf1", "café".encode("cp437"))
    (tmp_path / "a.zip").write_bytes(unflagged.replace(b"th22", "thé".encode()))
    assert sorted(labels(tmp_path / "a.zip")) == ["café", "thé", "猫"]


def test_a_link_in_a_tar_becomes_a_copy(tmp_path):
    (tmp_path / "set/cat").mkdir(parents=True)
    (tmp_path / "set/cat/a.png").write_bytes(SEVEN)
    (tmp_path / "set/cat/link.png").symlink_to("a.png")
    shutil.make_archive(tmp_path / "set", "gztar", tmp_path / "set")
    (tmp_path / "out").mkdir()
    unpack(tmp_path / "set.tar.gz", tmp_path / "out")
    assert not (tmp_path / "out/cat/link.png").is_symlink()
    assert [file.read_bytes() for file in (tmp_path / "out/cat").iterdir()] == [SEVEN] * 2


@pytest.mark.parametrize("packing", ["tar", "gztar", "bztar", "xztar", "zstdtar"])
def test_a_damaged_tar_is_refused_whatever_its_compression(packing, tmp_path):
    noise = np.random.default_rng(0).integers(0, 16, (40, 50_000), np.uint8)
    tree(tmp_path / "set", {f"cat/{index}.png": row.tobytes() for index, row in enumerate(noise)})
    archive = Path(shutil.make_archive(tmp_path / "set", packing, tmp_path / "set"))
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) // 2] + b"\xff" * len(whole))
    (tmp_path / "out").mkdir()
    with pytest.raises(InkpawError, match=r"cannot be unpacked|not a whole"):
        unpack(archive, tmp_path / "out")


def test_a_tar_cut_between_two_files_is_refused(tmp_path):
    tree(tmp_path / "set", {"cat/a.png": SEVEN, "dog/a.png": SEVEN, "fox/a.png": SEVEN})
    archive = Path(shutil.make_archive(tmp_path / "set", "tar", tmp_path / "set"))
    with tarfile.open(archive) as tar:
        cut = tar.getmember("./fox").offset
    archive.write_bytes(archive.read_bytes()[:cut])
    with pytest.raises(InkpawError, match="cut short"):
        labels(archive)


def test_a_tar_with_a_changed_file_fails_its_checksum(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz", compresslevel=0) as tar:
        tar.add(tree(tmp_path / "set", {"cat/a.png": SEVEN}), "set")
    whole = (tmp_path / "a.tar.gz").read_bytes()
    (tmp_path / "a.tar.gz").write_bytes(whole.replace(b"IDAT", b"IDAX"))
    with pytest.raises(InkpawError, match="CRC"):
        labels(tmp_path / "a.tar.gz")

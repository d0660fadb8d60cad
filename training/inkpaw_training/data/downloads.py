"""Public data sets, fetched once into the cache."""

import hashlib
import http.client
import logging
import shutil
import urllib.request
from pathlib import Path

from inkpaw.errors import InkpawError
from inkpaw.files import replacing
from inkpaw.machine import cache_dir

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_MD5 = {
    "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
}
OXFORD_URL = "https://www.robots.ox.ac.uk/~vgg/data/pets/data/images.tar.gz"
OXFORD_MD5 = "5c4f3ee8e5d25df40f4fd59a7f44e54c"

log = logging.getLogger(__name__)


def mnist() -> Path:
    folder = cache_dir() / "data" / "mnist"
    for name, digest in MNIST_MD5.items():
        download(MNIST_URL + name, folder / name, digest)
    return folder


def oxford_pets() -> Path:
    return download(OXFORD_URL, cache_dir() / "data" / "oxford-pets.tar.gz", OXFORD_MD5)


def download(url: str, path: Path, digest: str) -> Path:
    """Fetch `url` to `path` unless it is there already."""
    if path.exists():
        return path
    log.info("Downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=15) as response, replacing(path) as file:
            shutil.copyfileobj(response, file)
            file.seek(0)
            if hashlib.file_digest(file, "md5").hexdigest() != digest:
                raise OSError(f"its MD5 checksum is not {digest}")
    except (OSError, http.client.HTTPException) as error:
        raise InkpawError(f"Could not download {url}: {error}. Try again, or put it at {path}.") from error
    return path

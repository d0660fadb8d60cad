"""Single files that hold images with their labels: IDX, rows of pixels, and Hugging Face's parquet."""

import gzip
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.errors import InkpawError, Refusal
from inkpaw.images import raw
from inkpaw_training.data import archives, sheets
from inkpaw_training.data.examples import Example, Unlabelled, in_part, part_named

FEWEST_PIXELS = 64  # scikit-learn's own digits are 8x8
TITLE_ROWS = 10  # that may stand above a table's first image
KEPT_IN_MEMORY = 8192  # bytes of one image. Larger ones wait on disk, so that a set may be larger than memory
PARQUET_ROWS = 256  # read at a time
NO_LABEL = -1  # the hub's mark in a test part
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?", re.I)


class Grid(NamedTuple):
    """Where the images are in a table of pixels."""

    separator: str
    first_line: int
    headings: list[str]
    width: int  # cells in a row


def examples(file: Path, shown: str, stack: ExitStack) -> list[Example]:
    found = _parquet(file, shown, stack) if file.suffix.lower() == ".parquet" else _idx_pair(file, shown)
    return in_part(found, part_named(file.name))


def rows(name: str, images: Pixels, labels: list[Any]) -> list[Example]:
    return [Example(f"{name}#{row}", str(label), images[row]) for row, label in enumerate(labels)]


# IDX


def _idx_pair(file: Path, shown: str) -> list[Example]:
    beside = file.with_name(re.sub(r"images([-.])idx3", r"labels\1idx1", file.name))
    plain = beside.name.removesuffix(".gz")
    # Kaggle's copy has each file in a folder of its own name.
    places = (beside.with_name(plain), beside.with_name(f"{plain}.gz"), file.parent.with_name(plain) / plain)
    labels_file = next((place for place in places if place.is_file()), None)
    if labels_file is None:
        raise InkpawError(f"{shown} has no {plain} beside it, and so no labels.")
    images, labels = _idx(file, rank=3), _idx(labels_file, rank=1)
    if len(images) != len(labels):
        raise InkpawError(f"{shown} has {len(images)} images and {len(labels)} labels. Copy its files again.")
    return rows(shown, images, labels.tolist())


def _idx(path: Path, rank: int) -> Pixels:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            if file.read(4) != bytes([0, 0, 8, rank]):
                raise ValueError("it is not an IDX file of bytes")
            shape = np.frombuffer(file.read(4 * rank), ">u4", rank).tolist()
            return np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape)
    except (OSError, EOFError, ValueError, OverflowError, MemoryError, zlib.error) as error:
        raise InkpawError(f"{path.name} is cut short or damaged ({error}). Copy it again.") from error


# Rows of pixels


def grid_of(table: Path) -> Grid | None:
    """None unless this is a table with an image's pixels in each row."""
    with sheets.opened(table) as lines:
        start = list(islice(lines, TITLE_ROWS))
    for separator in sheets.SEPARATORS:
        found = [sheets.cells(line, separator) for line in start]
        for number, row in enumerate(found):
            is_heading = [cell for cell in row if cell.isdecimal()][:FEWEST_PIXELS] in _COUNTING
            if sum(bool(_NUMBER.fullmatch(cell)) for cell in row) >= FEWEST_PIXELS and not is_heading:
                headings = next((above for above in found[:number][::-1] if sum(map(bool, above)) > 1), [])
                return Grid(separator, number, headings, len(row))
    return None


# Headings that only count the columns, as pandas writes them.
_COUNTING = [list(map(str, range(start, start + FEWEST_PIXELS))) for start in (0, 1)]


def pixel_rows(table: Path, shown: str, grid: Grid) -> list[Example]:
    label_column, pixel_columns = _columns(grid, shown)

    def read(columns: list[int], dtype: type) -> np.ndarray:
        with sheets.opened(table) as lines:
            filled = (line for line in islice(lines, grid.first_line, None) if line.strip(sheets.BLANK))
            options: dict[str, Any] = {"delimiter": grid.separator, "quotechar": '"', "comments": None}
            return np.loadtxt(filled, dtype, usecols=columns, ndmin=2, **options)

    try:
        pixels = raw.eight_bit(read(pixel_columns, np.float32))
        labels = [label.strip() for label in read([label_column], object).ravel()]
    except (ValueError, Refusal) as error:
        raise InkpawError(f"{shown} is not a table of pixels throughout: {error}") from None
    if "" in labels:
        raise InkpawError(f"Image {labels.index('') + 1} of {shown} has no label.")
    shape = raw.square_shape(len(pixel_columns))
    assert shape
    return in_part(rows(shown, pixels.reshape(-1, *shape), labels), part_named(table.name))


def _columns(grid: Grid, shown: str) -> tuple[int, list[int]]:
    """The label's, and the pixels'."""
    headings = grid.headings or [""] * grid.width
    columns = [
        column
        for column, heading in enumerate(headings)
        if not grid.headings or (heading and sheets.plain(heading) not in sheets.ROW_HEADINGS)
    ]
    if raw.square_shape(len(columns)):
        raise Unlabelled(f"{shown} has pixels and no labels. Add a column headed `label`.")
    label_column = sheets.label_column({column: headings[column] for column in columns})
    if label_column is None:
        label_column = columns[0]
    columns.remove(label_column)
    numbered = [column for column in columns if re.search(r"\d", headings[column])]  # as in pixel0 or 1x1
    columns = numbered if len(numbered) >= FEWEST_PIXELS else columns
    if not raw.square_shape(len(columns)):
        raise InkpawError(f"{shown} has {len(columns)} columns beside the label, which make no square image.")
    return label_column, columns


# Parquet


def _parquet(file: Path, shown: str, stack: ExitStack) -> list[Example]:
    try:
        import pyarrow.parquet
    except ModuleNotFoundError:
        raise InkpawError("Reading parquet needs the `train` extra: pip install '.[cpu,train]'") from None
    try:
        with pyarrow.parquet.ParquetFile(file) as table:
            found = list(_parquet_rows(table, file, shown, archives.temporary(stack)))
    except (pyarrow.ArrowException, ValueError) as error:
        raise InkpawError(f"{shown} is cut short or damaged ({error}). Copy it again.") from error
    if not found:
        raise Unlabelled(f"No image in {shown} has a label.")
    return found


def _parquet_rows(table: Any, file: Path, shown: str, spill: Path) -> Iterator[Example]:
    schema = table.schema_arrow
    images = [field.name for field in schema if "binary" in str(field.type)]
    if len(images) != 1:
        raise InkpawError(f"{shown} has {len(images)} columns of images, and needs one: {schema.names}.")
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    class_names = {
        name: kind["names"] for name, kind in described.get("features", {}).items() if "names" in kind
    }
    candidates = list(class_names) or [name for name in schema.names if name not in images]
    if not candidates:
        raise Unlabelled(f"{shown} has no column of labels.")
    column = 0 if len(candidates) == 1 else sheets.label_column(dict(enumerate(candidates)))
    if column is None:
        raise sheets.unclear_labels(shown, candidates)
    names = dict(enumerate(class_names.get(candidates[column], ())))
    batches = table.iter_batches(PARQUET_ROWS, columns=[images[0], candidates[column]])
    for row, record in enumerate(record for batch in batches for record in batch.to_pylist()):
        image, label = record[images[0]], record[candidates[column]]
        if isinstance(label, list | dict):
            raise sheets.several_labels(f"{shown}#{row}")
        if label not in (None, "", NO_LABEL):
            source = _embedded(image, file.parent, spill / str(row))
            yield Example(f"{shown}#{row}", str(names.get(label, label)), source)


def _embedded(image: dict[str, Any] | bytes | None, folder: Path, spill: Path) -> Path | bytes:
    """The hub's image is a file's `bytes`, or else its `path`."""
    if isinstance(image, dict) and image.get("bytes") is None and image.get("path"):
        return folder / str(image["path"])
    content: bytes = (image.get("bytes") if isinstance(image, dict) else image) or b""
    if len(content) <= KEPT_IN_MEMORY:
        return content
    spill.write_bytes(content)
    return spill

"""Text tables as spreadsheets save them, and the headings that people give their columns."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from inkpaw.errors import InkpawError

SEPARATORS = ",;\t|"
BLANK = SEPARATORS + '" \r\n'  # all that an empty row has
# Headings, as `plain` leaves them. Of several label headings in one table, the earliest here counts.
LABEL_HEADINGS = (
    *("label", "labels", "finelabel", "classname", "class", "classes", "classid", "category", "target"),
    *("breed", "species", "diagnosis", "digit", "y", "text", "lines", "number", "value", "amount"),
)
FILE_HEADINGS = (
    *("file", "filename", "filepath", "filepaths", "path", "name", "id"),
    *("image", "imageid", "imagename", "imagepath", "img"),
)
PART_HEADINGS = ("split", "set", "subset", "dataset", "part", "partition", "usage")
ROW_HEADINGS = ("id", "index", "row", "no", "unnamed0")


@contextmanager
def opened(table: Path) -> Iterator[Iterable[str]]:
    try:
        with table.open(encoding="utf-8-sig", newline="") as lines:
            yield lines
    except (UnicodeError, csv.Error, json.JSONDecodeError) as error:
        raise InkpawError(f"{table} cannot be read ({error}). Save it as CSV in UTF-8.") from error


def rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in row]


def cells(line: str, separator: str) -> list[str]:
    """Of one line. There are none if it is too long to be a cell, and has not this separator."""
    return next(rows([line], separator), []) if separator in line else []


def json_rows(lines: Iterable[str]) -> list[list[str]]:
    """JSON lines, as the hub's `metadata.jsonl` has them, with their keys as a first row."""
    records = [record for line in lines if line.strip() and isinstance(record := json.loads(line), dict)]
    keys = list(dict.fromkeys(key for record in records for key in record))
    return [keys, *([str(record.get(key, "")) for key in keys] for record in records)]


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def headed(headings: Mapping[int, str], wanted: Iterable[str]) -> int | None:
    columns = {plain(heading): column for column, heading in headings.items()}
    return next((columns[heading] for heading in wanted if heading in columns), None)


def label_column(headings: Mapping[int, str]) -> int | None:
    return headed(headings, LABEL_HEADINGS)


def unclear_labels(table: object, headings: Iterable[str]) -> InkpawError:
    named = ", ".join(filter(None, headings))
    choices = f" (of {named})" if named else ""
    return InkpawError(f"It is not clear which column of {table}{choices} holds the labels. Head it `label`.")


def several_labels(image: str) -> InkpawError:
    return InkpawError(f"{image} has several labels, and a model gives one for each image. Keep one.")

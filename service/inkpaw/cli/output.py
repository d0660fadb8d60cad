"""Rows on standard output, as a table, JSON lines or CSV. File names and labels stay text in each."""

import csv
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from inkpaw.errors import InkpawError
from inkpaw.progress import progress
from inkpaw.text import printable, spreadsheet_cells

type Row = dict[str, object]


def row_of(file: Path, page: int | None, reply: Mapping[str, object]) -> Row:
    return {"file": str(file), **({"page": page} if page else {}), **reply}


def write_rows(rows: Iterable[Row], form: str, answer: str, title: str) -> int:
    """`answer` names the field that a person wants to see. Returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file name need not be valid text
    write = _writer(form, answer)
    done = failed = 0
    # Rows on the terminal are progress enough, and a bar would break them up.
    with progress(title, None, bar=not sys.stdout.isatty()) as advance:
        for done, row in enumerate(rows, 1):
            with _writing():
                write(row)
            failed += "error" in row
            advance(done)
    with _writing():
        sys.stdout.flush()  # here, where a closed pipe or a full disk is reported properly
    if not done:
        raise InkpawError(
            "There are no images there. Hidden files and the --sort-into folder are passed over."
        )
    if failed:
        print(f"inkpaw: {failed} of {done} files failed.", file=sys.stderr)
    return int(failed > 0)


def _writer(form: str, answer: str) -> Callable[[Row], object]:
    if form == "jsonl":
        return lambda row: print(json.dumps(row))
    if form == "table":
        return lambda row: print(_table_line(row, answer))
    columns: Sequence[str] = ("model", "version", answer, "confidence", "reason", "error")
    writer = csv.writer(sys.stdout)
    writer.writerow(("file", *columns))
    return lambda row: writer.writerow(spreadsheet_cells([_place(row), *map(row.get, columns)]))


def _table_line(row: Row, answer: str) -> str:
    shown = str(row.get(answer) or f"({row.get('reason', 'error')})").replace("\n", " | ")
    sure = f"{row['confidence']:.1%}" if row.get(answer) else ""
    line = f"{shown:<14} {sure:>6}  {_place(row)}" + (f": {row['error']}" if "error" in row else "")
    return printable(line)


def _place(row: Row) -> str:
    return f"{row['file']}#page={row['page']}" if "page" in row else str(row["file"])


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = "standard output"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the flush at exit must not fail too
        raise

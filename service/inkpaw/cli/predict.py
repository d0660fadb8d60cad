"""`inkpaw predict`: a line of output for each file."""

import csv
import io
import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable

from inkpaw.errors import InkpawError
from inkpaw.library import classify
from inkpaw.progress import progress

COLUMNS = ("file", "model", "version", "label", "confidence", "reason", "error")

Row = dict[str, object]


def run(arguments: Namespace) -> int:
    options = {
        name: getattr(arguments, name)
        for name in ("model", "sort_into", "models", "backbone_dir", "scheduler")
    }
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file name need not be valid text
    write = {"table": _table, "jsonl": _jsonl, "csv": _csv}[arguments.format]()
    done = failed = 0
    # Rows on the terminal are progress enough, and a bar would break them up.
    with progress("Classifying", None, bar=not sys.stdout.isatty()) as advance:
        for done, (file, prediction, error) in enumerate(classify(*arguments.paths, **options), 1):
            outcome = prediction or error
            write({"file": str(file), **(outcome.reply() if outcome else {})})
            failed += error is not None
            advance(done)
    sys.stdout.flush()  # here, where a closed pipe or a full disk is reported properly
    if not done:
        raise InkpawError(
            "There are no files there. Hidden files and the --sort-into folder are passed over."
        )
    if failed:
        print(f"inkpaw: {failed} of {done} files failed.", file=sys.stderr)
    return int(failed > 0)


def _table() -> Callable[[Row], None]:
    def write(row: Row) -> None:
        sure = f"{row['confidence']:.1%}" if "confidence" in row else ""
        answer = row.get("label") or f"({row.get('reason', 'error')})"
        line = f"{answer:<14} {sure:>6}  {row['file']}" + (f": {row['error']}" if "error" in row else "")
        print(re.sub(r"[\0-\x1f\x7f-\x9f]", "?", line))  # a name must not steer the terminal

    return write


def _jsonl() -> Callable[[Row], None]:
    return lambda row: print(json.dumps(row))


def _csv() -> Callable[[Row], None]:
    writer = csv.writer(sys.stdout)
    writer.writerow(COLUMNS)

    def write(row: Row) -> None:
        # A spreadsheet runs a cell that starts like a formula. An apostrophe makes it text.
        cells = (str(row.get(column) or "") for column in COLUMNS)
        writer.writerow([f"'{cell}" if re.match(r"\s*[=+@-]|[\t\r\n]", cell) else cell for cell in cells])

    return write

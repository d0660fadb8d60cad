"""Writing a report, with its lists of images as CSV beside it."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from inkpaw.files import replacing
from inkpaw.text import spreadsheet_cells
from inkpaw_training import scores
from inkpaw_training.report.page import Report, page
from inkpaw_training.scores import Marked

COLUMNS = ("file", "label", "best_guess", "confidence", "reason")


class Written(NamedTuple):
    paths: dict[str, Path]
    lines: list[str]  # for the user


def write_files(report: Report, folder: Path, stem: str) -> Written:
    """A folder that cannot be written to costs the report, and not the work that it is about."""
    texts = {"report": page(report), "mistakes": _as_csv(scores.mistakes(report.marked))}
    if report.suspects is not None:
        texts["suspects"] = _as_csv(report.suspects)
    paths = {kind: folder / (f"{stem}.html" if kind == "report" else f"{stem}-{kind}.csv") for kind in texts}
    try:
        for kind, text in texts.items():
            with replacing(paths[kind]) as file:
                file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        return Written({}, [f"The report could not be written: {error}. Name another folder with --reports."])
    return Written(paths, [f"{kind.capitalize()}: {path}" for kind, path in paths.items()])


def _as_csv(marked: Sequence[Marked]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for example, prediction in marked:
        figures = prediction.best_guess, round(prediction.confidence, 6), prediction.reason
        writer.writerow(spreadsheet_cells([example.name, example.label, *figures]))
    return text.getvalue()

"""Keeping users' file names and labels as text, in a terminal and in a spreadsheet."""

import re
from collections.abc import Iterable, Sequence

MOST_LISTED = 40
_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f]")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-\d*[.,]?\d+")


def printable(text: str) -> str:
    """A name must not steer the terminal."""
    return _CONTROL.sub("?", text)


def listed(names: Sequence[str]) -> str:
    """For a line of a message. A model may have a thousand labels."""
    more = f", and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return printable(", ".join(names[:MOST_LISTED])) + more


def spreadsheet_cells(cells: Iterable[object]) -> list[str]:
    """A spreadsheet runs a cell that starts like a formula. An apostrophe makes it text."""
    texts = ("" if cell is None else str(cell) for cell in cells)
    return [f"'{text}" if _is_formula(text) else text for text in texts]


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)

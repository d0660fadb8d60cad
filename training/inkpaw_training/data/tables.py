"""Tables that name image files and give each a label."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from inkpaw.errors import InkpawError
from inkpaw_training.data import sheets
from inkpaw_training.data.examples import Part, Unlabelled, is_plain_part, part_named

LOOKED_AT = 60  # rows, to find the separator and the column of files
LONGEST_PATH = 1000
AGREEMENT = 0.8  # of the rows, for a column to say the same as the folders


class Entry(NamedTuple):
    file: Path
    label: str
    part: Part | None


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: list[str]
    files: list[Path]  # that its name could mean

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Finder:
    """Finds the file that a cell names: by its path, another machine's path, its name, or its stem."""

    def __init__(self, images: Callable[[], Iterable[Path]], root: Path) -> None:
        self._images = images  # not listed until a path fails: a table may lie in a very large folder
        self._root = root

    def by_path(self, name: str, table: Path) -> list[Path]:
        path = table.parent / name.replace("\\", "/")
        is_possible = 0 < len(name) < LONGEST_PATH and "\0" not in name and len(path.name.encode()) < 256
        return [path] if is_possible and path.is_file() else []

    def anywhere(self, name: str, table: Path) -> list[Path]:
        *folders, last = PurePosixPath(_key(name).replace("\\", "/")).parts or [""]
        files = self._by_name.get(last, [])
        if len(files) < 2:
            return files
        fits = {file: self._fit(file, folders, table) for file in files}
        return [file for file in files if fits[file] == max(fits.values())]

    def _fit(self, file: Path, named_folders: list[str], table: Path) -> tuple[int, bool]:
        """How many of the named folders it is in; and whether it is in the table's part."""
        folders = [_key(name) for name in file.parent.parts]
        in_common = 0
        while in_common < min(len(folders), len(named_folders)):
            if folders[-1 - in_common] != named_folders[-1 - in_common]:
                break
            in_common += 1
        return in_common, self.part_of(file) == (part_named(table.name) or "train")

    def part_of(self, file: Path) -> Part | None:
        """By the folders that it is in, below the root."""
        folders = file.parent.relative_to(self._root).parts if file.is_relative_to(self._root) else ()
        return next(map(part_named, filter(is_plain_part, reversed(folders))), None)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for image in self._images():
            for key in {_key(image.name), _key(image.stem)}:
                found[key].append(image)
        return found


@dataclass(frozen=True)
class Table:
    path: Path
    headings: list[str]
    rows: list[Row]
    file_column: int
    finder: Finder

    @classmethod
    def read(cls, path: Path, finder: Finder) -> Table | None:
        """None if it names no files. Titles and empty rows are passed over."""
        with sheets.opened(path) as file:
            lines = list(file)
            if path.suffix.lower() == ".jsonl":
                ways = [sheets.json_rows(lines)]
            else:
                separators = [each for each in sheets.SEPARATORS if any(each in line for line in lines[:9])]
                ways = [list(sheets.rows(lines, each)) for each in separators or ","]
                ways += [[line.strip().rsplit(None, 1) for line in lines]]  # as in ImageNet's lists
        for find in (finder.by_path, finder.anywhere):
            if best := max(_file_columns(ways, path, find), key=lambda each: each.rank, default=None):
                return cls._of(path, best.cells, best.column, finder)
        return None

    @classmethod
    def _of(cls, path: Path, cells: list[list[str]], column: int, finder: Finder) -> Table:
        named = [(number, row) for number, row in enumerate(cells, 1) if any(row[column : column + 1])]
        rows = [
            Row(number, row, finder.by_path(row[column], path) or finder.anywhere(row[column], path))
            for number, row in named
        ]
        first = next(index for index, row in enumerate(rows) if row.files or _is_file_name(row.cell(column)))
        above = cells[: rows[first].number - 1]
        headings = next(
            (row for row in reversed(above) if sum(map(bool, row)) > 1), above[-1] if above else []
        )
        return cls(path, headings, rows[first:], column, finder)

    @property
    def missing(self) -> list[str]:
        return [row.cell(self.file_column) for row in self.rows if not row.files]

    @property
    def is_headed(self) -> bool:
        """Whether a heading says that a column holds labels."""
        return sheets.label_column(self._other_columns) is not None or self._is_one_hot

    def repeats(self, folder_of: dict[Path, str]) -> bool:
        """Whether some column says what the files' folders say, if perhaps in other words."""
        rows = [row for row in self.rows if row.files and row.files[0] in folder_of]
        readers = [self._marked_heading] if self._is_one_hot else map(_cell_reader, self._other_columns)
        for label in readers:
            pairs = Counter((folder_of[row.files[0]], label(row)) for row in rows)
            usual = {folder: value for (folder, value), _ in reversed(pairs.most_common())}
            is_distinct = len(set(usual.values())) == len(usual) > 1
            if is_distinct and sum(pairs[pair] for pair in usual.items()) >= AGREEMENT * len(rows):
                return True
        return False

    def entries(self) -> list[Entry]:
        """Of the rows whose files are there."""
        label_of = self._label_reader()
        part_column = sheets.headed(dict(enumerate(self.headings)), sheets.PART_HEADINGS)
        found = []
        for row in self.rows:
            name, where = row.cell(self.file_column), f"Row {row.number} of {self.path}"
            if self.headings and any(row.cells[len(self.headings) :]):
                raise InkpawError(
                    f"{where} has more cells than headings. Quote labels that hold the separator."
                )
            if len(row.files) > 1:
                raise InkpawError(f"{where}: {name} may be {row.files[0]} or {row.files[1]}. Give its path.")
            for file in row.files:
                part = None if part_column is None else part_named(row.cell(part_column))
                part = part or part_named(self.path.name) or self.finder.part_of(file)
                if label := label_of(row):
                    found.append(Entry(file, label, part))
                elif part != "test":
                    raise InkpawError(f"{where} has no label for {name}.")
        return found

    @cached_property
    def _other_columns(self) -> dict[int, str]:
        """Those that could hold labels, with their headings."""
        filled = {column for row in self.rows for column, cell in enumerate(row.cells) if cell}
        headings = dict(enumerate(self.headings))
        return {
            column: headings.get(column, "")
            for column in sorted(filled - {self.file_column})
            if sheets.plain(headings.get(column, "")) not in (*sheets.PART_HEADINGS, *sheets.ROW_HEADINGS)
            and not (self.headings and not headings.get(column))  # pandas' index
        }

    @cached_property
    def _is_one_hot(self) -> bool:
        """A column for each class, as Roboflow writes it."""
        marks = {row.cell(column) for row in self.rows for column in self._other_columns}
        is_binary = {mark.removesuffix(".0") for mark in marks} == {"0", "1"}
        is_named = sheets.label_column(self._other_columns) is not None
        return is_binary and len(self._other_columns) > 1 and bool(self.headings) and not is_named

    def _label_reader(self) -> Callable[[Row], str]:
        columns = self._other_columns
        if not columns:
            raise Unlabelled(f"{self.path} names files, and has no column of labels.")
        if self._is_one_hot:
            return self._marked_heading
        column = next(iter(columns)) if len(columns) == 1 else sheets.label_column(columns)
        if column is None:
            raise sheets.unclear_labels(self.path, columns.values())
        return _cell_reader(column)

    def _marked_heading(self, row: Row) -> str:
        marked = [heading for at, heading in self._other_columns.items() if row.cell(at).startswith("1")]
        if len(marked) > 1:
            raise sheets.several_labels(f"{row.cell(self.file_column)} in {self.path}")
        return marked[0] if marked else ""


class _FileColumn(NamedTuple):
    cells: list[list[str]]
    column: int
    rank: tuple[int, bool, bool]  # different files named; has other columns; is headed as files


def _file_columns(
    ways: list[list[list[str]]], table: Path, find: Callable[[str, Path], list[Path]]
) -> Iterable[_FileColumn]:
    """Each column that names files, in each way to split the lines."""
    for cells in ways:
        top = cells[:LOOKED_AT]
        for column in range(max(map(len, top), default=0)):
            names = {row[column] for row in top if column < len(row)}
            if count := len({file for name in names for file in find(name, table)[:1]}):
                is_headed = any(sheets.plain(name) in sheets.FILE_HEADINGS for name in names)
                # A row number or a label may pass for the stem of 1.png, though seldom under such a heading.
                is_sure = is_headed or not all(name.isdecimal() or not find(name, table) for name in names)
                yield _FileColumn(cells, column, (count + 2 * is_sure, len(top[-1]) > 1, is_headed))


def _cell_reader(column: int) -> Callable[[Row], str]:
    return lambda row: row.cell(column)


def _is_file_name(cell: str) -> bool:
    return PurePosixPath(cell).suffix.lower() in (".jpg", ".jpeg", ".png") and " " not in cell


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

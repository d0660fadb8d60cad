"""What a folder of data means: which images have which label, and which part they are in.

Each folder is asked in turn whether it holds packed images, a table of labels, parts, one wrapped folder,
class folders, or files that are named after their classes. Where two readings fit, the user is asked.
"""

import logging
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from inkpaw.errors import InkpawError
from inkpaw_training.data import labels, packs, sheets
from inkpaw_training.data.examples import (
    Example,
    Part,
    Unlabelled,
    besides_part,
    in_part,
    is_plain_part,
    part_named,
    words,
)
from inkpaw_training.data.tables import Finder, Table
from inkpaw_training.data.tree import Folder

type Level = Literal["outer", "inner"]  # which of two levels of folders names the classes

LISTED_SHARE = 0.5  # a table that names fewer of a folder's images is about something else
STRAY_IMAGES = 2  # beside a folder's subfolders, such as a preview, without making it a folder of images
# Folders that people keep beside the classes or parts.
_NO_CLASS_WORDS = {"mask", "masks", "annotations", "unlabeled", "unlabelled", "pred", "prediction"}
_CONTAINER_WORDS = {"images", "imgs", "img", "jpegimages", "batch", "part", "chunk", "shard"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    stack: ExitStack
    level: Level | None = None

    def examples(self, folder: Folder) -> list[Example]:
        if packed := self._packed(folder):
            return packed
        parts = _parts(folder)
        tabled = [] if self.level else self._tabled(folder, parts)
        if parts:
            return tabled + self._in_parts(folder, parts, {example.source for example in tabled})
        if tabled:
            return tabled
        inner = [each for each in folder.folders if each.has_data]
        inner = [each for each in inner if each.all_images] or inner
        has_empty_class = any(each.is_empty for each in folder.folders)
        if len(inner) == 1 and len(folder.images) <= STRAY_IMAGES and not has_empty_class:
            return self._unwrapped(inner[0])
        if folder.image_folders and len(folder.images) < len(folder.all_images) / 2:
            return self._in_class_folders(folder)
        return _named_files(folder) if folder.images or not inner else self._each(inner)

    def _unwrapped(self, folder: Folder) -> list[Example]:
        """As zipping a folder leaves it. If it tells no labels, it is itself the one class."""
        try:
            return self.examples(folder)
        except Unlabelled:
            if not folder.images or _is_container(folder) or is_plain_part(folder.name):
                raise
            return _of_class(folder, folder.name)

    def _each(self, folders: list[Folder]) -> list[Example]:
        """Folders without image files, such as the hub's configurations. Mixing two would be a guess."""
        found = [self._packed(folder) or self._unwrapped(folder) for folder in folders if _has_packs(folder)]
        if len(found) > 1 and not all("idx" in folder.name for folder in folders):
            names = ", ".join(folder.shown for folder in folders)
            raise InkpawError(f"These hold several data sets. Name the one to use: {names}.")
        if not found:
            raise Unlabelled(f"{folders[0].shown} has no images.")
        return [example for each in found for example in each]

    def _packed(self, folder: Folder) -> list[Example]:
        found, failure = [], None
        plain_names = {file.name for file in folder.packs}
        for file in [*folder.packs, *([] if folder.packs else folder.tables)]:
            shown = f"{folder.shown}/{file.name}"
            try:
                if file.suffix == ".gz" and file.stem in plain_names:
                    continue  # it has been unpacked beside itself
                if file in folder.packs:
                    found += packs.examples(file, shown, self.stack)
                elif not folder.all_images and (grid := packs.grid_of(file)):
                    found += packs.pixel_rows(file, shown, grid)
            except Unlabelled as error:
                failure = error
        if failure and not found:
            raise failure
        return found

    def _tabled(self, folder: Folder, parts: dict[Part, list[Folder]]) -> list[Example]:
        """By the tables in this folder, or in a folder beside the images."""
        beside = [each for inner in folder.folders if not inner.all_images for each in inner.walk()]
        paths = [path for each in (folder, *beside) for path in each.tables] if folder.all_images else []
        finder = Finder(lambda: folder.all_images, folder.path)
        holders = [_inside(each) for listed in parts.values() for each in listed] or [_inside(folder)]
        classes = [each for holder in holders for each in holder.image_folders if not _is_container(each)]
        folder_of = {image: each.name for each in classes for image in each.all_images}
        found = []
        for table in filter(None, (_readable(path, finder, bool(folder_of)) for path in paths)):
            listed = {file for row in table.rows for file in row.files}
            if len({folder_of[file] for file in listed & folder_of.keys()}) > 1:
                if table.repeats(folder_of) or len(listed) < LISTED_SHARE * len(folder_of):
                    continue
                if not table.is_headed:
                    raise InkpawError(
                        f"Both {table.path.name} and the folders in {folder.shown} could give the labels. "
                        "Head the table's column `label`, or add --classes outer for the folders."
                    )
            try:
                found += from_table(table, folder.all_images)
            except Unlabelled:
                continue  # a competition's list of test images
        return _once_each(found)

    def _in_parts(self, folder: Folder, parts: dict[Part, list[Folder]], known: set[object]) -> list[Example]:
        """Those parts that no table has spoken for."""
        used = [each for listed in parts.values() for each in listed]
        for each in folder.image_folders:
            if not any(each is other for other in used) and known.isdisjoint(each.all_images):
                log.info(
                    "Passing over %s, which is not named as training, validation or test data.", each.shown
                )
        found = []
        for part, listed in parts.items():
            for each in (each for each in listed if known.isdisjoint(each.all_images)):
                try:
                    found += in_part(self.examples(each), part)
                except Unlabelled:
                    if part == "train":
                        raise
                    log.info("Passing over %s, whose images have no labels.", each.shown)
        return found

    def _in_class_folders(self, folder: Folder) -> list[Example]:
        if empty := next((each for each in folder.folders if each.is_empty), None):
            raise InkpawError(
                f"The class {empty.name!r} in {folder.shown} is empty. Add images, or remove its folder."
            )
        classes = folder.image_folders
        if self.level == "inner":
            innermost = [each for outer in classes for each in outer.walk() if each.images]
            return [example for each in innermost for example in _own_images(each, each.name)]
        if not self.level:
            _check_classes(folder, classes)
        return [example for each in classes for example in _of_class(each, each.name)]


def from_table(table: Table, shown: dict[Path, str]) -> list[Example]:
    entries = table.entries()
    if missing := table.missing:
        message = f"{len(missing)} of the {len(table.rows)} files in {table.path} are not there"
        if len(missing) > len(entries):
            raise InkpawError(f"{message}, such as {missing[0]}. Give each path from the table's folder.")
        log.warning("%s:\n  %s", message, "\n  ".join(missing))
    found = [
        Example(shown.get(each.file, str(each.file)), each.label, each.file, each.part) for each in entries
    ]
    return _once_each(found)


def _once_each(examples: list[Example]) -> list[Example]:
    """A table of boxes has a row for each object in an image."""
    by_file: dict[object, Example] = {}
    for example in examples:
        if by_file.setdefault(example.source, example).label != example.label:
            raise sheets.several_labels(example.name)
    return list(by_file.values())


def _readable(path: Path, finder: Finder, has_classes: bool) -> Table | None:
    """Beside class folders, a table that cannot be read is most likely somebody's notes."""
    try:
        return Table.read(path, finder)
    except InkpawError as error:
        if not has_classes:
            raise
        log.warning("Passing over a table. %s", error)
        return None


def _parts(folder: Folder) -> dict[Part, list[Folder]]:
    """Empty if the subfolders are no split. Pictures of trains are a class."""
    folders = [
        each for each in folder.folders if each.has_data and _NO_CLASS_WORDS.isdisjoint(words(each.name))
    ]
    named = {each.name: part for each in folders if (part := part_named(each.name))}
    parts, others = defaultdict(list), []
    for each in folders:
        if each.name in named and _is_part(each, named):
            parts[named[each.name]].append(each)
        elif each.all_images:
            others.append(each)
    chosen = [each for listed in parts.values() for each in listed]
    if len(parts) > 1 and len(others) < len(chosen):
        return parts
    holds_classes = any(map(_wraps, chosen)) and not any(map(_wraps, others))
    return parts if holds_classes or not others else {}


def _is_part(folder: Folder, named: dict[str, Part]) -> bool:
    """`chest_test` is a part beside `chest_train`, and `test_kits` alone is not."""
    rest = besides_part(folder.name)
    partners = [name for name, part in named.items() if part != named[folder.name]]
    return not rest or rest in map(besides_part, partners) or (_wraps(folder) and bool(partners))


def _wraps(folder: Folder) -> bool:
    """Whether it holds a data set, and not one class's images."""
    return bool(folder.packs or folder.image_folders) and len(folder.images) <= STRAY_IMAGES


def _inside(folder: Folder) -> Folder:
    while len(folder.image_folders) == 1 and _wraps(folder):
        folder = folder.image_folders[0]
    return folder


def _has_packs(folder: Folder) -> bool:
    return any(each.packs or any(map(packs.grid_of, each.tables)) for each in folder.walk())


def _is_container(folder: Folder) -> bool:
    """As `images` or `batch_2` is, and `cat_images` is not."""
    own = words(folder.name)
    return bool(own) and (_CONTAINER_WORDS.issuperset(own) or own[-2:] == ["images", "part"])


def _check_classes(folder: Folder, classes: list[Folder]) -> None:
    if container := next(filter(_is_container, classes), None):
        raise Unlabelled(
            f"{container.shown} is not named like a class, and no table labels its images. "
            "Add a table of file and label, or --classes outer if it is one."
        )
    groups = [each for each in classes if not each.images and not _parts(each)]
    inner_names = [
        [inner.name for inner in each.image_folders if not _is_container(inner)] for each in groups
    ]
    for group, names in zip(groups, inner_names, strict=True):
        are_all_wrapped = len(groups) == len(classes) and len({tuple(each) for each in inner_names}) > 1
        if len(names) > 1 or (are_all_wrapped and names and names != [group.name]):
            raise InkpawError(
                f"{folder.shown} has folders in folders, such as {group.name}/{names[0]}. "
                f"Add --classes outer if {group.name!r} is a class, or --classes inner if {names[0]!r} is."
            )


def _of_class(folder: Folder, label: str) -> list[Example]:
    """All below it. A class may have its own `train/` and `test/`."""
    found = _own_images(folder, label)
    is_split = len(_parts(folder)) > 1
    for inner in folder.image_folders:
        found += in_part(_of_class(inner, label), part_named(inner.name) if is_split else None)
    return found


def _own_images(folder: Folder, label: str) -> list[Example]:
    return [Example(f"{folder.shown}/{image.name}", label, image) for image in folder.images]


def _named_files(folder: Folder) -> list[Example]:
    names = labels.from_file_names(folder.images)
    if names is None:
        raise Unlabelled(
            f"{folder.shown} has no subfolders of images, no table of their labels, "
            "and no names like cat.12.jpg. Put each class's images in a subfolder with its name."
        )
    pairs = zip(folder.images, names, strict=True)
    return [Example(f"{folder.shown}/{image.name}", label, image) for image, label in pairs]

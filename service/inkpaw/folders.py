"""The images in some files and folders, one for each page."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from inkpaw import limits
from inkpaw.engine.jobs import Source
from inkpaw.errors import Refusal, as_refusal
from inkpaw.files import is_no_image, read_image, visible_files
from inkpaw.images import pages
from inkpaw.text import listed

# Folders in which photo programs keep small copies.
THUMBNAIL_FOLDERS = {"thumbnails", "_thumbnails", "thumbs", "_thumbs"}
THUMBNAIL_SUFFIXES = {".lrdata"}

log = logging.getLogger(__name__)


class Place(NamedTuple):
    file: Path
    page: int | None = None  # from 1, in a PDF or a TIFF of several pages


def images_in(
    paths: Iterable[Path], skip: Path | None = None, pdfs: bool = False
) -> Iterator[tuple[Place, Source]]:
    """Inside a folder, what is plainly no image is passed over. A file that was named is always tried."""
    passed_over: Counter[str] = Counter()
    skipped = skip and skip.resolve()

    def is_left_out(folder: Path) -> bool:
        if folder.name.lower() in THUMBNAIL_FOLDERS or folder.suffix in THUMBNAIL_SUFFIXES:
            passed_over["folder of thumbnails"] += 1
            return True
        return skipped is not None and folder.resolve() == skipped

    for path in paths:
        if not path.is_dir():
            yield from _pages_of(path, pdfs)
            continue
        for file in visible_files(path, is_left_out):
            if is_no_image(file) and not (pdfs and file.suffix.lower() == ".pdf"):
                passed_over[file.suffix.lower() or "without a suffix"] += 1
            else:
                yield from _pages_of(file, pdfs)
    if passed_over:
        kinds = listed([f"{count} {kind}" for kind, count in passed_over.most_common()])
        log.info("Passed over %d files that are no images: %s.", passed_over.total(), kinds)


def _pages_of(file: Path, pdfs: bool) -> Iterator[tuple[Place, Source]]:
    data = read_image(file)
    if isinstance(data, Refusal):
        yield Place(file), data
    elif pdfs and pages.is_pdf(data):
        yield from _each(file, pages.pdf_pages(data, limits.FILE_PAGES))
    elif pages.has_several(data):
        yield from _each(file, pages.pages(data, limits.FILE_PAGES))
    else:
        yield Place(file), data


def _each(file: Path, found: Iterator[pages.Page]) -> Iterator[tuple[Place, Source]]:
    """Decoded here, or each page would take the whole file to a worker."""
    try:
        for page in found:
            yield Place(file, page.number), page
    except Exception as error:
        yield Place(file), as_refusal(error)

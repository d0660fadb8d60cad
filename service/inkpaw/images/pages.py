"""The pages of a file, each decoded when its turn comes."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from inkpaw import limits
from inkpaw.arrays import Pixels
from inkpaw.errors import Refusal
from inkpaw.images import header
from inkpaw.images.decode import FINE_SIDE, LONGEST_SIDE, upright_frame

PDF_DPI = 200
_POINTS_PER_INCH = 72
_TIFF = (b"II", b"MM")


class Page(NamedTuple):
    pixels: Pixels
    scale: float = 1.0  # the upright image's own pixels for each of these
    number: int = 1


def pages(data: bytes, most: int = limits.PAGES) -> Iterator[Page]:
    """Only a TIFF has more than one."""
    with header.refusing(data):
        image = header.open_image(data)
        for number, frame in enumerate(header.page_frames(image, most), 1):
            if image.format == "TIFF":
                image.seek(frame)
            longest = max(image.size)
            pixels = upright_frame(image, data, FINE_SIDE)
            yield Page(pixels, longest / max(pixels.shape[:2]), number)


def has_several(data: bytes) -> bool:
    try:
        if data.startswith(_TIFF):
            with header.refusing(data):
                header.page_frames(header.open_image(data), most=1)
    except Refusal as refusal:  # any other fault shows when the file is decoded
        return refusal.code == "several_pages"
    return False


def is_pdf(data: bytes) -> bool:
    return data.startswith(b"%PDF-")


def pdf_pages(data: bytes, most: int) -> Iterator[Page]:
    """Each page as an image of PDF_DPI would be read."""
    try:
        import pypdfium2
    except ModuleNotFoundError:
        raise Refusal(
            "not_an_image", "Reading a PDF needs the `pdf` extra: pip install '.[cpu,pdf]'"
        ) from None
    try:
        with pypdfium2.PdfDocument(io.BytesIO(data)) as document:
            if len(document) > most:
                raise header.too_many_pages(most)
            document.init_forms()  # so that what was typed into a form is drawn too
            for number, page in enumerate(document, 1):
                yield _rendered(page, number)
    except pypdfium2.PdfiumError as error:
        raise Refusal("damaged_image", f"The PDF is damaged or needs a password ({error}).") from None


def _rendered(page: Any, number: int) -> Page:
    full = PDF_DPI / _POINTS_PER_INCH
    scale = min(full, LONGEST_SIDE / max(page.get_size()))
    return Page(np.array(page.render(scale=scale).to_pil().convert("RGB")), full / scale, number)

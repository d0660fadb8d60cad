"""Opening an image file without decoding it: what it is, what it will cost, and whether it is allowed."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple

from PIL import ExifTags, IcoImagePlugin, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError
from pillow_heif import HeifImageFile

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.images.diagnose import damaged, unreadable

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "ICO")  # JPEG also opens MPO
JPEG_FORMATS = ("JPEG", "MPO")
CAMERA_FORMATS = (*JPEG_FORMATS, "HEIF", "AVIF", "WEBP")
COARSE_SIDE = 320  # a JPEG is decoded at the smallest scale that leaves this much

_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_HEADER_BYTES = 33
_CHUNK_FRAME = 12  # a chunk's length, name and checksum take four bytes each
_PALETTE = 3  # PNG's colour type
_ICO = b"\0\0\1\0"
# Chunks that change how pixels are shown, or can expand, send a PNG to the general decoder.
_PLAIN_CHUNKS = {b"IDAT", b"pHYs", b"sRGB", b"gAMA", b"cHRM", b"sBIT", b"bKGD", b"tIME"}
_MOST_PLAIN_CHUNKS = 24
_GLANCE_SIDE = 2048
_JPEG_SEGMENT = struct.Struct(">HHBHH")  # its marker and length; in a frame's, the depth, height and width
_BASELINE, _PROGRESSIVE = 0xFFC0, 0xFFC2
_BEFORE_FRAME = {0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0)}  # tables, comments and metadata
_NO_PAGE = 0b101  # in a TIFF frame's type: a reduced copy of another, or a mask
_FRAMES_IN_PAGE = 16
# The marker, then the length and component count that libjpeg demands. Chance almost never makes all three.
_SCAN = re.compile(rb"\xff\xda\0(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")


class Header(NamedTuple):
    format: str
    pixels: int
    held_pixels: int  # how many the decoder must hold: fewer for a JPEG, which is decoded at a reduced scale


class _Metered(io.BytesIO):
    """Pillow walks a file's pieces in Python, so millions of tiny ones would hold a thread for minutes."""

    reads_left = limits.HEADER_PIECES

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise Refusal("too_complex", "The file is cut into too many pieces. Save the image again.")
        return super().read(size)


def glance(data: bytes) -> Header | None:
    """The header of a plain PNG or JPEG, which takes a bounded few microseconds to read. None for others."""
    if is_jpeg(data):
        return _glance_at_jpeg(data)
    if not is_plain_png(data, _GLANCE_SIDE):
        return None
    width, height = struct.unpack_from(">II", data, len(_PNG))
    return Header("PNG", width * height, width * height)


def _glance_at_jpeg(data: bytes) -> Header | None:
    """libjpeg refuses a second frame, so the first one is the one that it would decode."""
    at = 2
    for _ in range(_MOST_PLAIN_CHUNKS):
        if at + _JPEG_SEGMENT.size > len(data):
            break
        marker, length, _, height, width = _JPEG_SEGMENT.unpack_from(data, at)
        if marker in (_BASELINE, _PROGRESSIVE) and width * height <= limits.PIXELS:
            return _jpeg_header(width, height, is_progressive=marker == _PROGRESSIVE)
        if marker not in _BEFORE_FRAME:
            break
        at += 2 + length
    return None


def _jpeg_header(width: int, height: int, is_progressive: bool) -> Header:
    """A progressive JPEG holds all its coefficients, whatever the scale that it is decoded at."""
    scale = next((scale for scale in (8, 4, 2) if min(width, height) >= scale * COARSE_SIDE), 1)
    return Header("JPEG", width * height, width * height // (1 if is_progressive else scale**2))


def read_header(data: bytes) -> Header:
    with refusing(data):
        if data.startswith(_ICO):
            pixels = _icon_pixels(data)
            return Header("ICO", pixels, pixels)
        image = open_image(data)
        pixels = image.width * image.height
        if image.format == "TIFF" and getattr(image, "is_animated", False):  # its other pages may be any size
            return Header("TIFF", limits.PIXELS, limits.PIXELS)
        if image.format in JPEG_FORMATS:
            return _jpeg_header(*image.size, is_progressive=bool(image.info.get("progressive")))
        return Header(image.format or "", pixels, pixels)


def open_image(data: bytes) -> ImageFile.ImageFile:
    """An image within the limits. Call it inside `refusing`. Pillow's own settings stay the host's."""
    if data.startswith(_ICO):
        _icon_pixels(data)  # first, because an icon is decoded as it opens
    file = _Metered(data)
    image: ImageFile.ImageFile
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if data[4:8] != b"ftyp":
            raise
        # Not registered with Pillow, which would change it for the host program too.
        image = HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]
    check_size(*image.size)
    file.reads_left = limits.FILE_PIECES
    return image


def page_frames(image: ImageFile.ImageFile, most: int) -> list[int]:
    """The frames that are pages: those of a TIFF, without its thumbnails and masks, or else the first."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile) or not image.is_animated:
        return [0]
    frames = [0]
    with suppress(EOFError):
        for frame in count(1):
            image.seek(frame)
            if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _NO_PAGE:
                check_size(*image.size)
                frames.append(frame)
            if len(frames) > most or frame > _FRAMES_IN_PAGE * most:
                raise too_many_pages(most)
    image.seek(0)
    return frames


def too_many_pages(most: int) -> Refusal:
    if most == 1:
        return Refusal("several_pages", "The TIFF has several pages. Send them one by one, or use /read.")
    return Refusal("too_many_pages", f"The file has over {most:,} pages. Split it up.")


def check_scans(jpeg: bytes) -> None:
    """Each scan is a pass over the whole image, and takes only a few bytes to ask for."""
    for scans, _ in enumerate(_SCAN.finditer(jpeg), 1):
        if scans > limits.JPEG_SCANS:
            raise Refusal("too_complex", f"The JPEG has over {limits.JPEG_SCANS} scans. Save it again.")


@contextmanager
def refusing(data: bytes) -> Iterator[None]:
    """Turns whatever a decoder raises on `data` into a Refusal that names the cause."""
    try:
        yield
    except Refusal:
        raise
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise _too_many_pixels() from None
    except UnidentifiedImageError:
        raise unreadable(data) from None
    except MemoryError:
        raise Refusal("overloaded", "There is no memory free to decode this image. Try again.") from None
    except Exception as error:  # decoders raise whatever a damaged file leads them into
        is_other_media = data[4:8] == b"ftyp" and isinstance(error, SyntaxError)  # such as a video
        raise unreadable(data) if is_other_media else damaged(data, str(error)) from None


def is_jpeg(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8")


def is_plain_png(data: bytes, side: int) -> bool:
    """Whether this is an 8-bit PNG of at most `side` pixels each way, with no palette or metadata."""
    most_bytes = 8 * side * side  # twice its pixels as RGBA
    if not _PNG_HEADER_BYTES < len(data) <= most_bytes or not data.startswith(_PNG):
        return False
    width, height, depth, colour = struct.unpack_from(">IIBB", data, len(_PNG))
    if width > side or height > side or depth != 8 or colour == _PALETTE:
        return False
    at = _PNG_HEADER_BYTES
    for _ in range(_MOST_PLAIN_CHUNKS):
        if at + _CHUNK_FRAME > len(data):
            break
        length, chunk = struct.unpack_from(">I4s", data, at)
        if chunk not in _PLAIN_CHUNKS:
            return bool(chunk == b"IEND")
        at += length + _CHUNK_FRAME
    return False


def _icon_pixels(data: bytes) -> int:
    """The directory's sizes stop at 256, but the picture that it points to may be of any size."""
    try:
        largest = IcoImagePlugin.IcoFile(_Metered(data)).entry[0]
    except IndexError, struct.error:
        raise unreadable(data) from None
    picture = Image.open(_Metered(data[largest.offset :]), formats=("PNG", "DIB"))
    check_size(*picture.size)
    return picture.width * picture.height


def check_size(width: int, height: int) -> None:
    if width * height > limits.PIXELS:
        raise _too_many_pixels()
    if max(width, height) > limits.SIDE:
        raise Refusal("too_many_pixels", f"A side has over {limits.SIDE:,} pixels. Send a smaller copy.")


def _too_many_pixels() -> Refusal:
    millions = limits.PIXELS // 10**6
    return Refusal("too_many_pixels", f"The image has over {millions} million pixels. Send a smaller copy.")

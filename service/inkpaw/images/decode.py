"""Bytes to upright pixels. The format is read from the bytes, and only the listed decoders run."""

import io
import math
import struct
import threading
import warnings
from contextlib import nullcontext
from typing import Any, TypeAlias

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.images.diagnose import damaged, unreadable

Pixels: TypeAlias = NDArray[Any]  # uint8, (height, width) grey or (height, width, 3) RGB

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "ICO")  # JPEG also opens MPO
LONGEST_SIDE = 2048  # no preparation needs more
COARSE_SIDE = 320
TINY_SIDE = 64  # a plain PNG this small takes microseconds and kilobytes

_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_ICO = b"\0\0\1\0"
# Chunks that change how pixels are shown, or can expand, send a PNG to the general decoder.
_PLAIN_CHUNKS = {b"IDAT", b"IEND", b"pHYs", b"sRGB", b"gAMA", b"cHRM", b"sBIT", b"bKGD", b"tIME"}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# A large image takes hundreds of megabytes while it is decoded, so a process decodes one at a time.
_one_at_a_time = threading.RLock()
_LARGE = 6_000_000

pillow_heif.register_heif_opener(thumbnails=False)
cv2.setNumThreads(0)
# Pillow refuses at twice this figure, also for images inside others, and warns from it upwards.
Image.MAX_IMAGE_PIXELS = limits.PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")


def decode(data: bytes, fine: bool = False, plain: bool = False) -> Pixels:
    """The first frame, upright and opaque. A large JPEG comes at a reduced scale, less so if `fine`.

    `plain` says that `is_plain_png` has been asked already, and said yes.
    """
    pixels = decode_plain_png(data) if plain or is_plain_png(data) else None
    if pixels is None:
        pixels = decode_any(data, fine)
    return _without_alpha(pixels) if pixels.ndim == 3 and pixels.shape[2] == 4 else pixels


def is_jpeg(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8")


def is_plain_png(data: bytes, side: int = 1024) -> bool:
    """Whether this is an 8-bit PNG of at most `side` pixels each way, with no palette or metadata."""
    if not 33 < len(data) <= 8 * side * side or not data.startswith(_PNG):
        return False
    width, height, depth, colour = struct.unpack_from(">IIBB", data, 16)
    if max(width, height) > side or depth != 8 or colour == 3:
        return False
    at = 33
    for _ in range(24):
        if at + 12 > len(data):
            break
        length, chunk = struct.unpack_from(">I4s", data, at)
        if chunk == b"IEND" or chunk not in _PLAIN_CHUNKS:
            return bool(chunk == b"IEND")
        at += length + 12
    return False


def decode_plain_png(data: bytes) -> Pixels | None:
    """OpenCV opens a small PNG in a quarter of Pillow's time. Grey, RGB or RGBA; None if damaged."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def decode_any(data: bytes, fine: bool = False) -> Pixels:
    """Grey, RGB or RGBA, by Pillow."""
    try:
        with _one_at_a_time if data.startswith(_ICO) else nullcontext():  # an icon decodes as it opens
            image = Image.open(io.BytesIO(data), formats=FORMATS)
        whole = image.width * image.height
        side = 3 * COARSE_SIDE if fine else COARSE_SIDE
        if image.format in ("JPEG", "MPO"):
            image.draft(None, (side, side))
        # A progressive JPEG holds all its coefficients, whatever the scale.
        cost = whole if image.info.get("progressive") else image.width * image.height
        with _one_at_a_time if cost > _LARGE else nullcontext():
            if image.format == "PNG" and image.tile and image.tile[0].args != "RGB;16B":
                _scale_colour_key(image)
            image.load()
            turn = _UPRIGHT.get(_orientation(image))
            small = _reduced(image)
            del image
        return np.asarray(small if turn is None else small.transpose(turn))
    except Image.DecompressionBombError:
        cure = f"The image has over {limits.PIXELS // 10**6} million pixels. Send a smaller copy."
        raise Refusal("too_many_pixels", cure) from None
    except UnidentifiedImageError:
        raise unreadable(data) from None
    except MemoryError:
        raise Refusal("overloaded", "There is no memory free to decode this image. Try again.") from None
    except Exception as error:  # decoders raise whatever a damaged file leads them into
        raise damaged(data, str(error)) from None


def _scale_colour_key(image: Any) -> None:
    """Pillow stretches 2- and 4-bit grey to 0..255, but not the tRNS value that refers to it."""
    scale = {"L;2": 85, "L;4": 17}.get(image.tile[0].args)
    if scale and image.info.get("transparency", 255) * scale <= 255:
        image.info["transparency"] *= scale


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken EXIF says nothing about the pixels
        return 1


def _reduced(image: Image.Image) -> Image.Image:
    """8 bits a channel and at most LONGEST_SIDE. Works in strips, so that no full-size copy is made."""
    factor = math.ceil(max(image.size) / LONGEST_SIDE)
    white = _white_level(image)
    if factor == 1:
        return _eight_bit(image, white)
    rows = 64 * factor
    strips = [
        _eight_bit(image.crop((0, top, image.width, min(top + rows, image.height))), white).reduce(factor)
        for top in range(0, image.height, rows)
    ]
    return Image.fromarray(np.concatenate([np.asarray(strip) for strip in strips]))


def _white_level(image: Image.Image) -> float | None:
    """For deep grey images, whose files do not say how much of the range they use."""
    if not image.mode.startswith(("I", "F")):
        return None
    peak = max(
        float(np.nanmax(np.asarray(image.crop((0, y, image.width, min(y + 256, image.height))))))
        for y in range(0, image.height, 256)
    )
    return next((level for level in (1, 255, 1023, 4095, 65535) if peak <= level), peak)


def _eight_bit(image: Image.Image, white: float | None) -> Image.Image:
    if white:  # Pillow's own conversion clips at 255
        deep = np.asarray(image)
        grey = Image.fromarray(cv2.convertScaleAbs(deep.astype(np.float32).clip(0), alpha=255 / white))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(deep != image.info["transparency"]))
        image = grey
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _without_alpha(rgba: Pixels) -> Pixels:
    """Lay the image on a ground that leaves what was drawn visible."""
    alpha = cv2.extractChannel(rgba, 3)
    rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    least, most, _, _ = cv2.minMaxLoc(alpha)
    if least == most:
        return rgb if most else np.zeros_like(alpha)
    _, solid = cv2.threshold(alpha, most / 2, 255, cv2.THRESH_BINARY)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    darkest, lightest, _, _ = cv2.minMaxLoc(grey, solid)
    _, _, width, height = cv2.boundingRect(solid)
    if lightest - darkest > 60 and cv2.countNonZero(solid) > 0.75 * width * height:
        # A card with something on it: the card's own shade continues outwards.
        ground = int(np.median(grey[solid > 0]))
    else:
        ground = 0 if cv2.mean(grey, solid)[0] > 150 else 255
    cover = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    behind = cv2.convertScaleAbs(cv2.bitwise_not(cover), alpha=ground / 255)
    return cv2.add(cv2.multiply(rgb, cover, scale=1 / 255), behind)

"""Bytes to upright pixels. The format is read from the bytes, and only the listed decoders run."""

import math
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image

from inkpaw import limits
from inkpaw.arrays import Pixels
from inkpaw.images import header
from inkpaw.images.transparency import flattened

LONGEST_SIDE = 2048  # no preparation needs more
FINE_SIDE = 3 * header.COARSE_SIDE
TINY_SIDE = 64  # a plain PNG this small takes microseconds and kilobytes
OPENCV_SIDE = 400  # OpenCV opens a small PNG in a quarter of Pillow's time, and a large one in twice
LARGE_WEBP_PIXELS = 6_000_000
PILLOW_AVIF_PIXELS = 44_000_000  # a little above this, Pillow fails on an AVIF as if it were damaged

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(data: bytes, side: int = header.COARSE_SIDE, plain: bool = False) -> Pixels:
    """The first frame, upright and opaque: (height, width) grey or (height, width, 3) RGB.

    A large JPEG comes at a reduced scale that leaves `side`. `plain` says that `is_plain_png` has said yes.
    """
    pixels = decode_with_opencv(data) if plain or header.is_plain_png(data, OPENCV_SIDE) else None
    if pixels is not None:
        return _opaque(pixels)
    with header.refusing(data):
        image = header.open_image(data)
        header.page_frames(image, most=1)
        return upright_frame(image, data, side)


def decoded(source: bytes | Pixels) -> Pixels:
    """For an image that may be pixels already."""
    return decode(source) if isinstance(source, bytes) else source


def decode_with_opencv(data: bytes) -> Pixels | None:
    """Grey, RGB or RGBA, as stored; None if damaged. The caller has checked the header."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, pixels)


def upright_frame(image: Image.Image, data: bytes, jpeg_side: int) -> Pixels:
    """The frame that an opened image is at, at most LONGEST_SIDE."""
    loaded = _loaded(image, data, jpeg_side)
    return upright(loaded, _orientation(image))


def upright(image: Image.Image, orientation: int | None = None) -> Pixels:
    """Of a loaded image, by its own EXIF unless `orientation` is given."""
    small = _reduced(image)
    turn = _UPRIGHT.get(orientation or _orientation(image))
    return _opaque(np.asarray(small if turn is None else small.transpose(turn)))


def _opaque(pixels: Pixels) -> Pixels:
    return flattened(pixels) if pixels.ndim == 3 and pixels.shape[2] == 4 else pixels


def _loaded(image: Any, data: bytes, jpeg_side: int) -> Image.Image:
    if image.format in header.JPEG_FORMATS:
        header.check_scans(data)
        image.draft(None, (jpeg_side, jpeg_side))
    elif image.format == "PNG" and image.tile and image.tile[0].args != "RGB;16B":
        _scale_colour_key(image)
    elif image.format == "WEBP" and image.width * image.height > LARGE_WEBP_PIXELS:
        # Pillow copies a WebP's pixels while it holds the GIL, which stops every other request meanwhile.
        pixels = decode_with_opencv(data)
        if pixels is not None:
            return Image.fromarray(pixels)
    elif image.format == "AVIF" and image.width * image.height > PILLOW_AVIF_PIXELS:
        # Pillow's only public way to a higher limit is a global, which belongs to the host program.
        raw, *_ = image._decoder.get_frame(0, limits.PIXELS)
        return Image.frombytes(image.mode, image.size, raw)
    image.load()
    return image  # type: ignore[no-any-return]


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

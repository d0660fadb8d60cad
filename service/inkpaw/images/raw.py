"""Images that come as numbers or as Pillow's objects, and not as a file's bytes."""

import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from inkpaw import limits
from inkpaw.arrays import Pixels
from inkpaw.errors import Refusal, too_many
from inkpaw.images import header
from inkpaw.images.decode import LONGEST_SIDE, upright

CHANNELS = (1, 3, 4)  # grey, RGB and RGBA
MNIST_PIXELS = 784
SHAPES = "(height, width), (height, width, 1, 3 or 4), or a square image in one row, such as 784 numbers"


def from_array(values: ArrayLike) -> Pixels:
    """From numbers that run from 0 to 1 or from 0 to 255. Colour is in the order RGB."""
    array = _shaped(numbers(values))
    header.check_size(array.shape[1], array.shape[0])
    pixels = np.ascontiguousarray(array if array.dtype == np.uint16 else eight_bit(array))
    is_ready = pixels.dtype == np.uint8 and pixels.shape[2:] != (4,) and max(pixels.shape) <= LONGEST_SIDE
    if is_ready:
        return pixels
    if pixels.dtype == np.uint16 and pixels.ndim == 3:  # Pillow holds deep grey, but no deep colour
        pixels = (pixels >> 8 if pixels.max() > 255 else pixels).astype(np.uint8)
    return upright(Image.fromarray(pixels))


def from_batch(values: ArrayLike) -> list[Pixels]:
    """One image or several, as a tensor or a tutorial has them. A row of 784 numbers is always one image."""
    array = numbers(values)
    if array.ndim == 4 and array.shape[1] in CHANNELS and array.shape[3] not in CHANNELS:
        array = array.transpose(0, 2, 3, 1)
    is_batch = {2: array.shape[-1] == MNIST_PIXELS, 3: array.shape[-1] not in CHANNELS, 4: True}
    if not is_batch.get(array.ndim):
        return [from_array(array)]
    if len(array) > limits.BATCH_IMAGES:
        raise too_many()
    return [from_array(image) for image in eight_bit(array)]  # one scale for all


def from_pillow(image: Image.Image) -> Pixels:
    if not image.width or not image.height:
        raise Refusal("empty", "The image has no pixels.")
    header.check_size(*image.size)
    try:
        image.load()
    except (OSError, ValueError, AssertionError) as error:  # the last is Pillow's word for a closed file
        raise Refusal("damaged_image", f"The image is closed, cut short or damaged ({error}).") from None
    return upright(image)


def numbers(values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise bad_pixels("their rows differ in length") from None
    if array.dtype.kind not in "buif" or not array.size or not array.ndim:
        raise bad_pixels("they are no list of numbers, or there are none")
    return array


def eight_bit(array: np.ndarray) -> Pixels:
    """Of any shape. If nothing is over 1, then 1 is white."""
    least, most = array.min(), array.max()
    if not 0 <= least <= most <= 255:  # as is so for NaN too
        raise bad_pixels(f"they run from {least:g} to {most:g}, and not from 0 to 1 or to 255")
    if array.dtype == np.uint8 and most > 1:
        return array
    return np.asarray(np.rint(array * np.float32(255 if most <= 1 else 1)).astype(np.uint8))


def square_shape(count: int) -> tuple[int, ...] | None:
    """Of the square grey or RGB image that has so many numbers."""
    for channels in ((), (3,)):
        side = math.isqrt(count // math.prod(channels))
        if side > 1 and side * side * math.prod(channels) == count:
            return side, side, *channels
    return None


def bad_pixels(cause: str) -> Refusal:
    return Refusal("bad_pixels", f"The pixels are no image: {cause}.")


def _shaped(array: np.ndarray) -> np.ndarray:
    """(height, width) or (height, width, 3 or 4). Axes of length 1 are dropped."""
    shape = array.shape
    array = array.squeeze()
    if array.ndim == 1 and (square := square_shape(array.size)):
        return array.reshape(square)
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in CHANNELS):
        return array
    raise bad_pixels(f"their shape is {shape}. One image is {SHAPES}. Give several as a list")

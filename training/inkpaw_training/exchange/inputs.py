"""What a foreign graph's input shows about the image that it wants."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from inkpaw.arrays import Floats
from inkpaw.errors import InkpawError
from inkpaw.images import raw
from inkpaw.models.manifest import LONGEST_SIDE

USUAL_SIDE = 224  # where the graph takes any size
CHANNELS = (1, 3)
FEWEST_PIXELS = 64  # a shorter row is of measurements, such as an iris's four
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_INTEGERS = (TensorProto.UINT8, TensorProto.INT32, TensorProto.INT64)

Layout = Literal["channels first", "channels last", "no channel axis", "flat"]


class Scaling(NamedTuple):
    """Of pixels from 0 to 1: (pixel - mean) / std, with one number for all channels or one for each."""

    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)

    @classmethod
    def given(cls, mean: Sequence[float] | None, std: Sequence[float] | None) -> Scaling:
        """Numbers over 1, such as 127.5, can only be meant for pixels from 0 to 255."""
        scaling = cls(tuple(mean or (0,)), tuple(std or (1,)))
        if min(scaling.std) <= 0:
            raise InkpawError("--std must be above 0.")
        if max(*scaling.mean, *scaling.std) <= 1:
            return scaling
        return cls(tuple(each / 255 for each in scaling.mean), tuple(each / 255 for each in scaling.std))

    @property
    def options(self) -> str:
        mean, std = (",".join(f"{each:.4g}" for each in values) for values in self)
        return f"--mean {mean} --std {std}".replace(f"{1 / 255:.4g}", "1/255")

    def factor_and_offset(self) -> tuple[Floats, Floats]:
        """For pixels from 0 to 255."""
        mean, std = np.array(self.mean, float), np.array(self.std, float)
        return 1 / (255 * std), -mean / std


AS_BYTES = Scaling(std=(1 / 255,))
USUAL_SCALINGS = (
    Scaling(),
    AS_BYTES,
    Scaling((0.5,), (0.5,)),
    Scaling((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),  # ImageNet's
    Scaling((0.1307,), (0.3081,)),  # MNIST's
)


class Input(NamedTuple):
    name: str
    element: int  # a TensorProto type
    layout: Layout
    shape: tuple[int, ...]  # of one of inkpaw's images: (height, width) or (height, width, 3)
    batch: int | None

    @property
    def channels(self) -> int:
        return math.prod(self.shape[2:])

    @property
    def is_integer(self) -> bool:
        return self.element in _INTEGERS

    def __str__(self) -> str:
        colour = "RGB" if self.channels == 3 else "grey"
        kind = onnx.helper.tensor_dtype_to_np_dtype(self.element)
        return f"{self.name!r}, {self.shape[1]}x{self.shape[0]} {colour}, {self.layout}, {kind}"


def input_of(graph: onnx.GraphProto, size: tuple[int, int] | None) -> Input:
    """`size` is the height and width, for a graph that leaves them free."""
    weights = {tensor.name for tensor in graph.initializer}  # old exporters list these as inputs too
    inputs = [each for each in graph.input if each.name not in weights]
    if len(inputs) != 1:
        raise no_classifier(f"it has {len(inputs)} inputs ({', '.join(each.name for each in inputs[:9])})")
    tensor = inputs[0].type.tensor_type
    if tensor.elem_type not in (*_FLOATS, *_INTEGERS):
        raise no_classifier(f"its input is of the type {TensorProto.DataType.Name(tensor.elem_type)}")
    batch, *sizes = [each.dim_value if each.dim_value > 0 else None for each in tensor.shape.dim] or [None]
    layout, shape = _layout(sizes)
    if size and any(own not in (None, wanted) for own, wanted in zip(shape, size, strict=False)):
        raise InkpawError("--size is for a graph that takes any size, and this one takes only its own.")
    sides = (*(size or (USUAL_SIDE, USUAL_SIDE)), 3)
    whole = tuple(own or free for own, free in zip(shape, sides, strict=False))
    if max(whole) > LONGEST_SIDE:
        raise InkpawError(f"Its input is {whole[1]}x{whole[0]}, and a side may have {LONGEST_SIDE} pixels.")
    return Input(inputs[0].name, tensor.elem_type, layout, whole, batch)


def no_classifier(cause: str) -> InkpawError:
    return InkpawError(f"This graph is no image classifier: {cause}.")


def _layout(sizes: list[int | None]) -> tuple[Layout, tuple[int | None, ...]]:
    """From the axes after the batch's."""
    match sizes:
        case [int(count)] if (square := raw.square_shape(count)) and count >= FEWEST_PIXELS:
            return "flat", square
        case [height, width] if width not in CHANNELS:
            return "no channel axis", (height, width)
        case [channels, height, width] if channels in CHANNELS:
            return "channels first", (height, width, 3) if channels == 3 else (height, width)
        case [height, width, channels] if channels in CHANNELS:
            return "channels last", (height, width, 3) if channels == 3 else (height, width)
    shown = ", ".join(["batch", *(str(size or "any") for size in sizes)])
    raise no_classifier(
        f"its input's shape is ({shown}), which is no batch of grey or RGB images, nor of square ones in rows"
    )

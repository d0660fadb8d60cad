"""Rectangles of pixels."""

from typing import NamedTuple

import cv2

from inkpaw.arrays import Pixels


class Box(NamedTuple):
    """`right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, x: int, y: int, width: int, height: int) -> Box:
        return cls(x, y, x + width, y + height)

    @classmethod
    def around(cls, mask: Pixels) -> Box:
        """Of no size if the mask is empty."""
        return cls.of(*cv2.boundingRect(mask))

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def size(self) -> int:
        return max(self.width, self.height)

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def joined(self, other: Box) -> Box:
        return Box(
            min(self.left, other.left),
            min(self.top, other.top),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )

    def holds(self, other: Box) -> bool:
        """With room on every side."""
        is_wider = self.left < other.left and other.right < self.right
        return is_wider and self.top < other.top and other.bottom < self.bottom

    def gap_across(self, other: Box) -> int:
        """Negative where they overlap."""
        return max(self.left, other.left) - min(self.right, other.right)

    def gap_down(self, other: Box) -> int:
        return max(self.top, other.top) - min(self.bottom, other.bottom)

    def gap(self, other: Box) -> int:
        return max(self.gap_across(other), self.gap_down(other))

    def edges_touched(self, shape: tuple[int, ...]) -> int:
        """Of an image of this shape."""
        return (self.left == 0) + (self.top == 0) + (self.right == shape[1]) + (self.bottom == shape[0])

    def reach_into(self, shape: tuple[int, ...]) -> int:
        """How far it extends from the edge of such an image that it keeps closest to."""
        return min(self.right, self.bottom, shape[1] - self.left, shape[0] - self.top)

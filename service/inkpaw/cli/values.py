"""The kinds of value that options take, as argparse's `type` wants them."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from fractions import Fraction

WIDEST_LAYER = 16384


def number(least: int, most: int, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:  # argparse shows this name in its message
        if not least <= kind(text) <= most:
            raise ArgumentTypeError(f"{text} is not from {least} to {most}")
        return kind(text)

    return number


def one_of(*choices: str) -> Callable[[str], str]:
    """Unlike `choices`, this also checks a default that came from a variable."""

    def choice(text: str) -> str:
        if text not in choices:
            raise ArgumentTypeError(f"{text} is not one of: {', '.join(choices)}")
        return text

    return choice


def prefix(text: str) -> str:
    return f"/{text.strip('/')}".removesuffix("/")


def words(text: str) -> list[str]:
    return text.split(",")


def layers(text: str) -> tuple[int, ...]:
    sizes = [] if text == "none" else [size.strip() for size in text.split(",")]
    if not all(size.isdecimal() and 0 < int(size) <= WIDEST_LAYER for size in sizes):
        raise ArgumentTypeError(f"{text} is not `none`, or layer sizes up to {WIDEST_LAYER} such as 256,128")
    return tuple(map(int, sizes))


def channel_numbers(text: str) -> list[float]:
    try:
        return [float(Fraction(each)) for each in text.strip("[]() ").split(",")]
    except ValueError, ZeroDivisionError, OverflowError:
        raise ArgumentTypeError(f"{text} is not one number or three, as in 0.5,0.5,0.5 or 1/255") from None


def size(text: str) -> tuple[int, int]:
    """The height and the width."""
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise ArgumentTypeError(f"{text} is not a side, or a width and a height, as in 224 or 320x240")
    return int(sides[-1]), int(sides[0])

"""The kinds of preparation, and the choice between them. Training and serving both come through here."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from inkpaw.arrays import Floats, Pixels
from inkpaw.images import ink, photo, router
from inkpaw.images.decode import decoded
from inkpaw.images.oddities import SCENE

type Kind = Literal["ink", "photo"]

DOUBT = 0.02  # with this chance of the other kind, its model is asked if the first one declines


class Prepared(NamedTuple):
    kind: Kind | Literal["imported"]
    pixels: Pixels | None  # None for a blank image
    oddity: str = ""
    second_view: ink.SecondView | None = None
    whole: Pixels | None = None  # the uncropped photo, for a second look at its parts
    may_be_other_kind: bool = False
    # In place of `pixels`, for training, which keeps what each trunk gave: by its digest, then by output.
    features: Mapping[str, Mapping[str, Floats]] | None = None

    @property
    def is_blank(self) -> bool:
        return self.pixels is None and self.features is None


def prepare(source: bytes | Pixels, kind: Kind | None, pixels: Pixels | None = None) -> Prepared:
    """With no `kind`, the one that suits the image. `pixels` is `source`, if it has been decoded."""
    if pixels is None:
        pixels = decoded(source)
    if kind != "photo" and (found := ink.small_and_flat(pixels)):
        return Prepared("ink", *found)
    if kind is not None:
        return _as_photo(pixels) if kind == "photo" else Prepared("ink", *ink.prepare(pixels, source))
    chance = router.photo_chance(pixels)
    if chance > 0.5:
        return _as_photo(pixels)._replace(may_be_other_kind=chance < 1 - DOUBT)
    found = ink.prepare(pixels, source)
    if found.oddity == SCENE:
        mark = found.second_view and found.second_view()
        if mark is None:
            return _as_photo(pixels)
        found = found._replace(second_view=lambda: mark)
    return Prepared("ink", *found, may_be_other_kind=chance > DOUBT or found.oddity == SCENE)


def as_imported(pixels: Pixels, shape: tuple[int, ...]) -> Prepared:
    """The whole image at a graph's own size, by Pillow's bilinear filter, as torchvision resizes."""
    height, width, *colour = shape
    if pixels.shape != shape:
        image = Image.fromarray(pixels).convert("RGB" if colour else "L")
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
    return Prepared("imported", pixels)


def _as_photo(pixels: Pixels) -> Prepared:
    return Prepared("photo", photo.prepare(pixels), whole=photo.reduced(pixels))

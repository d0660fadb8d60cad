"""The kinds of preparation, and the choice between them. Training and serving both come through here."""

from typing import Literal, NamedTuple, TypeAlias

from inkpaw.images import ink, photo
from inkpaw.images.clutter import BUSY, HOPELESS
from inkpaw.images.decode import Pixels, decode
from inkpaw.images.marks import SCENE

Kind: TypeAlias = Literal["ink", "photo"]


class Prepared(NamedTuple):
    kind: Kind
    pixels: Pixels | None  # None for a blank image
    oddity: str = ""


def prepare(source: bytes | Pixels, kind: Kind | None, pixels: Pixels | None = None) -> Prepared:
    """With no `kind`, ink on a plain ground is ink and the rest are photos. `pixels`: `source`, decoded."""
    if pixels is None:
        pixels = decode(source) if isinstance(source, bytes) else source
    if kind != "photo":
        mark, oddity = ink.prepare(pixels, source, HOPELESS if kind else BUSY)
        if kind or oddity != SCENE:
            return Prepared("ink", mark, oddity)
    return Prepared("photo", photo.prepare(pixels))

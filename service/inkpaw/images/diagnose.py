"""Why some bytes are not an image, in the terms of whoever sent them."""

import re

from inkpaw.errors import Refusal

SEND = "Send the file's bytes, as in: curl --data-binary @photo.jpg URL"

_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF.{0,4}WEBP|II\*|MM\0?\*|.{0,4}ftyp(avi|hei|mif)", re.S
)
# BMP, ICO, BigTIFF and HEIF's sequences. Other files may start so too, so these prove no damage.
_WEAK_SIGNATURE = re.compile(rb"BM.{4}\0{4}|\0\0\x01\0[^\0]\0|II\+\0|MM\0\+|.{4}ftyp(hev|msf)", re.S)
SIGNATURE_BYTES = 16
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
SUFFIXES |= {".avif", ".heic", ".heif", ".mpo", ".ico"}
_FILE_NAME = re.compile(
    rb"""(\w+=)?["']?@?[^\0\n]{1,1000}\.(jpe?g|png|webp|gif|bmp|tiff?|avif|hei[cf]|mpo|ico)(\?\S*)?["']?\s*""",
    re.I,
)


def is_file_name(data: bytes) -> bool:
    """Whether a path or an address was sent in place of what it points to."""
    return len(data) < 2048 and bool(_FILE_NAME.fullmatch(data) or re.match(rb"https?://", data))


def starts_as_image(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data) or _WEAK_SIGNATURE.match(data))


def unreadable(data: bytes) -> Refusal:
    """For bytes that no decoder claims."""
    if not data:
        return Refusal("empty", f"The image is empty. {SEND}")
    if _SIGNATURE.match(data):
        return damaged(data, "its header cannot be read")
    if data.startswith((b"\xef\xbf\xbdPNG", b"\xef\xbf\xbd" * 3, b"\xc2\x89PNG", b"\xc3\xbf\xc3\x98")):
        return Refusal("mangled", f"The image was read as text on its way here, which destroyed it. {SEND}")
    if is_file_name(data):
        return Refusal("file_name", f"This is a file name or an address, not the image itself. {SEND}")
    return not_an_image()


def not_an_image() -> Refusal:
    formats = "JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF, HEIC, MPO or ICO"
    return Refusal("not_an_image", f"This is not an image in a format that inkpaw reads. Send {formats}.")


def damaged(data: bytes, detail: str) -> Refusal:
    """For bytes that start as an image and then fail."""
    # curl -d drops line breaks and zero bytes, which every whole image file has.
    stripped = not re.search(rb"[\0\r\n]", data)
    if data.startswith(b"\x89PNG\x1a") or (stripped and len(data) > 3):
        return Refusal("mangled", f"The image lost bytes on its way here, as `curl -d` makes it do. {SEND}")
    return Refusal(
        "damaged_image", f"The image is cut short or damaged ({detail}). Send the whole file again."
    )

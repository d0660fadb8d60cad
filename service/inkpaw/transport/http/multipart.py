"""Splitting a multipart body. Its own first boundary counts, since clients lose the header's copy."""

import re
from typing import NamedTuple

from inkpaw import limits
from inkpaw.errors import Refusal, too_many
from inkpaw.images.diagnose import SEND

MOST_PARTS = limits.BATCH_IMAGES + 16  # with room for text fields
LONGEST_HEAD = 8192

_BOUNDARY = rb"(--[^\r\n]{1,100}?)[ \t]{0,9}(\r?\n)"
_AT_START = re.compile(rb"\s{0,4}" + _BOUNDARY)
# A preamble is text, so no image file, with its zero bytes, is taken for one.
_AFTER_PREAMBLE = re.compile(rb"[^\0]{0,4096}?\n" + _BOUNDARY + rb"(?=content-)", re.I)
_NAME = re.compile(rb'[;\s]name="?([^";\r\n]*)', re.I)
_FILENAME = re.compile(rb'[;\s]filename\*?="?([^";\r\n]*)', re.I)


class Part(NamedTuple):
    name: bytes | None
    filename: bytes | None
    content: bytes


def parts(body: bytes) -> list[Part] | None:
    """None if the body is not multipart."""
    start = _AT_START.match(body) or _AFTER_PREAMBLE.match(body)
    if start is None:
        return None
    boundary, newline = start.groups()
    if boundary.endswith(b"--") and start.end() == len(body):
        return []
    *pieces, rest = body[start.end(1) :].split(newline + boundary, MOST_PARTS)
    if not rest.startswith(b"--"):
        if len(pieces) > limits.BATCH_IMAGES:
            raise too_many()
        raise Refusal("bad_multipart", f"The multipart body is cut short before its last boundary. {SEND}")
    return [_part(piece, newline) for piece in pieces]


def _part(piece: bytes, newline: bytes) -> Part:
    head, blank_line, content = piece.partition(2 * newline)
    if not blank_line or len(head) > LONGEST_HEAD:
        raise Refusal("bad_multipart", f"A part of the multipart body has malformed headers. {SEND}")
    name, filename = _NAME.search(head), _FILENAME.search(head)
    return Part(name[1] if name else None, filename[1] if filename else None, content)

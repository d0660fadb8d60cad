"""Finding the images in a request body. The bytes decide what it is, not the Content-Type."""

import binascii
import json
import re
from typing import Any, NamedTuple

from inkpaw import limits
from inkpaw.errors import Refusal
from inkpaw.images.diagnose import SEND, is_file_name

_JSON = re.compile(rb"(\xef\xbb\xbf|\xff\xfe)?\s{0,99}[{\[]")
_MULTIPART = re.compile(rb"\s{0,4}(--[^\r\n]{1,100}?)[ \t]{0,9}(\r?\n)")
_FIELD = re.compile(rb'[;\s]name="?([^";\r\n]*)', re.I)
_FILE = re.compile(rb"[;\s]filename\*?=", re.I)
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
_EXPECTED = 'Send {"image": "<base64>"}, or {"images": [...]} to /predict/batch.'


class Upload(NamedTuple):
    images: list[bytes | Refusal]  # one that cannot be unpacked spoils only its own place
    model: str | None = None


def unpack(body: bytes) -> Upload:
    if start := _MULTIPART.match(body):
        return _multipart(body, start)
    if _JSON.match(body):
        return _json(body)
    return Upload([body])


def parse_json(body: bytes) -> Any:
    # Parsed, a large body of tiny values would take twenty times its size.
    if len(body) > 65536 and sum(map(body.count, b",[{")) > 8 * limits.BATCH_IMAGES:
        raise too_many()
    try:
        return json.loads(body, strict=False)  # a shell leaves raw line breaks in wrapped base64
    except (ValueError, RecursionError) as error:
        raise Refusal("bad_json", f"The body is not valid JSON: {error}. {_EXPECTED}") from None


def from_base64(text: object) -> bytes | Refusal:
    """Plain or a data URL; standard or URL-safe; wrapped or not; padded or not."""
    if not isinstance(text, str):
        return Refusal("bad_json", f"An image in JSON must be a string. {_EXPECTED}")
    data = text.encode(errors="replace").strip()
    if data[:5].lower() == b"data:":
        data = data.partition(b",")[2]
    elif is_file_name(data):
        return data  # the decoder names that mistake
    data = data.translate(_STANDARD_ALPHABET, b" \t\r\n").rstrip(b"=")
    try:
        return binascii.a2b_base64(data + b"=" * (-len(data) % 4), strict_mode=True)
    except binascii.Error as error:
        return Refusal(
            "bad_base64", f"The image is not base64 ({error}). Encode the file's bytes with base64."
        )


def too_many() -> Refusal:
    return Refusal("too_many_images", f"A request may hold {limits.BATCH_IMAGES} images. Split it up.")


def _json(body: bytes) -> Upload:
    fields = parse_json(body)
    texts = (
        fields.get("images", [fields["image"]] if "image" in fields else None)
        if isinstance(fields, dict)
        else None
    )
    if not isinstance(texts, list) or not isinstance(fields.get("model") or "", str):
        raise Refusal("bad_json", f"The JSON does not have the expected fields. {_EXPECTED}")
    if len(texts) > limits.BATCH_IMAGES:
        raise too_many()
    return Upload([from_base64(text) for text in texts], fields.get("model"))


def _multipart(body: bytes, start: re.Match[bytes]) -> Upload:
    """The first line is the boundary, so a client that lost the header's copy of it is still understood."""
    boundary, newline = start.groups()
    if boundary.endswith(b"--") and start.end() == len(body):
        return Upload([])
    *parts, rest = body[start.end(1) :].split(newline + boundary, limits.BATCH_IMAGES + 16)
    if not rest.startswith(b"--"):
        if len(parts) > limits.BATCH_IMAGES:
            raise too_many()
        raise Refusal("bad_multipart", f"The multipart body is cut short before its last boundary. {SEND}")
    files: list[bytes | Refusal] = []
    fields: list[bytes | Refusal] = []
    model = None
    for part in parts:
        head, blank_line, content = part.partition(2 * newline)
        if not blank_line or len(head) > 8192:
            raise Refusal("bad_multipart", f"A part of the multipart body has malformed headers. {SEND}")
        if _FILE.search(head) or b"\0" in content:
            files.append(content)
        elif (name := _FIELD.search(head)) and name[1] == b"model":
            model = content[:256].decode(errors="replace").strip()
        else:
            fields.append(content)
    if len(files) > limits.BATCH_IMAGES:
        raise too_many()
    # With no file, a text field is most likely `curl -F file=photo.jpg` without its "@".
    return Upload(files or fields[:1], model)

"""JSON and base64, as clients really write them."""

import binascii
import json
from typing import Any

import orjson

from inkpaw import limits
from inkpaw.errors import Refusal, too_many
from inkpaw.images.diagnose import is_file_name

EXPECTED = 'Send {"image": "<base64>"} or {"pixels": [...]}, or {"images": [...]} to /predict/batch.'
SMALL_JSON_BYTES = 64 << 10
VALUES_FOR_EACH_FILE = 8
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


def parse_json(body: bytes) -> Any:
    if len(body) > SMALL_JSON_BYTES:
        _check_values(body)
    try:
        return orjson.loads(body)
    except ValueError:
        pass
    try:  # a byte order mark, UTF-16, or the raw line breaks that a shell leaves in wrapped base64
        return json.loads(body, strict=False)
    except (ValueError, RecursionError) as error:
        raise Refusal("bad_json", f"The body is not valid JSON: {error}. {EXPECTED}") from None


def is_data_url(text: bytes) -> bool:
    return text[:32].lstrip(b' \t\r\n"')[:5].lower() == b"data:"


def from_base64(text: object) -> bytes | Refusal:
    """Plain or a data URL; standard or URL-safe; wrapped or not; padded or not."""
    if not isinstance(text, str | bytes):
        return Refusal("bad_json", f"An image in JSON must be a string. {EXPECTED}")
    data = (text.encode(errors="replace") if isinstance(text, str) else text).strip()
    if is_data_url(data):
        data = data.partition(b",")[2].rstrip(b'"')
    elif is_file_name(data):
        return data  # the decoder names that mistake
    data = data.translate(_STANDARD_ALPHABET, b" \t\r\n").rstrip(b"=")
    try:
        return binascii.a2b_base64(data + b"=" * (-len(data) % 4), strict_mode=True)
    except binascii.Error as error:
        return Refusal(
            "bad_base64", f"The image is not base64 ({error}). Encode the file's bytes with base64."
        )


def _check_values(body: bytes) -> None:
    """Parsed, a large body of tiny values would take twenty times its size."""
    values = sum(map(body.count, b",[{"))
    if values <= VALUES_FOR_EACH_FILE * limits.BATCH_IMAGES:
        return
    if b'"pixels"' not in body and b'"UINT8"' not in body:
        raise too_many()
    if values > limits.JSON_NUMBERS:
        message = f"JSON may hold {limits.JSON_NUMBERS:,} numbers. Send image files, or a binary tensor."
        raise Refusal("too_many_pixels", message)

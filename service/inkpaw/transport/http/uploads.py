"""Finding the images in a request body. The bytes decide what it is, not the Content-Type."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote_plus, unquote_to_bytes

from inkpaw import limits
from inkpaw.engine.jobs import Source
from inkpaw.errors import Refusal, too_many
from inkpaw.images import raw
from inkpaw.transport import options
from inkpaw.transport.http import multipart
from inkpaw.transport.http.encodings import EXPECTED, from_base64, is_data_url, parse_json

_JSON = re.compile(rb"(\xef\xbb\xbf|\xff\xfe)?\s{0,99}[{\[]")
_USUAL_IMAGES = (b"\x89PNG", b"\xff\xd8")
_USUAL_BASE64 = (b"iVBORw0K", b"/9j/")  # how a PNG and a JPEG start
_ENCODED_FORM = re.compile(rb"([\w.%+\[\]-]{1,64}=[^&\0]{0,4096}&){0,16}[\w.%+\[\]-]{1,64}=data(:|%3[Aa])")
_JSON_IMAGES = ("image", "images", "pixels")
_LONGEST_OPTION = 256
MOST_FIELDS = 64  # of JSON that are looked at for misspelt options


class Upload(NamedTuple):
    images: list[Source]  # one that cannot be unpacked spoils only its own place
    options: Mapping[str, object] = {}


def unpack(body: bytes, single: bool = False) -> Upload:
    """`single` says that one image is expected, so no other part needs an answer in its place."""
    if body.startswith(_USUAL_IMAGES):
        return Upload([body])
    if _JSON.match(body):
        return _json(body)
    if (parts := multipart.parts(body)) is not None:
        return _form(parts, single)
    if _ENCODED_FORM.match(body):
        return _form(_encoded_fields(body), single)
    return Upload([from_base64(body) if _is_encoded_image(body) else body])


def _is_encoded_image(text: bytes) -> bool:
    return is_data_url(text) or text.startswith(_USUAL_BASE64)


def _json(body: bytes) -> Upload:
    fields = parse_json(body)
    if not isinstance(fields, dict):
        fields = {}
    texts = fields.get("images", [fields["image"]] if "image" in fields else None)
    if not isinstance(texts, list) and "pixels" not in fields:
        raise Refusal("bad_json", f"The JSON does not have the expected fields. {EXPECTED}")
    options.refuse_misspelt([name for name in fields if name not in _JSON_IMAGES][:MOST_FIELDS])
    given = {name: fields[name] for name in options.NAMES if name in fields}
    if not isinstance(texts, list):
        return Upload(list(raw.from_batch(fields["pixels"])), given)
    if len(texts) > limits.BATCH_IMAGES:
        raise too_many()
    return Upload([from_base64(text) for text in texts], given)


def _encoded_fields(body: bytes) -> list[multipart.Part]:
    """Of a URL-encoded form. curl -d leaves base64's plus signs as they are, so there none is a space."""
    parts = []
    for field in body.split(b"&", multipart.MOST_PARTS):
        name, _, value = field.partition(b"=")
        is_image = value[:4].lower() == b"data"
        content = (
            _unquoted(value) if is_image else unquote_plus(value[:_LONGEST_OPTION].decode("latin-1")).encode()
        )
        parts.append(multipart.Part(unquote_to_bytes(name[:_LONGEST_OPTION]), None, content))
    return parts


def _unquoted(data_url: bytes) -> bytes:
    """It has only these to undo, and urllib would make an object for each of a million escapes."""
    for character in b":;,/+=\r\n":
        for escape in {b"%%%02X" % character, b"%%%02x" % character}:
            data_url = data_url.replace(escape, bytes([character]))
    return data_url


def _form(parts: list[multipart.Part], single: bool) -> Upload:
    files: list[Source] = []
    encoded: list[Source] = []
    texts: dict[str, bytes] = {}
    for part in parts:
        name = (part.name or b"").decode(errors="replace")
        is_text = b"\0" not in part.content  # every image format has zero bytes
        # requests gives a text in `files=` its field's name as a file name.
        is_field = part.filename is None or name in options.NAMES or (single and part.filename == part.name)
        if part.filename == b"" and not part.content:  # a form's file input that was left unused
            continue
        if not (is_text and is_field):
            files.append(part.content)
        elif _is_encoded_image(part.content):
            encoded.append(from_base64(part.content))
        else:
            texts[name] = part.content
    if len(files or encoded) > limits.BATCH_IMAGES:
        raise too_many()
    options.refuse_misspelt(list(texts)[:MOST_FIELDS])
    given = {name: _option(texts.pop(name)) for name in options.NAMES if name in texts}
    # With no image, a text field is most likely `curl -F file=photo.jpg` without its "@".
    mistaken: list[Source] = [*texts.values()]
    return Upload(files or encoded or mistaken[:1], given)


def _option(content: bytes) -> str:
    return content[:_LONGEST_OPTION].decode(errors="replace").strip()

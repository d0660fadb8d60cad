"""API keys."""

import hashlib
import hmac
import logging
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from inkpaw.errors import InkpawError, Refusal
from inkpaw.transport.settings import Settings

GRACE_SECONDS = 3  # a key file may be missing for a moment while it is replaced

log = logging.getLogger(__name__)


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._file = settings.api_key_file
        self._fixed = _digests(filter(None, settings.api_keys))  # an empty one would let everybody in
        self._accepted = self._fixed + (_read(self._file) if self._file else [])
        self._last_read = time.monotonic()
        self.required = bool(settings.api_keys or self._file)
        self.file_failed = False
        if self.required and not self._accepted:
            raise InkpawError(f"{self._file or 'api_keys'} holds no keys. Put one on each line.")

    def reload(self) -> None:
        """A file that is emptied or lost takes its keys with it. It never opens the service."""
        if self._file is None:
            return
        try:
            self._accepted = self._fixed + _read(self._file)
        except InkpawError as error:
            if not self.file_failed and time.monotonic() - self._last_read > GRACE_SECONDS:
                self._accepted = self._fixed
                self.file_failed = True
                log.error("%s Its keys are refused until then.", error)
            return
        if self.file_failed:
            log.info("%s is back, and its keys are accepted.", self._file)
        self.file_failed = False
        self._last_read = time.monotonic()

    def check(self, headers: Mapping[bytes, bytes]) -> None:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        given = headers.get(b"x-api-key") or (token.strip() if scheme.lower() == b"bearer" else b"")
        digest = hashlib.sha256(given).digest()
        if not sum(hmac.compare_digest(digest, known) for known in self._accepted):
            raise Refusal(
                "unauthorized", "This needs a valid API key. Send it as `Authorization: Bearer KEY`."
            )


def _read(path: Path) -> list[bytes]:
    try:
        text = path.read_text("utf-8-sig", errors="surrogateescape")  # a comment may be in any encoding
    except OSError as error:
        raise InkpawError(f"The key file {path} cannot be read ({error.strerror}). Put it back.") from error
    if "\0" in text:
        raise InkpawError(f"The key file {path} is not UTF-8 text. Save it as that.")
    lines = (line.strip() for line in text.split("\n"))
    return _digests(line for line in lines if line and not line.startswith("#"))


def _digests(keys: Iterable[str]) -> list[bytes]:
    """Digests all have one length, so that comparing them gives away nothing about the keys."""
    return [hashlib.sha256(key.encode(errors="surrogateescape")).digest() for key in keys]

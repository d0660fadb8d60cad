"""API keys."""

import hashlib
import hmac
from collections.abc import Mapping

from inkpaw.errors import InkpawError, Refusal
from inkpaw.http.settings import Settings


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.required = bool(settings.api_keys or settings.api_key_file)
        self.reload()
        if self.required and not self._digests:
            raise InkpawError(f"{settings.api_key_file} holds no keys. Put one on each line.")

    def reload(self) -> None:
        """A file that has been emptied refuses everyone: it never opens the service."""
        keys = list(self._settings.api_keys)
        if path := self._settings.api_key_file:
            try:
                lines = (line.strip() for line in path.read_text("utf-8-sig").splitlines())
            except (OSError, UnicodeDecodeError) as error:
                raise InkpawError(
                    f"{path} cannot be read as UTF-8 text, with one key on each line."
                ) from error
            keys += [line for line in lines if line and not line.startswith("#")]
        # Digests all have one length, so that comparing them gives away nothing about the keys.
        self._digests = [hashlib.sha256(key.encode()).digest() for key in keys]

    def check(self, headers: Mapping[bytes, bytes]) -> None:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        given = headers.get(b"x-api-key") or (token.strip() if scheme.lower() == b"bearer" else b"")
        digest = hashlib.sha256(given).digest()
        if not sum(hmac.compare_digest(digest, known) for known in self._digests):
            raise Refusal(
                "unauthorized", "This needs a valid API key. Send it as `Authorization: Bearer KEY`."
            )

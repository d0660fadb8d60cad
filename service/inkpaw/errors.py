"""Every failure that a user can cause or cure."""

import logging
from typing import TYPE_CHECKING

from inkpaw import limits

if TYPE_CHECKING:
    from inkpaw.replies import ErrorReply

STATUS = {
    "bad_base64": 400,
    "bad_json": 400,
    "bad_multipart": 400,
    "bad_option": 400,
    "bad_pixels": 400,
    "damaged_image": 400,
    "empty": 400,
    "file_name": 400,
    "mangled": 400,
    "several_files": 400,
    "several_pages": 400,
    "bad_request": 400,
    "unknown_option": 400,
    "unreadable_file": 400,
    "unauthorized": 401,
    "not_found": 404,
    "unknown_model": 404,
    "unknown_version": 404,
    "method_not_allowed": 405,
    "upload_stalled": 408,
    "body_too_large": 413,
    "too_complex": 413,
    "too_many_images": 413,
    "too_many_pages": 413,
    "too_many_pixels": 413,
    "not_an_image": 415,
    "model_required": 422,
    "wrong_model": 422,
    "headers_too_large": 431,
    "client_gone": 499,
    "copy_failed": 500,
    "internal": 500,
    "model_unavailable": 503,
    "overloaded": 503,
}


class InkpawError(Exception):
    """A failure whose message gives the cause and the cure."""


class Refusal(InkpawError):
    """An image or request that gets no prediction. `code` is a key of STATUS, and never changes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = STATUS[code]

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Refusal, (self.code, str(self))  # worker processes return these

    def reply(self) -> ErrorReply:
        return {"error": str(self), "code": self.code}


def gone() -> Refusal:
    return Refusal("client_gone", "The client went away.")


def too_many() -> Refusal:
    return Refusal("too_many_images", f"A request may hold {limits.BATCH_IMAGES} images. Split it up.")


def internal(error: Exception) -> Refusal:
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    return Refusal("internal", "inkpaw failed on this, through a fault of its own. Its log has the cause.")


def as_refusal(error: Exception) -> Refusal:
    """Without the traceback, which holds the pixels."""
    return Refusal(error.code, str(error)) if isinstance(error, Refusal) else internal(error)

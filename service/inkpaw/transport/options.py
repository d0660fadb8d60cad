"""The options of a request, wherever it carries them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from inkpaw.engine.wishes import NO_WISHES, Wishes
from inkpaw.errors import Refusal

NAMES = ("model", "version", "top_k", "min_confidence")
LONGEST_SHOWN = 40
MISSPELT = 0.75  # difflib's likeness. `modle` has 0.8 with `model`, and `session` 0.71 with `version`


class Options(NamedTuple):
    model: str | None = None
    version: str | None = None
    wishes: Wishes = NO_WISHES

    @classmethod
    def of(cls, fields: Mapping[str, object]) -> Options:
        model, version = fields.get("model") or None, fields.get("version") or None
        if not isinstance(model, str | None) or not isinstance(version, str | int | None):
            raise Refusal("bad_json", "model and version must be text.")
        wishes = Wishes.checked(fields.get("top_k"), fields.get("min_confidence"))
        return cls(model, None if version is None else str(version), wishes)


def refuse_unknown(names: Iterable[str]) -> None:
    """For a query, which holds nothing but options. `_` marks a cache breaker or the client's own note."""
    for name in names:
        if name not in NAMES and not name.startswith("_"):
            raise _unknown(name)


def refuse_misspelt(names: Iterable[str]) -> None:
    """For a body, which may have fields of the client's own, such as a form's token."""
    for name in names:
        plain = name[:LONGEST_SHOWN].lower()
        is_near = plain.startswith("model") or difflib.get_close_matches(plain, NAMES, 1, MISSPELT)
        if name not in NAMES and not name.startswith("_") and is_near:
            raise _unknown(name)


def _unknown(name: str) -> Refusal:
    known = ", ".join(NAMES)
    return Refusal(
        "unknown_option", f"There is no option {name[:LONGEST_SHOWN]!r}. The options are: {known}."
    )

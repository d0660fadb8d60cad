"""What was read."""

from typing import NamedTuple

from inkpaw.images.boxes import Box
from inkpaw.replies import NumberReply, ReadingReply, Reason

DECIMALS = 4


class Character(NamedTuple):
    label: str
    confidence: float
    box: Box


class Number(NamedTuple):
    text: str
    confidence: float
    box: Box
    page: int
    line: int  # counted through all pages, from 0
    characters: list[Character]

    def reply(self) -> NumberReply:
        return {
            "text": self.text,
            "confidence": round(self.confidence, DECIMALS),
            "box": _listed(self.box),
            "page": self.page,
            "characters": [
                {
                    "label": each.label,
                    "confidence": round(each.confidence, DECIMALS),
                    "box": _listed(each.box),
                }
                for each in self.characters
            ],
        }


class Reading(NamedTuple):
    """When it is declined, `reason` says why, and `numbers` still holds the best guess."""

    model: str
    version: str
    reason: Reason | None
    confidence: float
    numbers: list[Number]

    @property
    def guess(self) -> str:
        """With spaces between numbers, and a line break between lines."""
        lines: dict[int, list[str]] = {}
        for number in self.numbers:
            lines.setdefault(number.line, []).append(number.text)
        return "\n".join(" ".join(texts) for texts in lines.values())

    @property
    def text(self) -> str | None:
        return None if self.reason else self.guess

    def at(self, min_confidence: float) -> Reading:
        """With this limit in place of the reader's own."""
        if self.reason not in (None, "unsure"):
            return self
        return self._replace(reason="unsure" if self.confidence < min_confidence else None)

    def reply(self) -> ReadingReply:
        reply: ReadingReply = {
            "model": self.model,
            "version": self.version,
            "text": self.text,
            "confidence": round(self.confidence, DECIMALS),
            "numbers": [number.reply() for number in self.numbers],
        }
        if self.reason:
            reply["reason"] = self.reason
        return reply


def _listed(box: Box) -> list[int]:
    return [box.left, box.top, box.width, box.height]

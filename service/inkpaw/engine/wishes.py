"""What a caller may ask of an answer, through any interface."""

from typing import NamedTuple

from inkpaw.engine.jobs import Outcome
from inkpaw.errors import Refusal
from inkpaw.models.prediction import Prediction


class Wishes(NamedTuple):
    top_k: int | None = None
    min_confidence: float | None = None  # in place of the model's own limit

    @classmethod
    def checked(cls, top_k: object = None, min_confidence: object = None) -> Wishes:
        """From numbers, or from their text."""
        count, limit = _number(top_k), _number(min_confidence)
        if count is not None and not (count >= 1 and count.is_integer()):
            raise Refusal("bad_option", "top_k must be a whole number, 1 or more.")
        if limit is not None and not 0 <= limit <= 1:
            raise Refusal("bad_option", "min_confidence must be a number from 0 to 1.")
        return cls(None if count is None else int(count), limit)

    def applied[AnyOutcome: Outcome](self, outcome: AnyOutcome) -> AnyOutcome:
        answer: Outcome = outcome
        if self.min_confidence is not None and not isinstance(answer, Refusal):
            answer = answer.at(self.min_confidence)
        if self.top_k and isinstance(answer, Prediction):
            answer = answer.top(self.top_k)
        return answer  # type: ignore[return-value]


NO_WISHES = Wishes()


def _number(value: object) -> float | None:
    """NaN, which fails every check, for what is no number."""
    if value is None or value == "":
        return None
    try:
        return float(str(value))
    except ValueError:
        return float("nan")

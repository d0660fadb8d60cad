"""A model's answer for one image."""

from typing import NamedTuple

from inkpaw.replies import PredictionReply, Reason


class Prediction(NamedTuple):
    """`label` is None when the image is declined, and then `reason` says why."""

    model: str
    version: str
    label: str | None
    reason: Reason | None
    confidence: float
    probabilities: dict[str, float]
    unfamiliarity: float = 0.0  # above 1 is too unfamiliar to answer
    stage: int = 0
    rival: float = 0.0  # the belief in some other animal than its classes

    @property
    def best_guess(self) -> str | None:
        """The most probable class, even where the model declined."""
        return max(self.probabilities, key=self.probabilities.__getitem__, default=None)

    @property
    def is_up_to_confidence(self) -> bool:
        """Whether only a limit on confidence decides if it is answered."""
        return self.reason in (None, "unsure")

    def at(self, min_confidence: float) -> Prediction:
        """With this limit in place of the model's own."""
        if not self.is_up_to_confidence:
            return self
        if self.confidence < min_confidence:
            return self._replace(label=None, reason="unsure")
        return self._replace(label=self.best_guess, reason=None)

    def top(self, count: int) -> Prediction:
        """With only so many probabilities, the likeliest first."""
        likeliest = sorted(self.probabilities.items(), key=lambda pair: -pair[1])[:count]
        return self._replace(probabilities=dict(likeliest))

    def reply(self) -> PredictionReply:
        reply: PredictionReply = {"model": self.model, "version": self.version, "label": self.label}
        if self.reason:
            reply["reason"] = self.reason
        else:
            reply["confidence"] = self.confidence
        if self.probabilities:
            reply["probabilities"] = self.probabilities
        return reply

"""Taking prepared images through a model's stages. A stage that is unsure passes the image on."""

from collections.abc import Sequence

import numpy as np

from inkpaw.images.preparation import Prepared
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction
from inkpaw.replies import Reason

DECIMALS = 6  # all that float32 holds, and it keeps replies short
LIKELY_OTHER = 0.5  # the probability of no class, past which an image is unfamiliar and not just unsure


def run_stages(model: Model, images: Sequence[Prepared], start: int = 0) -> list[Prediction]:
    """From the stage `start`, which may count from the end."""
    name, version, labels = model.name, model.version, model.manifest.labels
    answers = [Prediction(name, version, None, "blank", 0.0, {})] * len(images)
    waiting = [row for row, image in enumerate(images) if not image.is_blank]
    for index, network in list(enumerate(model.networks))[start:]:
        if not waiting:
            break
        rows, waiting = waiting, []
        judged = network.judge([images[row] for row in rows])
        probabilities = judged.probabilities.astype(np.float64).round(DECIMALS).tolist()
        least_confidence, most_unfamiliarity = (
            network.stage.least_confidence,
            network.stage.most_unfamiliarity,
        )
        is_last = network is model.networks[-1]
        for row, shares, distance, other, rival in zip(
            rows, probabilities, judged.unfamiliarity.tolist(), judged.other, judged.rival, strict=True
        ):
            confidence = max(shares)
            unfamiliarity = distance / most_unfamiliarity
            is_unsure, is_unfamiliar = confidence < least_confidence, unfamiliarity > 1
            if not is_last and (is_unsure or is_unfamiliar):
                waiting.append(row)
                continue
            oddity = images[row].oddity
            reason: Reason | None = "unsure" if is_unsure else None
            if (
                is_unfamiliar
                or (is_unsure and other > LIKELY_OTHER)
                or (oddity and not model.accepts(oddity))
            ):
                reason = "unfamiliar"
            label = None if reason else labels[shares.index(confidence)]
            by_label = dict(zip(labels, shares, strict=False))  # `Model.load` has checked their number
            answers[row] = Prediction(
                name, version, label, reason, confidence, by_label, unfamiliarity, index, rival
            )
    return answers

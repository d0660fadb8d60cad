"""Other ways to see an image, for when the first may have missed what is in it."""

from typing import NamedTuple

from inkpaw.engine.stages import DECIMALS, run_stages
from inkpaw.images import photo
from inkpaw.images.preparation import Prepared
from inkpaw.models.model import Model
from inkpaw.models.prediction import Prediction

SETTLED = 0.997  # a mark this sure needs no second view
RESCUE = 0.97  # what the second view needs, if the first found no mark or several
DISSENT = 0.9  # a probability that makes the less likely view of a mark a dispute
# A photo's answer is doubtful past both of these.
DOUBTFUL_UNFAMILIARITY, DOUBTFUL_CONFIDENCE = 0.45, 0.99
# Any of several parts may look familiar by chance, so a part must be plainer than a whole photo has to be.
PLAIN_UNFAMILIARITY, PLAIN_CONFIDENCE = 0.83, 0.9
PARTS_JUDGED = 2  # the most familiar to the first stage
RIVAL_BELIEF = 0.25  # in another animal. Some part of a wolf always looks like a dog


class View(NamedTuple):
    prepared: Prepared
    prediction: Prediction


def second_thoughts(model: Model, images: list[Prepared], answers: list[Prediction]) -> dict[int, View]:
    """By row, for those images that were looked at again."""
    if model.kind == "ink":
        return _better_marks(model, images, answers) if model.manifest.stages[-1].knows_other else {}
    firsts = enumerate(map(View, images, answers, strict=True))
    return {row: _best_part(model, first) for row, first in firsts if _wants_parts(model, first)}


def _better_marks(model: Model, images: list[Prepared], answers: list[Prediction]) -> dict[int, View]:
    """Only a network that knows junk can choose between two ways to see a mark."""
    seconds = {}
    for row, image in enumerate(images):
        if image.second_view is None or (answers[row].label and answers[row].confidence > SETTLED):
            continue
        if (pixels := image.second_view()) is not None:
            seconds[row] = image._replace(pixels=pixels, oddity="", second_view=None)
    judged = zip(seconds.items(), run_stages(model, list(seconds.values())), strict=True)
    return {
        row: _better_mark(model, View(images[row], answers[row]), View(second, answer))
        for (row, second), answer in judged
    }


def _better_mark(model: Model, first: View, second: View) -> View:
    """The one more like a class."""
    old, new = first.prediction, second.prediction
    oddity = first.prepared.oddity
    if old.reason == "blank" or (oddity and not model.accepts(oddity)):
        return second if new.label and new.confidence > RESCUE else first
    better = second if new.label and new.confidence > old.confidence else first
    if old.label and new.label and old.label != new.label and min(old.confidence, new.confidence) > DISSENT:
        return View(better.prepared, _disputed(old, new))
    return better


def _disputed(one: Prediction, other: Prediction) -> Prediction:
    """The mean of the two, so that no limit on confidence takes it for a sure answer."""
    shares = {
        label: round((share + other.probabilities[label]) / 2, DECIMALS)
        for label, share in one.probabilities.items()
    }
    return one._replace(label=None, reason="unsure", confidence=max(shares.values()), probabilities=shares)


def _wants_parts(model: Model, first: View) -> bool:
    whole, prediction = first.prepared.whole, first.prediction
    if whole is None or prediction.reason == "blank" or not model.manifest.looks_at_parts:
        return False
    if prediction.reason == "unfamiliar":
        return prediction.rival <= RIVAL_BELIEF
    # Only an animal is as much itself in a part of the photo. A scene or a garment is not.
    if not model.networks[-1].knows_animals and not photo.is_long(whole):
        return False
    is_odd = prediction.unfamiliarity > DOUBTFUL_UNFAMILIARITY
    return prediction.label is None or (is_odd and prediction.confidence < DOUBTFUL_CONFIDENCE)


def _best_part(model: Model, first: View) -> View:
    """The part of a photo that plainly shows a class, if one does and no other shows another."""
    assert first.prepared.whole is not None
    parts = [Prepared("photo", part) for part in photo.parts(first.prepared.whole)]
    if not parts:
        return first
    familiar = model.networks[0].judge(parts).unfamiliarity.argsort(kind="stable")
    chosen = [parts[index] for index in familiar[:PARTS_JUDGED]]
    views = map(View, chosen, run_stages(model, chosen, start=-1), strict=True)
    plain = [view for view in views if _is_plain(view.prediction)]
    if len({view.prediction.label for view in plain}) != 1:
        return first
    return min(plain, key=lambda view: view.prediction.unfamiliarity)


def _is_plain(prediction: Prediction) -> bool:
    is_sure = prediction.label is not None and prediction.confidence > PLAIN_CONFIDENCE
    return is_sure and prediction.unfamiliarity < PLAIN_UNFAMILIARITY

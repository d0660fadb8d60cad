"""The gauges that describe which versions a worker serves."""

from bisect import bisect_right

from inkpaw.engine.catalogue import State
from inkpaw.engine.metrics.families import FAMILIES, Series
from inkpaw.models.model import Model
from inkpaw.models.runtime import CPU


def of_state(state: State, expects_gpu: bool) -> dict[Series, float]:
    gauges: dict[Series, float] = {}
    for model, role in state.roles():
        gauges[Series("model_info", (model.name, model.version, role, model.provider))] = 1
    for name in state.lineup.names:
        gauges[Series("load_failed", (name,))] = name in state.complaints
    for name, model in state.lineup.models.items():
        gauges[Series("gpu_fallback", (name,))] = expects_gpu and model.provider == CPU
        gauges |= _baseline(model)
    return gauges


def _baseline(model: Model) -> dict[Series, float]:
    baseline = model.manifest.baseline
    if not baseline.labels:  # it was imported without data, and any traffic would pass for drift
        return {}
    gauges = {
        Series("baseline_label_share", (model.name, label)): baseline.labels.get(label, 0)
        for label in ("", *model.manifest.labels)
    }
    for measure, quantiles in (
        ("confidence", baseline.confidence),
        ("unfamiliarity", baseline.unfamiliarity),
    ):
        for bound in FAMILIES[measure].buckets if quantiles else ():
            share = bisect_right(quantiles, bound) / len(quantiles)
            gauges[Series("baseline_share", (model.name, measure, str(bound)))] = share
    return gauges

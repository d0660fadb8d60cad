"""Train small image classifiers and serve them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from inkpaw.errors import InkpawError

if TYPE_CHECKING:
    from inkpaw.classifier import Classifier, load
    from inkpaw.library import Result, classify
    from inkpaw.models.prediction import Prediction
    from inkpaw.reading.results import Reading
    from inkpaw.transport.http.mounting import create_app

__all__ = ["Classifier", "InkpawError", "Prediction", "Reading", "Result", "classify", "create_app", "load"]
__version__ = "0.2.0"

# onnxruntime's Linux wheels report usage unless this is set before they are imported. It stands here
# because every route to that import, skl2onnx's included, passes through this file first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_HOMES = {
    "Classifier": "classifier",
    "load": "classifier",
    "Result": "library",
    "classify": "library",
    "Prediction": "models.prediction",
    "Reading": "reading.results",
    "create_app": "transport.http.mounting",
}


def __getattr__(name: str) -> object:
    """NumPy, OpenCV and onnxruntime load on first use, so that the command line starts at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'inkpaw' has no attribute {name!r}")
    return getattr(import_module(f"inkpaw.{_HOMES[name]}"), name)

"""Train small image classifiers and serve them."""

import os
from typing import TYPE_CHECKING

from inkpaw.errors import InkpawError

if TYPE_CHECKING:
    from inkpaw.library import Result, classify

__all__ = ["InkpawError", "Result", "classify"]
__version__ = "0.1.0"

# onnxruntime's Linux wheels report usage unless this is set before they are imported. It stands here
# because every route to that import, skl2onnx's included, passes through this file first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    """NumPy, OpenCV and onnxruntime load on first use, so that the command line starts at once."""
    if name in ("Result", "classify"):
        from inkpaw import library

        return getattr(library, name)
    raise AttributeError(name)

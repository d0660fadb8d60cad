"""The training job: from labelled images to a published model version."""

import inkpaw  # noqa: F401  (turns telemetry off before any library can import onnxruntime)

"""Check an InferenceService against KServe's models, which are generated from its OpenAPI schema.

It runs in KServe's own environment.
"""

import sys
from pathlib import Path

import kserve.models
import yaml


def check(value, model):
    fields = {name: model.openapi_types[attribute] for attribute, name in model.attribute_map.items()}
    for name, inner in value.items():
        if nested := getattr(kserve.models, fields[name], None):
            check(inner, nested)


check(yaml.safe_load(Path(sys.argv[1]).read_text()), kserve.models.V1beta1InferenceService)

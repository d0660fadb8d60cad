"""`inkpaw models export`: a version as one ONNX file, which plain onnxruntime runs."""

import json
from pathlib import Path

import onnx
from onnx import TensorProto, external_data_helper, helper

from inkpaw import __version__
from inkpaw.files import replacing
from inkpaw.images import photo, redraw
from inkpaw.models.graphs import part_of
from inkpaw.models.manifest import Manifest, Stage
from inkpaw.models.model import read_graphs
from inkpaw.models.networks import OUTPUTS
from inkpaw_training.exchange.files import inline

PREPARATIONS = {
    "ink": (
        "One mark in light ink on black, like an MNIST digit. It is at its best with the mark's centre "
        f"of mass in the middle, its slant removed, and a standard deviation of {redraw.SPREAD} pixels "
        "along its longer axis."
    ),
    "photo": (
        f"An upright RGB photo. Crop each side to {photo.KEPT} * sqrt(side * shorter side) about the middle, "
        "and resize that to the input's size without aliasing."
    ),
    "imported": "The whole upright image, resized to the input's size by a bilinear filter without aliasing.",
}


def export_model(folder: Path, target: Path, backbone_dir: Path) -> str:
    """Of several stages, the last: the others only spare it the easy images."""
    manifest = Manifest.read(folder)
    stage = manifest.stages[-1]
    model = onnx.load_from_string(read_graphs(folder, manifest)[-1])
    model = onnx.load_from_string(part_of(model, ["image"], OUTPUTS))
    if stage.backbone:
        _take_in_weights(model, stage.backbone.read(backbone_dir))
    batch = (stage.imported and stage.imported.batch) or "batch"
    shape = [batch, *(size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim[1:])]
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("image", TensorProto.UINT8, shape))
    for output, own in zip(model.graph.output, ([batch, len(manifest.labels)], [batch]), strict=True):
        output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, own))
    described = {"name": "image", "type": "uint8", "shape": shape, "preparation": PREPARATIONS[manifest.kind]}
    model.producer_name, model.producer_version = "inkpaw", __version__
    model.doc_string = f"{folder.parent.name} {folder.name}. Its metadata has its labels and its input."
    helper.set_model_props(model, _metadata(manifest, stage) | {"input": json.dumps(described)})
    with replacing(target) as file:
        file.write(model.SerializeToString())
    return (
        f"Wrote {target}. It takes `image`, uint8 of the shape {tuple(shape)}, and gives `probabilities`.\n"
        f"Input: {PREPARATIONS[manifest.kind]}"
    )


def _metadata(manifest: Manifest, stage: Stage) -> dict[str, str]:
    decline = {"confidence_under": stage.least_confidence, "unfamiliarity_over": stage.most_unfamiliarity}
    credit = list(manifest.training.get("credit", ()))
    if stage.backbone:
        credit.append(f"backbone: {stage.backbone.repository}; {stage.backbone.licence}")
    return {
        "labels": json.dumps(manifest.labels),
        "decline": json.dumps(decline),
        "credit": json.dumps(credit),
    }


def _take_in_weights(model: onnx.ModelProto, weights: bytes) -> None:
    for tensor in filter(external_data_helper.uses_external_data, model.graph.initializer):
        place = external_data_helper.ExternalDataInfo(tensor)
        assert place.offset and place.length
        inline(tensor, weights[place.offset : place.offset + place.length])

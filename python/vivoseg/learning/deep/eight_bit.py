"""An 8-bit copy of the default network, which a CPU runs two to four times as fast."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.quant_utils import add_pre_process_metadata

from vivoseg.core.resources import limits
from vivoseg.learning.deep.export import exported
from vivoseg.learning.deep.inference import session
from vivoseg.learning.deep.model import Model
from vivoseg.learning.deep.planar import PlanarUNet
from vivoseg.learning.deep.unet import UNet

_LEAST_AGREEMENT = 0.995
# Rounding the image itself, or the logits, would cause most of the error and save little time.
_KEPT_EXACT = ("/down.0/first/", "/head/")


def with_eight_bit_copy(model: Model, network: UNet, patches: np.ndarray) -> Model:
    """The copy is scaled on two thirds of the patches, and kept if its masks of the rest agree."""
    (graph,), (scaling, checking) = model.graphs, np.split(patches, [2 * len(patches) // 3])
    copy = _quantised(exported(PlanarUNet(network), model.card) if patches.ndim == 5 else graph, scaling)
    exact, rounded = (_masks(each, checking) for each in (graph, copy))
    if not (2 * (exact & rounded).sum(1) > _LEAST_AGREEMENT * (exact.sum(1) + rounded.sum(1))).all():
        return model
    brightest = min(float(scaling.max()), model.card.data.get("brightest", np.inf))
    card = replace(model.card, data=model.card.data | {"brightest": brightest})
    return replace(model, card=card, eight_bit={graph: copy})


def _quantised(graph: bytes, patches: np.ndarray) -> bytes:
    feeds = ({"image": patch[None]} for patch in patches)

    class Feeds(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(feeds, None)

    model = onnx.load_model_from_string(graph)
    add_pre_process_metadata(model)
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            target := Path(folder, "copy.onnx"),
            Feeds(),
            per_channel=True,
            # Before VNNI, a processor's sums of products overflow unless the weights keep to 7 bits.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[node.name for node in model.graph.node if node.name.startswith(_KEPT_EXACT)],
        )
        return target.read_bytes()


def _masks(graph: bytes, patches: np.ndarray) -> np.ndarray:
    """A flat mask for each class."""
    running = session(graph, limits().threads, cpu_only=True)
    runs = [running.run(None, {"image": patch[None]})[0][0] for patch in patches]
    logits = np.hstack([each.reshape(len(each), -1) for each in runs])
    return (logits > 0) & (logits == logits.max(axis=0))

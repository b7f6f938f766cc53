"""An 8-bit copy of the default network, which a CPU runs about twice as fast."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.quant_utils import add_pre_process_metadata

from vivoseg.core.resources import limits
from vivoseg.learning.deep.inference import session
from vivoseg.learning.deep.model import Model

_LEAST_AGREEMENT = 0.995
# Rounding the image itself, or the logits, would cause most of the error and save little time.
_KEPT_EXACT = ("/down.0/first/", "/head/")


def with_eight_bit_copy(model: Model, batches: Sequence[np.ndarray]) -> Model:
    """The copy is scaled on two thirds of the batches, and kept if its masks of the rest agree."""
    (graph,), cut = model.graphs, 2 * len(batches) // 3
    copy = _quantised(graph, batches[:cut])
    exact, rounded = (
        np.concatenate([_masks(each, batch) for batch in batches[cut:]], 1) for each in (graph, copy)
    )
    if not (2 * (exact & rounded).sum(1) > _LEAST_AGREEMENT * (exact.sum(1) + rounded.sum(1))).all():
        return model
    brightest = min(
        max(float(batch.max()) for batch in batches[:cut]), model.card.data.get("brightest", np.inf)
    )
    card = replace(model.card, data=model.card.data | {"brightest": brightest})
    return replace(model, card=card, eight_bit={graph: copy})


def _quantised(graph: bytes, batches: Sequence[np.ndarray]) -> bytes:
    feeds = ({"image": patch[None]} for batch in batches for patch in batch)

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


def _masks(graph: bytes, batch: np.ndarray) -> np.ndarray:
    """A flat mask for each class."""
    (logits,) = session(graph, limits().threads).run(None, {"image": batch})
    logits = np.moveaxis(logits, 1, 0).reshape(logits.shape[1], -1)
    return (logits > 0) & (logits == logits.max(axis=0))

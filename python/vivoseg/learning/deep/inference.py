"""Running a model over an image of any size, on ONNX Runtime.

Tiles are as large as is quick, and overlap only by what their rims lack in context. Across an overlap
one fades into the other, so there are no seams. Their grid depends on the image and the model alone.
"""

import functools
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from vivoseg.core.blocks import in_threads, stored
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits, require_memory
from vivoseg.core.scratch import allocate
from vivoseg.learning.deep.model import Card, Model
from vivoseg.learning.deep.resampling import context_planes, normalised, resized, shape_for
from vivoseg.steps.intensities import grey_volume

_LARGEST_TILE = {2: (1, 512, 512), 3: (96, 160, 160)}
# CUDA's defaults round to 10 bits, and try every way to convolve for each new size of tile.
_CUDA = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
_GPUS = {"CUDAExecutionProvider": _CUDA, "DmlExecutionProvider": {}}
_FEW_SPECKS = 1e-4
_loading = threading.Lock()

Tile = tuple[slice, np.ndarray]


@functools.cache
def _gpus() -> list[tuple[str, dict[str, str]]]:
    import onnxruntime

    found = [each for each in _GPUS.items() if each[0] in onnxruntime.get_available_providers()]
    if found:
        # CUDA's libraries are not on the loader's path where pip installed them.
        onnxruntime.preload_dlls()
    return found


@functools.lru_cache(8)
def session(graph: bytes, threads: int, cpu_only: bool = False) -> Any:
    """On a GPU if this build of ONNX Runtime has one."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    providers = [*([] if cpu_only else _gpus()), "CPUExecutionProvider"]
    try:
        return onnxruntime.InferenceSession(graph, options, providers)
    except Exception as error:
        raise InputError(f"The model's network cannot be loaded: {error}") from error


def logits(models: Sequence[Model], image: Image, mirror: bool = False) -> list[Volume]:
    """For each class a lazy volume on the image's grid, averaged over the models."""
    if any(model.card.classes != models[0].card.classes for model in models):
        raise InputError("The models of an ensemble must have the same classes.")
    for model in models:
        if model.card.channels != image.size_of("C"):
            raise InputError(
                f"{model.name} takes {model.card.channels} channels, "
                f"and {image.name} has {image.size_of('C')}."
            )
    channels = [image.take("C", channel) for channel in range(image.size_of("C"))]
    shapes = [shape_for(model.card, channels[0]) for model in models]
    found = [
        _on_own_grid(model, channels, shape, mirror) for model, shape in zip(models, shapes, strict=True)
    ]
    by_class = [
        [resized(each, channels[0].volume.shape) for each in same] for same in zip(*found, strict=True)
    ]
    return [
        same[0] if len(same) == 1 else mapped(lambda *each: np.mean(each, axis=0), np.float32, *same)
        for same in by_class
    ]


def labels_from(class_logits: Sequence[Volume], classes: Sequence[int]) -> Volume:
    """The likeliest class of each voxel: a boolean mask if there is only one."""
    if len(classes) == 1:
        return stored(mapped(lambda slab: slab > 0, bool, class_logits[0]), "Making the mask")
    values = np.array([0, *classes], np.min_scalar_type(max(classes)))
    pick = mapped(
        lambda *slabs: values[np.argmax([np.zeros_like(slabs[0]), *slabs], axis=0)],
        values.dtype,
        *class_logits,
    )
    return stored(pick, "Making the mask")


def probability_of(index: int, class_logits: Sequence[Volume]) -> Volume:
    def softmax(*slabs: np.ndarray) -> np.ndarray:
        odds = np.exp(np.clip(slabs, -40, 40))
        return odds[index] / (1 + odds.sum(axis=0))

    return mapped(softmax, np.float32, *class_logits)


def _on_own_grid(model: Model, channels: list[Image], shape: Sequence[int], mirror: bool) -> list[Volume]:
    card = model.card
    inputs = [normalised(card, grey_volume(channel), shape) for channel in channels]
    planar, neighbours = card.axes == "YX", context_planes(card, channels[0])
    layers, *across = (_tiles(card, axis, length) for axis, length in enumerate(shape))
    layer_voxels = len(layers[0][1]) * shape[1] * shape[2]
    require_memory(12 * (len(inputs) + len(card.classes)) * layer_voxels, "Predicting")
    boxes = list(itertools.product(*across))
    # With work for every core, one thread each is quicker than all threads on one tile.
    workers = min(limits().threads, len(boxes) * (len(layers) if planar else 1))
    threads_each = max(1, limits().threads // workers)

    def predict_layer(layer: Tile) -> np.ndarray:
        planes, along_z = layer
        if planar:
            block = np.stack([volume[z] for volume in inputs for z in neighbours[planes.start].tolist()])[
                :, None
            ]
        else:
            block = np.stack([volume[planes] for volume in inputs])

        def predict_box(box: tuple[Tile, ...]) -> np.ndarray:
            (rows, along_y), (columns, along_x) = box
            tile = block[:, :, rows, columns]
            found = _run(_sessions(model, tile, threads_each), card, tile, mirror)
            found *= along_z[:, None, None] * along_y[:, None] * along_x
            return found

        total = np.zeros((len(card.classes), *block.shape[1:]), np.float32)
        parts = in_threads(predict_box, boxes, min(limits().threads, len(boxes)))
        for found, ((rows, _), (columns, _)) in zip(tracked(parts, "Tiles", len(boxes)), boxes, strict=True):
            total[:, :, rows, columns] += found
        return total

    results = [allocate(shape, np.float32) for _ in card.classes]
    totals = in_threads(predict_layer, layers, min(workers, len(layers)) if planar else 1)
    written = 0
    for total, (planes, _) in zip(tracked(totals, "Predicting", len(layers)), layers, strict=True):
        for result, own in zip(results, total, strict=True):
            if written > planes.start:
                own[: written - planes.start] += result[planes.start : written]
            result[planes] = own
        written = planes.stop
    return list(results)


def _tiles(card: Card, axis: int, length: int) -> list[Tile]:
    """Along one of Z, Y and X: each tile's place, and its weights, which add up to 1."""
    own = axis - 3 + len(card.axes)
    if own < 0:
        return [(slice(z, z + 1), np.ones(1, np.float32)) for z in range(length)]
    patch, multiple = card.patch[own], card.multiple[own]
    largest = patch if card.fixed_tile else max(patch, _LARGEST_TILE[len(card.axes)][axis])
    if length <= largest:
        return [(slice(0, length), np.ones(length, np.float32))]
    overlap = max(patch // 4, 1)
    count = -(-(length - overlap) // (largest - overlap))
    size = (
        largest
        if card.fixed_tile
        else min(-(-(overlap - -(length - overlap) // count) // multiple) * multiple, length)
    )
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    # The outermost voxels have seen the least, and so count the least.
    ramp = np.minimum(np.minimum(np.arange(size), np.arange(size)[::-1]) + 0.5, overlap) ** 2
    total = np.zeros(length)
    for start in starts:
        total[start : start + size] += ramp
    return [
        (slice(start, start + size), (ramp / total[start : start + size]).astype(np.float32))
        for start in starts
    ]


def _sessions(model: Model, tile: np.ndarray, threads: int) -> list[Any]:
    """On a CPU the 8-bit copies, unless the tile is brighter than they can hold."""
    quick = (
        model.eight_bit
        and not _gpus()
        and np.count_nonzero(tile > model.card.data["brightest"]) <= _FEW_SPECKS * tile.size
    )
    with _loading:
        return [
            session(model.eight_bit.get(graph, graph) if quick else graph, threads) for graph in model.graphs
        ]


def _run(sessions: list[Any], card: Card, tile: np.ndarray, mirror: bool) -> np.ndarray:
    """The mean logits for a (channels, Z, Y, X) tile."""
    batch = tile[None, :, 0] if card.axes == "YX" else tile[None]
    sides = np.array(batch.shape[2:])
    padded = card.patch if card.fixed_tile else np.maximum(-(-sides // card.multiple), 2) * card.multiple
    before = (padded - sides) // 2
    # A black rim would look like an edge, except to a network that knows it as the end of a standard view.
    margins = [(0, 0), (0, 0), *zip(before, padded - sides - before, strict=True)]
    batch = np.pad(batch, margins) if card.data.get("oriented") else np.pad(batch, margins, "symmetric")
    flips = [(), (-1,), (-2,), (-2, -1)] if mirror else [()]
    runs = [
        np.flip(
            each.run(None, {each.get_inputs()[0].name: np.ascontiguousarray(np.flip(batch, axes))})[0], axes
        )
        for each in sessions
        for axes in flips
    ]
    mean = runs[0] if len(runs) == 1 else np.mean(runs, axis=0)
    return mean[(0, slice(None), *map(slice, before, before + sides))].reshape(-1, *tile.shape[1:])

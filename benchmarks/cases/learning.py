"""Networks and object classifiers."""

import zipfile
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import SimpleITK as sitk

import vivoseg
from cases import EVEN, WRAPPER, Call, Order, case
from cases.specimens import bytes_of, vessel_tree
from cases.vessels import papers_method
from objects import blobs, regionprops
from peers import Peer, itk_image, objectness, overlap_dice
from vivoseg.core.resources import limits
from vivoseg.learning.deep.model import load_model

_BATCH = 8


def _trained(shape: tuple[int, ...], width: int, epochs: int, seed: int) -> bytes:
    made = [vivoseg.make_phantom(shape=shape, spacing=1, diameters=(4, 12), seed=seed + n) for n in (1, 2)]
    images, masks = ([np.asarray(getattr(each, part)) for each in made] for part in ("image", "mask"))
    return bytes_of(vivoseg.train(images, masks=masks, width=width, epochs=epochs).model)


def _model(order: Order, shape: tuple[int, ...] = (192, 192), width: int = 16, epochs: int = 6) -> Path:
    return order.file("vessels.vivoseg", order.cached(_trained, shape, width, epochs))


def in_pytorch(path: Path) -> tuple[Any, Any]:
    """The model's network with its weights, and its card."""
    import torch

    from vivoseg.learning.deep.networks import build

    torch.set_num_threads(limits().threads)
    model = load_model(path)
    network = build(model.card).eval()
    network.load_state_dict({name: torch.tensor(value) for name, value in model.weights.items()})
    layout = torch.channels_last if len(model.card.patch) == 2 else torch.channels_last_3d
    return network.to(memory_format=layout), model.card


def _scaled(pixels: np.ndarray) -> Any:
    import torch

    low, high = np.percentile(pixels.ravel()[::17], (1, 99.8)).tolist()
    return (torch.from_numpy(pixels.astype(np.float32))[None] - low) / (high - low)


def _monai_logits(network: Any, card: Any, pixels: np.ndarray) -> np.ndarray:
    import torch
    from monai.inferers import sliding_window_inference

    with torch.inference_mode():
        return sliding_window_inference(_scaled(pixels)[None], card.patch, 4, network.eval()).numpy()[0, 0]


def at_two_scales(network: Any, plane: np.ndarray) -> np.ndarray:
    """The shipped vessel network on a whole plane, at full and at half size."""
    import torch
    from torch.nn import functional

    height, width = plane.shape
    full = functional.pad(_scaled(plane), (0, -width % 16, 0, -height % 16)).expand(1, 3, -1, -1)
    with torch.inference_mode():
        coarse = functional.interpolate(network(functional.avg_pool2d(full, 2)), scale_factor=2.0)
        return (network(full) + coarse > 0).numpy()[0, 0, :height, :width]


def _monai_epoch(network: Any, card: Any, examples: list[tuple[np.ndarray, ...]]) -> None:
    """As many steps as ours takes, in the same precision."""
    import torch
    from monai import losses, transforms

    both, patch = ["image", "mask"], card.patch
    augment = transforms.Compose(
        [
            transforms.RandSpatialCropd(both, [side * 3 // 2 for side in patch]),
            transforms.RandAffined(both, patch, prob=1, rotate_range=np.pi, scale_range=0.2, cache_grid=True),
            transforms.RandFlipd(both, 0.5, 0),
            transforms.RandScaleIntensityd("image", 0.3, 1),
            transforms.RandGaussianNoised("image", 0.5),
        ]
    )
    data = [
        {"image": _scaled(image), "mask": torch.tensor(mask[None]).float()} for image, mask, _ in examples
    ]
    optimiser, loss = torch.optim.AdamW(network.parameters(), fused=True), losses.DiceCELoss(sigmoid=True)
    steps = max(4, sum(image.size for image, *_ in examples) // (_BATCH * int(np.prod(patch))))
    network.train()
    for _ in range(steps):
        batch = [augment(data[number % len(data)]) for number in range(_BATCH)]
        images, masks = (torch.stack([each[key].as_tensor() for each in batch]) for key in both)
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            output = network(images.to(memory_format=torch.channels_last))
        loss(getattr(output, "logits", output).float(), masks).backward()
        optimiser.step()


def _predicting(order: Order, shape: tuple[int, ...], model: Path) -> Call:
    pixels = vessel_tree(order, shape)[0]
    peer = Peer("MONAI", lambda *loaded: _monai_logits(*loaded, pixels) > 0, partial(in_pytorch, model))
    return Call(pixels.shape, [vivoseg.Image(pixels)], {"model": model}, [peer])


@case("predict", EVEN)
def predict(order: Order) -> Call:
    """MONAI's sliding window on PyTorch, with the same weights, which it has loaded already."""
    return _predicting(order, order.shape((457, 499), 96), _model(order))


@case("predict", EVEN, "3D")
def predict_in_3d(order: Order) -> Call:
    """The same peer."""
    return _predicting(order, order.shape((47, 59, 67), (16, 48, 48)), _model(order, (48, 64, 64), epochs=20))


def _examples(order: Order, usual: tuple[int, int]) -> tuple[list[Any], list[Any], dict[str, Any]]:
    shape = order.shape(usual, 144)
    examples = [vessel_tree(order, shape, number) for number in range(2)]
    images, masks = ([vivoseg.Image(each[at]) for each in examples] for at in (0, 1))
    return examples, images, {"masks": masks, "epochs": 1}


@case("train", WRAPPER)
def train(order: Order) -> Call:
    """One epoch. The same network with MONAI's augmentation and loss, and PyTorch's ONNX export."""
    from vivoseg.learning.deep.export import exported

    examples, images, options = _examples(order, (331, 359))

    def in_monai(network: Any, card: Any) -> bytes:
        _monai_epoch(network, card, examples)
        return exported(network, card)

    peer = Peer("MONAI", in_monai, partial(in_pytorch, _model(order)))
    return Call((len(images), *images[0].shape), images, options, [peer])


@case("compare-models", WRAPPER)
def compare_models(order: Order) -> Call:
    """Two folds of one epoch, and `sato`. Baseline: MONAI, SimpleITK and scikit-learn's ROC curves."""
    from sklearn.metrics import roc_curve

    examples, images, options = _examples(order, (211, 233))

    def plainly(network: Any, card: Any) -> object:
        scores = []
        for seen, (pixels, true, _) in (examples, examples[::-1]):
            _monai_epoch(network, card, [seen])
            logits, image = _monai_logits(network, card, pixels), itk_image(pixels, dtype=np.float32)
            response, mask = map(sitk.GetArrayFromImage, (objectness(image, 3), papers_method(image, 3)))
            for evidence, found in ((logits, logits > 0), (response, mask > 0)):
                scores.append((overlap_dice(found, true), roc_curve(true.ravel(), evidence.ravel())))
        return scores

    peer = Peer("baseline in MONAI", plainly, partial(in_pytorch, _model(order)))
    options |= {"networks": ["unet"], "methods": ["sato"], "folds": 2}
    return Call((len(images), *images[0].shape), images, options, [peer])


@case("export-model", WRAPPER)
def export_model(order: Order) -> Call:
    """Baseline: PyTorch's ONNX export, one test run, and a ZIP file of them."""
    from vivoseg.learning.deep.export import exported

    model = _model(order, width=max(4, 4 * round(2 * order.size**0.5)), epochs=1)

    def plainly(network: Any, card: Any) -> None:
        example = np.random.default_rng(0).random(card.patch, np.float32)
        files = {
            "weights": exported(network, card),
            "output": _monai_logits(network, card, example).tobytes(),
        }
        with zipfile.ZipFile(BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in (files | {"input": example.tobytes()}).items():
                archive.writestr(name, content)

    weights = sum(each.size for each in load_model(model).weights.values())
    peer = Peer("baseline in PyTorch", plainly, partial(in_pytorch, model))
    return Call((weights,), [], {"model": model}, [peer], "weights")


@case("measure-objects", EVEN)
def measure_objects(order: Order) -> Call:
    """`regionprops` and SimpleITK's label statistics, which are asked only for features that we have."""
    grey, labels = order.cached(blobs, order.shape((37, 281, 307)), 3)

    def in_itk(*images: sitk.Image) -> object:
        each = sitk.LabelIntensityStatisticsImageFilter()
        each.Execute(*images)
        features = (each.GetPhysicalSize, each.GetPerimeter, each.GetCentroid, each.GetPrincipalMoments)
        features += (each.GetMean, each.GetStandardDeviation, each.GetMinimum, each.GetMaximum)
        return pd.DataFrame([feature(label) for feature in features] for label in each.GetLabels())

    peers = [
        Peer("scikit-image", partial(regionprops, grey, labels)),
        Peer("SimpleITK", in_itk, lambda: (itk_image(labels, dtype=np.uint32), itk_image(grey))),
    ]
    return Call(grey.shape, [vivoseg.Image(grey)], {"labels": vivoseg.Image(labels)}, peers)


_FEATURES = [f"feature_{letter}" for letter in "abcdefghijklmnopq"]


def _objects(count: int, seed: int) -> pd.DataFrame:
    """Three classes that overlap a little, from seven animals."""
    random, rows = np.random.default_rng([seed, count]), np.arange(count)
    centres = np.random.default_rng(seed).normal(0, 1, (3, len(_FEATURES)))
    table = pd.DataFrame(centres[rows % 3] + random.normal(size=(count, len(_FEATURES))), columns=_FEATURES)
    named = {"class": np.array(["cell", "debris", "clump"])[rows % 3], "animal": [f"m{n % 7}" for n in rows]}
    return table.assign(label=rows + 1, **named)


def _entropy_tree() -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(criterion="entropy", random_state=0)


@case("train-classifier", WRAPPER)
def train_classifier(order: Order) -> Call:
    """scikit-learn's tree, cross-validated by animal, and fitted once more."""
    from sklearn.metrics import confusion_matrix
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    table = _objects(order.count(1370, 42), order.seed)

    def in_scikit_learn() -> object:
        values, classes = table[_FEATURES].to_numpy(), pd.factorize(table["class"])[0]
        folds = StratifiedGroupKFold(3).split(values, classes, pd.factorize(table["animal"])[0])
        shares = cross_val_predict(_entropy_tree(), values, classes, cv=folds, method="predict_proba")
        return confusion_matrix(classes, shares.argmax(axis=1)), _entropy_tree().fit(values, classes)

    return Call((len(table),), [table], {"group": "animal"}, [Peer("scikit-learn", in_scikit_learn)], "rows")


@case("classify", WRAPPER)
def classify(order: Order) -> Call:
    """scikit-learn's tree, loaded from its file."""
    import joblib

    known = _objects(613, order.seed)
    classifier = order.file(
        "cells.json", bytes_of(vivoseg.train_classifier([known], group="animal").classifier)
    )
    joblib.dump(_entropy_tree().fit(known[_FEATURES], known["class"]), theirs := order.folder / "tree.joblib")
    table = _objects(order.count(2930, 9), order.seed).drop(columns="class")

    def in_scikit_learn() -> pd.DataFrame:
        tree = joblib.load(theirs)
        shares = tree.predict_proba(table[_FEATURES])
        return table.assign(predicted=tree.classes_[shares.argmax(axis=1)], confidence=shares.max(axis=1))

    peers = [Peer("scikit-learn", in_scikit_learn)]
    return Call((len(table),), [table], {"classifier": classifier}, peers, "rows")

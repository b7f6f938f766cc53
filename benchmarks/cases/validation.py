"""Phantoms, scores and statistics."""

from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import SimpleITK as sitk
import tifffile
from scipy import ndimage, stats
from scipy.spatial import KDTree
from skimage import metrics
from skimage.morphology import skeletonize

import vivoseg
from cases import EVEN, WRAPPER, Call, Order, case
from cases.learning import at_two_scales, in_pytorch
from cases.specimens import calibrated, light_sheet, vessel_mask, vessel_tree
from cases.vessels import papers_method
from peers import Peer, itk_image, on_all_cores, overlap_dice
from timing import LIGHT_SHEET_SPACING
from vivoseg.core.resources import limits


def _mask_scores(found: np.ndarray, true: np.ndarray) -> object:
    """Dice, centreline Dice and surface distances."""

    def shape_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        surface = np.argwhere(mask > ndimage.binary_erosion(mask)) * LIGHT_SHEET_SPACING[-mask.ndim :]
        return skeletonize(mask), surface

    (ours, first), (theirs, second) = on_all_cores(shape_of, (found, true))
    ways = [
        KDTree(target, balanced_tree=False).query(source, workers=limits().threads)[0]
        for source, target in ((first, second), (second, first))
    ]
    distances = [(way.mean(), np.percentile(way, 95), way.max()) for way in ways]
    return overlap_dice(found, true), true[ours].mean(), found[theirs].mean(), distances


def _two_masks(order: Order, usual: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
    true = vessel_mask(order, usual)
    return np.roll(true, (1, 2), (1, 2)), true


@case("compare-masks", EVEN)
def compare_masks(order: Order) -> Call:
    """scikit-image's skeletons, and SciPy's k-d trees between the surfaces."""
    found, true = _two_masks(order, (37, 283, 311))
    peer = Peer("scikit-image and SciPy", partial(_mask_scores, found, true))
    return Call(true.shape, [calibrated(found)], {"reference": calibrated(true)}, [peer])


@case("compare-masks", WRAPPER, "overlap only")
def compare_overlap(order: Order) -> Call:
    """Counting in NumPy, and SimpleITK's overlap measures."""
    found, true = _two_masks(order, (37, 283, 311))
    peers = [
        Peer("NumPy", partial(overlap_dice, found, true)),
        Peer(
            "SimpleITK",
            sitk.LabelOverlapMeasuresImageFilter().Execute,
            lambda: tuple(itk_image(mask, dtype=np.uint8) for mask in (found, true)),
        ),
    ]
    return Call(true.shape, [calibrated(found)], {"reference": calibrated(true), "overlap_only": True}, peers)


@case("rank-methods", EVEN)
def rank_methods(order: Order) -> Call:
    """Two methods on two cases. The peer of `compare-masks`, with tifffile."""
    true, names = vessel_mask(order, (23, 149, 163)), ("case1.tif", "case2.tif")
    truth, *methods = folders = [order.folder / name for name in ("truth", "near", "far")]
    for shift, folder in enumerate(folders):
        folder.mkdir()
        for name, mask in zip(names, (true, true[::-1]), strict=True):
            vivoseg.write(calibrated(np.roll(mask, shift, axis=1)), folder / name)

    def plainly() -> object:
        pairs = [(method / name, truth / name) for method in methods for name in names]
        return [_mask_scores(*(tifffile.imread(path) > 0 for path in pair)) for pair in pairs]

    peers = [Peer("scikit-image and SciPy", plainly)]
    return Call((len(names), *true.shape), [], {"methods": methods, "reference": truth}, peers)


@case("compare-images", WRAPPER)
def compare_images(order: Order) -> Call:
    """scikit-image's SSIM in float32 and its mutual information, side by side, and differences in NumPy."""
    first = light_sheet(order, (23, 181, 199))
    second = np.roll(first, 1, axis=2)

    def differences(one: np.ndarray, other: np.ndarray) -> object:
        gap = np.abs(one - other)
        return gap.sum(), gap.max(), np.square(gap).sum(), metrics.normalized_mutual_information(one, other)

    def in_scikit_image() -> object:
        pair = first.astype(np.float32), second.astype(np.float32)
        ssim = partial(metrics.structural_similarity, data_range=float(np.ptp(first)))
        return on_all_cores(lambda score: score(*pair), (ssim, differences))

    peers = [Peer("scikit-image", in_scikit_image)]
    return Call(first.shape, [calibrated(first)], {"reference": calibrated(second)}, peers)


def _contrast(stack: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    background = stack[~ndimage.maximum_filter(mask, (3, 7, 7))]
    return stack[mask].mean() - background.mean(), background.std()


def _with_vessels(order: Order) -> tuple[np.ndarray, np.ndarray]:
    mask = vessel_mask(order, (37, 283, 311))
    noise = np.random.default_rng(order.seed).standard_normal(mask.shape, np.float32)
    return (400 + 60 * noise).astype(np.uint16) + np.uint16(500) * mask, mask


@case("contrast-to-noise", EVEN)
def contrast_to_noise(order: Order) -> Call:
    """Baseline: means and a standard deviation in NumPy, with a margin around the vessels from SciPy."""
    stack, mask = _with_vessels(order)
    peers = [Peer("baseline in NumPy", partial(_contrast, stack, mask))]
    return Call(stack.shape, [calibrated(stack)], {"mask": calibrated(mask)}, peers)


@case("add-noise", EVEN)
def add_noise(order: Order) -> Call:
    """Baseline: that of `contrast-to-noise`, and NumPy's normal numbers."""
    stack, mask = _with_vessels(order)

    def plainly() -> object:
        contrast, noise = _contrast(stack, mask)
        added = np.float32(np.sqrt(max((contrast / 2) ** 2 - noise**2, 0)))
        return on_all_cores(
            lambda z: stack[z] + added * np.random.default_rng(z).standard_normal(stack[z].shape, np.float32),
            range(len(stack)),
        )

    peers = [Peer("baseline in NumPy", plainly)]
    return Call(stack.shape, [calibrated(stack)], {"mask": calibrated(mask), "cnr": 2}, peers)


@case("make-phantom", EVEN)
def make_phantom(order: Order) -> Call:
    """Baseline: SciPy widens our finished centrelines, and blurs them; NumPy adds noise."""
    shape = order.shape((23, 139, 151), (8, 48, 48))
    radii = vessel_tree(order, shape)[2]

    def plainly() -> object:
        distance, nearest = ndimage.distance_transform_edt(radii == 0, return_indices=True)
        mask = distance <= radii[tuple(nearest)]
        light = 100 + 500 * ndimage.gaussian_filter(mask, 1, output=np.float32)
        return np.random.default_rng(0).poisson(light).astype(np.uint16), mask

    options = {"shape": shape, "spacing": 1, "diameters": (4, 12), "cnr": 6, "seed": 100 * order.seed}
    return Call(shape, [], options, [Peer("baseline in SciPy", plainly)])


@case("validate", EVEN)
def validate(order: Order) -> Call:
    """Baseline: our trials, given their phantom, with our network in PyTorch and SimpleITK for the rest."""
    pixels, true, _ = vessel_tree(order, order.shape((251, 277), 96))
    phantom = vessel_tree(order, (256, 256), 1)[:2]
    methods = len(vivoseg.segment_vessels.options["method"].choices)

    def plainly(network: Any, _: Any) -> object:
        scores, random = [], np.random.default_rng(0)
        for (image, mask), trials in (((pixels, true), 6), (phantom, 8)):
            for trial in range(trials):
                noisy = image + trial * 0.3 * image.std() * random.standard_normal(image.shape, np.float32)
                plain = [papers_method(itk_image(noisy, dtype=np.float32), 3) for _ in range(methods - 1)]
                for found in (
                    *(sitk.GetArrayFromImage(each) > 0 for each in plain),
                    at_two_scales(network, noisy),
                ):
                    scores.append(overlap_dice(found, mask) if trial else _mask_scores(found, mask))
        return scores

    peers = [Peer("baseline in SimpleITK and PyTorch", plainly, partial(in_pytorch, Path("vessels")))]
    return Call(pixels.shape, [vivoseg.Image(pixels)], {"reference": vivoseg.Image(true)}, peers)


@case("agreement", WRAPPER)
def agreement(order: Order) -> Call:
    """Three rows for each animal. Baseline: the same statistics and jackknife in SciPy and pandas."""
    animals, random = order.count(67, 4), np.random.default_rng(order.seed)
    true = random.normal(50, 8, animals).repeat(3)
    table = pd.DataFrame({name: random.normal(true, 2) for name in ("manual", "auto")})
    table.insert(0, "fish", [f"fish{row // 3}" for row in range(len(table))])

    def correlations(values: np.ndarray) -> tuple[float, ...]:
        rows, columns = 2 * values.mean(axis=1).var(ddof=1), len(values) * values.mean(axis=0).var(ddof=1)
        error = np.diff(values).var(ddof=1) / 2
        absolute = (rows - error) / (rows + error + 2 * (columns - error) / len(values))
        return np.corrcoef(values.T)[0, 1], absolute, (rows - error) / (rows + error)

    def plainly() -> object:
        values, codes = table[["manual", "auto"]].to_numpy(), pd.factorize(table["fish"])[0]
        by_animal = (table["auto"] - table["manual"]).groupby(codes).agg(["mean", "var"])
        bias = stats.ttest_1samp(by_animal["mean"], 0).confidence_interval()
        without = np.arctanh([correlations(values[codes != animal]) for animal in range(animals)])
        return bias, correlations(values), without.var(axis=0), table[["manual", "auto"]].agg(["mean", "std"])

    options = {"animal": "fish", "methods": ("manual", "auto")}
    return Call((len(table),), [table], options, [Peer("baseline in SciPy", plainly)], "rows")


@case("compare-groups", WRAPPER)
def compare_groups(order: Order) -> Call:
    """Four measures of 27 animals in 3 groups. pandas' means, and SciPy's Welch tests."""
    count, measures = order.count(4130, 54), ["length", "diameter", "volume", "tortuosity"]
    table = pd.DataFrame(np.random.default_rng(order.seed).normal(9, 2, (count, 4)), columns=measures)
    table["fish"] = [f"fish{row % 27}" for row in range(count)]
    table["genotype"] = np.array(["wild type", "mutant", "rescued"])[np.arange(count) % 3]

    def in_scipy() -> object:
        by_group = table.groupby(["genotype", "fish"])[measures].mean().groupby("genotype")
        groups = [own.to_numpy() for _, own in by_group]
        pairs = [stats.ttest_ind(*pair, equal_var=False) for pair in combinations(groups, 2)]
        described = by_group.agg(["count", "mean", "std", "sem", "median"])
        overall = [stats.f_oneway(*(each[:, at] for each in groups), equal_var=False) for at in range(4)]
        return overall, pd.DataFrame((test.pvalue, *test.confidence_interval()) for test in pairs), described

    options = {"value": measures, "group": "genotype", "animal": "fish"}
    return Call((count,), [table], options, [Peer("SciPy and pandas", in_scipy)], "rows")

"""The vessel workflow."""

from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, signal
from skimage import filters, measure

import vivoseg
from cases import EVEN, WORKFLOW, Call, Order, case
from cases.specimens import calibrated, light_sheet, vessel_mask, vessel_tree
from measure_vessels import peers as skeleton_summary
from peers import Peer, fiji_response, in_fiji, itk_image, itk_pieces, objectness, on_all_cores, overlap_dice
from timing import LIGHT_SHEET_SPACING
from vivoseg.jvm.gateway import java_class


def papers_method(image: sitk.Image, sigma: float) -> sitk.Image:
    return sitk.OtsuThreshold(objectness(image, sigma), 0, 1, 256)


def _segmenting(order: Order, **options: object) -> Call:
    stack = light_sheet(order)

    def in_imagej(image: object) -> None:
        response, ij = fiji_response(image, 5.34), java_class("ij.IJ")
        ij.run(response, "8-bit", "")
        ij.run(response, "Convert to Mask", "method=Otsu background=Dark black")

    peers = [
        Peer("SimpleITK", papers_method, lambda: (itk_image(stack, LIGHT_SHEET_SPACING, np.float32), 5.34)),
        in_fiji("Fiji", in_imagej, stack, LIGHT_SHEET_SPACING),
    ]
    return Call(stack.shape, [calibrated(stack)], options, peers)


@case("segment-vessels", WORKFLOW)
def segment_vessels(order: Order) -> Call:
    """Our default method, beside the paper's: a tube filter at one scale, and Otsu's threshold."""
    return _segmenting(order)


@case("segment-vessels", WORKFLOW, "sato")
def segment_as_the_paper(order: Order) -> Call:
    """The paper's method on both sides."""
    call = _segmenting(order, method="sato", sigma=5.34)
    call.peers = call.peers[:1]  # The row above has Fiji's time.
    return call


@case("measure-vessels", WORKFLOW)
def measure_vessels(order: Order) -> Call:
    """scikit-image's skeleton, SciPy's distance transform and skan's summary."""
    mask = vessel_mask(order, (37, 283, 311))
    peer = Peer("skan", partial(skeleton_summary, mask, LIGHT_SHEET_SPACING))
    return Call(mask.shape, [calibrated(mask)], {}, [peer])


def _tube(length: int, seed: int) -> np.ndarray:
    made = vivoseg.make_phantom(kind="tubes", shape=(48, length), spacing=1, diameters=12, seed=seed)
    return np.asarray(made.image)


@case("vessel-diameter", EVEN)
def vessel_diameter(order: Order) -> Call:
    """Baseline: scikit-image's `profile_line`, and SciPy's width of the highest peak, for each line."""
    import pandas as pd

    columns = range(8, 8 + 3 * order.count(61, 2), 3)
    plane = order.cached(_tube, columns.stop + 24)
    lines = [vivoseg.Roi("line", ([(x, 5), (x, 43)],), name=f"line{x}") for x in columns]

    def plainly() -> object:
        profiles = [measure.profile_line(plane, (5, x), (43, x)) for x in columns]
        widths = [signal.peak_widths(each, [each.argmax()])[0][0] for each in profiles]
        return pd.DataFrame({"diameter": widths}), pd.DataFrame(profiles).melt()

    peers = [Peer("baseline in scikit-image", plainly)]
    return Call((len(lines),), [vivoseg.Image(plane)], {"lines": lines}, peers, "lines")


@case("tune", EVEN)
def tune(order: Order) -> Call:
    """Baseline: one sweep over our values, with plain filters for our three methods, each run once."""
    pixels, true, _ = vessel_tree(order, order.shape((13, 79, 83), (8, 48, 48)))
    sigmas = [sigma for sigma in np.sqrt(2) ** np.arange(11) if sigma <= max(pixels.shape) / 6]
    methods = (filters.threshold_otsu, filters.threshold_li, filters.threshold_triangle)
    dice, as_array = partial(overlap_dice, true), sitk.GetArrayFromImage

    def best_of(candidates: list[np.ndarray]) -> np.ndarray:
        return max(candidates, key=lambda each: dice(each > methods[0](each)))

    def cleaned(masks: list[np.ndarray]) -> list[float]:
        mask = itk_image(max(masks, key=dice), dtype=np.uint8)
        labels = as_array(itk_pieces(mask))
        sizes = np.bincount(labels.ravel())
        sizes[0] = -1
        masks = [(sizes >= least)[labels] for least in (0, 10, 30, 100, 300, 1000)]
        return [*map(dice, masks), dice(as_array(sitk.BinaryFillhole(mask)) > 0)]

    def plainly(image: sitk.Image) -> object:
        tubes = [as_array(objectness(image, sigma)) for sigma in sigmas]
        tubes += [np.max(tubes[at:][:count:2], axis=0) for count in (3, 5) for at in range(len(tubes) - 2)]
        median = best_of([as_array(sitk.Median(image, (radius, radius, 0))) for radius in (1, 2, 3, 4, 6)])
        flat = on_all_cores(lambda side: ndimage.white_tophat(median, (1, side, side)), (17, 41, 101, 401))
        blurs = [sitk.SmoothingRecursiveGaussian(image, sigma) for sigma in (0.6, 0.9, 1.3, 1.8, 2.5, 3.5)]
        smooth = best_of([*map(as_array, blurs)])
        masks = [[best > method(best) for method in methods] for best in map(best_of, (tubes, flat))]
        masks.append([smooth > level for level in np.linspace(smooth.min(), smooth.max(), 11)[1:-1]])
        return [*map(cleaned, masks)]

    peer = Peer("baseline in SimpleITK", plainly, lambda: (itk_image(pixels, dtype=np.float32),))
    return Call(pixels.shape, [vivoseg.Image(pixels)], {"reference": vivoseg.Image(true)}, [peer])

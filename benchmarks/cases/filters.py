"""Filters, masks and tools."""

import numpy as np
import SimpleITK as sitk
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu
from skimage.morphology import skeletonize

import vivoseg
from cases import EVEN, WRAPPER, Call, Order, case
from cases.specimens import calibrated, light_sheet, vessel_mask
from peers import Peer, fiji_tubeness, imagej, itk_image, itk_pieces, simpleitk_objectness
from timing import LIGHT_SHEET_SPACING
from vivoseg.core.resources import limits


def _tubeness(order: Order, sigma: float, spacing: tuple[float, ...]) -> Call:
    stack = light_sheet(order)
    peers = [simpleitk_objectness(stack, sigma, spacing), fiji_tubeness(stack, sigma, spacing)]
    return Call(stack.shape, [vivoseg.Image(stack, spacing=spacing, unit="um")], {"sigma": sigma}, peers)


@case("tubeness", EVEN)
def tubeness(order: Order) -> Call:
    """σ = 5.34 µm on light-sheet voxels. Fiji's Tubeness; SimpleITK's Gaussian and objectness."""
    return _tubeness(order, 5.34, LIGHT_SHEET_SPACING)


@case("tubeness", EVEN, "σ = 2 px")
def fine_tubeness(order: Order) -> Call:
    """The same peers."""
    return _tubeness(order, 2.0, (1.0, 1.0, 1.0))


@case("threshold", EVEN)
def threshold(order: Order) -> Call:
    """Otsu's threshold over the stack, and the mask."""
    stack = light_sheet(order)
    peers = [
        Peer("scikit-image", lambda: stack > threshold_otsu(stack)),
        Peer("SimpleITK", sitk.OtsuThreshold, lambda: (itk_image(stack), 0, 1, 256)),
    ]
    return Call(stack.shape, [calibrated(stack)], {}, peers)


@case("remove-background", EVEN)
def remove_background(order: Order) -> Call:
    """ImageJ's Median (6) and Subtract Background (200)."""
    stack = light_sheet(order, (29, 331, 347))
    peer = imagej(stack, ("Median...", "radius=6 stack"), ("Subtract Background...", "rolling=200 stack"))
    return Call(stack.shape, [vivoseg.Image(stack)], {"median_radius": 6, "ball_radius": 200}, [peer])


@case("clean-mask", EVEN)
def clean_mask(order: Order) -> Call:
    """Closing by a ball of radius 2, filling holes, and dropping objects under 50 voxels."""
    mask, steps = light_sheet(order) > 700, {"close": 2, "fill_holes": True, "min_size": 50}

    def in_itk(image: sitk.Image) -> sitk.Image:
        return itk_pieces(sitk.BinaryFillhole(sitk.BinaryMorphologicalClosing(image, [2] * 3)), 50) > 0

    peers = [
        Peer("SimpleITK", in_itk, lambda: (itk_image(mask, dtype=np.uint8),)),
        Peer("MorphoLibJ", lambda: vivoseg.clean_mask(mask, engine="fiji", **steps), needs_fiji=True),
    ]
    return Call(mask.shape, [vivoseg.Image(mask)], steps, peers)


@case("refine-mask", EVEN)
def refine_mask(order: Order) -> Call:
    """Baseline: a closing joins pieces, skan finds twigs, and voxels go with their nearest skeleton point."""
    import skan

    mask = vessel_mask(order, (31, 187, 203)).copy()
    mask[:, :, 17::41] = False
    gap, twig, trees = 1.0, 3.0, 5

    def plainly() -> np.ndarray:
        closed = ndimage.minimum_filter(ndimage.maximum_filter(mask, (1, 3, 3)), (1, 3, 3))
        skeleton = skan.Skeleton(skeletonize(closed), spacing=LIGHT_SHEET_SPACING)
        branches = skan.summarize(skeleton, separator="_").query(
            f"branch_type < 2 & branch_distance < {twig}"
        )
        false = np.zeros(len(skeleton.coordinates), bool)
        false[skeleton.paths[branches.index].indices] = True
        voxels = np.argwhere(closed)
        tree = KDTree(skeleton.coordinates * LIGHT_SHEET_SPACING)
        closed[
            tuple(voxels[false[tree.query(voxels * LIGHT_SHEET_SPACING, workers=limits().threads)[1]]].T)
        ] = False
        return sitk.BinaryThreshold(itk_pieces(itk_image(closed, dtype=np.uint8)), 1, trees)

    options = {"connect": gap, "prune_length": twig, "keep_largest": trees}
    return Call(mask.shape, [calibrated(mask)], options, [Peer("baseline in skan", plainly)])


@case("info", WRAPPER)
def info(order: Order) -> Call:
    """Both sides open the file, also in Python, and leave its pixels there."""
    stack = calibrated(light_sheet(order, (29, 331, 347)))
    vivoseg.write(stack, path := order.folder / "stack.tif")

    def described() -> object:
        with tifffile.TiffFile(path) as file:
            return file.series[0].shape, file.imagej_metadata, file.pages.first.resolution

    peers = [Peer("tifffile", described)]
    return Call(
        stack.shape, [stack], {}, peers, in_python=lambda: vivoseg.info(vivoseg.read(path, lazy=True))
    )

"""Simulated inputs that several cases share."""

import tempfile
from pathlib import Path

import numpy as np

import vivoseg
from cases import Order
from measure_vessels import network_mask
from timing import LIGHT_SHEET_SPACING, vessel_stack
from vivoseg.core.results import Document


def calibrated(pixels: np.ndarray) -> vivoseg.Image:
    return vivoseg.Image(pixels, spacing=LIGHT_SHEET_SPACING[-pixels.ndim :], unit="um")


def light_sheet(order: Order, usual: tuple[int, int, int] = (43, 371, 389)) -> np.ndarray:
    """Fiji's Tubeness needs 25 slices at the light-sheet scale."""
    return order.cached(vessel_stack, order.shape(usual, (25, 8, 8)))


def vessel_mask(order: Order, usual: tuple[int, int, int]) -> np.ndarray:
    return order.cached(network_mask, order.shape(usual, (13, 81, 83)), 12, 0.05)


def _vessel_tree(shape: tuple[int, ...], number: int, seed: int) -> tuple[np.ndarray, ...]:
    made = vivoseg.make_phantom(shape=shape, spacing=1, diameters=(4, 12), cnr=6, seed=100 * seed + number)
    return tuple(np.asarray(each) for each in (made.image, made.mask, made.radii))


def vessel_tree(order: Order, shape: tuple[int, ...], number: int = 0) -> tuple[np.ndarray, ...]:
    """An image of vessels 4 to 12 pixels wide, its true mask, and the radii along its centrelines."""
    return order.cached(_vessel_tree, shape, number)


def bytes_of(document: Document) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        document.save(path := Path(folder, f"file{document.suffix}"))
        return path.read_bytes()

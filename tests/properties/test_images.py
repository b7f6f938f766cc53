"""What must hold for every operation on images, tried on its example."""

import math
import re

import numpy as np
import pytest

import vivoseg
from properties.calls import operations_taking
from vivoseg.core.lazy import Computed
from vivoseg.core.units import convert_length

# It reports the very axes, types and units that these tests change.
OPERATIONS = [name for name in operations_taking("image", "mask") if name != "info"]
every_operation = pytest.mark.parametrize("name", OPERATIONS)

# A map of lengths, and lists of settings that were tried, which are in pixels or rounded to three digits.
BARE_LENGTHS = ("diameter_map", "trials.")
# Training sums in an order that depends on the threads.
TOLERANCE = {"train": 0.02, "compare-models": 0.02}
# As in ImageJ, unsigned pixels get whole thresholds, and are rounded and clipped after filtering.
ROUNDED_IF_UNSIGNED = {
    "threshold": ("summary.threshold",),
    "remove-background": ("filtered",),
    "tune": ("trials.",),
    "compare-models": ("dice_sd",),
    "validate": ("brightness_change_percent", "measured_percent"),
}


def assert_same(name, found, expected, ignoring=()):
    assert found.differences(expected, ignoring, TOLERANCE.get(name, 1e-4)) == []


def assert_sound(call, outcome):
    """Refused, or else without infinite figures and with its masks on the input's grid."""
    for name, value in outcome.values.items():
        assert value.dtype.kind != "f" or "cnr" in name or not np.isinf(value).any(), name
    for name, image in outcome.images.items():
        if image.dtype == bool:
            assert image.shape[-2:] == call.input.shape[-2:], name
            assert (image.spacing[-2:], image.unit) == (call.input.spacing[-2:], call.input.unit), name


def shuffled_axes(image):
    """The same image, with the axes C and Z even if it has no use for them, stored in another order."""
    added = "".join(axis for axis in "CZ" if axis not in image.axes)
    steps = {"Z": 3.0} | dict(zip("XYZ", image.spacing[::-1], strict=False))
    order = np.roll(np.random.default_rng(0).permutation(image.ndim + len(added)), 1)
    axes = "".join((added + image.axes)[at] for at in order)
    pixels = np.ascontiguousarray(np.asarray(image)[(None,) * len(added)].transpose(order))
    return image.replace(data=pixels, axes=axes, spacing=[steps[axis] for axis in axes if axis in steps])


def read_only_view(pixels):
    view = np.repeat(pixels[..., ::-1], 2, axis=-1)[..., ::-2]
    view.flags.writeable = False
    return view


def streamed(image):
    planes = read_only_view(np.asarray(image.volume))
    return image.replace(data=Computed(image.shape, image.dtype, lambda start, stop: planes[start:stop]))


def deepened(pixels):
    """A stack that is deeper than the filters' halos, with objects that span many slabs."""
    return np.concatenate(
        [pixels, pixels[..., ::-1, :, :], np.zeros_like(pixels), pixels[..., ::-1]], axis=-3
    )


def cropped(call, **sizes):
    def crop(image):
        kept = [min(sizes.get(axis, size), size) for axis, size in zip(image.axes, image.shape, strict=True)]
        box = [slice((whole - n) // 2, (whole + n) // 2) for whole, n in zip(image.shape, kept, strict=True)]
        return image.replace(data=np.asarray(image)[tuple(box)])

    return call.with_data(crop)


def filled(call, value):
    return call.with_pixels(lambda pixels: np.full(pixels.shape, value), call.operation.input.name)


def in_slabs(call, planes):
    voxels = planes * math.prod(call.input.shape[-2:])
    with vivoseg.limited(block_voxels=voxels, threads=3, in_memory_bytes=0):
        return call.with_data(streamed).run()


@every_operation
def test_the_order_of_the_axes_does_not_matter(name, example_of):
    call, expected = example_of(name)
    assert_same(name, call.with_data(shuffled_axes).run(), expected)


@every_operation
def test_the_layout_in_memory_does_not_matter(name, example_of):
    call, expected = example_of(name)
    assert_same(name, call.with_pixels(read_only_view).run(), expected)
    swapped = call.with_pixels(lambda pixels: pixels.astype(pixels.dtype.newbyteorder()))
    assert_same(name, swapped.run(), expected)


@every_operation
def test_the_pixel_type_does_not_matter(name, example_of):
    call, expected = example_of(name)
    as_float = call.with_pixels(lambda pixels: pixels.astype(np.float32)).run()
    assert_same(name, as_float, expected, ROUNDED_IF_UNSIGNED.get(name, ()))
    assert_same(name, call.with_pixels(lambda pixels: pixels.astype(np.float64)).run(), as_float)
    signed = call.with_pixels(lambda pixels: pixels.astype(np.int16)).run()
    assert_same(name, signed, as_float, ROUNDED_IF_UNSIGNED["validate"] if name == "validate" else ())
    if call.input.dtype == np.uint8:
        assert_same(name, call.with_pixels(lambda pixels: pixels.astype(np.uint16)).run(), expected)


@every_operation
def test_a_mask_may_be_boolean_or_of_0_and_1(name, example_of):
    call, expected = example_of(name)
    masks = [key for key, image in call.data_arguments().items() if len(np.unique(image)) == 2]
    for dtype in (bool, np.uint8) if masks else ():
        changed = call
        for key in masks:
            changed = changed.with_pixels(lambda pixels, dtype=dtype: (pixels > 0).astype(dtype), key)
        assert_same(name, changed.run(), expected)


@every_operation
def test_the_unit_does_not_matter(name, example_of):
    call, expected = example_of(name)
    if not call.input.calibrated:
        call = call.with_lengths(1, "um")
        expected = call.run()
    other = "um" if call.input.unit == "mm" else "mm"
    found = call.with_lengths(convert_length(1, call.input.unit, other), other).run()
    assert_same(name, found.in_one_unit(), expected.in_one_unit(), BARE_LENGTHS)


@every_operation
def test_uncalibrated_figures_are_in_pixels_and_scale_with_them(name, example_of):
    call = example_of(name)[0]
    call = call.with_lengths(1 / call.input.spacing[-1], None)
    plain = call.run()
    if plain.error:
        assert "voxel_size" in plain.error
    assert not plain.only(r"_(um|mm|ml|ul)\d?$").values
    # A model resamples to the spacing that it was trained on.
    if "model" not in call.arguments:
        assert_same(
            name, call.with_lengths(4, None).run().in_one_unit(1 / 4), plain.in_one_unit(), BARE_LENGTHS
        )


@every_operation
def test_sizes_follow_each_axis_own_spacing(name, example_of):
    call = example_of(name)[0].with_data(
        lambda image: image.replace(spacing=(*image.spacing[:-1], 1.5 * image.spacing[-1]))
    )
    found = call.run()
    assert_sound(call, found)
    if found.error:
        assert "not square" in found.error
    # ROIs, a patient's sides and what a network has learned do not turn with the image.
    elif not ({"lines", "model"} & call.arguments.keys() or call.operation.group == "Lung"):
        turned = call.with_data(lambda image: image.replace(axes=image.axes[:-2] + "XY")).run()
        sizes = r"^summary\.(?!left|right).*_(um|mm|px|ul)\d?$"
        assert turned.only(sizes).differences(found.only(sizes), tolerance=0.05) == []


@every_operation
def test_nan_and_infinity_are_refused(name, example_of):
    call = example_of(name)[0]

    def spoiled(pixels, value):
        pixels = pixels.astype(np.float32)
        pixels[..., pixels.shape[-2] // 2, :] = value
        return pixels

    for key in call.data_arguments():
        for value in (np.nan, -np.inf):
            error = call.with_pixels(lambda pixels, value=value: spoiled(pixels, value), key).run().error
            assert re.search("NaN or infinite|whole numbers", error), (key, value, error)


@every_operation
def test_tiny_images_and_axes_of_one_pixel(name, example_of, tmp_path):
    call = example_of(name)[0]
    for sizes in ({"Y": 1}, {"X": 1}, {"Z": 2, "T": 2, "Y": 2, "X": 3}, dict.fromkeys("TZYX", 1)):
        tiny = cropped(call, **sizes)
        assert_sound(tiny, tiny.run(render_into=tmp_path if sizes == {"Y": 1} else None))
    if "Z" in call.input.axes:
        one_slice = cropped(call, Z=1)
        assert_same(name, one_slice.run(), one_slice.with_data(lambda image: image.take("Z", 0)).run())


@every_operation
def test_nothing_is_found_in_an_even_image(name, example_of, tmp_path):
    call = example_of(name)[0]
    takes_a_mask = len(np.unique(call.input)) == 2
    for value in (np.uint8(0), np.uint8(100), np.float32(0.3)):
        outcome = filled(call, value).run(render_into=None if value else tmp_path)
        assert_sound(call, outcome)
        # The example's network has hardly been trained, and may mark anything.
        if not (value and takes_a_mask) and not {"model", "masks"} & call.arguments.keys():
            found = outcome.only(
                r"^(mask|labels|refined|skeleton|tubeness|filtered|summary\.(cells|larvae))$"
            )
            # A constant label image is one cell.
            if name != "niche-distances" or not value:
                assert [key for key, pixels in found.values.items() if np.abs(pixels).max() > 1e-3] == []


@every_operation
def test_slabs_and_threads_give_the_result_of_the_whole(name, example_of):
    call, expected = example_of(name)
    assert_same(name, in_slabs(call, 1), expected)
    if "Z" in call.input.axes and call.operation.group != "Lung":
        deep = call.with_pixels(deepened)
        assert_same(name, in_slabs(deep, 7), deep.run())


@every_operation
def test_a_frame_of_a_series_gives_what_it_gives_alone(name, example_of):
    call, expected = example_of(name)
    if "T" in call.operation.axes or call.operation.input.many:
        return
    series = call.with_input(
        lambda image: image.replace(data=np.stack([np.zeros_like(image), image]), axes="T" + image.axes)
    ).with_data(
        lambda image: image if "T" in image.axes else image.replace(data=[image] * 2, axes="T" + image.axes)
    )
    found = series.run()
    assert found.error == filled(call, call.input.dtype.type(0)).run().error
    for key, image in {} if found.error else expected.images.items():
        np.testing.assert_array_equal(found.images[key].take("T", 1), image, err_msg=key)


@every_operation
def test_every_switch_and_choice_holds_up_too(name, example_of):
    call = example_of(name)[0]
    # Studies and training repeat the others many times over.
    if call.operation.function.__module__.startswith("vivoseg.studies"):
        return
    for variant in call.variants():
        assert_same(name, in_slabs(variant, 2), variant.run())
        for odd in (filled(variant, np.float32(0.3)), cropped(variant, Z=2, Y=1, X=5)):
            assert_sound(odd, odd.run())

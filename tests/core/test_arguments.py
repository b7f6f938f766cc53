import numpy as np
import pytest
import tifffile

import vivoseg
from scenes import blobs, tubes
from vivoseg.batch.loading import Calibration
from vivoseg.core.errors import InputError


def test_a_slice_spacing_is_never_guessed(tmp_path):
    mask, path = blobs((4, 20, 20)), tmp_path / "fish.ome.tif"
    sizes = {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(path, mask * np.uint8(255), metadata=sizes, photometric="minisblack")
    image = vivoseg.read(path)
    assert vivoseg.info(image).summary["shape"] == [4, 20, 20]
    assert vivoseg.clean_mask(image.take("Z", 0)).findings.summary["mask_area_um2"] == mask[0].sum() / 4
    for unknown in (image, Calibration(pixel_size=[0.5]).applied(image)):
        with pytest.raises(InputError, match=r"no slice spacing\. Give voxel_size as Z,0\.5,0\.5"):
            vivoseg.clean_mask(unknown)
    for known in (image.replace(spacing=(1, 0.5, 0.5)), Calibration(z_step=1).applied(image)):
        assert vivoseg.clean_mask(known).findings.summary["mask_volume_um3"] == mask.sum() / 4


def test_the_largest_float_stands_for_no_data():
    pixels = tubes((20, 20), np.float32)
    pixels[0, :3] = np.finfo(np.float32).min
    with pytest.raises(InputError, match="3 NaN or infinite"):
        vivoseg.threshold(pixels)

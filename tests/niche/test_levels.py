import numpy as np

import vivoseg
from scenes import dice
from vivoseg.validation.marrow import simulate_marrow


def test_very_small_floats_keep_their_cells():
    dye = simulate_marrow((12, 64, 64)).image.take("C", 0)
    faint = dye.like(np.asarray(dye) * np.float32(1e-9))
    assert dice(vivoseg.lh_seg(faint).labels, vivoseg.lh_seg(dye).labels) > 0.95

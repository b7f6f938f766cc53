from vivoseg.validation.marrow import simulate_marrow


def _dye():
    return simulate_marrow((12, 64, 64)).image.take("C", 0)


def lh_seg(folder):
    return [_dye()], {"segments": True, "mdn": True}


def preview_lh_seg(folder):
    return [_dye()], {"scales": [8], "thresholds": [20], "distances": [30], "field": 32}

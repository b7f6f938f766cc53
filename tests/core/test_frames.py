import math

import numpy as np
import pytest

import vivoseg
from vivoseg.core.findings import Findings
from vivoseg.core.frames import FrameJoiner, joined_findings


@pytest.mark.parametrize("in_memory_bytes", [0, 2**20])
def test_frames_may_differ_in_type_and_depth_or_have_no_result(in_memory_bytes):
    results = [None, np.full((1, 2, 3), 7, np.uint8), np.full((2, 2, 3), 9, np.uint8), None]
    results.append(np.full((1, 2, 3), 300, np.uint16))
    joiner = FrameJoiner(vivoseg.Image(np.zeros((5, 4, 4)), "TYX"))
    with vivoseg.limited(in_memory_bytes=in_memory_bytes):
        for frame, pixels in enumerate(results):
            joiner.add(frame, None if pixels is None else vivoseg.Image(pixels))
        joined = joiner.joined()
    assert (joined.axes, joined.shape) == ("TZYX", (5, 2, 2, 3))
    assert np.asarray(joined)[..., 1, 2].tolist() == [[0, 0], [7, 0], [9, 9], [0, 0], [300, 0]]


def test_an_empty_frame_does_not_blank_the_summary():
    summaries = [{"cells": 0, "size": None, "width": math.nan}, {"cells": 2, "size": 5.0, "width": 3.0}]
    joined = joined_findings([Findings(summary=summary) for summary in summaries])
    assert joined.summary == {"frames": 2, "cells": 1, "size": 5, "width": 3}

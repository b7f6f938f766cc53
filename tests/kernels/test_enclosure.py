import itertools

import numpy as np
import pytest

from vivoseg.kernels.bit_rows import packed, unpacked
from vivoseg.kernels.enclosure import enclosed, open_axes, ray_axes


def step_by_step(walls, reach, misses):
    places, open_axes = np.indices(walls.shape).reshape(3, -1).T, 0
    for step in itertools.product((0, 1) if reach[0] else (0,), (-1, 0, 1), (-1, 0, 1)):
        if step <= (0, 0, 0):
            continue
        hit, left = np.zeros((2, 2, walls.size), bool)
        for way, sign in enumerate((1, -1)):
            for distance in range(1 + min(far for far, moves in zip(reach, step, strict=True) if moves)):
                at = places + sign * distance * np.array(step)
                inside = ((at >= 0) & (at < walls.shape)).all(axis=1)
                hit[way, inside] |= walls[tuple(at[inside].T)]
                left[way] |= ~inside
        open_axes += ~(hit.any(axis=0) & (hit | left).all(axis=0))
    return (open_axes <= misses).reshape(walls.shape) & ~walls


@pytest.mark.parametrize("seed", range(24))
def test_equals_rays_followed_step_by_step(seed):
    random = np.random.default_rng(seed)
    depth, width = (1, 2, 9)[seed % 3], (1, 5, 63, 64, 65, 128, 130, 20)[seed % 8]
    walls = random.random((depth, random.integers(1, 20), width)) < random.choice([0.03, 0.1, 0.3])
    reach = (int(random.integers(1, 12)) * (depth > 1), *random.integers(1, 70, 2).tolist())
    misses, first = 3 if depth > 1 else 1, int(random.integers(depth))
    planes = slice(first, int(random.integers(first, depth)) + 1)
    words, parts = packed(walls), 1 + seed % 4
    tallies = [
        open_axes(words, width, reach, misses, planes, ray_axes(reach)[n::parts]) for n in range(parts)
    ]
    found = unpacked(enclosed(tallies, words[planes]), width)
    np.testing.assert_array_equal(found, step_by_step(walls, reach, misses)[planes])

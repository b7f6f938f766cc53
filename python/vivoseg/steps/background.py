"""The general filtering of Kugler et al.: a median, and then a rolling ball."""

from functools import partial
from typing import Annotated

from vivoseg.core.blocks import stored
from vivoseg.core.citations import KUGLER
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume
from vivoseg.core.memo import KEEPS_NOTHING, Memo
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Option
from vivoseg.engines import EngineName, engine_named
from vivoseg.steps.intensities import grey_volume

MedianRadius = Annotated[float, Option(minimum=0, maximum=100, length="pixels")]
BallRadius = Annotated[float, Option("Rolling ball radius", minimum=0, maximum=5000, length="pixels")]
MEDIAN_RADIUS, BALL_RADIUS = 6.0, 200.0


@operation("Filters", result="filtered", citations=(KUGLER,))
def remove_background(
    image: Image,
    *,
    median_radius: MedianRadius = MEDIAN_RADIUS,
    ball_radius: BallRadius = BALL_RADIUS,
    engine: EngineName = "native",
) -> Image:
    """Remove noise and uneven background from each plane: a median, then a rolling ball.

    Parameters
    ----------
    median_radius
        In pixels. 0 skips the median.
    ball_radius
        In pixels; larger than the widest object. 0 skips the rolling ball.
    engine
        `fiji` runs ImageJ's own filters, to confirm a result.
    """
    filtered = without_background(grey_volume(image), median_radius, ball_radius, engine)
    return image.like(filtered)


def without_background(
    volume: Volume, median_radius: float, ball_radius: float, engine: EngineName, memo: Memo = KEEPS_NOTHING
) -> Volume:
    if median_radius:
        volume = memo(("median", median_radius), partial(engine_named(engine).median, volume, median_radius))
    if ball_radius:
        volume = engine_named(engine).subtract_background(volume, ball_radius)
    return stored(volume, "Removing the background")

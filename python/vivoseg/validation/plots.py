"""What the validation plots have in common."""

from typing import Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def panels(
    count: int, most_columns: int, size: tuple[float, float] = (3.6, 3.0), alike: bool = False
) -> tuple[Any, list[Any]]:
    """A figure and its axes, in rows. Many `alike` panels get fixed margins, which are far quicker."""
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import PlaceHolderLayoutEngine

    fixed = PlaceHolderLayoutEngine(adjust_compatible=True, colorbar_gridspec=True)
    columns = min(count, most_columns)
    rows = -(-count // columns)
    width, height = size[0] * columns, size[1] * rows
    figure = Figure((width, height), layout=fixed if alike else "constrained")
    if alike:
        figure.subplots_adjust(0.8 / width, 0.55 / height, 1 - 0.15 / width, 1 - 0.35 / height, 0.33, 0.45)
    all_axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
        if alike:
            axes.locator_params(nbins=4)
    return figure, all_axes


def plain(text: object) -> str:
    """Users' text, which Matplotlib must not take for a formula."""
    return str(text).replace("$", r"\$")

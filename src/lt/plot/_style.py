"""What all figures share."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "0.15"
MARKERS = "o^sDvP<X>"


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("lt.plot needs matplotlib: run `pip install matplotlib`.") from error
    return pyplot.subplots(layout="constrained")[1]

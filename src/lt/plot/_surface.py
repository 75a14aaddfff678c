"""The figure of a decision function on two features."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._data import as_rows, dense, integer, is_frame, require_length
from .._data.frames import frame_like, header_of
from .._typing import Floats
from ..losses import Exponential, Logistic, SquareMargin
from ..model import Model
from ._style import INK, MARKERS, axes_or_new, draw_legend, legend_label, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def decision_surface(
    model: Any, X: Any, y: Any = None, *, resolution: int = 200, ax: Axes | None = None
) -> Axes:
    """Draw a classifier of two features: its boundary, its margin and its support vectors.

    The margin is where the decision value is ±1. With more than two classes, or without a
    ``decision_function``, the regions of the predicted classes are drawn instead.

    Parameters
    ----------
    model : Model, or fitted classifier or pipeline
    X : array-like of shape (n_rows, 2)
        The rows to show, which set the extent. For a pipeline they must be the training rows,
        in order, for the support vectors to be ringed.
    y : array-like of shape (n_rows,), optional
        Their labels.
    resolution : int, default 200
        Grid points along each axis.
    ax : matplotlib.axes.Axes, optional
    """
    classes = model.classes if isinstance(model, Model) else getattr(model, "classes_", None)
    if classes is None:
        raise ValueError(f"model must be a fitted classifier, got {model!r}.")
    points = dense(as_rows("X", X))
    if points.shape[1] != 2:
        raise ValueError(f"X must have two features to be drawn, but has {points.shape[1]}.")
    if y is not None:
        require_length("y", y := np.ravel(y), len(points))
        if not np.isin(y, classes).all():
            raise ValueError(f"y has labels other than the model's, {classes.tolist()}.")
    resolution = integer("resolution", resolution, least=2)
    pad = 0.08 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1.0)
    across, up = np.linspace(points.min(axis=0) - pad, points.max(axis=0) + pad, resolution).T
    grid = _like(X, np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2))

    ax = axes_or_new(ax)
    if len(classes) == 2 and hasattr(model, "decision_function"):
        _draw_margin(ax, across, up, model.decision_function(grid).reshape(resolution, -1))
    else:
        predicted = model.predict(grid).reshape(resolution, -1)
        for index, label in enumerate(classes):
            ax.contourf(across, up, predicted == label, [0.5, 2], colors=f"C{index}", alpha=0.2)
    if y is None:
        ax.scatter(points[:, 0], points[:, 1], s=14, color="0.4", linewidths=0)
    else:
        for index, label in enumerate(classes):
            style: dict[str, Any] = {"color": f"C{index}", "marker": MARKERS[index % len(MARKERS)]}
            own = points[y == label]
            ax.scatter(own[:, 0], own[:, 1], s=18, linewidths=0, label=legend_label(label), **style)
    if len(support := _support_vectors(model, X, points)):
        ring: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.7}
        ax.scatter(support[:, 0], support[:, 1], s=70, label="support vectors", **ring)
    names = [plain_text(name) for name in (header_of(X) if is_frame(X) else ["x₁", "x₂"])]
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]], xlabel=names[0], ylabel=names[1])
    draw_legend(ax)
    return ax


def _draw_margin(ax: Axes, across: Floats, up: Floats, values: Floats) -> None:
    from matplotlib.colors import to_rgba_array

    far = np.abs(values).max() + 2
    shades = to_rgba_array(["C0", "C0", "C1", "C1"], alpha=[0.25, 0.1, 0.1, 0.25])
    ax.contourf(across, up, values, [-far, -1, 0, 1, far], colors=shades)
    for name, levels, style, width in [("boundary", [0], "-", 1.5), ("margin", [-1, 1], "--", 0.8)]:
        if crossed := [level for level in levels if values.min() < level < values.max()]:
            ax.contour(across, up, values, crossed, colors=INK, linestyles=style, linewidths=width)
            ax.plot([], [], style, color=INK, linewidth=width, label=name)  # contours have no key


def _like(X: Any, rows: Floats) -> Any:
    """The rows as a data frame if X is one, since a model fitted on it expects its names."""
    return frame_like(X, dict(zip(header_of(X), rows.T, strict=True))) if is_frame(X) else rows


def _support_vectors(model: Any, X: Any, points: Floats) -> Floats:
    """In the coordinates of X; none for a model that has none, or whose own cannot be placed."""
    if isinstance(model, Model):
        # In a smooth loss every row is a centre, and rings on all would say nothing.
        smooth = isinstance(model.loss, SquareMargin | Logistic | Exponential)
        return points[:0] if smooth else dense(model.centers)
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "steps"):
        return dense(getattr(model, "support_vectors_", points[:0]))
    last = getattr(model[-1], "best_estimator_", model[-1])
    if not hasattr(last, "support_vectors_") or last.support_.max(initial=0) >= len(points):
        return points[:0]
    seen = np.asarray(dense(model[:-1].transform(X) if len(model) > 1 else X))[last.support_]
    return points[last.support_] if np.allclose(seen, dense(last.support_vectors_)) else points[:0]

"""Figures. Each function draws on the axes that it is given, or on new ones, and returns them.

matplotlib is optional, and is imported only to draw.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np

from ._data import as_rows, dense, integer, number, require_length
from ._typing import Floats
from .losses import (
    ClassifyingLoss,
    Exponential,
    Hinge,
    Logistic,
    Loss,
    RegressingLoss,
    SquareMargin,
)
from .model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .certification import SelectiveClassifier
    from .experiments import LearningCurve

__all__ = ["decision_surface", "learning_curve", "losses", "selective_error"]

_INK = "0.15"
_MARKERS = "o^sDvP<X>"


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("lt.plot needs matplotlib: run `pip install matplotlib`.") from error
    return pyplot.subplots(layout="constrained")[1]


def learning_curve(
    curve: LearningCurve,
    *,
    bound: Callable[[int], SupportsFloat] | None = None,
    label: str = "measured",
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean excess risk against m, with the predicted rate and a bound, on log scales.

    A rate has no constant, so its line starts at the first measured point: only the slope means
    anything. Bars are one standard error. Sizes whose mean is 0 have no place on a log scale.

    Parameters
    ----------
    curve : lt.experiments.LearningCurve
    bound : callable, optional
        Gives an `lt.bounds.Bound`, or a number, from m. Vacuous values are marked with a cross.
    label : str, default "measured"
        The curve's name in the legend.
    ax : matplotlib.axes.Axes, optional
    """
    from .experiments import LearningCurve

    if not isinstance(curve, LearningCurve):
        raise ValueError(f"curve must come from lt.experiments.learning_curve, got {curve!r}.")
    if bound is not None and not callable(bound):
        raise ValueError(f"bound must be a function from m to a Bound, got {type(bound).__name__}.")
    if not (shown := curve.mean > 0).any():
        raise ValueError("curve has an excess risk of 0 at every size, which a log scale lacks.")
    ax = _axes(ax)
    sizes, mean = curve.sizes[shown], curve.mean[shown]
    if math.isfinite(curve.exponent):
        label += f": slope {-curve.exponent:.2f} ± {curve.exponent_error:.1g}".replace("-", "−")
    color = ax.plot(sizes, mean, "o-", markersize=4, label=label)[0].get_color()
    ax.errorbar(sizes, mean, curve.standard_error[shown], fmt="none", color=color)
    if curve.rate is not None:
        decay = mean[0] * (curve.sizes / sizes[0]) ** -curve.rate.exponent
        name = f"predicted: slope −{curve.rate.exponent:.2f}"
        ax.plot(curve.sizes, decay, "--", color=color, linewidth=1, label=name)
    if bound is not None:
        limits = [bound(int(m)) for m in curve.sizes]
        values = np.array([float(limit) for limit in limits])
        ax.plot(curve.sizes, values, ":", color=color, label="bound")
        if any(vacuous := [getattr(limit, "vacuous", False) for limit in limits]):
            ax.plot(curve.sizes[vacuous], values[vacuous], "x", color=color, label="vacuous")
    ax.set(xscale="log", yscale="log", xlabel="rows m", ylabel="excess risk")
    ax.legend(fontsize="small")
    return ax


def losses(
    losses: Loss | Iterable[Loss] | None = None, *, limit: float = 2.0, ax: Axes | None = None
) -> Axes:
    """Draw classifying losses against the margin, or regressing ones against the residual.

    Parameters
    ----------
    losses : Loss or iterable of Loss, optional
        All of one kind; by default the built-in classifying losses.
    limit : float, default 2
        The argument runs from −limit to limit.
    ax : matplotlib.axes.Axes, optional
    """
    if losses is None:
        losses = [Hinge(), Hinge(2), SquareMargin(), Logistic(), Exponential()]
    chosen: list[Any] = list(losses) if isinstance(losses, Iterable) else [losses]
    classifying = all(isinstance(loss, ClassifyingLoss) for loss in chosen)
    if not chosen or not (classifying or all(isinstance(loss, RegressingLoss) for loss in chosen)):
        raise ValueError(
            f"losses must be lt.losses objects, all classifying or all regressing, got {chosen!r}."
        )
    t = number("limit", limit, above=0) * np.linspace(-1, 1, 401)
    ax = _axes(ax)
    # Dashes keep a loss visible where it coincides with an earlier one.
    for index, loss in enumerate(chosen):
        ax.plot(t, loss.value(t), linestyle=("-", "-", "--", "-.")[index % 4], label=repr(loss))
    if classifying:
        ax.plot([-limit, 0, 0, limit], [1, 1, 0, 0], color=_INK, linewidth=1, label="error")
        ax.set_ylim(-0.05 * (1 + limit), 1.35 * (1 + limit))
    ax.set(xlabel="margin y·f(x)" if classifying else "residual y − f(x)", ylabel="loss")
    ax.legend(fontsize="small")
    return ax


def selective_error(
    fitted: SelectiveClassifier, X: Any = None, y: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the error rate against the share of rows answered, as the threshold falls.

    A line marks the guaranteed rate, and a dot the threshold that was chosen.

    Parameters
    ----------
    fitted : lt.SelectiveClassifier
    X, y : array-like, optional
        Test rows and their labels. By default the curve is that of the rows that the fit counted.
    ax : matplotlib.axes.Axes, optional
    """
    from .certification import SelectiveClassifier

    if not isinstance(fitted, SelectiveClassifier):
        raise ValueError(f"fitted must be a fitted lt.SelectiveClassifier, got {fitted!r}.")
    if (X is None) != (y is None):
        raise ValueError("Give both X and y, or neither.")
    report = fitted.certificate_
    if X is None:
        (shares, errors), chosen = fitted.curve_.T, fitted.answer_rate_
    else:
        confidence = fitted.confidence(X)
        require_length("y", y := np.ravel(y), len(confidence))
        # Rows that tie are answered together.
        _, levels, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
        answered = counts.cumsum()
        errors = np.bincount(levels, fitted.predict(X) != y).cumsum() / answered
        shares, chosen = answered / len(y), float(np.mean(confidence >= fitted.threshold_))
    ax = _axes(ax)
    color = ax.plot(shares, errors, label="measured")[0].get_color()
    ax.axhline(report.risk_bound, linestyle="--", color=_INK, linewidth=1, label="max_error")
    if chosen:
        error = np.interp(chosen, shares, errors)
        ax.plot(chosen, error, "o", color=color, label=f"chosen: answers {chosen:.0%}")
    ax.set(xlim=(0, 1.02), xlabel="share of rows answered", ylabel="error rate of the answers")
    ax.set_ylim(bottom=0)
    ax.legend(fontsize="small")
    return ax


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

    ax = _axes(ax)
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
            style: dict[str, Any] = {
                "color": f"C{index}",
                "marker": _MARKERS[index % len(_MARKERS)],
            }
            own = points[y == label]
            ax.scatter(own[:, 0], own[:, 1], s=18, linewidths=0, label=str(label), **style)
    if len(support := _support_vectors(model, X, points)):
        ring: dict[str, Any] = {"facecolors": "none", "edgecolors": _INK, "linewidths": 0.7}
        ax.scatter(support[:, 0], support[:, 1], s=70, label="support vectors", **ring)
    names = getattr(X, "columns", ["x₁", "x₂"])
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]], xlabel=names[0], ylabel=names[1])
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small")
    return ax


def _draw_margin(ax: Axes, across: Floats, up: Floats, values: Floats) -> None:
    from matplotlib.colors import to_rgba_array

    far = np.abs(values).max() + 2
    shades = to_rgba_array(["C0", "C0", "C1", "C1"], alpha=[0.25, 0.1, 0.1, 0.25])
    ax.contourf(across, up, values, [-far, -1, 0, 1, far], colors=shades)
    for name, levels, style, width in [("boundary", [0], "-", 1.5), ("margin", [-1, 1], "--", 0.8)]:
        if crossed := [level for level in levels if values.min() < level < values.max()]:
            ax.contour(across, up, values, crossed, colors=_INK, linestyles=style, linewidths=width)
            ax.plot([], [], style, color=_INK, linewidth=width, label=name)  # contours have no key


def _like(X: Any, rows: Floats) -> Any:
    """The rows as a data frame if X is one, since a model fitted on it expects its names."""
    return type(X)(dict(zip(X.columns, rows.T, strict=True))) if hasattr(X, "columns") else rows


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

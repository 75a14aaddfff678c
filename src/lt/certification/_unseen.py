"""Guarantees from rows that the predictor never saw. They ask nothing of how it was fitted."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from .._data import finite_floats
from ..bounds import holdout_bound, holdout_loss_bound
from ..model import Model
from ._certificate import CHOSEN_BLIND, Certificate
from ._clipped import ClippedRegressor, checked_range
from ._data import Data, Shuffle
from ._seen import refuse_seen_rows


def by_holdout(
    estimator: Any, data: Data, shuffle: Shuffle, delta: float, y_range: Any
) -> Certificate:
    limits = _limits(estimator, data, y_range)
    held, train = shuffle.split(shuffle.n_held)
    fitted = data.fit(clone(estimator), train)
    report = _measure(fitted, Data(data.inputs(held, fitted, train), data.y[held]), delta, limits)
    bound = dataclasses.replace(report.bound, assumptions=(*report.assumptions, CHOSEN_BLIND))
    return dataclasses.replace(
        report, method="holdout", bound=bound, train_rows=train, bound_rows=held
    )


def by_test(fitted: Any, data: Data, delta: float, y_range: Any) -> Certificate:
    limits = _limits(fitted, data, y_range)
    if not isinstance(fitted, Model):
        message = "method='test' needs a fitted %(name)s. Fit it on other rows, or use 'holdout'."
        check_is_fitted(fitted, msg=message)
    refuse_seen_rows(fitted, data.X, "use method='holdout'")
    classes = fitted.classes if isinstance(fitted, Model) else getattr(fitted, "classes_", None)
    if classes is not None and data.y.ndim == 1 and set(classes).isdisjoint(data.y):
        raise ValueError(f"y has none of the estimator's labels, {np.asarray(classes).tolist()}.")
    return _measure(fitted, data, delta, limits)


def _limits(estimator: Any, data: Data, y_range: Any) -> tuple[float, float] | None:
    """The range of a regression's targets; None for a classifier."""
    model = isinstance(estimator, Model)
    if estimator.classes is not None if model else is_classifier(estimator):
        if y_range is not None:
            raise ValueError("y_range is for regression, but the estimator is a classifier.")
        return None
    if not (model or is_regressor(estimator)):
        raise ValueError(f"estimator must be a classifier or a regressor, got {estimator!r}.")
    if y_range is None:
        raise ValueError(
            "A regressor needs y_range=(low, high), a range that holds every possible target: "
            "no sample can bound the mean of an unbounded loss."
        )
    low, high = checked_range(y_range)
    y = finite_floats("y", data.y)
    if y.min() < low or y.max() > high:
        raise ValueError(f"y runs from {y.min():g} to {y.max():g}, outside y_range={y_range!r}.")
    return low, high


def _measure(
    fitted: Any, unseen: Data, delta: float, limits: tuple[float, float] | None
) -> Certificate:
    if limits is not None:
        fitted = ClippedRegressor(fitted, limits)
    m = len(unseen)
    predicted, y = np.asarray(fitted.predict(unseen.X)), unseen.y
    if predicted.size != y.size:
        raise ValueError(f"y has shape {y.shape}, but the predictions have {predicted.shape}.")
    predicted, y = predicted.reshape(m, -1), y.reshape(m, -1)
    if limits is None:
        errors = int((predicted != y).any(axis=1).sum())
        risk, bound = errors / m, holdout_bound(errors, m, delta=delta)
    else:
        low, high = limits
        worst = (high - low) ** 2
        residuals = finite_floats("The prediction", predicted) - finite_floats("y", y)
        risk = min(float(np.mean(residuals**2)), worst)
        bound = holdout_loss_bound(risk, m, loss_bound=worst, delta=delta)
        in_range = f"every possible target lies in [{low:g}, {high:g}], a range fixed in advance"
        bound = dataclasses.replace(
            bound,
            quantity="the mean squared error of the clipped predictions",
            assumptions=(*bound.assumptions[:-1], in_range),
        )
    return Certificate(
        estimator=fitted,
        method="test",
        bound=bound,
        empirical_risk=risk,
        train_rows=np.arange(0),
        bound_rows=np.arange(m),
    )

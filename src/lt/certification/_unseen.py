"""Guarantees from rows that the predictor never saw. They ask nothing of how it was fitted."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from .._data import dense, finite_floats, is_sparse
from ..bounds import holdout_bound, holdout_loss_bound
from ..model import Model
from ._certificate import CHOSEN_BLIND, Certificate
from ._clipped import ClippedRegressor, checked_range
from ._data import Data, Shuffle

# Fewer distinct rows than this could match the training rows by chance, on discrete features.
_TELLING_MATCHES = 8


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
    if _holds_training_rows(fitted, data.X):
        raise ValueError(
            "X holds the rows that the estimator was fitted on, and its error on those bounds "
            "nothing. Pass rows that it has never seen, or use method='holdout'."
        )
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


def _holds_training_rows(fitted: Any, X: Any) -> bool:
    """Whether X has a kernel machine's centres in the very places where its training set did."""
    names = (
        ("centers", "support") if isinstance(fitted, Model) else ("support_vectors_", "support_")
    )
    centers: Any = getattr(fitted, names[0], None)
    support = getattr(fitted, names[1], None)
    if support is None or np.ndim(centers) != 2 or centers.shape[0] != len(support):
        return False
    X = X if is_sparse(X) else np.asarray(X)
    if X.shape[1:] != centers.shape[1:] or not np.all((support >= 0) & (support < X.shape[0])):
        return False
    some = slice(8 * _TELLING_MATCHES)
    own, given = dense(centers[some]), dense(X[support[some]])
    return np.array_equal(own, given) and len({row.tobytes() for row in own}) >= _TELLING_MATCHES

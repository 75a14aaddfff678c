"""The distribution of a new target around an automatic regressor's prediction.

Among the training rows, it comes from held-out errors. Far from them, where no error was seen, it
gives way to a normal distribution that is wider by the variance of the targets.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.special import ndtri

from ..._data import is_sparse
from ..._data.stored import require, require_floats, require_indices
from ..._predictor import Member, Predictor
from ..._predictor.predictor import apply_maps
from ..._solvers.control import Control
from ..._state import Record
from ..._typing import Floats, Indices, Rows
from .base import Validation
from .columns.encoding import Encoding
from .quantiles import SCORES, ErrorQuantiles, fit_quantiles, interpolated
from .splits import Splits, by_first_row

_MASSES = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()
_FOLDS, _MAX_FEATURES, _MAX_CENTERS, _BATCH_ROWS = 5, 100, 2000, 1000
# Held-out rows for all targets together, and at least for each.
_MAX_ROWS, _MIN_ROWS = 8000, 500
# Of `max_time`, which the last fits may have used up.
_TIME_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Uncertainty(Record):
    """It holds no rows: distances are measured to the centres that the predictor has anyway."""

    targets: tuple[ErrorQuantiles, ...]
    deviations: Floats  # of the targets
    reach: float  # the novelty that few held-out rows exceeded
    features: Indices  # on which the noise may depend
    limits: Floats  # their least and greatest values
    factors: Floats  # by which a step past those limits counts as a distance

    def check(self) -> None:
        width = len(self.features)
        require_floats("the targets' deviations", self.deviations, (len(self.targets),))
        require(0 <= self.reach < 1, "the reach of the held-out rows is out of range")
        require_indices("the noise's features", self.features, width, 0, np.inf)
        require_floats("the features' limits", self.limits, (2, width))
        require_floats("the features' factors", self.factors, (width,))
        for target in self.targets:
            require(len(target.noise.trends.units) == width + 2, "the noise has the wrong width")

    def quantiles(self, predictor: Predictor, table: Any, levels: Floats, threads: int) -> Floats:
        """Rows × levels, or rows × targets × levels."""
        scores, (lows, flat) = ndtri(levels), _layout(predictor)
        # Past the table, quantiles go on at the slope of its last steps.
        beyond = (scores - scores.clip(SCORES[0], SCORES[-1])) / (SCORES[4] - SCORES[0])
        found = []
        for _, values in self._tables(predictor, table, threads):
            ends = np.where(scores < 0, values[..., [4]], values[..., [-1]])
            starts = np.where(scores < 0, values[..., [0]], values[..., [-5]])
            inner = interpolated(scores, SCORES, values.reshape(-1, len(SCORES)).T).T
            found.append(inner.reshape(ends.shape) + beyond * (ends - starts))
        joined, order = np.maximum(np.concatenate(found), lows), np.argsort(levels)
        joined[..., order] = np.maximum.accumulate(joined[..., order], axis=2)  # against rounding
        return joined[:, 0] if flat else joined

    def mean_and_std(self, predictor: Predictor, table: Any, threads: int) -> tuple[Floats, Floats]:
        lows, flat = _layout(predictor)
        parts = [
            (means, _spread(np.maximum(values, lows), means))
            for means, values in self._tables(predictor, table, threads)
        ]
        means, deviations = map(np.concatenate, zip(*parts, strict=True))
        return (means[:, 0], deviations[:, 0]) if flat else (means, deviations)

    def _tables(
        self, predictor: Predictor, table: Any, threads: int
    ) -> Iterator[tuple[Floats, Floats]]:
        """By batch, the predictions as rows × targets, and their quantiles at `SCORES`."""
        X = apply_maps(predictor.maps, table)
        predicted = replace(predictor, maps=()).answer("predict", X, threads)
        for at in range(0, X.shape[0], _BATCH_ROWS):
            rows = X[at : at + _BATCH_ROWS]
            means = predicted[at : at + _BATCH_ROWS].reshape(rows.shape[0], -1)
            novelty = _novelty(_similarities(predictor.members[0], rows, threads))
            features = _columns(rows, self.features)
            inputs = np.column_stack([novelty, features])
            pairs = zip(self.targets, means.T, strict=True)
            near = np.stack([target(mean, inputs) for target, mean in pairs], axis=1)
            wide = np.hypot(_spread(near, means), self.deviations)[..., None] * SCORES
            share = self._remoteness(novelty, features)[:, None, None]
            values = near + share * (means[..., None] + wide - near)
            yield means, values

    def _remoteness(self, novelty: Floats, features: Floats) -> Floats:
        """From 0 to 1. The limits count too, since ranks hide how far outside them a row is."""
        outside = (np.abs(features - features.clip(*self.limits)) * self.factors).clip(max=10)
        explained = np.minimum((1 - novelty) / (1 - self.reach), 1)
        return np.sqrt(1 - explained * np.exp(-np.sum(outside**2, axis=1)))


def checked_levels(quantiles: Any) -> Floats:
    levels = np.asarray(quantiles)
    numbers = levels.dtype.kind == "f" and levels.ndim <= 1 and levels.size
    if not (numbers and ((levels > 0) & (levels < 1)).all()):
        raise ValueError(
            "quantiles must be levels strictly between 0 and 1, such as [0.05, 0.5, 0.95], got "
            f"{quantiles!r}."
        )
    return levels.astype(np.float64)


def fit_uncertainty(
    predictor: Predictor,
    validation: Validation,
    Y: Floats,
    column_importances: Floats,
    control: Control,
    max_time: float | None,
) -> tuple[Uncertainty | None, bool]:
    """None for a single row, which nothing can be held out from; and whether time ran out."""
    X, splits, positions = validation.X, validation.splits, validation.positions
    if splits.size < 2:
        return None, False
    grace = time.monotonic() + _TIME_SHARE * (max_time or 0)
    control = replace(control, deadline=max(control.deadline, grace))
    most = max(_MAX_ROWS // Y.shape[1], _MIN_ROWS)
    kept = slice(None, None, math.ceil(len(validation.rows) / most))
    places = np.empty(len(Y), np.intp)
    places[positions] = np.arange(splits.size)
    rows, weights = places[validation.rows[kept]], validation.weights[kept]
    weights = weights * (weights.sum() / (weights @ weights))  # to sum to the effective count

    member = predictor.members[0]
    similarities = _similarities(member, X[rows], control.threads)
    similarities *= _may_predict(splits, rows, places[member.support[:_MAX_CENTERS]])
    novelty = _novelty(similarities)
    importances = column_importances[cast(Encoding, predictor.maps[0]).sources]
    features = np.argsort(-importances, kind="stable")[: 0 if is_sparse(X) else _MAX_FEATURES]
    inputs = np.column_stack([novelty, _columns(X[rows], features)])
    predicted = predictor.read("predict", validation.outputs[kept].T).reshape(len(rows), -1)
    folds, Y = _folds(splits, rows, positions), Y[positions]
    targets = tuple(
        fit_quantiles(means, inputs, y, weights, folds, control)
        for means, y in zip(predicted.T, Y[rows].T, strict=True)
    )
    limits = np.zeros((2, 0))
    if len(features):
        limits = np.array([X.min(axis=0), X.max(axis=0)])[:, features]
    ranges = np.where(limits[1] > limits[0], limits[1] - limits[0], np.inf)
    reach = min(float(np.quantile(novelty, 0.99, method="higher")), 1 - 1e-9)
    centre = np.average(Y[rows], axis=0, weights=weights)
    deviations = _spread(Y[rows].T, centre, weights / weights.sum())
    factors = 2 * np.sqrt(importances[features]) / ranges
    found = Uncertainty(targets, deviations, reach, features, limits, factors)
    return found, not control.seconds_left()


def _layout(predictor: Any) -> tuple[Floats, bool]:
    """The least value of each target, as a column, and whether the one target has no axis."""
    return np.reshape(predictor.readout.low, (-1, 1)), predictor.readout.flat


def _spread(values: Floats, means: Floats, masses: Floats = _MASSES) -> Floats:
    """The root mean square distance along the last axis, without squares that could overflow."""
    return np.hypot.reduce((values - means[..., None]) * np.sqrt(masses), axis=-1)


def _columns(X: Rows, features: Indices) -> Floats:
    return X[:, features] if len(features) else np.zeros((X.shape[0], 0))


def _similarities(member: Member, X: Rows, threads: int) -> Floats:
    """Rows × the member's first centres, which are in random order; 1 where they coincide."""
    kernel, centers = member.expansion.kernel, member.expansion.centers[:_MAX_CENTERS]
    values = kernel._gram(apply_maps(member.maps, X), centers).block(threads=threads)
    return np.divide(values, kernel._diagonal(centers), out=values)


def _novelty(similarities: Floats) -> Floats:
    """The share of a Gaussian process's variance that the nearest centre leaves unexplained."""
    # Rounded, or equal distances would fall on both sides of a threshold.
    return np.round(1 - similarities.max(axis=1, initial=0).clip(max=1) ** 2, 9)


def _may_predict(splits: Splits, rows: Indices, centers: Indices) -> Any:
    """Held-out rows × centres."""
    allowed = rows[:, None] != centers
    for train, test in splits.pairs:
        allowed[np.isin(rows, test)] = np.isin(centers, train)
    return allowed


def _folds(splits: Splits, rows: Indices, positions: Indices) -> Indices:
    """Whole groups or, under a splitter, runs of the user's rows, which may be in time order."""
    if splits.groups is not None:
        units = by_first_row(splits.groups[rows])
    else:
        units = positions[rows] if splits.pairs else rows
    distinct, which = np.unique(units, return_inverse=True)
    return which * min(_FOLDS, len(distinct)) // len(distinct)

"""The ways in which features can be brought to one scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from ..._data import is_sparse
from ..._data.stored import require, require_floats
from ..._ext import core
from ..._state import Record
from ..._typing import Floats, Indices, Rows
from .metrics import mapped

_SAMPLE_ROWS, _QUANTILES = 5000, 200
# Standard scores beyond about this grow as their logarithm, so that no outlier dominates.
LINEAR_RANGE = 3.0
# Features whose ranges are within this factor may well share a unit, as pixels or spectra do.
_MAX_RANGE_RATIO = 10


@dataclass(frozen=True, eq=False)
class Scaler(Record):
    name: str
    centre: Floats
    factors: Floats
    quantiles: Floats  # levels × features, for "quantile"

    def __call__(self, X: Rows) -> Rows:
        if is_sparse(X):
            return mapped(X, self.factors)
        if self.name == "quantile":
            X = core.interpolate_columns(X, *self._joined_knots)
        X = np.subtract(X, self.centre, order="C") * self.factors
        return LINEAR_RANGE * np.arcsinh(X / LINEAR_RANGE) if self.name == "standard" else X

    @property
    def sources(self) -> Indices:
        """The feature that each one comes from."""
        return np.arange(len(self.factors))

    def check(self) -> None:
        width = len(self.factors)
        require(self.name in ("standard", "quantile", "shared", "range"), "a scaling is unknown")
        require_floats("a scaling's centre", self.centre, (width,))
        require_floats("a scaling's factors", self.factors, (width,))
        shape = (max(len(self.quantiles), 1), width) if self.name == "quantile" else (0, 0)
        require_floats("the quantiles", self.quantiles, shape)

    @cached_property
    def _knots(self) -> list[tuple[Floats, Floats]]:
        """By feature, values and their ranks. Equal ones get the middle of the ranks they share."""
        found = (np.unique(q, return_index=True, return_counts=True) for q in self.quantiles.T)
        return [(knots, (first + ties / 2) / len(self.quantiles)) for knots, first, ties in found]

    @cached_property
    def _joined_knots(self) -> tuple[Floats, Floats, Indices]:
        """Those of all features end to end, and where each feature's start."""
        knots, ranks = zip(*self._knots, strict=True)
        return np.concatenate(knots), np.concatenate(ranks), np.cumsum([0, *map(len, knots)])


def _quantiles(X: Floats) -> Floats:
    """Evenly spaced. With NumPy's, rounding would part the ones that fall on equal values."""
    size, count = len(X), min(_QUANTILES, len(X))
    below, rest = np.divmod(np.arange(count) * (size - 1), count - 1)
    X = np.sort(X, axis=0)
    return X[below] + (X[below + (rest > 0)] - X[below]) * rest[:, None] / (count - 1)


def piecewise_linear(knots: Sequence[Floats], heights: Sequence[Floats]) -> Scaler:
    """Takes each feature's knots to its heights, which rise from 0 to 1 as ranks do."""
    levels, width = np.linspace(0, 1, _QUANTILES), len(knots)
    quantiles = np.transpose(
        [np.interp(levels, *each) for each in zip(heights, knots, strict=True)]
    )
    return Scaler("quantile", np.full(width, 0.5), np.ones(width), quantiles.copy())


def fit_scalers(X: Rows) -> dict[str, Scaler]:
    """Those that are worth trying on these rows, which are in random order."""
    width, none = X.shape[1], np.zeros((0, 0))
    if is_sparse(X):
        return {
            "shared": Scaler("shared", np.zeros(width), np.ones(width) / (abs(X).max() or 1), none),
            "range": Scaler("range", np.zeros(width), 1 / MaxAbsScaler().fit(X).scale_, none),
        }
    least, most = X.min(axis=0), X.max(axis=0)
    ranges = np.where(most > least, most - least, 1)
    # An indicator is not divided by its standard deviation, which would blow up a rare one.
    binary = ((least == X) | (most == X)).all(axis=0)
    standard = StandardScaler().fit(X)
    factors = np.where(binary, 1.5 / ranges, 1 / standard.scale_)
    scalers = [Scaler("standard", standard.mean_, factors, none)]
    if not binary.all():
        quantiles = _quantiles(X[:_SAMPLE_ROWS])
        quantiles[0], quantiles[-1] = least, most
        scalers.append(Scaler("quantile", np.full(width, 0.5), np.ones(width), quantiles))
        low, high = np.quantile(ranges[~binary], [0.05, 0.95])
        if width > 8 and high < _MAX_RANGE_RATIO * low and binary.mean() < 0.1:
            scalers.append(Scaler("shared", standard.mean_, np.full(width, 1 / high), none))
    return {scaler.name: scaler for scaler in scalers}

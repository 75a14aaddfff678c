"""The user's rows, in whatever container they came, and the random order that splits them."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, get_tags, indexable

from .._data import as_generator, require_length
from .._typing import Indices


@dataclass(frozen=True)
class Data:
    X: Any
    y: NDArray[Any]

    @classmethod
    def checked(cls, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("y is needed, but is None.")
        shape = X.shape if hasattr(X, "shape") else (len(X),) if hasattr(X, "__len__") else ()
        if not shape or not shape[0]:
            raise ValueError(f"X must hold at least one row, got {X!r}.")
        require_length("y", targets := np.asarray(y), shape[0])
        if targets.shape[1:] == (1,):
            targets = targets[:, 0]
        try:
            missing = np.ma.is_masked(y) or np.any(targets != targets)
        except TypeError:  # pandas' NA has no truth value
            missing = True
        if missing or (targets.dtype == object and any(label is None for label in targets.flat)):
            raise ValueError("y has missing values (NaN, None or masked).")
        return cls(indexable(X)[0], targets)

    def __len__(self) -> int:
        return len(self.y)

    def inputs(self, rows: Indices, estimator: Any, train_rows: Indices) -> Any:
        """These rows, as `estimator` takes them if it is fitted on `train_rows`."""
        if not get_tags(estimator).input_tags.pairwise:
            return _safe_indexing(self.X, rows)
        if (shape := np.shape(self.X)) != (len(self), len(self)):
            raise ValueError(f"A precomputed X must be a square matrix, but its shape is {shape}.")
        return (self.X if hasattr(self.X, "tocsr") else np.asarray(self.X))[
            np.ix_(rows, train_rows)
        ]

    def fit(self, estimator: Any, rows: Indices) -> Any:
        estimator.fit(self.inputs(rows, estimator, rows), self.y[rows])
        return estimator


@dataclass(frozen=True)
class Shuffle:
    """A random order of the rows. It ignores their labels: a stratified split is not i.i.d."""

    order: Indices
    holdout_size: float

    @classmethod
    def drawn(cls, n_rows: int, holdout_size: Any, random_state: Any) -> Self:
        whole = isinstance(holdout_size, Integral) and not isinstance(holdout_size, bool)
        if not (
            isinstance(holdout_size, Real) and 0 < float(holdout_size) < (math.inf if whole else 1)
        ):
            raise ValueError(
                f"holdout_size must be a share in (0, 1) or a number of rows, got {holdout_size!r}."
            )
        legacy = isinstance(random_state, np.random.RandomState)
        rng = random_state if legacy else as_generator(random_state)
        return cls(rng.permutation(n_rows), float(holdout_size))

    @property
    def n_held(self) -> int:
        size, n_rows = self.holdout_size, len(self.order)
        held = int(size) if size >= 1 else max(round(size * n_rows), 1)
        if held >= n_rows:
            raise ValueError(f"holdout_size={size:g} sets aside all {n_rows} rows of X.")
        return held

    def split(self, count: int) -> tuple[Indices, Indices]:
        """The first `count` rows, and the others."""
        return np.sort(self.order[:count]), np.sort(self.order[count:])

    def until_both_labels(self, y: NDArray[Any]) -> int:
        """How many rows it takes to meet a second label.

        That is decided by those rows alone, so the later ones are still independent draws.
        """
        labels = y[self.order]
        count = int(np.argmax(labels != labels[0])) + 1
        if count == len(y):
            raise ValueError(
                "y has a class of one row, and setting both classes aside left no row to count."
            )
        return count

"""Small ridge fits, each judged on rows that it has not seen."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from ..._resources import blas_threads
from ..._typing import Floats, Indices, Rows
from ...kernels import Kernel
from ...solvers.control import Control
from ...solvers.kernel_system import KernelSystem
from ...solvers.least_squares import solve_ridge
from .metric import mapped

SAMPLE_ROWS = 2000
_ENOUGH_JUDGES, _MOST_JUDGES = 1000, 4000
_FOLDS = 5

Job = TypeVar("Job")
Result = TypeVar("Result")


class Fold(NamedTuple):
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Targets:
    """Of rows in random order. Each column has mean 0, and their variances have mean 1."""

    values: Floats  # rows × outputs
    weights: Floats  # with mean 1
    means: Floats
    unit: float
    chances: bool  # whether the outputs stand for probabilities

    @classmethod
    def of(cls, Y: Floats, weights: Floats, *, chances: bool) -> "Targets":
        weights = weights / weights.mean()
        means = np.average(Y, axis=0, weights=weights)
        unit = math.sqrt(np.average((Y - means) ** 2, axis=0, weights=weights).mean()) or 1.0
        return cls((Y - means) / unit, weights, means, unit, chances)

    def loss(self, predictions: Floats, rows: Indices) -> float:
        """The mean squared error, in which a probability cannot be more than certain."""
        if self.chances:
            predictions = predictions.clip(-self.means / self.unit, (1 - self.means) / self.unit)
        errors = np.mean((predictions - self.values[rows]) ** 2, axis=1)
        return float(np.average(errors, weights=self.weights[rows]))


def draw_folds(size: int, sample_rows: int = SAMPLE_ROWS) -> list[Fold]:
    """One split if there are rows to spare, and else as many folds as it takes to judge fairly."""
    rows = np.arange(size)
    if size >= sample_rows + _ENOUGH_JUDGES:
        return [Fold(rows[:sample_rows], rows[sample_rows : sample_rows + _MOST_JUDGES])]
    if size == 1:
        return [Fold(rows, rows)]
    parts = np.array_split(rows, min(_FOLDS, size))
    tests = parts[: math.ceil(_ENOUGH_JUDGES / len(parts[0]))]
    return [Fold(np.setdiff1d(rows, test)[:sample_rows], test) for test in tests]


@dataclass(frozen=True)
class Trial:
    alpha: float
    loss: float
    predictions: Floats  # for `Trials.judges`
    coefs: list[Floats]  # by fold


class Trials:
    """Runs jobs side by side, each on one thread, until the time is up."""

    def __init__(self, targets: Targets, folds: list[Fold], control: Control) -> None:
        self.targets, self.folds, self.control = targets, folds, control
        self.judges = np.concatenate([fold.test for fold in folds])
        self.n_rows = 1 + max(int(rows.max()) for fold in folds for rows in fold)
        self.cut_short = False
        self._abandoned = threading.Event()

    def in_time(self) -> bool:
        self.cut_short |= self._abandoned.is_set() or not self.control.seconds_left()
        return not self.cut_short

    def each(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        with blas_threads(1), ThreadPoolExecutor(self.control.threads) as pool:
            try:
                yield from pool.map(work, jobs)
            except BaseException:
                self._abandoned.set()
                raise

    def fitter(
        self, X: Rows, metrics: Sequence[Floats], kernel: Kernel
    ) -> Callable[[float], Trial]:
        """From alpha to its trial, under each fold's own metric."""
        memory = self.control.memory and self.control.memory / self.control.threads
        control = Control(threads=1, memory=memory).quiet()
        systems, queries = [], []
        for (train, test), metric in zip(self.folds, metrics, strict=True):
            rows = mapped(X[train], metric)
            systems.append(KernelSystem(kernel._gram(rows), control))
            queries.append(kernel._gram(rows, mapped(X[test], metric)))

        def fit(alpha: float) -> Trial:
            coefs, predictions = [], []
            for (train, _), system, query in zip(self.folds, systems, queries, strict=True):
                system.control = replace(control, tol=tolerance(alpha))
                Y, weights = self.targets.values[train], self.targets.weights[train]
                coefs.append(solve_ridge(system, Y, weights, alpha, offset=False).coef)
                dtype = np.float32 if alpha > 1e-4 else np.float64
                predictions.append(query.apply(coefs[-1], threads=1, dtype=dtype))
            joined = np.concatenate(predictions)
            return Trial(alpha, self.targets.loss(joined, self.judges), joined, coefs)

        return fit


def tolerance(alpha: float) -> float:
    """A residual well below the noise, whose share of the targets is about √alpha."""
    return min(0.03 * math.sqrt(alpha), 0.01)

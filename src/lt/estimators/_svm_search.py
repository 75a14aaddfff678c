"""Runs a search over C and gamma for an SVM: all splits and gammas side by side, C after C."""

import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from tqdm.auto import tqdm

from .._ext import core
from .._gram import Gram
from .._resources import available_memory
from .._typing import Floats, Indices
from ..kernels import Kernel
from ..schemes._cost_path import cost_path
from ..solvers.dual import DualProblem, DualSolution
from ._kernels import resolve_kernel
from ._search import (
    BaseSearch,
    SearchData,
    SearchScores,
    Split,
    check_gammas,
    check_grid,
    run_tasks,
)

# Rows, over all problems, that are solved in one batch; each takes about 100 bytes.
_BATCH_ROWS = 2**21
# Processor cycles for a kernel value, past which it is quicker to store them all.
_COSTLY = 12
_STORED_BYTES = 2**30


class Cell(NamedTuple):
    """One gamma on one split."""

    kernel: Kernel
    train: Indices
    test: Indices


class Fold(NamedTuple):
    problems: list[DualProblem]  # for C = 1
    outputs: Callable[[Sequence[DualSolution]], dict[str, Any]]  # on the test rows, for a scorer


class SVMSearch(BaseSearch):
    Cs: Any
    gammas: Any

    @staticmethod
    @abstractmethod
    def _fold(data: SearchData, gram: Gram, cell: Cell, threads: int) -> Fold: ...

    @property
    def n_iter_(self) -> Any:
        """The pair updates of `best_estimator_`."""
        return self.best_estimator_.n_iter_

    def _grid(self) -> dict[str, list[Any]]:
        return {"C": check_grid("Cs", self.Cs, above=0), "gamma": check_gammas(self.gammas)}

    def _search(
        self, data: SearchData, grid: dict[str, list[Any]], splits: list[Split]
    ) -> SearchScores:
        data.template._control()  # refuses bad options here, rather than on a worker
        cells = [
            Cell(_kernel(data, gamma, train), train, test)
            for gamma in grid["gamma"]
            for train, test in splits
        ]
        # A kernel that ignores gamma, or a repeated gamma, is solved once.
        keys = [(_identity(cell.kernel), index % len(splits)) for index, cell in enumerate(cells)]
        distinct = dict(zip(keys, cells, strict=True))
        found = self._score_cells(data, list(distinct.values()), grid["C"], len(splits))
        by_key = dict(zip(distinct, found, strict=True))
        return SearchScores.from_cells([by_key[key] for key in keys], len(splits))

    def _score_cells(
        self, data: SearchData, cells: list[Cell], Cs: list[float], n_splits: int
    ) -> Floats:
        if effective_n_jobs(None) > 1:  # the user has set up a joblib backend, such as Dask's
            tasks = [(self._fold, data, [cell], Cs) for cell in cells]
            return np.concatenate(run_tasks(_score_batch, tasks, progress=self.progress))
        gram = cells[0].kernel._gram(data.X)
        rows = sum(len(p.linear) for p in self._fold(data, gram, cells[0], 1).problems)
        size = min(max(_BATCH_ROWS // rows, 1), n_splits if _worth_storing(gram) else len(cells))
        with tqdm(
            desc="lt", total=len(cells) * len(Cs), unit=" fits", disable=not self.progress
        ) as bar:
            batches = (cells[first : first + size] for first in range(0, len(cells), size))
            return np.concatenate(
                [_score_batch(self._fold, data, b, Cs, bar.update) for b in batches]
            )


def _kernel(data: SearchData, gamma: Any, train: Indices) -> Kernel:
    svm, weights = data.template, data.training_weights(train)
    return resolve_kernel(
        svm.kernel, gamma=gamma, degree=svm.degree, coef0=svm.coef0, X=data.X, weights=weights
    )


def _identity(kernel: Kernel) -> str:
    """Equal for equal kernels of one search, even if they hold a function that has no hash."""
    return repr(kernel)


def _worth_storing(gram: Gram) -> bool:
    costly = gram.native.entry_cost > _COSTLY and not gram.native.low_rank
    return costly and 8 * gram.shape[0] ** 2 <= min(_STORED_BYTES, available_memory() / 4)


def _score_batch(
    make_fold: Callable[[SearchData, Gram, Cell, int], Fold],
    data: SearchData,
    cells: list[Cell],
    Cs: list[float],
    count_fits: Callable[[int], Any] = lambda count: None,
) -> Floats:
    """Scores, seconds of fitting and seconds of scoring, as cells × 3 × Cs."""
    clock, control = time.perf_counter(), data.template._control()
    kernels = {_identity(cell.kernel): cell.kernel for cell in cells}
    grams = {key: kernel._gram(data.X) for key, kernel in kernels.items()}
    for key, gram in grams.items():
        if len(grams) == 1 and len(cells) * len(Cs) > 3 and _worth_storing(gram):
            stored = core.Gram.from_matrix(gram.block(threads=control.threads))
            grams[key] = Gram(stored, gram.definite)
    folds = [make_fold(data, grams[_identity(c.kernel)], c, control.threads) for c in cells]
    edges = [0, *accumulate(len(fold.problems) for fold in folds)]

    results = np.empty((len(cells), 3, len(Cs)))
    for index, solutions in cost_path([p for f in folds for p in f.problems], Cs, control):
        fit_seconds = (time.perf_counter() - clock) / len(cells)
        for row, cell, fold, (first, last) in zip(
            results, cells, folds, pairwise(edges), strict=True
        ):
            clock = time.perf_counter()
            (score,) = data.scores(cell.test, [fold.outputs(solutions[first:last])])
            row[:, index] = score, fit_seconds, time.perf_counter() - clock
        count_fits(len(cells))
        clock = time.perf_counter()
    return results

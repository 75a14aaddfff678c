"""Runs a search over C and gamma for an SVM: all splits and gammas side by side, C after C."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from tqdm.auto import tqdm

from ..._gram import Gram
from ..._problems.cost_path import cost_path
from ..._resources import available_memory
from ..._typing import Floats, Indices
from ...exceptions import warn_caller
from ...kernels import Kernel
from ...solvers.control import noting_endings
from ...solvers.dual import DualProblem
from ...solvers.solution import Solution
from .base import BaseSearch, check_gammas, check_grid
from .tasks import SearchData, Split, run_tasks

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
    outputs: Callable[[Sequence[Solution]], dict[str, Any]]  # on the test rows, for a scorer


class BaseSVMSearch(BaseSearch):
    Cs: Any
    kernel: Any

    @staticmethod
    @abstractmethod
    def _fold(data: SearchData, gram: Gram, cell: Cell, threads: int) -> Fold: ...

    @staticmethod
    @abstractmethod
    def _variables_per_row(y: NDArray[Any]) -> int: ...

    def _grid(self) -> dict[str, list[Any]]:
        if isinstance(self.Cs, Integral) and int(self.Cs) > 1:
            message = (
                f"Cs={self.Cs} is one value of C, and not a number of values as in "
                f"LogisticRegressionCV. For those, pass Cs=np.logspace(-2, 3, {self.Cs})."
            )
            warn_caller(message, UserWarning)
        return {
            "C": check_grid("Cs", self.Cs, above=0),
            "gamma": check_gammas(self.gammas, self.kernel),
        }

    def _search(self, data: SearchData, grid: dict[str, list[Any]], splits: list[Split]) -> Floats:
        cells = [
            Cell(
                data.template._kernel_for(data.X, data.training_weights(train), gamma), train, test
            )
            for gamma in grid["gamma"]
            for train, test in splits
        ]
        # A kernel that ignores gamma, or a repeated gamma, is solved once.
        keys = [(_identity(cell.kernel), index % len(splits)) for index, cell in enumerate(cells)]
        distinct = dict(zip(keys, cells, strict=True))
        found = self._score_cells(data, list(distinct.values()), grid["C"], len(splits))
        by_key = dict(zip(distinct, found, strict=True))
        return np.array([by_key[key] for key in keys])

    def _score_cells(
        self, data: SearchData, cells: list[Cell], Cs: list[float], n_splits: int
    ) -> Floats:
        if effective_n_jobs(None) > 1:  # the user has set up a joblib backend, such as Dask's
            tasks = [(self._fold, [cell], Cs) for cell in cells]
            return np.concatenate(run_tasks(_score_batch, data, tasks, progress=self.progress))
        gram = cells[0].kernel._gram(data.X)
        rows = len(cells[0].train) * self._variables_per_row(data.y)
        size = min(max(_BATCH_ROWS // rows, 1), n_splits if _worth_storing(gram) else len(cells))
        bar = tqdm(desc="lt", total=len(cells) * len(Cs), unit=" fits", disable=not self.progress)
        with bar, noting_endings() as statuses:
            batches = (cells[first : first + size] for first in range(0, len(cells), size))
            found = [_score_batch(data, self._fold, batch, Cs, bar.update) for batch in batches]
        data.note_endings(statuses)
        return np.concatenate(found)


def _identity(kernel: Kernel) -> str:
    """Equal for equal kernels of one search, even if they hold a function that has no hash."""
    return repr(kernel)


def _worth_storing(gram: Gram) -> bool:
    costly = gram.entry_cost > _COSTLY and not gram.low_rank
    return costly and 8 * gram.shape[0] ** 2 <= min(_STORED_BYTES, available_memory() / 4)


def _score_batch(
    data: SearchData,
    make_fold: Callable[[SearchData, Gram, Cell, int], Fold],
    cells: list[Cell],
    Cs: list[float],
    count_fits: Callable[[int], Any] = lambda count: None,
) -> Floats:
    """Scores, seconds of fitting and seconds of scoring, as cells × 3 × Cs."""
    results, waiting = np.zeros((len(cells), 3, len(Cs))), np.ones(len(Cs), bool)
    results[:, 0] = np.nan
    try:
        for index, found in _follow_path(data, make_fold, cells, Cs):
            results[..., index], waiting[index] = found, False
            count_fits(len(cells))
    except Exception as error:
        if len(cells) > 1:  # each on its own, to find which failed
            return np.concatenate([_score_batch(data, make_fold, [cell], Cs) for cell in cells])
        results[0, 0, waiting] = data.failed("fit", error)
    return results


def _follow_path(
    data: SearchData,
    make_fold: Callable[[SearchData, Gram, Cell, int], Fold],
    cells: list[Cell],
    Cs: list[float],
) -> Iterator[tuple[int, Floats]]:
    """For each C that is finished in time: its position, and its results as cells × 3."""
    if data.out_of_time():
        return
    clock, control = time.perf_counter(), data.control()
    kernels = {_identity(cell.kernel): cell.kernel for cell in cells}
    grams = {key: kernel._gram(data.X) for key, kernel in kernels.items()}
    for key, gram in grams.items():
        if len(grams) == 1 and len(cells) * len(Cs) > 3 and _worth_storing(gram):
            grams[key] = gram.stored(control.threads)
    folds = [make_fold(data, grams[_identity(c.kernel)], c, control.threads) for c in cells]
    scorers = [data.scoring_on(cell.test) for cell in cells]
    edges = [0, *accumulate(len(fold.problems) for fold in folds)]

    for index, solutions in cost_path([p for f in folds for p in f.problems], Cs, control):
        if any(solution.status == "max_time" for solution in solutions):
            return
        found, fit_seconds = [], (time.perf_counter() - clock) / len(cells)
        for score, fold, (first, last) in zip(scorers, folds, pairwise(edges), strict=True):
            clock = time.perf_counter()
            found.append(
                (
                    score(fold.outputs(solutions[first:last])),
                    fit_seconds,
                    time.perf_counter() - clock,
                )
            )
        yield index, np.array(found)
        clock = time.perf_counter()

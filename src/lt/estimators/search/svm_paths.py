"""Runs a search for an SVM: all splits and gammas side by side, C after C."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby, pairwise
from numbers import Integral
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from numpy.typing import NDArray
from tqdm.auto import tqdm

from ..._gram import Gram
from ..._gram.centring import centred_gram
from ..._resources import available_memory
from ..._solvers.control import Control, collect_statuses
from ..._solvers.dual.cost_path import cost_path
from ..._solvers.dual.solver import DualProblem
from ..._solvers.solution import Solution
from ...exceptions import warn_caller
from ...kernels import Kernel, reads_gamma
from .base import BaseSearch
from .defaults import Units
from .grid import Grid, check_grid
from .scoring import HeldOut
from .tasks import Cell, Outcome, Path, SearchData, run_tasks, until_failure

_DEFAULT_CS = (0.1, 1.0, 10.0, 100.0)
# Rows, over all problems, that are solved in one batch; each takes about 100 bytes.
_BATCH_ROWS = 2**21
# Processor cycles for a kernel value, past which it is quicker to store them all.
_COSTLY = 12
_STORED_BYTES = 2**30


class Fold(NamedTuple):
    problems: list[DualProblem]  # for C = 1
    # From their solutions for a C, what a scorer may ask of the test rows; None if time runs out.
    outputs: Callable[[Sequence[Solution], float], dict[str, Any] | None]


MakeFold = Callable[[SearchData, Cell, Kernel, Gram, Control], Fold]


class BaseSVMSearch(BaseSearch):
    Cs: Any

    @staticmethod
    @abstractmethod
    def _fold(
        data: SearchData, cell: Cell, kernel: Kernel, gram: Gram, control: Control
    ) -> Fold: ...

    @staticmethod
    @abstractmethod
    def _variables_per_row(y: NDArray[Any]) -> int: ...

    def _grid(self, units: Units) -> Grid:
        if isinstance(self.Cs, Integral) and int(self.Cs) > 1:
            message = (
                f"Cs={self.Cs} is one value of C, and not a number of values as in "
                f"LogisticRegressionCV. For those, pass Cs=np.logspace(-2, 3, {self.Cs})."
            )
            warn_caller(message, UserWarning)
        Cs = self.Cs
        if Cs is None:
            Cs = [C * self._unit_of_cost(units) for C in _DEFAULT_CS]
        values = {"C": check_grid("Cs", Cs, above=0), **self._own_values(units)}
        return self._grid_along("C", values, units)

    def _unit_of_cost(self, units: Units) -> float:
        return 1 / units.of_kernel(self.kernel)

    def _own_values(self, units: Units) -> dict[str, list[Any]]:
        """Of what only this kind of machine searches."""
        return {}

    def _search(self, data: SearchData, cells: list[Cell], path: list[float]) -> list[Path]:
        if effective_n_jobs(None) > 1:  # the user has set up a joblib backend, such as Dask's
            tasks = [(self._fold, cell, path) for cell in cells]
            return run_tasks(_score_cell, data, tasks, progress=self.progress)
        rows = max(len(cells[0].train), 1) * self._variables_per_row(data.y)
        size, runs = max(_BATCH_ROWS // rows, 1), _runs(cells, "kernel")
        batches = (batch for run in runs for batch in _batches(data, run, size))
        total = len(cells) * len(path)
        bar = tqdm(desc="lt", total=total, unit=" fits", disable=not self.progress)
        with bar, collect_statuses() as statuses:
            found = [_score_batch(data, self._fold, batch, path, bar.update) for batch in batches]
        data.note_endings(statuses)
        return [each for paths in found for each in paths]


def _runs(cells: list[Cell], name: str) -> list[list[Cell]]:
    """Of cells with the same value of this parameter, which as a kernel need not compare."""
    return [list(run) for _, run in groupby(cells, lambda cell: id(cell.setting.get(name)))]


def _batches(data: SearchData, cells: list[Cell], size: int) -> Iterator[list[Cell]]:
    """At most `size` of one kernel's cells, which have one gamma if its values are to be stored."""
    groups = [cells]
    with suppress(Exception):  # the fits will meet the error again, and report it
        data = data.for_kernel_of(cells[0])
        if _worth_storing(data.kernel(cells[0])._gram(data.X)):
            groups = _runs(cells, "gamma")
    for group in groups:
        yield from (group[first : first + size] for first in range(0, len(group), size))


def _worth_storing(gram: Gram) -> bool:
    costly = gram.entry_cost > _COSTLY and not gram.low_rank
    return costly and 8 * gram.shape[0] ** 2 <= min(_STORED_BYTES, available_memory() / 4)


def _score_cell(data: SearchData, make_fold: MakeFold, cell: Cell, Cs: list[float]) -> Path:
    return _score_batch(data, make_fold, [cell], Cs)[0]


def _score_batch(
    data: SearchData,
    make_fold: MakeFold,
    cells: list[Cell],
    Cs: list[float],
    count_fits: Callable[[int], Any] = lambda count: None,
) -> list[Path]:
    held_out = [HeldOut(data, cell) for cell in cells]
    reached: list[dict[int, Outcome]] = [{} for _ in cells]
    failures: list[Exception] = []
    fits = until_failure(_solve_path(data, make_fold, cells, Cs), failures)
    for step, at, outputs, seconds in fits:
        reached[at][step] = held_out[at].score({"C": Cs[step]}, outputs, seconds)
        count_fits(1)
    if failures and len(cells) > 1:  # each on its own, to find which failed
        return [_score_cell(data, make_fold, cell, Cs) for cell in cells]
    return [data.path(each, len(Cs), failures) for each in reached]


def _solve_path(
    data: SearchData, make_fold: MakeFold, cells: list[Cell], Cs: list[float]
) -> Iterator[tuple[int, int, dict[str, Any], float]]:
    """For each fit that ends in time: which C and cell it is, its outputs and its seconds."""
    if data.out_of_time():
        return
    clock, control, data = time.perf_counter(), data.control(), data.for_kernel_of(cells[0])
    kernels = [data.kernel(cell) for cell in cells]
    grams = _grams(data, kernels, len(cells) * len(Cs), control.threads)
    folds = [make_fold(data, *p, control) for p in zip(cells, kernels, grams, strict=True)]
    edges = list(pairwise([0, *accumulate(len(fold.problems) for fold in folds)]))

    for step, solutions in cost_path([p for f in folds for p in f.problems], Cs, control):
        if any(solution.status == "max_time" for solution in solutions):
            return
        seconds = (time.perf_counter() - clock) / len(cells)
        for at, (first, last) in enumerate(edges):
            clock = time.perf_counter()
            if (outputs := folds[at].outputs(solutions[first:last], Cs[step])) is None:
                return
            yield step, at, outputs, seconds + time.perf_counter() - clock
        clock = time.perf_counter()


def _grams(data: SearchData, kernels: list[Kernel], n_fits: int, threads: int) -> list[Gram]:
    """One for each of these kernels, which differ in gamma at most. Equal ones share theirs."""
    keys = [repr(kernel) if reads_gamma(data.template.kernel) else "" for kernel in kernels]
    distinct = dict(zip(keys, kernels, strict=True))
    grams = {key: centred_gram(kernel._gram(data.X)) for key, kernel in distinct.items()}
    if len(grams) == 1 and n_fits > 3 and _worth_storing(grams[keys[0]]):
        grams[keys[0]] = grams[keys[0]].stored(threads)
    return [grams[key] for key in keys]

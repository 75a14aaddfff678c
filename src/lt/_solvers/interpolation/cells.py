"""Splits rows into cells of neighbours, in each of which a few pivots nearly span the others."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

import numpy as np
from scipy.linalg import solve_triangular

from ..._gram import Gram
from ..._typing import Floats, Indices
from ..control import Control
from ..pivoting import growing_cholesky

_LANDMARKS, _BLOCK = 24, 48
_TRIAL_CELLS, _HOPELESS = 3, 0.02
_MOST_PIVOTS = 0.3  # of a cell; with more, exact values are cheaper
# As a share of K(x, x), this covers the rounding of a residual, which is a difference.
ROUNDING = 1e-9


def split_into_cells(gram: Gram, rows: Indices, size: int, threads: int) -> list[Indices]:
    """Positions in `rows`, about `size` to a cell."""
    cells, pending = [], [np.arange(len(rows))]
    while pending:
        if len(part := pending.pop()) <= size:
            cells.append(part)
        else:
            pending += _halves(gram, rows, part, size, threads)
    return cells


def random_cell(
    gram: Gram, rows: Indices, size: int, threads: int, rng: np.random.Generator
) -> Indices:
    """One of `split_into_cells`, for the cost of two cuts of all rows."""
    part = np.arange(len(rows))
    while len(part) > size:
        part = _halves(gram, rows, part, size, threads)[rng.integers(2)]
    return part


def _halves(gram: Gram, rows: Indices, part: Indices, size: int, threads: int) -> list[Indices]:
    """Cuts across the first principal axis in the kernel's space, into whole numbers of cells."""
    landmarks = rows[np.random.default_rng(0).choice(part, _LANDMARKS)]
    centring = np.eye(_LANDMARKS) - 1 / _LANDMARKS
    block = gram.block(landmarks, landmarks, threads=1)
    axis = np.linalg.eigh(centring @ block @ centring).eigenvectors[:, -1]
    places = gram.apply(axis, landmarks, rows[part], threads=threads, dtype=np.float32)
    count = math.ceil(len(part) / size)
    cut = len(part) * (count // 2) // count
    is_low = np.zeros(len(part), bool)  # a mask keeps the rows in their order in memory
    is_low[places.argpartition(cut)[:cut]] = True
    return [part[is_low], part[~is_low]]


@dataclass(frozen=True)
class CellFactor:
    """``K ≈ factorᵀ · factor`` among the rows of one cell."""

    factor: Floats  # pivots × rows
    pivots: Indices  # positions in the cell
    mean_residual: float  # of the diagonal

    def interpolate(self, values: Floats) -> Floats:
        """At every row, the function of least norm that has these values at the pivots."""
        return solve_triangular(self.factor[:, self.pivots], values, trans="T") @ self.factor


def growing_factors(
    gram: Gram, rows: Indices, diagonal: Floats, control: Control
) -> Iterator[CellFactor]:
    """Of a cell with these rows and this diagonal, with more and more pivots."""
    most, rng = math.ceil(_MOST_PIVOTS * len(rows)), np.random.default_rng(0)
    alone = replace(control, threads=1)
    growth = growing_cholesky(
        gram, most, alone, rng, 1.0, rows=rows, diagonal=diagonal, block=_BLOCK
    )
    for factor, pivots, trace in growth:
        if len(pivots) or not trace:
            yield CellFactor(factor, pivots, trace / len(rows))


def cell_factor(
    gram: Gram, rows: Indices, diagonal: Floats, residual: float, control: Control
) -> CellFactor:
    """The first of `growing_factors` that has this mean residual, or else the last."""
    factor = CellFactor(np.empty((0, len(rows))), rows[:0], float(diagonal.mean()))
    for factor in growing_factors(gram, rows, diagonal, control):
        if factor.mean_residual <= residual:
            break
    return factor


def residual_curve(
    gram: Gram, rows: Indices, size: int, control: Control
) -> Iterator[tuple[float, float]]:
    """Growing numbers of pivots, and the mean residual that each leaves, in a few random cells."""
    rng, diagonal = np.random.default_rng(0), gram.diagonal()
    cells = (rows[random_cell(gram, rows, size, control.threads, rng)] for _ in range(_TRIAL_CELLS))
    growths = (growing_factors(gram, cell, diagonal[cell], control) for cell in cells)
    # One cell is enough to tell a kernel that is far too narrow or rough for these rows.
    first = next(growths)
    start = list(islice(first, 2))
    if not start or start[-1].mean_residual > _HOPELESS * diagonal[rows].mean():
        return
    # A cell that needs no more pivots keeps its last factor.
    latest: list[CellFactor] = []
    for factors in zip_longest(chain(start, first), *growths):
        latest = [new or old for new, old in zip_longest(factors, latest)]
        rank = np.mean([len(each.pivots) for each in latest])
        yield float(rank), float(np.mean([each.mean_residual for each in latest]))


def cheapest_point(
    curve: Iterator[tuple[float, float]], cost: Callable[[float, float], float], most: float
) -> tuple[float, float] | None:
    """The rank and residual of least `cost`, if that is below `most`. Reads no more than needed."""
    best, last = None, None
    for rank, residual in curve:
        if cost(rank, residual) < most:
            best, most = (rank, residual), cost(rank, residual)
        # Each block gains less than the one before, so this forecast is the best to hope for.
        if last is not None:
            step, gain = rank - last[0], min(residual / (last[1] or 1), 1)
            if min(cost(rank + k * step, residual * gain**k) for k in range(1, 40)) >= most:
                break
        last = rank, residual
    return best

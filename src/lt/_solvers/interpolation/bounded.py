"""The values of ``f = Σ coef · K(row, ·)`` at its own rows, each with a proved bound on its error.

Let g be f's interpolant at some global pivots, which is cheap to evaluate, and let h = f − g. In
each cell, h is computed exactly at the cell's pivots and interpolated to its other rows, as ĥ. If
P(x) is the distance of K(x, ·) from the span of those pivots, then by Cauchy–Schwarz

    |h(x) − ĥ(x)| ≤ ‖h‖ · P(x).

‖h‖ itself would take a pass. But ‖h‖² = Σ coef · h(row) − ⟨g, h⟩, and within a cell
Σ coef · (h − ĥ)(row) = ⟨e, h⟩, where e is the part of the cell's terms of f that its pivots do not
span. With E the sum of ‖e‖ over the cells, this gives the bound on ‖h‖ that is used:

    ‖h‖² ≤ Σ coef · ĥ(row) − ⟨g, h⟩ + E · ‖h‖.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._gram import Gram
from ..._resources import on_threads
from ..._typing import Floats, Indices
from ..control import Control
from .cells import (
    ROUNDING,
    CellFactor,
    cell_factor,
    cheapest_point,
    residual_curve,
    split_into_cells,
)
from .nystrom import Nystrom

# Costs, in float32 kernel values: of a float64 one, and of a flop in a cell's factor.
_DOUBLE, _FLOP_CYCLES = 3.0, 1 / 3
# In passes. An exact solve takes about 1.7, of which steering and the last moves need 0.6.
MOST_COST = 1.1
# Larger cells need fewer exact values, but a row's share of a factor grows as their square.
_CELL_SCALE = 8  # times the square root of the number of support vectors
_LARGEST_CELL = 5000  # for the memory of its factor
_DENSITY = 1.2  # of rows near the margin: their share, over its distance in spreads of the gradient
_PIVOTS_AT_ONCE = 1000  # a product for fewer is mostly spent on staging the support


class Plan(NamedTuple):
    cell_size: int
    rank: float  # the pivots that a cell takes, as a rule
    residual: float  # the mean P² that it is to reach


def cheapest_plan(
    gram: Gram, rows: Indices, n_support: float, norm: float, spread: float, control: Control
) -> Plan | None:
    """For coefficients of this Euclidean `norm`; None if interpolation would not pay.

    More pivots cost more exact values, but leave fewer rows in doubt, which need theirs after all.
    """
    size = min(int(_CELL_SCALE * math.sqrt(n_support)), _LARGEST_CELL, len(rows))
    rounding, n_cells = ROUNDING * gram.diagonal()[rows].max(), math.ceil(len(rows) / size)

    def cost(rank: float, residual: float) -> float:
        # E is √cells · norm · P, and ‖h‖ is as a rule a little more.
        bound = 1.5 * math.sqrt(n_cells) * norm * (residual + rounding)
        factors = rank**2 * _FLOP_CYCLES / (n_support * gram.entry_cost)
        return factors + _DOUBLE * (rank / size + min(_DENSITY * bound / spread, 1))

    best = cheapest_point(residual_curve(gram, rows, size, control), cost, MOST_COST)
    return None if best is None else Plan(size, *best)


class _Cell(NamedTuple):
    values: Floats
    distances: Floats  # P
    inner_product: float  # Σ coef · ĥ
    remainder: float  # ‖e‖


def bounded_values(
    nystrom: Nystrom, rows: Indices, coef: Floats, plan: Plan, control: Control
) -> tuple[Floats, Floats] | None:
    """The values and their bounds, with the pivots of `nystrom` for g. None if time runs out."""
    gram, threads = nystrom.gram, control.threads
    support, weights, centers = rows[coef != 0], coef[coef != 0], nystrom.pivots
    cells, diagonal = split_into_cells(gram, rows, plan.cell_size, threads), gram.diagonal()[rows]
    at_centers = gram.apply(weights, support, centers, threads=threads)
    g = nystrom.coefficients(at_centers)
    at_centers -= gram.apply(g, centers, centers, threads=threads)
    overlap = float(g @ at_centers)  # ⟨g, h⟩

    def interpolate(cell: Indices, found: CellFactor, exact: Floats) -> _Cell:
        own, own_coef, pivots = rows[cell], coef[cell], found.pivots
        values = gram.apply(g, centers, own, threads=1)
        rest = found.interpolate(exact - values[pivots])
        values += rest
        rounding = ROUNDING * diagonal[cell].max()
        residuals = diagonal[cell] - np.einsum("ij,ij->j", found.factor, found.factor)
        distances = np.sqrt(np.maximum(residuals, 0) + rounding)
        values[pivots], distances[pivots] = exact, 0
        outside = _squared_norm(gram, own, own_coef) - np.sum((found.factor @ own_coef) ** 2)
        remainder = math.sqrt(max(outside, 0) + rounding * (own_coef @ own_coef))
        return _Cell(values, distances, float(own_coef @ rest), remainder)

    def interpolate_together(some: list[Indices]) -> list[_Cell]:
        if not control.seconds_left():
            return []
        found = [cell_factor(gram, rows[c], diagonal[c], plan.residual, control) for c in some]
        pivots = [rows[cell[own.pivots]] for cell, own in zip(some, found, strict=True)]
        exact = gram.apply(weights, support, np.concatenate(pivots), threads=1)
        ends = np.cumsum([len(own) for own in pivots])[:-1]
        return list(map(interpolate, some, found, np.split(exact, ends)))

    step = math.ceil(_PIVOTS_AT_ONCE / (plan.rank + 1))
    batches = [cells[first : first + step] for first in range(0, len(cells), step)]
    parts = list(chain.from_iterable(on_threads(interpolate_together, batches, threads)))
    if len(parts) < len(cells):
        return None
    estimate = sum(part.inner_product for part in parts) - overlap
    norm = _norm_bound(estimate, sum(part.remainder for part in parts))
    values, errors = np.empty(len(rows)), np.empty(len(rows))
    for cell, part in zip(cells, parts, strict=True):
        values[cell], errors[cell] = part.values, norm * part.distances
    return values, errors


def _norm_bound(estimate: float, remainders: float) -> float:
    """The largest x with ``x² ≤ estimate + remainders · x``."""
    return remainders / 2 + math.sqrt(remainders**2 / 4 + max(estimate, 0))


def _squared_norm(gram: Gram, rows: Indices, coef: Floats) -> float:
    """``coefᵀ K coef``, from one side of the diagonal."""
    rows, coef, total = rows[coef != 0], coef[coef != 0], 0.0
    for first in range(0, len(rows), 512):
        band, last = slice(first, first + 512), first + 512
        weights = np.concatenate([2 * coef[:first], coef[band]])
        total += coef[band] @ gram.apply(weights, rows[:last], rows[band], threads=1)
    return total

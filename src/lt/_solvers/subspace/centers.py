"""Chooses the centres of a subspace, in the same way however the rows are divided."""

from functools import partial
from typing import Any

import numpy as np

from ..._data import as_generator, integer, is_sparse
from ..._resources import require_memory
from ..._typing import Floats, Indices, Rows
from ...kernels import Kernel, require_definite
from ..control import Control
from ..pivoting import pivoted_cholesky
from .rows import Block, Table

_CANDIDATES_PER_CENTER = 5
_LEAST_CANDIDATES = 4096


def choose_centers(
    table: Table, kernel: Kernel, centers: Any, n_centers: Any, random_state: Any, control: Control
) -> tuple[Rows, Indices]:
    """The centres, and which training row each is (−1 for given ones)."""
    count = integer("n_centers", n_centers, least=1)
    if not isinstance(centers, str):
        given = kernel._rows("centers", centers)
        if given.shape[1:] != table.shape[1:]:
            raise ValueError(
                f"centers has shape {given.shape} and X {table.shape}: their features differ."
            )
        return given, np.full(given.shape[0], -1)
    if centers not in ("uniform", "cholesky"):
        raise ValueError(f"centers must be 'uniform', 'cholesky' or some rows, got {centers!r}.")
    rng = as_generator(random_state)
    if centers == "uniform" or count >= table.shape[0]:
        rows, _, positions = _uniform_rows(table, count, rng)
        return rows, positions

    # The factor has a column for each candidate, so not every row can be one.
    pool = max(_CANDIDATES_PER_CENTER * count, _LEAST_CANDIDATES)
    what = f"Choosing {count:,} centres by pivoted Cholesky"
    require_memory(8 * count * min(pool, table.shape[0]), what, "Use centers='uniform'.")
    rows, weights, positions = _uniform_rows(table, pool, rng)
    gram = kernel._gram(rows)
    require_definite(kernel, gram, "for a subspace fit")
    rank = min(count, len(positions))
    _, pivots = pivoted_cholesky(gram, rank, control, rng=rng, weights=weights)
    pivots = np.sort(pivots) if len(pivots) else np.zeros(1, np.int64)
    return rows[pivots], positions[pivots]


def _uniform_rows(
    table: Table, count: int, rng: np.random.Generator
) -> tuple[Rows, Floats, Indices]:
    """The rows with the `count` least draws, with their weights and positions."""
    seed = int(rng.integers(2**63))
    least = table.reduce(_least_draws, seed, count, combine=partial(_least, count))
    rows, weights, positions = zip(*table.reduce(_drawn_rows, seed, least.max()), strict=True)
    if is_sparse(rows[0]):
        from scipy.sparse import vstack

        return vstack(rows, format="csr"), np.concatenate(weights), np.concatenate(positions)
    return np.concatenate(rows), np.concatenate(weights), np.concatenate(positions)


def _least(count: int, *parts: Floats) -> Floats:
    draws = np.concatenate(parts)
    return np.partition(draws, count)[:count].copy() if count < len(draws) else draws


def _least_draws(block: Block, seed: int, count: int) -> Floats:
    return _least(count, block.draws(seed))


def _drawn_rows(block: Block, seed: int, limit: float) -> list[tuple[Rows, Floats, Indices]]:
    rows = np.flatnonzero(block.draws(seed) <= limit)
    return [(block.X[rows], block.weights[rows], block.positions[rows])]

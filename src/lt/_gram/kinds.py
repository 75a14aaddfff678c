"""Where a Gram matrix gets its values: from a formula, a matrix, a function or other ones."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any

import numpy as np

from .._data import is_sparse
from .._ext import core
from .._resources import READING_FLOPS, in_shares
from .._typing import Floats, Indices, Rows
from ..exceptions import warn_caller
from .interface import Gram

_TILE = 256


def native_gram(formula: core.Formula, left: Rows, right: Rows, definite: bool) -> Gram:
    """Computed by the tile engine."""
    rows = native_rows(left)
    columns = rows if right is left else native_rows(right)
    return Gram(core.Gram.from_rows(formula, rows, columns), definite)


def stored_gram(K: Floats, *, training: bool) -> Gram:
    """Read from a matrix. That of a `training` set is checked."""
    if not training:
        return Gram(core.Gram.from_matrix(K))
    _require_symmetric(K)
    rows = _probe(np.diagonal(K))
    return Gram(core.Gram.from_matrix(K), _seems_definite(K[np.ix_(rows, rows)]))


def callable_gram(
    block: Callable[[Indices, Indices], Floats], shape: tuple[int, int], diagonal: Floats | None
) -> Gram:
    """Asked of ``block(rows, columns)``. A training set's has a `diagonal`, and is checked."""
    if diagonal is None:
        return Gram(core.Gram.from_function(block, *shape, []))
    sample = block(_probe(diagonal), _probe(diagonal))
    _require_symmetric(sample)
    return Gram(core.Gram.from_function(block, *shape, diagonal.tolist()), _seems_definite(sample))


def combined_gram(parts: Sequence[Gram], weights: Sequence[float] | None) -> Gram:
    """The weighted sum of `parts` or, without weights, their product."""
    natives = [part.native for part in parts]
    native = core.Gram.product(natives) if weights is None else core.Gram.sum(natives, weights)
    return Gram(native, all(part.definite for part in parts))


def spread_gram(
    make_gram: Callable[..., Gram], rows: Rows, client: Any, threads: int
) -> AbstractContextManager[Gram]:
    """A training set's ``make_gram(rows)``, which uses the workers of a Dask `client`, if any."""
    gram = make_gram(rows)
    # Such products cost no more than sending what they need.
    if client is None or gram.native.stored or gram.low_rank or gram.linear_rows is not None:
        return nullcontext(gram)
    from .cluster import on_workers

    return on_workers(gram, make_gram, rows, client, threads)


def native_rows(X: Rows) -> core.RowMatrix:
    if is_sparse(X):
        return core.RowMatrix(X.data, X.indices, X.indptr, X.shape[1])
    return core.RowMatrix(X)


def _require_symmetric(K: Floats) -> None:
    # Wide enough for a matrix that was computed in float32.
    allowed = 1e-5 * max(np.abs(np.diagonal(K)).max(), np.abs(K[0]).max())
    # Two products read the matrix in order, and take a fraction of the time of the comparison.
    probe = np.random.default_rng(0).uniform(1, 2, len(K)) * np.resize([1, -1], len(K))
    shares = in_shares(
        lambda share, count: [side @ probe for side in (K, K.T)[share::count]],
        READING_FLOPS * 2 * K.size,
    )
    if np.abs(np.subtract(*chain(*shares))).max() <= allowed / 2:
        return
    for i in range(0, len(K), _TILE):
        for j in range(0, i + 1, _TILE):
            below, above = K[i : i + _TILE, j : j + _TILE], K[j : j + _TILE, i : i + _TILE]
            if (difference := np.abs(below - above.T).max()) > allowed:
                raise ValueError(
                    f"The kernel matrix is not symmetric: K[i, j] and K[j, i] differ by "
                    f"{difference:.3g}."
                )


def _probe(diagonal: Floats) -> Indices:
    """Rows spread over the data, with the one that has the least K(x, x)."""
    spread = np.linspace(0, len(diagonal) - 1, min(len(diagonal), _TILE)).astype(np.int64)
    return np.union1d(spread, [diagonal.argmin()])


def _seems_definite(K: Floats) -> bool:
    """Whether a sample of a kernel matrix is positive semidefinite; warns if not."""
    try:
        np.linalg.cholesky(K + np.eye(len(K)) * (1e-4 * np.abs(K).max() or 1))
    except np.linalg.LinAlgError:
        warn_caller(
            "The kernel matrix is indefinite (not positive semidefinite), so the fit may not be "
            "the optimum and has no duality gap. Is it a matrix of distances, not similarities?",
            UserWarning,
        )
        return False
    return True

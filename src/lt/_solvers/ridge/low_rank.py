"""The preconditioner that a low-rank factor of the Gram matrix gives."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._ext import core
from ..._resources import blas_work
from ..._typing import Floats
from .conjugate_gradients import Operator
from .curvature import Root


def low_rank_inverse(factor: Floats, root: Root, ridge: float, threads: int) -> Operator:
    """``(Rᵀ FᵀF R + ridge·I)⁻¹`` by Woodbury's identity, on vectors of outputs · rows entries."""
    (rank, size), outputs = factor.shape, len(root.inverse)
    if rank == 0:
        return lambda vectors: vectors / ridge
    # The constant function goes last in each output's basis, to tell what an offset takes away.
    joint = np.zeros((outputs * (rank + 1),) * 2)
    step = max(2**21 // len(joint), 256)
    for first in range(0, size, step):
        part = factor[:, first : first + step]
        basis = np.vstack([part, np.ones(part.shape[1])])
        with blas_work(size * len(joint) ** 2):
            joint += root.curvature.project(basis, slice(first, first + step))
    constant = np.arange(len(joint)) % (rank + 1) == rank
    inner, cross = joint[np.ix_(~constant, ~constant)], joint[np.ix_(~constant, constant)]
    # A smaller ridge would be lost to cancellation, and leave the matrix indefinite.
    ridge = max(ridge, 1e-13 * np.trace(inner))
    inner -= cross @ root.inverse @ cross.T
    inner[np.diag_indices_from(inner)] += ridge
    with blas_work(len(inner) ** 3 / 3):
        cholesky = cho_factor(inner.T, overwrite_a=True, check_finite=False)

    def invert(vectors: Floats) -> Floats:
        reduced = core.dot_rows(factor, root.times(vectors.reshape(-1, size)), threads)
        reduced = cho_solve(cholesky, reduced.reshape(len(vectors), -1).T, check_finite=False).T
        explained = core.combine_rows(factor, reduced.reshape(-1, rank), threads)
        return (vectors - root.transposed(explained).reshape(vectors.shape)) / ridge

    return invert

"""Newton's direction for ``½ cᵀKc + data term(Kc + b)``, by preconditioned conjugate gradients.

Eliminating b takes from the Hessian H = R Rᵀ its part along constants, and we write R for the root
of what is left. With ``r = −(c + gradient)``, the direction is then ``r − R u``, where

    (I + Rᵀ K R) u = Rᵀ K r.

This needs no inverse of H, which may vanish on any row. A residual e in this system costs the
step at most ½‖e‖² of its predicted gain.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ..._typing import Floats
from ..pivoting import pivoted_cholesky
from ..ridge.conjugate_gradients import Operator, conjugate_gradients
from ..ridge.curvature import Curvature, Root
from ..ridge.kernel_system import KernelSystem
from ..ridge.low_rank import low_rank_inverse

_FORCING = 0.03  # ‖e‖ against the square root of twice the gain
_LARGEST_INNER = 5000
_MOST_STEPS = 1000


def inner(a: Floats, b: Floats) -> float:
    """Without BLAS, whose idle threads would compete with those of the tile engine."""
    return float(np.einsum("ij,ij->", a, b))


@dataclass(frozen=True)
class Direction:
    coef: Floats
    values: Floats  # K · coef
    offsets: Floats
    gain: float  # how far the quadratic model falls


class NewtonSystem:
    """Keeps a low-rank factor of K between steps, and doubles its rank when solves are slow."""

    def __init__(self, system: KernelSystem, outputs: int, offset: bool) -> None:
        self._system, self._outputs, self._offset = system, outputs, offset
        self._control = dataclasses.replace(system.control, max_iter=None)
        self._most = max(min(system.affordable_rank, system.size, _LARGEST_INNER // outputs), 1)
        # At this rank, a new preconditioner costs about as much as two products with K.
        self._rank = min(math.ceil(max(6 * math.sqrt(system.size), 200) / outputs), self._most)
        self._factor: Floats | None = None

    def direction(
        self, curvature: Curvature, residual: Floats, image: Floats, expected_gain: float
    ) -> Direction:
        """For r = `residual` and K r = `image`. `expected_gain` is a first guess at the gain."""
        root, shape = Root(curvature, self._offset), residual.shape

        def operator(times_kernel: Operator) -> Operator:
            return lambda u: u + root.transposed(times_kernel(root.times(u.reshape(shape)))).ravel()

        target = root.transposed(image)
        if (length := math.sqrt(inner(target, target))) == 0:
            return Direction(residual, image, root.offsets_for(image), inner(residual, image) / 2)
        rough, precondition = self._system.rough_multiply, self._preconditioner(root)
        tol, start = min(_FORCING * math.sqrt(2 * expected_gain) / length, 0.1), None
        while True:
            can_grow = self._rank < self._most
            patience = 12 + (self._rank * self._outputs) ** 2 // (5 * self._system.size)
            # A factor of full rank leaves only rounding errors for further steps to fight.
            limited = not can_grow and self._rank < self._system.size
            solved = conjugate_gradients(
                operator(self._system.multiply),
                target.reshape(1, -1),
                precondition,
                self._control,
                tol=max(tol, 1e-15),
                patience=_MOST_STEPS if limited else min(patience, 100 if can_grow else 50),
                rough_multiply=operator(rough) if rough else None,
                start=start,
            )
            start = solved.vectors
            if solved.status == "stalled" and can_grow:
                self._rank, self._factor = min(2 * self._rank, self._most), None
                precondition = self._preconditioner(root)
                continue
            coef = residual - root.times(start.reshape(shape))
            values = self._system.multiply(coef)
            curved = root.transposed(values)
            gain = inner(residual - coef / 2, values) - inner(curved, curved) / 2
            wanted = _FORCING * math.sqrt(2 * max(gain, 0)) / length
            if solved.status != "converged" or solved.violation <= max(3 * wanted, 1e-15):
                return Direction(coef, values, root.offsets_for(values), gain)
            tol = wanted or solved.violation / 100

    def _preconditioner(self, root: Root) -> Operator:
        """The inverse of the system with FᵀF for K."""
        if self._factor is None:
            weights = root.curvature.diagonal.sum(axis=0)
            weights += 0.1 * weights.mean()  # curvature moves between steps
            gram, rng = self._system.gram, np.random.default_rng(0)
            self._factor, _ = pivoted_cholesky(
                gram, self._rank, self._control, rng=rng, weights=weights
            )
        return low_rank_inverse(self._factor, root, 1.0, self._control.threads)

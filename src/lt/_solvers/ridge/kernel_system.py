"""Solves ``(S K S + ridge·I) u = b`` for a diagonal S: the heart of least squares and of Newton.

There are three methods, and the one that is predicted to be cheapest goes first: conjugate
gradients with a low-rank preconditioner, which need not store K; conjugate gradients with a float32
Cholesky factor; and a float64 factorisation. If one of the first two takes as long as the next
would have, the next takes over. On many rows of few features, interpolation can beat all three.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..._gram import Gram, require_finite
from ..._gram.centring import Recentring
from ..._resources import available_memory, blas_work
from ..._typing import Floats, Indices
from ..control import Control, Report
from ..pivoting import growing_cholesky
from ..products import in_single_range
from .compressed import MOST_STEPS, CompressedSystem, cheapest_plan
from .conjugate_gradients import LinearSolution, Operator, conjugate_gradients, relative_residual
from .costs import Costs, Spectrum
from .curvature import DiagonalCurvature, Root
from .factorisation import RidgeMatrix
from .low_rank import low_rank_inverse

# Up to here a product is quick in any precision, and a factorisation is never worth cutting short.
# Up to half as many rows, nothing is quicker than a float64 factorisation.
DIRECT_ROWS = 2000
COMPRESSED_ROWS = 50_000  # with fewer, the pivots of the cells are too large a share
_DEFAULT_MEMORY = 2 * 2**30
_MOST_STEPS = 10_000
_MANY_VECTORS = 16  # more are better served by the tile engine than by one pass for each
_SLOW_CYCLES_A_SECOND = 1e9
# The share of a factorisation's cost that may go to finding out whether it can be avoided.
_PROBING = 0.05
_USUAL_RANK = 700  # of a low-rank factor


class KernelSystem:
    """Keeps what does not depend on S or the ridge, so that further solves are cheaper."""

    def __init__(self, gram: Gram, control: Control) -> None:
        self.gram, self.control, self.size = gram, control, gram.shape[0]
        self._growth: Iterator[tuple[Floats, Indices, float]] | None = None
        self._factor = np.empty((0, self.size))
        self._spectra: list[Spectrum] = []  # after each block of `_factor`

    @property
    def centred(self) -> "tuple[KernelSystem, Recentring | None]":
        """The system on which to solve a problem that has an offset, and the way back."""
        # Kept, a pair with `self` in it would hold K until the garbage collector came.
        return self._recentred or (self, None)

    @cached_property
    def _recentred(self) -> "tuple[KernelSystem, Recentring] | None":
        recentring = Recentring.of(self.gram)
        return (KernelSystem(recentring.gram, self.control), recentring) if recentring else None

    def multiply(self, vectors: Floats) -> Floats:
        """``vectors @ K`` in float64, for vectors of shape (targets, rows)."""
        if (K := self._whole) is not None:
            with blas_work(2 * vectors.size * self.size), np.errstate(all="ignore"):
                images = vectors @ K
            require_finite(images)
            return images
        if self.gram.low_rank or self.size <= DIRECT_ROWS or len(vectors) > _MANY_VECTORS:
            return self.gram.apply(vectors.T, threads=self.control.threads).T
        return self._double(vectors)

    @property
    def rough_multiply(self) -> Operator | None:
        """`multiply` with float32 kernel values, if that is quicker."""
        return self._multiply_roughly if self._rough_pays and self.size > DIRECT_ROWS else None

    @property
    def affordable_rank(self) -> int:
        """How many rows of a low-rank factor of K fit in the memory that is left for one."""
        return int((self._memory - self._kept_bytes) * 0.8 / (8 * self.size))

    def solve(
        self,
        targets: Floats,
        scale: Floats,
        ridge: float,
        *,
        tol: float,
        start: Floats | None = None,
        report: Report = lambda steps, violation: None,
    ) -> LinearSolution:
        """Solve for each row of `targets`, to a relative residual of `tol`."""

        plain = bool((scale == 1).all())

        def system(times_kernel: Operator) -> Operator:
            def multiply(vectors: Floats) -> Floats:
                images = times_kernel(vectors) if plain else scale * times_kernel(scale * vectors)
                return images + ridge * vectors

            return multiply

        gram = self.gram if self._whole is None else self.gram.read_from(self._whole)
        matrix = RidgeMatrix(gram, scale, ridge, self.control.threads)
        multiply = system(self.multiply)
        if self.size <= DIRECT_ROWS // 2 or ridge == 0 or not self.gram.definite:
            return _refined(matrix.inverse(), multiply, targets, tol)

        costs = Costs(self.gram, len(targets), tol, kept=self._kept_bytes >= 2 * self.size**2)
        error = matrix.single_error() / ridge
        single, double = self._allowed(costs.single(error), 4), self._allowed(costs.double(), 8)
        iterate = partial(conjugate_gradients, multiply, targets, tol=tol, report=report)
        if compressed := self._compressed(scale, ridge, costs, min(single, double)):
            solution = iterate(
                compressed.precondition,
                self.control,
                patience=MOST_STEPS,
                rough_multiply=compressed.multiply,
                start=start,
            )
            if solution.status not in ("stalled", "imprecise"):
                return solution
            start, compressed = solution.vectors if solution.violation < 1 else start, None
        if self._grow_factor(scale, ridge, costs, min(single, double)):
            root = Root(DiagonalCurvature(scale[None] ** 2), offset=False)
            can_fall_back = self._fits_in_memory(8) and not self.gram.low_rank
            rival = min(single, double, 2 * costs.double() if can_fall_back else math.inf)
            precondition = low_rank_inverse(self._factor, root, ridge, self.control.threads)
            # Float32 errors that exceed the ridge would make the system indefinite.
            rough = self._rough_pays and error < 1
            solution = iterate(
                precondition,
                self.control,
                patience=int(min(max(rival / costs.step(len(self._factor)), 50), _MOST_STEPS)),
                rough_multiply=system(self._multiply_roughly) if rough else None,
                start=start,
            )
            if solution.status != "stalled" or rival == math.inf:
                return solution
        if single < double and (invert := matrix.rough_inverse()):
            patience = int(max(costs.double() / costs.single_step(), 2 * costs.single_steps(error)))
            # A factorisation is never cut short.
            unlimited = replace(self.control, max_iter=None, deadline=math.inf)
            solution = iterate(invert, unlimited, patience=patience, start=start)
            if solution.status != "stalled" or not self._fits_in_memory(8):
                return solution
            del invert
        return _refined(matrix.inverse(), multiply, targets, tol)

    def _allowed(self, cost: float, width: int) -> float:
        """The cost of a factorisation with entries of `width` bytes, given the user's limits."""
        if self.size <= DIRECT_ROWS:
            return cost
        in_time = cost < _SLOW_CYCLES_A_SECOND * self.control.threads * self.control.seconds_left()
        if not (in_time and self.control.max_iter is None and self._fits_in_memory(width)):
            return math.inf
        return cost if width * self.size**2 <= self._memory else 1.5 * cost

    def _compressed(
        self, scale: Floats, ridge: float, costs: Costs, rival: float
    ) -> CompressedSystem | None:
        """If it is predicted to beat both the rival and the low-rank factor."""
        if (
            self.size < COMPRESSED_ROWS
            or costs.targets > _MANY_VECTORS
            or not self.gram.interpolates
        ):
            return None
        if self._spectra:  # an earlier solve has paid for a low-rank factor
            return None
        plan = cheapest_plan(costs, scale, ridge, self._memory, self.control)
        # From its first blocks, a low-rank factor is forecast too kindly.
        if plan.cost >= rival or self._grow_factor(scale, ridge, costs, 0.7 * plan.cost):
            return None
        return CompressedSystem(self.gram, scale, ridge, plan.residual, self.control)

    def _grow_factor(self, scale: Floats, ridge: float, costs: Costs, rival: float) -> bool:
        """Grows the low-rank factor while that pays; returns whether using it beats the rival."""
        most = max(min(self.affordable_rank, self.size // 2), 1)
        if self._growth is None:
            if costs.iterative(0, 0) > rival or (
                self.size <= DIRECT_ROWS and not self.gram.low_rank
            ):
                return False
            rng = np.random.default_rng(0)
            self._growth = growing_cholesky(self.gram, most, self.control, rng, scale**2)
        with blas_work(self.size * _USUAL_RANK**2):
            while True:
                if self._spectra:
                    spent = costs.pivoting(len(self._factor))
                    plans = self._costs_of_growing(most, ridge, costs)
                    if min(plans) > rival and spent > _PROBING * rival:
                        return False
                    if min(plans) > 0.95 * plans[0] and plans[0] <= rival:
                        return True
                if (grown := next(self._growth, None)) is None:
                    return not self._spectra or plans[0] <= rival
                self._note_spectrum(grown[0], grown[2], scale)

    def _costs_of_growing(self, most: int, ridge: float, costs: Costs) -> list[float]:
        """What is left to pay for a solve, at ranks from the present one to `most`."""
        now, spent = self._spectra[-1], costs.pivoting(len(self._factor))
        return [
            costs.pivoting(rank) - spent + costs.iterative(rank, now.at(rank).condition(ridge))
            for rank in np.geomspace(now.rank, most, 12).astype(int).tolist()
        ]

    def _note_spectrum(self, factor: Floats, trace: float, scale: Floats) -> None:
        self._factor, rank = factor, len(factor)
        if rank == 0:
            return
        top, decay = min(float(np.mean(factor[-32:] ** 2 @ scale**2)), trace), 1.5
        if self._spectra and top and (earlier := self._spectra[(len(self._spectra) - 1) // 2]).top:
            decay = max(math.log(earlier.top / top) / math.log(rank / earlier.rank), 0)
        self._spectra.append(Spectrum(rank, top, trace / self.size, decay))

    @cached_property
    def _memory(self) -> float:
        return self.control.memory or min(_DEFAULT_MEMORY, available_memory() / 2)

    def _fits_in_memory(self, width: int) -> bool:
        return width * self.size**2 <= (self.control.memory or available_memory() / 2)

    @cached_property
    def _kept_bytes(self) -> float:
        """Memory for storing K. A cheap value is computed as fast as it is read."""
        return 0.0 if self.gram.entry_cost < 3 else self._memory / 2

    @cached_property
    def _whole(self) -> Floats | None:
        """K, if it is small and its values are too costly to compute twice."""
        if self.size > DIRECT_ROWS or self.gram.low_rank or self.gram.native.stored:
            return None
        fits = 8 * self.size**2 <= self._kept_bytes
        return self.gram.symmetric_block(self.control.threads) if fits else None

    @property
    def _rough_pays(self) -> bool:
        # Float32 halves the cost of a value, so it beats storing fewer than half of them.
        return self.gram.single_pays and self._kept_bytes < 2 * self.size**2

    @cached_property
    def _double(self) -> Operator:
        budget = 0 if self._rough_pays else self._kept_bytes
        return self.gram.multiplier(np.float64, budget, self.control.threads)

    @cached_property
    def _single(self) -> Operator:
        return self.gram.multiplier(np.float32, self._kept_bytes, self.control.threads)

    def _multiply_roughly(self, vectors: Floats) -> Floats:
        if len(vectors) <= _MANY_VECTORS or self._kept_bytes:
            return in_single_range(self._single, vectors)
        apply = partial(self.gram.apply, threads=self.control.threads, dtype=np.float32)
        return in_single_range(lambda scaled: apply(scaled.T).T, vectors)


def _refined(invert: Operator, multiply: Operator, targets: Floats, tol: float) -> LinearSolution:
    vectors, residuals, steps = np.zeros(targets.shape), targets, 0
    violation = math.inf
    # The first pass solves; later ones refine, for as long as that helps.
    while violation > tol:
        candidate = vectors + invert(residuals) if steps else invert(residuals)
        left = targets - multiply(candidate)
        if not (after := relative_residual(left, targets)) < violation / 2:
            break
        vectors, residuals, violation, steps = candidate, left, after, steps + 1
    status = "converged" if violation <= tol else "imprecise"
    return LinearSolution(vectors, residuals, violation, steps, status)

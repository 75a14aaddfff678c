"""``S K S = Q B Qᵀ`` with B banded, after which a solve with any ridge costs little.

The reduction takes the flops of four Cholesky factorisations, all in matrix products; going on to
a tridiagonal or a diagonal B would take several times as long.
"""

from functools import cached_property, partial, reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

from ..._gram import Gram, require_finite
from ..._resources import blas_work, in_shares
from ..._typing import Floats
from ..products import product, subtract_product

_WIDEST = 96
_SINGLE_ERROR = 3e-7  # of the norm of the matrix, with room for corrections to converge quickly
_REFINED = 1e-9  # the relative residual


class BandReduction:
    """Rows of zeros pad the matrix to whole blocks, so every ridge must be positive."""

    def __init__(
        self, gram: Gram, scale: Floats, threads: int, dtype: DTypeLike = np.float64
    ) -> None:
        self._size, self._dtype = len(scale), np.dtype(dtype)
        factor_qr = linalg.get_lapack_funcs("geqrt", dtype=dtype)
        self._width = width = min(16 * (self._size // 600 + 1), _WIDEST)
        self._padded = -(-self._size // width) * width
        # Q is the product of the matrices I − V T Vᵀ, each on the last len(V) rows.
        self._reflectors: list[tuple[Floats, Floats]] = []
        self._band = np.zeros((width + 1, self._padded), order="F")  # LAPACK's lower form
        self._factors: dict[float, Floats] = {}  # kept in float32, where solves are repeated

        panels = self._panels(gram, scale, threads)
        along, down = np.arange(width), np.arange(width + 1)[:, None]
        for first in range(0, self._padded, width):
            panel, corner = panels.pop(0), np.zeros((width, width))
            if panels:
                packed, T, _ = factor_qr(width, panel[width:])
                corner = np.triu(packed[:width])
                V = np.ascontiguousarray(packed)
                V[:width] = np.tril(V[:width], -1) + np.eye(width)
                self._reflectors.append((V, np.ascontiguousarray(np.triu(T))))
                self._reflect_both_sides(panels, *self._reflectors[-1])
            blocks = np.vstack([panel[:width], corner])
            self._band[:, first : first + width] = blocks[along + down, along]

    def solve(self, targets: Floats, ridges: Floats) -> Floats:
        """``(S K S + ridge·I)⁻¹ targets`` as rows × ridges × targets.

        The targets have that shape too, or are rows × targets if all ridges share them.
        """
        targets = targets.reshape(self._size, -1, targets.shape[-1])
        rotated = np.zeros((self._padded, *targets.shape[1:]), self._dtype)
        rotated[: self._size] = targets
        with blas_work(2 * self._padded * rotated.size):
            for V, T in self._reflectors:
                part = rotated.reshape(self._padded, -1)[-len(V) :]
                subtract_product(part, V, product(T, product(V, part, ta=1), ta=1))
        solved = np.empty((self._padded, len(ridges), targets.shape[2]), self._dtype)
        for index, ridge in enumerate(ridges):
            solved[:, index] = self._solve_band(ridge, rotated[:, index % rotated.shape[1]])
        with blas_work(2 * self._padded * solved.size):
            for V, T in reversed(self._reflectors):
                part = solved.reshape(self._padded, -1)[-len(V) :]
                subtract_product(part, V, product(T, product(V, part, ta=1)))
        return solved[: self._size]

    def inverse_diagonal(self, ridge: float) -> Floats:
        """The diagonal of ``(S K S + ridge·I)⁻¹``."""
        width, basis = self._width, self._transposed_basis
        try:
            factor = self._factor(ridge)
        except linalg.LinAlgError:  # an indefinite kernel
            return np.einsum("ij,ij->j", basis, self._solve_band(ridge, basis))[: self._size]
        # With B + ridge·I = L Lᵀ, these are the squared column norms of L⁻¹ Qᵀ.
        diagonal, carried = np.zeros(self._padded), np.zeros((width, self._padded))
        along, down = np.arange(width), np.arange(width + 1)[:, None]
        blocks = np.zeros((2 * width, width))
        for first in range(0, self._padded, width):
            blocks[along + down, along] = factor[:, first : first + width]
            inverse, _ = dtrtri(blocks[:width], lower=True)
            np.subtract(basis[first : first + width], carried, out=carried)
            dtrmm(1.0, inverse, carried.T, side=1, lower=True, trans_a=True, overwrite_b=True)
            diagonal += np.einsum("ij,ij->j", carried, carried)
            dtrmm(1.0, blocks[width:], carried.T, side=1, trans_a=True, overwrite_b=True)
        return diagonal[: self._size]

    def _panels(self, gram: Gram, scale: Floats, threads: int) -> list[Floats]:
        """Blocks of columns, each from its diagonal down."""
        size, width, diagonal = self._size, self._width, scale**2 * gram.diagonal()
        panels = []
        for first in range(0, size, width):
            rows = np.arange(first, size)
            columns = rows[:width]
            values = gram.block(rows, columns, threads=threads, dtype=self._dtype)
            require_finite(values)
            if (scale != 1).any():
                values *= scale[rows, None] * scale[columns]
            if self._dtype == np.float32:
                values += 1e-12 * diagonal.max()  # products of smaller ones are subnormal, and slow
            np.fill_diagonal(values, diagonal[columns])
            panels.append(np.pad(values, [(0, self._padded - size), (0, width - len(columns))]))
        return panels

    def _reflect_both_sides(self, panels: list[Floats], V: Floats, T: Floats) -> None:
        """``A ← (I − V T Vᵀ)ᵀ A (I − V T Vᵀ)``, which is ``A − V Wᵀ − W Vᵀ`` for the W below."""
        width, VT = self._width, V @ T
        flops = 2 * len(V) * V.size

        def multiply(share: int, shares: int) -> Floats:
            W = np.zeros_like(V)
            for index in range(share, len(panels), shares):
                first, last = index * width, (index + 1) * width
                W[first:] += panels[index] @ VT[first:last]
                W[first:last] += panels[index][width:].T @ VT[last:]
            return W

        W = reduce(np.add, in_shares(multiply, flops))
        W -= V @ (VT.T @ W / 2)
        left, right = np.hstack([V, W]), np.hstack([W, V])

        def update(share: int, shares: int) -> None:
            for index in range(share, len(panels), shares):
                first = index * width
                panels[index] -= left[first:] @ right[first : first + width].T

        in_shares(update, flops)

    @cached_property
    def _transposed_basis(self) -> Floats:
        """Qᵀ, built from its last corner outwards, in blocks of rows to spare the zeros."""
        basis, step = np.eye(self._padded), 2 * self._width

        def reflect(V: Floats, VT: Floats, share: int, shares: int) -> None:
            first = self._padded - len(V)
            for row in range(first + share * step, self._padded, shares * step):
                part = basis[row : row + step, first:]
                part -= part @ V @ VT.T

        for V, T in reversed(self._reflectors):
            in_shares(partial(reflect, V, V @ T), 4 * len(V) * V.size)
        return basis

    def _shifted(self, ridge: float) -> Floats:
        band = self._band.copy(order="F")
        band[0] += ridge
        return band

    def _factor(self, ridge: float) -> Floats:
        if (factor := self._factors.get(ridge)) is None:
            factor = linalg.cholesky_banded(self._shifted(ridge), lower=True, check_finite=False)
            if self._dtype == np.float32:
                self._factors[ridge] = factor = factor.astype(np.float32)
        return factor

    def _solve_band(self, ridge: float, targets: Floats) -> Floats:
        try:
            return linalg.cho_solve_banded((self._factor(ridge), True), targets, check_finite=False)
        except linalg.LinAlgError:  # an indefinite kernel
            band, width = self._shifted(ridge), self._width
            above = [np.roll(band[distance], distance) for distance in range(width, 0, -1)]
            return linalg.solve_banded((width, width), np.vstack([*above, band]), targets)


def refined_solve(
    gram: Gram, scale: Floats, targets: Floats, ridges: Floats, threads: int
) -> Floats | None:
    """`BandReduction.solve` by a reduction in float32, whose answers are corrected in float64.

    That takes little more than half the time. It gives None if the corrections would cost what is
    saved, or if float32 is too rough for the least ridge.
    """
    size, columns = len(scale), len(ridges) * targets.shape[1]
    if not (gram.definite and gram.single_pays and size > 40 * (columns + 2 * gram.entry_cost)):
        return None
    norm = np.abs(scale * gram.apply(scale, threads=threads, dtype=np.float32)).max()
    norm = max(norm, (scale**2 * gram.diagonal()).max())
    if not 1e-6 < norm < min(1e9, ridges.min() / _SINGLE_ERROR):
        return None
    reduction = BandReduction(gram, scale, threads, np.float32)
    targets = targets[:, None]
    units = np.linalg.norm(targets, axis=0) + np.finfo(float).tiny
    solved, left = np.zeros((size, len(ridges), targets.shape[2])), np.arange(len(ridges))
    residuals, sizes, scale = targets / units, np.ones(len(ridges)), scale[:, None, None]
    while len(left):
        solved[:, left] += reduction.solve(residuals, ridges[left]) * sizes[:, None]
        u = solved[:, left]
        images = gram.apply((scale * u).reshape(size, -1), threads=threads).reshape(u.shape)
        residuals = targets / units - scale * images - ridges[left, None] * u
        before, sizes = sizes, np.linalg.norm(residuals, axis=0).max(axis=1)
        if not np.all(sizes < before / 2):
            return None
        unsolved = sizes > _REFINED
        left, sizes = left[unsolved], sizes[unsolved]
        residuals = residuals[:, unsolved] / sizes[:, None]
    return solved * units

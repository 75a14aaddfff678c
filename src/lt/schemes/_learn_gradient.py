"""Learning the gradient of the target from differences between nearby rows.

With g = ΦA, where ΦΦᵀ = K, the optimum solves ``lam·A + Φᵀ B(ΦA) = ΦᵀY``, in which B multiplies
row i by ``B_i = Σ_j w_ij u_ij u_ijᵀ``. Conjugate gradients solve it without forming any B_i.
Were all B_i multiples of one matrix, the system would be diagonal in suitable bases; that diagonal
is the preconditioner.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.spatial.distance import pdist, squareform

from .._data import dense, number
from .._resources import blas_work, require_memory, safe_symmetric_products
from .._solvers.control import Control
from .._solvers.differences import along_differences, median_distance
from .._solvers.pivoting import GreedyBasis
from .._solvers.ridge.conjugate_gradients import conjugate_gradients
from .._solvers.sample import Sample
from .._solvers.solution import Solution, convergence_of
from .._state import Public
from .._typing import Floats, Indices
from ..kernels import Kernel, Precomputed, require_definite
from ..model import Model


@dataclass(frozen=True, eq=False)
class LearnedGradient(Public):
    """An estimate g of the gradient of E[y | x], and what it says about the features.

    ``model.predict(X)`` is g at each row, of shape (n_rows, n_features). `importance` holds ‖g_l‖ /
    ‖g‖ for each feature l, and its squares sum to 1 unless g is zero. `ranking` lists the features,
    most important first. `bandwidth` is the one that was used.
    """

    model: Model = field(repr=False)
    importance: Floats = field(repr=False)
    ranking: Indices
    bandwidth: float
    _coordinates: Floats = field(repr=False)  # of each g_l in an orthonormal basis, one a column

    def covariation(self, features: ArrayLike | None = None) -> Floats:
        """The inner products ⟨g_l, g_k⟩ among `features` (indices), by default among all."""
        chosen = self._coordinates
        if features is not None:
            try:
                chosen = chosen[:, np.ravel(features)]
            except IndexError as error:
                raise ValueError(f"features must be indices of features: {error}") from error
        size = chosen.shape[1]
        advice = "Pass the features of interest, such as ranking[:100]."
        require_memory(8 * size**2, f"The covariation of {size:,} features", advice)
        with safe_symmetric_products(size):
            return chosen.T @ chosen


def learn_gradient(
    X: Any,
    y: Any,
    *,
    kernel: Kernel,
    lam: float,
    bandwidth: float | None = None,
    sample_weight: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> LearnedGradient:
    """Learn the gradient of the target, to rank features and see which of them act together.

    Minimises the mean over all pairs of ``w_ij · (y_i − y_j + g(x_i)·(x_j − x_i))²``, plus
    ``lam · Σ_l ‖g_l‖²``, where ``w_ij = exp(−‖x_j − x_i‖² / (2·bandwidth²))``. A derivative has
    the units of its feature, so standardise the features before comparing them.

    y holds one real target, or two labels that are not numbers, which count as −1 and +1. `kernel`
    gives the space of each partial derivative; it must be positive semidefinite and not
    precomputed. A pair counts by the product of its `sample_weight`, and the default `bandwidth` is
    the median distance between different rows, with pairs weighted so. `tol` is the relative
    residual to reach (default 1e-8). For the other arguments, see `lt.fit`.

    A smaller `bandwidth` gives a more local gradient, but needs more rows and a smaller `lam`. With
    far more features than rows, expect to find only a few strong, linear effects.

    Examples
    --------
    >>> import lt
    >>> X = np.random.default_rng(0).standard_normal((100, 5))
    >>> found = lt.schemes.learn_gradient(X, X[:, 3] ** 2, kernel=lt.kernels.Gaussian(3), lam=0.01)
    >>> int(found.ranking[0])
    3
    """
    lam = number("lam", lam, above=0)
    if bandwidth is not None:
        bandwidth = number("bandwidth", bandwidth, above=1e-150, inf=True)
    control = Control.of(tol, max_iter, max_time, n_jobs=n_jobs, progress=progress, resumes=False)
    sample = _checked_sample(X, y, kernel, sample_weight)
    basis = GreedyBasis.of(sample.gram.block(threads=control.threads), tol=1e-14)
    points = dense(sample.X)
    points = points - points.mean(axis=0)
    # Every coefficient is a combination of differences, so their span is all that matters.
    axes = None
    if points.shape[1] > len(points):
        axes, triangle = linalg.qr(points.T, mode="economic", overwrite_a=True)
        points = triangle.T
    pairs = _Pairs(points, sample.weights / sample.weights.sum(), bandwidth)
    solution = _solve(pairs, sample.y.ravel(), basis.values, lam, control)
    coordinates = solution.coef if axes is None else solution.coef @ axes.T

    norms = np.linalg.norm(coordinates, axis=0)
    norm = float(np.linalg.norm(norms))
    model = Model(
        centers=sample.X[basis.pivots],
        coef=basis.coefficients(coordinates),
        offset=np.zeros(len(norms)),
        norm=norm,
        support=sample.kept[basis.pivots],
        kernel=kernel,
        loss=None,
        lam=lam,
        convergence=convergence_of([solution]),
        n_features=len(norms),
        feature_names=sample.feature_names,
        row_hashes=sample.row_hashes,
    )
    ranking = np.argsort(-norms, kind="stable")
    return LearnedGradient(model, norms / (norm or 1.0), ranking, pairs.bandwidth, coordinates)


def _checked_sample(X: Any, y: Any, kernel: Kernel, sample_weight: Any) -> Sample:
    if isinstance(kernel, Precomputed):
        raise ValueError("kernel cannot be precomputed: a gradient needs the features themselves.")
    labelled = any(isinstance(value, str | bytes) for value in np.ravel(y)[:1])
    sample = Sample.checked(X, y, kernel, sample_weight, classify=labelled)
    if sample.X.ndim != 2:
        raise ValueError("X must be a matrix of numbers, to differentiate along its features.")
    if sample.columns.shape[1] != 1:
        raise ValueError(f"y must hold one target, but its shape is {np.shape(y)}.")
    size, width = sample.X.shape
    if size < 2:
        raise ValueError("X has one row with weight, but differences need at least two.")
    require_definite(kernel, sample.gram, "for features to be ranked by norm")
    what = f"Learning a gradient from {size:,} rows of {width:,} features"
    require_memory(8 * size * (7 * size + 4 * width), what, "Use a random subset of the rows.")
    return sample


class _Pairs:
    """Weighted sums over all pairs of rows, where u_ij = x_j − x_i."""

    def __init__(self, points: Floats, row_weights: Floats, bandwidth: float | None):
        distances = pdist(points)
        if not (median := median_distance(distances, row_weights)):
            raise ValueError("All rows of X are equal, so they say nothing about a gradient.")
        self.bandwidth = bandwidth or median
        self.weights = squareform(np.exp(-0.5 * (distances / self.bandwidth) ** 2))
        if not self.weights.max() > 1e-100:
            raise ValueError(
                f"bandwidth={bandwidth:g} leaves no pair of rows with weight: the closest are "
                f"{distances.min():.3g} apart."
            )
        self.weights *= row_weights
        self.weights *= row_weights[:, None]
        self.points = points
        self._affine = np.column_stack([points, np.ones(len(points))])
        self._scratch = np.empty_like(self.weights)

    def _along_differences(self, factors: Floats) -> Floats:
        """``Σ_j w_ij · factors_ij · u_ij`` for each i; overwrites `factors`."""
        factors *= self.weights
        return along_differences(factors, self.points, self.points)

    def rhs(self, y: Floats) -> tuple[Floats, float]:
        """``Σ_j w_ij (y_j − y_i) u_ij`` for each i, and the objective at g = 0."""
        differences = np.subtract(y, y[:, None], out=self._scratch)
        at_zero = float(np.einsum("ij,ij,ij", self.weights, differences, differences))
        return self._along_differences(differences), at_zero

    def multiply(self, gradients: Floats) -> Floats:
        """``B_i · gradients[i]`` for each i."""
        planes = np.column_stack([gradients, -np.einsum("ij,ij->i", gradients, self.points)])
        return self._along_differences(np.matmul(planes, self._affine.T, out=self._scratch))

    def kronecker_factors(self) -> tuple[Floats, Floats]:
        """Shares that sum to 1 and a matrix, with B_i ≈ shares[i] · matrix."""
        totals, neighbours = self.weights.sum(axis=1), self.weights @ self.points
        scatter = 2 * self.points.T @ (totals[:, None] * self.points - neighbours)
        return totals / totals.sum(), scatter


def _solve(pairs: _Pairs, y: Floats, basis: Floats, lam: float, control: Control) -> Solution:
    """The optimal g in the coordinates of `basis`, in which the Gram matrix is the identity."""
    rhs, at_zero = pairs.rhs(y)
    shares, scatter = pairs.kronecker_factors()
    scaled = basis * np.sqrt(shares)[:, None]
    with safe_symmetric_products(scaled.shape[1]):
        moments = scaled.T @ scaled
    row_spectrum, row_axes = np.linalg.eigh(moments)
    feature_spectrum, feature_axes = np.linalg.eigh(scatter)
    diagonal = lam + np.outer(np.maximum(row_spectrum, 0), np.maximum(feature_spectrum, 0))
    functions, shape = basis @ row_axes, diagonal.shape

    def multiply(flat: Floats) -> Floats:
        product = functions.T @ pairs.multiply(functions @ flat.reshape(shape))
        return lam * flat + product.reshape(flat.shape)

    def precondition(flat: Floats) -> Floats:
        return (flat.reshape(shape) @ feature_axes / diagonal @ feature_axes.T).reshape(flat.shape)

    targets = (functions.T @ rhs).reshape(1, -1)
    tol, patience = control.tol or 1e-8, max(control.max_iter or 0, 5000)
    with control.reporter() as report, blas_work(math.inf):  # no step uses lt's own pool
        found = conjugate_gradients(
            multiply, targets, precondition, control, tol=tol, patience=patience, report=report
        )
    control.warn_unless_converged(found.status, found.violation)
    objective = at_zero - float(np.vdot(found.vectors, targets + found.residuals))
    # The objective is a quadratic whose curvature is at least lam, and is never negative.
    gap = min(float(np.sum(found.residuals**2)) / lam, abs(objective))
    g = row_axes @ found.vectors.reshape(shape)
    return Solution(g, g, [], objective, gap, found.violation, found.iterations, found.status)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import wave

import lt
from lt import _resources
from lt._ext import cholesky
from lt._solvers.control import Control
from lt._solvers.pivoting import pivoted_cholesky
from lt._solvers.ridge import kernel_system
from lt._solvers.ridge.conjugate_gradients import conjugate_gradients
from lt.kernels import Gaussian, Laplacian, Linear, Sigmoid
from lt.losses import Square


@pytest.fixture
def iterative(monkeypatch):
    """Sends small problems to conjugate gradients, with no way back."""
    monkeypatch.setattr(kernel_system, "DIRECT_ROWS", 0)
    monkeypatch.setattr(kernel_system.KernelSystem, "_fits_in_memory", lambda *arguments: False)


def bordered_solution(K, Y, weights, lam, offset):
    """The fitted values and the objective, from one dense solve."""
    size = len(K)
    matrix = np.ones((size + 1, size + 1))
    matrix[:size, :size], matrix[size, size] = K + np.diag(lam * weights.sum() / weights), 0
    if not offset:
        matrix[size] = np.arange(size + 1) == size
    solution = np.linalg.solve(matrix, np.vstack([Y, np.zeros(Y.shape[1])]))
    coef = solution[:size]
    fitted = K @ coef + solution[size]
    loss = np.average((Y - fitted) ** 2, axis=0, weights=weights).sum()
    return fitted, loss + lam * np.sum(coef * (K @ coef))


def check_fit(size, kernel, offset, *, features=3, **options):
    X, y = wave(size, features)
    Y, weights = np.column_stack([y + 3, y**2]), 0.5 + np.arange(size) % 3
    model = lt.fit(
        X,
        Y,
        loss=Square(),
        kernel=kernel,
        lam=1e-4,
        offset=offset,
        sample_weight=weights,
        **options,
    )
    fitted, objective = bordered_solution(kernel(X), Y, weights, 1e-4, offset)
    assert_allclose(model.predict(X), fitted, atol=1e-7)
    assert model.convergence.objective == pytest.approx(objective, rel=1e-7)
    return model.convergence


@pytest.mark.parametrize("count", [0, 1, 5])
@pytest.mark.parametrize("size", [1, 8, 9, 31])
def test_products_across_tile_edges(size, count):
    rng = np.random.default_rng(size)
    start, rows = rng.standard_normal((size, size)), rng.standard_normal((count, size))
    matrix = start.copy()
    cholesky.add_products(matrix, rows, 8)
    assert_allclose(matrix, start + np.tril(rows.T @ rows), atol=1e-13)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 16, 17, 31])
def test_cholesky_across_tile_edges(size):
    rng = np.random.default_rng(size)
    root, sides = rng.standard_normal((size, size)), rng.standard_normal((3, size))
    matrix = root @ root.T + np.eye(size)
    above = np.triu(np.full((size, size), 7.0), 1)
    lower, solved = np.tril(matrix) + above, sides.copy()
    assert cholesky.factor(lower, 8)
    assert_allclose(np.tril(lower), np.linalg.cholesky(matrix), atol=1e-12)
    assert_array_equal(np.triu(lower, 1), above)
    cholesky.solve(lower, solved, 8)
    assert_allclose(solved @ matrix, sides, atol=1e-11)
    matrix[-1, -1] = -1
    assert not cholesky.factor(matrix, 8)


@pytest.mark.parametrize("offset", [False, True])
@pytest.mark.parametrize("size", [2, 513, 1025])
def test_direct_solve(size, offset):
    assert check_fit(size, Gaussian(2.0), offset).duality_gap < 1e-18


@pytest.mark.parametrize("offset", [False, True])
def test_indefinite_kernel_has_no_gap(offset):
    assert np.isnan(check_fit(40, Sigmoid(), offset).duality_gap)


@pytest.mark.parametrize("offset", [False, True])
@pytest.mark.parametrize(
    ("kernel", "features", "cache_size"),
    [
        (Gaussian(2.0), 3, None),
        (Gaussian(9.0), 60, None),
        (Gaussian(9.0), 60, 2),
        (Gaussian(9.0), 60, 0.5),
        (Laplacian(0.3) + Linear(), 3, None),
        (Linear(), 3, None),
    ],
    ids=["computed", "stored", "stored-float32", "no-room", "sum", "linear"],
)
def test_conjugate_gradients(iterative, kernel, features, cache_size, offset):
    assert (
        check_fit(500, kernel, offset, features=features, cache_size=cache_size).violation < 1e-10
    )


@pytest.mark.parametrize("offset", [False, True])
def test_an_early_stop_has_a_true_gap_and_resumes(iterative, offset):
    X, y = wave(500)
    options = {"loss": Square(), "kernel": Gaussian(0.7), "lam": 1e-4, "offset": offset}
    best = lt.fit(X, y, **options)
    with pytest.warns(lt.ConvergenceWarning, match="max_iter"):
        early = lt.fit(X, y, max_iter=3, **options)
    report = early.convergence
    assert not report.converged
    assert report.objective - report.duality_gap <= best.convergence.objective < report.objective
    assert_allclose(lt.fit(X, y, warm_start=early, **options).coef, best.coef, atol=1e-6)
    assert lt.fit(X, y, warm_start=best, max_iter=1, **options).convergence.converged


def test_a_gram_matrix_too_large_for_memory(monkeypatch):
    for module in (_resources.memory, kernel_system):
        monkeypatch.setattr(module, "available_memory", lambda: 30e6)
    X, y = wave(3000)
    ridge = lt.KernelRidge(kernel="rbf").fit(X, y)
    assert_allclose(ridge.predict(X) + ridge.dual_coef_, y, atol=1e-8)
    with pytest.raises(MemoryError, match=r"3,000 rows needs 0\.1 GB.*SubspaceRidge"):
        lt.KernelRidge(alpha=0, kernel="rbf").fit(X, y)


def test_pivoted_cholesky_stops_at_the_rank():
    X, _ = wave(300, 5)
    gram = Linear()._gram(X)
    factor, pivots = pivoted_cholesky(gram, 50, Control(), rng=np.random.default_rng(0))
    assert len(pivots) == 5
    assert_allclose(factor.T @ factor, X @ X.T, atol=1e-9)


def test_steps_go_on_gaining_after_a_rough_residual_is_replaced():
    spectrum, targets = np.geomspace(1, 300, 2000), np.ones((1, 2000))
    rough = spectrum * (1 + 3e-4 * np.random.default_rng(0).standard_normal(2000))

    def steps(**options):
        exact, unchanged = (lambda v: v * spectrum), (lambda v: v)
        found = conjugate_gradients(
            exact, targets, unchanged, Control(), tol=1e-9, patience=10_000, **options
        )
        np.testing.assert_allclose(found.vectors[0], 1 / spectrum, 1e-6)
        return found.iterations

    assert steps(rough_multiply=lambda v: v * rough) < 1.5 * steps()

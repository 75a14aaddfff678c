"""`kernel.operator` against the stored Gram block."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics.pairwise import rbf_kernel

from lt.kernels import Custom, Gaussian, Laplacian, Linear, Polynomial, Precomputed, Sigmoid

rng = np.random.default_rng(0)
X, Y = rng.standard_normal((70, 3)), rng.standard_normal((45, 3))
KERNELS = [
    *(Gaussian(2.0), Linear(), Sigmoid(0.1), 2 * Laplacian(0.3) * Polynomial(2) + Linear()),
    *(Custom(rbf_kernel), Gaussian(1.0) + gp.WhiteKernel(0.5)),
]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("others", [None, Y, Y[:1]], ids=["square", "tall", "column"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_products_equal_those_of_the_block(kernel, others, form):
    K, operator = kernel(X, others), kernel.operator(form(X), others)
    assert isinstance(operator, LinearOperator) and operator.shape == K.shape
    right, left = rng.standard_normal((K.shape[1], 5)), rng.standard_normal((len(K), 5))
    for V in right, right[:, 0], right[:, :1], right[:, :0], right > 0, right * (1 + 2j):
        assert_allclose(operator @ V, K @ V, atol=1e-10, strict=True)
    assert_allclose(operator.T @ left, K.T @ left, atol=1e-10)
    assert_allclose(operator.rmatvec(left[:, 0]), K.T @ left[:, 0], atol=1e-10)
    assert_allclose(left.T @ operator, left.T @ K, atol=1e-10)


def test_eigsh_finds_the_eigenvalues_of_scikit_learns_matrix():
    expected = np.linalg.eigvalsh(rbf_kernel(X, gamma=0.25))[-3:]
    for dtype, rtol in (np.float64, 1e-10), (np.float32, 1e-5):
        assert_allclose(eigsh(Gaussian(2.0).operator(X, dtype=dtype), 3)[0], expected, rtol)


def test_rows_may_be_words():
    same_start = Custom(lambda A, B: np.array([[a[0] == b[0] for b in B] for a in A]))
    assert_allclose(same_start.operator(["ab", "b", "ac"]) @ [1, 10, 100], [101, 10, 101])


def test_a_later_change_to_the_rows_changes_nothing():
    rows, others = X.copy(), Y.copy()
    operator = Gaussian(2.0).operator(rows, others)
    rows[:] = others[:] = 0
    assert_allclose(operator.T @ np.ones(70), Gaussian(2.0)(X, Y).sum(axis=0))


@pytest.mark.parametrize("kernel", [Gaussian(2.0), Custom(rbf_kernel)], ids=["native", "custom"])
def test_the_matrix_is_not_stored(kernel):
    rows = rng.standard_normal((6000, 3))
    tracemalloc.start()
    kernel.operator(rows) @ np.ones(6000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 3


def test_bad_input_is_named():
    for call, message in [
        (lambda: Linear().operator(X, Y[:, :2]), "features differ"),
        (lambda: Linear().operator(X * np.nan), "NaN"),
        (lambda: Linear().operator(X, dtype=int), "dtype"),
        (lambda: Linear().operator(X) @ np.full(70, np.nan), "vector contains NaN"),
        (lambda: Linear().operator(X) @ np.ones(3), "[Dd]imension"),
        (lambda: Precomputed().operator(np.eye(3)), "no formula"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()

"""Gram blocks and fused products against NumPy, on every layout and instruction set."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel

from lt._ext import core
from lt.kernels import (
    AdditiveChiSquared,
    ChiSquared,
    Gaussian,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
)

REFERENCES = {
    Linear(): lambda X, Y: X @ Y.T,
    Polynomial(3, 0.2, 0.7): lambda X, Y: (0.2 * X @ Y.T + 0.7) ** 3,
    Gaussian(2.5): lambda X, Y: np.exp(-cdist(X, Y, "sqeuclidean") / 2.5**2),
    Laplacian(0.15): lambda X, Y: np.exp(-0.15 * cdist(X, Y, "cityblock")),
    Sigmoid(0.2, -0.3): lambda X, Y: np.tanh(0.2 * X @ Y.T - 0.3),
    ChiSquared(0.3): lambda X, Y: chi2_kernel(X, Y, gamma=0.3),
    AdditiveChiSquared(): additive_chi2_kernel,
}
ERRORS = {np.float32: 1e-5, np.float64: 1e-13}

pytestmark = pytest.mark.usefixtures("instruction_set")
every_kernel = pytest.mark.parametrize("kernel", REFERENCES, ids=lambda k: type(k).__name__)
both_precisions = pytest.mark.parametrize("dtype", ERRORS)


def rows(rng, count, depth, density=1.0):
    return rng.standard_normal((count, depth)) * (rng.random((count, depth)) < density)


def check(kernel, X, Y, dtype, rng, targets=1, form=np.asarray):
    if isinstance(kernel, ChiSquared | AdditiveChiSquared):
        X, Y = np.abs(X), np.abs(Y)
    expected = REFERENCES[kernel](X, Y)
    allowed = ERRORS[dtype] * (1 + np.abs(expected).max())
    block = kernel(form(X), form(Y), dtype=dtype)
    assert block.dtype == dtype
    assert np.abs(block - expected).max() <= allowed

    weights = rng.standard_normal((len(X), targets))
    gram = kernel._gram(kernel._rows("X", form(X)), kernel._rows("Y", form(Y)))
    sums = gram.apply(weights, threads=2, dtype=dtype)
    assert np.abs(sums - expected.T @ weights).max() <= allowed * np.sqrt(len(X))


@every_kernel
@both_precisions
@pytest.mark.parametrize("density", [1.0, 0.15])
def test_every_remainder_of_columns_rows_features_and_targets(kernel, dtype, density):
    rng = np.random.default_rng(0)
    shapes = [(7, columns, 9, 1) for columns in range(1, 131)]
    shapes += [(count, 21, 9, 1) for count in range(1, 56)]
    shapes += [(7, 21, depth, 1) for depth in range(1, 35)]
    shapes += [(50 + targets, 60 + targets, 9, targets) for targets in range(2, 15)]
    for count, columns, depth, targets in shapes:
        X, Y = rows(rng, count, depth, density), rows(rng, columns, depth, density)
        check(kernel, X, Y, dtype, rng, targets)


@every_kernel
@both_precisions
def test_several_blocks_of_rows(kernel, dtype):
    rng = np.random.default_rng(1)
    check(kernel, rows(rng, 1601, 3), rows(rng, 203, 3), dtype, rng)
    check(kernel, rows(rng, 205, 600) / 10, rows(rng, 131, 600) / 10, dtype, rng, targets=3)


@every_kernel
@both_precisions
@pytest.mark.parametrize(("depth", "density", "columns"), [(30, 0.2, 70), (300, 0.02, 4200)])
def test_sparse_rows_in_panels_and_in_an_inverted_index(kernel, dtype, depth, density, columns):
    rng = np.random.default_rng(2)
    X, Y = rows(rng, 23, depth, density), rows(rng, columns, depth, density)
    if isinstance(kernel, ChiSquared | AdditiveChiSquared):
        X, Y = np.abs(X), np.abs(Y)
    check(kernel, X, Y, dtype, rng, targets=2, form=sparse.csr_array)
    mixed = kernel(sparse.csr_array(X), Y[:40]), kernel(X, sparse.csr_array(Y[:40]))
    np.testing.assert_allclose(mixed, [REFERENCES[kernel](X, Y[:40])] * 2, atol=1e-12)


@both_precisions
@pytest.mark.parametrize("kernel", [Gaussian(2.5), Laplacian(0.15)])
def test_distances_do_not_cancel_far_from_the_origin(kernel, dtype):
    X = np.round(rows(np.random.default_rng(3), 90, 5) * 64) / 64
    error = kernel(X + 2.0**24, dtype=dtype) - REFERENCES[kernel](X, X)
    assert np.abs(error).max() <= ERRORS[dtype]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_clusters_far_apart_keep_their_inner_distances(form):
    X = rows(np.random.default_rng(4), 80, 400, 0.01)
    X[::2, 0] += 1e4
    kernel = Gaussian(2.5)
    np.testing.assert_allclose(kernel(form(X)), REFERENCES[kernel](X, X), atol=1e-10)


@both_precisions
def test_the_exponential_over_its_whole_range(dtype):
    distances = np.linspace(0, 60, 4001)
    values = Laplacian(1.0)([[0.0]], distances[:, None], dtype=dtype)[0]
    np.testing.assert_allclose(values, np.exp(-distances), rtol=100 * np.finfo(dtype).eps)
    assert Laplacian(1.0)([[0.0]], np.full((5, 1), 1e30), dtype=dtype).max() == 0


@both_precisions
@pytest.mark.parametrize(
    ("form", "density", "columns"),
    [(np.asarray, 0.5, 37), (np.asarray, 0.5, 3), (sparse.csr_array, 0.02, 37)],
    ids=["panel", "pairwise", "inverted"],
)
def test_chi_squared_on_tiny_and_huge_values(dtype, form, density, columns):
    X = np.abs(rows(np.random.default_rng(6), 37, 200, density))
    X[1], X[2] = 0, X[0] * 1.001
    expected = additive_chi2_kernel(X, X[:columns])
    for size in np.finfo(dtype).tiny.item() * 1e6, 1, 1e35 if dtype == np.float32 else 1e149:
        left, right = form(X * size), form(X[:columns] * size)
        sums = AdditiveChiSquared()(left, right, dtype=dtype) / size
        np.testing.assert_allclose(sums, expected, rtol=ERRORS[dtype], atol=ERRORS[dtype])
        assert sums.max() == 0 and not np.diagonal(sums).any()
        values = ChiSquared(0.1 / size)(left, right, dtype=dtype)
        np.testing.assert_allclose(values, np.exp(0.1 * expected), atol=ERRORS[dtype])


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("gauss", [1], "no native kernel called 'gauss'"),
        ("gaussian", [], "takes 1 parameter"),
        *[("polynomial", [degree, 1, 1], "degree") for degree in (-1, 1.5, 2**31, np.nan)],
    ],
)
def test_bad_formulas_are_refused(name, parameters, message):
    with pytest.raises(ValueError, match=message):
        core.Formula(name, parameters)


@pytest.mark.parametrize("budget", [0, 1e6, 1e9])
@pytest.mark.parametrize(
    ("product", "allowed"), [(core.SymmetricSingle, 1e-4), (core.SymmetricDouble, 1e-12)]
)
def test_symmetric_products_whatever_is_kept(product, allowed, budget):
    rng, kernel = np.random.default_rng(5), Gaussian(2.5)
    X, vectors = rows(rng, 871, 4), rng.standard_normal((2, 871))
    result = product(kernel._gram(X).native, budget, 2).multiply(vectors, 2)
    np.testing.assert_allclose(result, vectors @ REFERENCES[kernel](X, X), atol=allowed)

"""Products that go through stored blocks equal those of the whole matrix."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import lt
from lt._gram import interface


@pytest.mark.parametrize("selected", [False, True])
def test_many_targets_over_several_blocks(monkeypatch, selected):
    monkeypatch.setattr(interface, "_BLOCK_ENTRIES", 200)
    monkeypatch.setattr(interface, "_BLOCK_WIDTH", 16)
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(70, 3)), rng.normal(size=(41, 3))
    gram = lt.kernels.Gaussian(2.0)._gram(left, right)
    K = np.exp(-cdist(left, right, "sqeuclidean") / 4)
    rows, columns = (
        (rng.permutation(70)[:50], rng.integers(41, size=35)) if selected else (None, None)
    )
    K = K[np.ix_(rows, columns)] if selected else K
    weights = rng.normal(size=(len(K), 300))
    np.testing.assert_allclose(
        gram.apply(weights, rows, columns, threads=2), K.T @ weights, atol=1e-12
    )

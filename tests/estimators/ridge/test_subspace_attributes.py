"""A subspace estimator follows a fitted attribute that the user replaces."""

import numpy as np
import pytest
from support import blobs

import lt


@pytest.mark.parametrize(
    ("kind", "method"), [(lt.SubspaceRidge, "predict"), (lt.SubspaceSVC, "decision_function")]
)
def test_a_new_intercept_moves_the_values_and_is_saved(kind, method, tmp_path):
    X, y = blobs(80)
    model = kind(n_centers=20, random_state=0).fit(X, y)
    before = getattr(model, method)(X)
    model.intercept_ = model.intercept_ + 10
    lt.save(model, tmp_path / "model.npz")
    for moved in model, lt.load(tmp_path / "model.npz"):
        np.testing.assert_allclose(getattr(moved, method)(X), before + 10)
    np.testing.assert_allclose(getattr(model.fit(X, y), method)(X), before)

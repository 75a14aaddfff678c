"""The core's passes over the entries of rows agree with NumPy's."""

import numpy as np
import pytest

from lt._ext import core


@pytest.mark.parametrize("rows", [0, 1, 16, 53])
def test_columns_are_interpolated_as_numpy_does(rows):
    rng = np.random.default_rng(rows)
    sizes = [1, 2, 3, 7, 8, 200]
    knots = [np.sort(rng.normal(size=size)) for size in sizes]
    heights = [rng.normal(size=size) for size in sizes]
    X = 2 * rng.normal(size=(rows, len(sizes)))
    X[::3] = [rng.choice(each) for each in knots]
    found = core.interpolate_columns(
        X, np.concatenate(knots), np.concatenate(heights), np.cumsum([0, *sizes])
    )
    expected = [np.interp(*column) for column in zip(X.T, knots, heights, strict=True)]
    np.testing.assert_allclose(found, np.transpose(expected), atol=1e-13)


@pytest.mark.parametrize("starts", [[0, 0, 3], [0, 1, 4], [0, 3], [1, 2, 3]])
def test_a_column_without_knots_is_refused(starts):
    with pytest.raises(ValueError, match="each column needs knots"):
        core.interpolate_columns(np.zeros((2, 2)), np.arange(3.0), np.ones(3), np.array(starts))

"""The figure of importances."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import lt


def test_bars_are_ranked_and_named():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["a", "$b_$", "c"])
    fitted = lt.AutoKernelRegressor(random_state=0).fit(X, X.c + 3 * X["$b_$"])
    ax = lt.plot.importances(fitted, Figure().subplots(), top=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$b_\$", "c"]
    assert [bar.get_width() for bar in ax.patches] == fitted.feature_importances_[1:].tolist()
    assert ax.yaxis_inverted() and "2 of 3" in ax.get_xlabel()


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(ValueError, match="must be fitted"):
        lt.plot.importances(lt.GradientMetric())

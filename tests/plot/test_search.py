import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from search_support import every_search, make, problem
from support import wave

import lt
from lt.plot import search

pytestmark = pytest.mark.filterwarnings("ignore:The best .* of its grid")


def lines_of(fitted):
    ax = Figure().subplots()
    assert search(fitted, ax) is ax
    return ax, {line.get_label(): line.get_xydata() for line in ax.lines}


@every_search
def test_a_line_for_each_gamma_and_a_star(name):
    fitted = make(name).fit(*problem(name))
    ax, lines = lines_of(fitted)
    means = fitted.cv_results_["mean_test_score"]
    assert list(lines) == ["gamma=0.1", "gamma=1", "best"]
    assert_array_equal(lines["gamma=1"], np.c_[[0.1, 1, 10], means[[3, 5, 1]]])
    assert_array_equal(lines["best"], [[fitted.best_params_[ax.get_xlabel()], fitted.best_score_]])
    assert ax.get_xscale() == "log"


def test_kernels_against_the_score_that_decides():
    options = {"scoring": ["r2", "neg_max_error"], "refit": "neg_max_error"}
    fitted = lt.SVRCV([1], kernels=["linear", lt.kernels.Gaussian(1.0)], **options).fit(*wave())
    ax, _ = lines_of(fitted)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["linear", repr(fitted.kernels[1])]
    assert_array_equal(ax.lines[0].get_ydata(), fitted.cv_results_["mean_test_neg_max_error"])
    assert ax.get_ylabel() == "mean test neg_max_error"


def test_zero_needs_a_linear_scale():
    ax, _ = lines_of(lt.SVRCV([1], epsilons=[0, 0.1, 1]).fit(*wave()))
    assert (ax.get_xlabel(), ax.get_xscale()) == ("epsilon", "linear")


def test_an_unfitted_search_is_refused():
    with pytest.raises(ValueError, match="fitted"):
        search(lt.SVCCV())

"""Kernel quantile regression, for one quantile or several."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import d2_pinball_score
from sklearn.utils.validation import column_or_1d

from ..._data import as_targets, client_for, gathered, number, unmasked
from ..._data.stored import require, require_floats
from ..._predictor.readouts import Quantiles, Readout, Values
from ..._solvers.control import Control
from ..._solvers.dual.problems import pinball_problem
from ..._solvers.dual.solver import DEFAULT_TOL
from ..._typing import Floats, Rows
from ...kernels import Linear
from ...losses import Pinball
from ..base import all_or_nothing, keep_parameters, predicting
from ..inputs import require_y
from ..machine import KERNEL_PARAMETER, LIMIT_PARAMETERS
from ..scoring import Regressor
from ..units import Moments, target_unit
from .base import SHARED_ATTRIBUTES, BaseSVM

# In units of y. At the median this is SVR's C=1, since the pinball loss is half the absolute one.
_DEFAULT_C = 2.0


class KernelQuantileRegressor(Regressor, BaseSVM):
    __doc__ = f"""Quantile regression with a kernel.

    Each quantile minimises ``½‖f‖² + C · Σ weight · pinball(y − f(x) − b)``, with the loss
    `lt.losses.Pinball`. Several quantiles share the kernel and the stored rows. Their predictions
    for a row are sorted, so they never cross. `convergence_` describes them before sorting.

    Parameters
    ----------
    quantile : float or sequence of float, default 0.5
        Strictly between 0 and 1. With a sequence, `predict` has a column for each, in that order.
    C : float, optional
        Positive and finite; larger means less regularisation. The default is twice the spread of
        y, which is its standard deviation as estimated from its 5% and 95% quantiles. For the
        linear kernel, that is divided by the number of features times their median variance.
    {KERNEL_PARAMETER}
        The default is "rbf". A callable takes two sets of rows and returns their Gram block.
    degree : int, default 3
        Of "poly".
    gamma : "spread", "scale", "auto" or float, default "spread"
        "spread" follows the units of X; for "rbf" it is one over the sum of the columns' variances.
        The others are as in `lt.SVC`.
    coef0 : float, default 0
        The constant in "poly" and "sigmoid".
    tol : float, optional
        The largest violation of the optimality conditions, in units of y. The default is 1e-3
        times the spread of y.
    max_iter : int, optional
        The most pair updates for each quantile.
    {LIMIT_PARAMETERS}
    cache_size : float, default 200
        Megabytes of kernel values for each quantile that is being solved.
    warm_start : bool, default False
        Whether `fit` starts from the previous fit's coefficients.

    Attributes
    ----------
    quantile_ : ndarray of shape () or (n_quantiles,)
        The quantiles that were fitted.
    C_ : float
        The C that was used.
    dual_coef_ : ndarray or sparse matrix of shape (n_quantiles, n_support)
    intercept_ : ndarray of shape (n_quantiles,)
    n_iter_ : int
        Pair updates, over all quantiles.
    {SHARED_ATTRIBUTES}

    Examples
    --------
    >>> import lt
    >>> model = lt.KernelQuantileRegressor([0.1, 0.5, 0.9]).fit([[0]] * 5, [1, 2, 3, 4, 5])
    >>> model.predict([[0]]).round(6)
    array([[1., 3., 5.]])
    """

    quantile: Any
    C: float | None
    _stored = (*BaseSVM._stored, "quantile_", "C_")

    _takes_spread = True

    def __init__(
        self,
        quantile: Any = 0.5,
        *,
        C: float | None = None,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "spread",
        coef0: float = 0.0,
        tol: float | None = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
        cache_size: float = 200,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each quantile of the one target `y`. A row of weight 2 counts as two rows."""
        control, quantiles = self._control(), _checked_quantiles(self.quantile)
        require_y(self, y)
        client = client_for(X)
        X, weights = self._training_data(X, sample_weight)
        rows = np.flatnonzero(weights)
        y = column_or_1d(as_targets(y, X.shape[0]), warn=True)[rows]
        median, spread = _median_and_spread(y, weights[rows])
        control = replace(control, tol=control.tol or DEFAULT_TOL * spread)
        self.quantile_, self.C_ = quantiles, self._resolve_C(X, weights, spread)

        # Centred, so that a large mean costs the solver no digits.
        problem = partial(pinball_problem, y=y - median, costs=self.C_ * weights[rows])
        problems = [partial(problem, quantile=quantile) for quantile in quantiles.flat]
        self._fit_outputs(X, rows, problems, lambda fit: median + fit.offsets[0], client, control)
        return self

    @predicting
    def predict(self, X: Any) -> Floats:
        """The quantiles, as (n_rows,) or, for a sequence of them, (n_rows, n_quantiles)."""
        return self._answer("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the best constant's pinball loss that is saved; a mean over quantiles.

        R² would favour the models that are nearest to the mean.
        """
        predicted, weights = gathered(self.predict(X)), unmasked("sample_weight", sample_weight)
        y, columns = as_targets(y, len(predicted)), predicted.reshape(len(predicted), -1).T
        scores = [
            d2_pinball_score(y, column, sample_weight=weights, alpha=quantile)
            for column, quantile in zip(columns, self.quantile_.flat, strict=True)
        ]
        return float(np.mean(scores))

    def _control(self) -> Control:
        return self._control_with(cache_size=self.cache_size, resumes=True)

    def _resolve_C(self, X: Rows, weights: Floats, spread: float) -> float:
        if self.C is not None:
            return number("C", self.C, above=0)
        if isinstance(self.kernel_, Linear):
            # By the median, or a fill value in one feature would flatten the fit in all others.
            variances = Moments.of(X, weights).variances
            if len(varying := variances[variances > 0]):
                spread /= float(len(varying) * np.median(varying))
        return _DEFAULT_C * spread

    def _readout(self) -> Readout:
        if self.quantile_.size == 1:
            return Values(flat=self.quantile_.ndim == 0)
        return Quantiles(flat=False, ranks=tuple(self.quantile_.argsort().argsort().tolist()))

    def _check_state(self, n_classes: int = 0) -> None:
        super()._check_state()
        require_floats("quantile_", self.quantile_, (), self.intercept_.shape)
        require(self.quantile_.size == len(self.intercept_), "quantile_ and intercept_ disagree")
        _checked_quantiles(self.quantile_)


def _checked_quantiles(quantile: Any) -> Floats:
    given = np.array(quantile, object)
    if given.ndim > 1 or given.size == 0:
        raise ValueError(f"quantile must be a number or a list of numbers, got {quantile!r}.")
    quantiles = [Pinball(each).quantile for each in given.flat]
    if len(set(quantiles)) < len(quantiles):
        raise ValueError(f"quantile must not repeat a value, got {quantile!r}.")
    return np.reshape(quantiles, given.shape)


def _median_and_spread(y: Floats, weights: Floats) -> tuple[float, float]:
    """The spread is the standard deviation if y is normal, but a few outliers do not move it."""
    low, median, high = (Pinball(level).minimizer(y, weights) for level in (0.05, 0.5, 0.95))
    return median, (high - low) / 3.29 or target_unit(y, weights)

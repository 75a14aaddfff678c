"""Kernel logistic regression, multinomial for more than two classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._data import client_for, number
from ..._data.stored import require_floats, require_labels
from ..._gram import spread_gram
from ..._predictor.readouts import Readout, Softmax
from ..._resources import require_memory
from ..._solvers.newton.data_terms import DataTerm, LossTerm, SoftmaxTerm
from ..._solvers.newton.solver import solve_newton
from ..._solvers.ridge.kernel_system import KernelSystem
from ..._solvers.solution import convergence_of
from ..._typing import Floats, Indices
from ...losses import Logistic
from ..base import all_or_nothing, keep_parameters, predicting
from ..inputs import require_y
from ..labels import Labels
from ..machine import KERNEL_PARAMETER, LIMIT_PARAMETERS
from ..scoring import MachineClassifier
from .base import ROW_ATTRIBUTES, BaseAllRows


class KernelLogisticRegression(MachineClassifier, BaseAllRows):
    __doc__ = f"""Logistic regression with a kernel.

    It minimises ``½‖f‖² + C · Σ weight · (−ln probability of the row's class)``.

    Two classes have one decision function, the log-odds. More have one each, whose softmax gives
    the probabilities. With the linear kernel this is scikit-learn's ``LogisticRegression``. Large
    problems are solved without storing the Gram matrix.

    Parameters
    ----------
    C : float, default 1
        Positive and finite; larger means less regularisation.
    {KERNEL_PARAMETER}
        The default is "rbf". A callable takes two sets of rows and returns their Gram block. The
        kernel must be positive semidefinite.
    degree : int, default 3
        Of "poly".
    gamma : "spread", "scale", "auto" or float, default "spread"
        "spread" follows the units of X; for "rbf" it is one over the sum of the columns' variances.
        The others are as in `lt.SVC`.
    coef0 : float, default 0
        The constant in "poly".
    fit_intercept : bool, default True
        Whether to fit unpenalised intercepts.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows.
    tol : float, default 1e-3
        The fit ends once a Newton step changes no decision value by more, and the duality gap is
        at most this share of the objective.
    max_iter : int, optional
        The most Newton steps.
    {LIMIT_PARAMETERS}
    warm_start : bool, default False
        Whether `fit` starts from the previous fit's coefficients.
    cache_size : float, optional
        Megabytes for kernel values; by default up to 2,048.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that have weight.
    dual_coef_ : ndarray of shape (n_outputs, n_rows)
        There is one output for two classes, and otherwise one for each.
    intercept_ : ndarray of shape (n_outputs,)
    convergence_ : lt.Convergence
    {ROW_ATTRIBUTES}

    Examples
    --------
    >>> import lt
    >>> model = lt.KernelLogisticRegression().fit([[-1], [1]], ["no", "yes"])
    >>> model.predict_proba([[0]]).round(6)
    array([[0.5, 0.5]])
    """

    _stored = (*BaseAllRows._stored, "classes_")

    _takes_spread = True

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "spread",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows `X` and their labels `y`.

        A row counts as often as its `sample_weight` says.
        """
        C, control = number("C", self.C, above=0), self._control()
        require_y(self, y)
        client = client_for(X)
        X, weights = self._training_data(X, sample_weight)
        size, labels = X.shape[0], Labels.checked(y, weights, self.class_weight)
        kernel, kept = self.kernel_, np.flatnonzero(labels.weights)
        rows = X if len(kept) == size else kernel._subset(X, kept)

        outputs = len(labels.classes) if len(labels.classes) > 2 else 1
        what = f"A fit of {outputs:,} outputs on {size:,} rows"
        require_memory(300 * outputs * size, what, "Use fewer rows or classes.")
        if (coef := self._guess(outputs, size)) is None:
            coef = np.zeros((outputs, size))
        with spread_gram(kernel._gram, rows, client, control.threads) as gram:
            solution = solve_newton(
                KernelSystem(gram, control),
                _log_loss(labels.codes[kept], C * labels.weights[kept], outputs),
                coef[:, kept].T,
                offset=self.fit_intercept,
            )
        coef[:] = 0
        coef[:, kept] = solution.coef.T

        self.classes_, self.dual_coef_ = labels.classes, coef
        offsets = np.array(solution.offsets)
        self.intercept_ = offsets - offsets.mean() if outputs > 1 else offsets
        self._keep_fit(X, labels.weights, convergence_of([solution]))
        return self

    @predicting
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, of shape (n_rows, n_classes)."""
        return self._answer("predict_proba", X)

    @predicting
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, which stays finite where that underflows."""
        return self._answer("predict_log_proba", X)

    def _readout(self) -> Readout:
        return Softmax()

    def _coef(self) -> Floats:
        return self.dual_coef_

    def _check_state(self) -> None:
        size, count = self._check_rows(), require_labels("classes_", self.classes_)
        outputs = count if count > 2 else 1
        require_floats("dual_coef_", self.dual_coef_, (outputs, size))
        require_floats("intercept_", self.intercept_, (outputs,))
        super()._check_state()


def _log_loss(codes: Indices, costs: Floats, outputs: int) -> DataTerm:
    if outputs > 1:
        return SoftmaxTerm(codes, costs)
    return LossTerm(Logistic(), 2.0 * codes - 1, costs)

"""Kernel logistic regression, multinomial for more than two classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._blockwise import blockwise
from .._resources import require_memory
from .._typing import Floats, Indices
from .._validation import as_weights, number
from ..losses import Logistic
from ..solvers.control import Control
from ..solvers.data_terms import DataTerm, LossTerm, SoftmaxTerm
from ..solvers.kernel_system import KernelSystem
from ..solvers.newton import solve_newton
from ..solvers.solution import joint_convergence
from ._common import ConvergenceWarning, all_or_nothing, keep_parameters, require_flags, step_limit
from ._expansion import KernelExpansion
from ._kernels import kernel_recipe
from ._labels import Labels


class KernelLogisticRegression(ClassifierMixin, KernelExpansion):
    """Minimises ``½‖f‖² + C · Σ weight · (−ln probability of the row's class)``.

    Two classes have one function, the log-odds. More have one each, whose softmax gives the
    probabilities. With the linear kernel this is scikit-learn's ``LogisticRegression``. Large
    problems are solved without storing the Gram matrix.

    Parameters
    ----------
    C : float, default 1
        Positive and finite; larger means less regularisation.
    kernel : str, lt.kernels object or callable, default "rbf"
        "linear", "rbf", "laplacian", "poly", "cosine", "chi2" or "precomputed". A callable takes
        two sets of rows and returns their Gram block. It must be positive semidefinite.
    degree : int, default 3
        Of "poly".
    gamma : "scale", "auto" or float, default "scale"
        As in `lt.SVC`.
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
    max_time : float, optional
        Seconds after which the solver stops. Either limit gives a usable model and a warning.
    warm_start : bool, default False
        Whether `fit` starts from the previous fit's coefficients.
    cache_size : float, optional
        Megabytes for kernel values; by default up to 2,048.
    n_jobs : int, optional
        Threads for kernel values; by default every core that the process may use.
    verbose : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that have weight.
    dual_coef_ : ndarray of shape (n_outputs, n_rows)
        There is one output for two classes, and otherwise one for each.
    intercept_ : ndarray of shape (n_outputs,)
    X_fit_ : ndarray or sparse matrix of shape (n_rows, n_features)
        The training rows; not a copy if they were float64 already.
    n_iter_ : int
    convergence_ : lt.Convergence
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names.

    Examples
    --------
    >>> import lt
    >>> model = lt.KernelLogisticRegression().fit([[-1], [1]], ["no", "yes"])
    >>> model.predict_proba([[0]]).round(6)
    array([[0.5, 0.5]])
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows `X` and their labels `y`.

        A row counts as often as its `sample_weight` says.
        """
        require_flags(self, "fit_intercept", "warm_start")
        C = number("C", self.C, above=0)
        control = Control.checked(
            tol=self.tol,
            max_iter=step_limit(self.max_iter),
            max_time=self.max_time,
            n_jobs=self.n_jobs,
            progress=self.verbose,
            cache_size=self.cache_size,
            warning=ConvergenceWarning,
        )
        X = self._training_rows(X, y)
        size = X.shape[0]
        weights = as_weights(sample_weight, size)
        labels = Labels.checked(y, weights, self.class_weight)
        self._recipe = kernel_recipe(
            self.kernel, X, weights, gamma=self.gamma, degree=self.degree, coef0=self.coef0
        )
        kernel, kept = self._kernel, np.flatnonzero(labels.weights)
        gram = kernel._gram(X if len(kept) == size else kernel._subset(X, kept))

        outputs = len(labels.classes) if len(labels.classes) > 2 else 1
        what = f"A fit of {outputs:,} outputs on {size:,} rows"
        require_memory(300 * outputs * size, what, "Use fewer rows or classes.")
        coef = np.zeros((outputs, size))
        if self.warm_start and len(earlier := getattr(self, "dual_coef_", coef)) == outputs:
            # Any guess is valid, so one from other data costs only time.
            coef[:, : earlier.shape[1]] = earlier[:, :size]
        solution = solve_newton(
            KernelSystem(gram, control),
            _log_loss(labels.codes[kept], C * labels.weights[kept], outputs),
            coef[:, kept].T,
            offset=self.fit_intercept,
        )
        coef[:] = 0
        coef[:, kept] = solution.coef.T

        self.classes_, self.dual_coef_, self.n_iter_ = labels.classes, coef, solution.iterations
        self.intercept_ = solution.offsets - (solution.offsets.mean() if outputs > 1 else 0)
        self.convergence_ = joint_convergence([solution])
        self._keep_rows(X, coef.T)
        return self

    @blockwise
    def decision_function(self, X: Any) -> Floats:
        """The log-odds of ``classes_[1]`` for two classes, else a score for each class."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    @blockwise
    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @blockwise
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, of shape (n_rows, n_classes)."""
        return softmax(self._scores(X), axis=1)

    @blockwise
    def predict_log_proba(self, X: Any) -> Floats:
        """Their logarithms, which stay finite where the probabilities underflow."""
        return log_softmax(self._scores(X), axis=1)

    def _scores(self, X: Any) -> Floats:
        if not hasattr(self, "dual_coef_"):
            check_is_fitted(self)
        values = self._expand(X, self.dual_coef_.T) + self.intercept_
        return values if values.shape[1] > 1 else np.hstack([np.zeros_like(values), values])


def _log_loss(codes: Indices, costs: Floats, outputs: int) -> DataTerm:
    return (
        SoftmaxTerm(codes, costs) if outputs > 1 else LossTerm(Logistic(), 2.0 * codes - 1, costs)
    )

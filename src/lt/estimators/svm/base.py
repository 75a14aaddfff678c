"""What the SVM estimators share: options, training data and fitted attributes."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config

from ..._data import dense, integer, is_sparse, number
from ..._data.stored import require, require_floats, require_indices, require_rows
from ..._gram import Gram, spread_gram
from ..._predictor import Expansion, Member
from ..._resources import thread_count
from ..._solvers.control import Control
from ..._solvers.dual.native import EXACT_ROWS, DualProblem
from ..._solvers.dual.solver import solve_duals
from ..._solvers.solution import Solution, convergence_of
from ..._typing import Floats, Indices, Rows
from ...kernels import Linear, Precomputed
from ...model import Convergence
from ..machine import KERNEL_PARAMETER, LIMIT_PARAMETERS, MACHINE_ATTRIBUTES, BaseMachine

SHARED_PARAMETERS = f"""{KERNEL_PARAMETER}
        The default is "rbf". A callable takes two sets of rows and returns their Gram block.
    degree : int, default 3
        Of "poly".
    gamma : "scale", "auto" or float, default "scale"
        "scale" is ``1 / (n_features · X.var())``, with rows counted by their sample weights, and
        "auto" is ``1 / n_features``.
    coef0 : float, default 0
        The constant in "poly" and "sigmoid".
    tol : float, default 1e-3
        The largest violation of the optimality conditions, in units of the decision function.
    shrinking : bool, default True
        Whether the solver may set aside rows that sit firmly at a bound.
    cache_size : float, default 200
        Megabytes of kernel values for each problem that is being solved.
    warm_start : bool, default False
        Whether `fit` starts from the previous fit's coefficients.
    max_iter : int, default -1
        The most pair updates for each problem; -1 leaves it to the solver.
    {LIMIT_PARAMETERS}
    verbose : bool, default False
        scikit-learn's name for `progress`."""

SHARED_ATTRIBUTES = f"""support_ : ndarray of shape (n_support,)
        Which training rows are support vectors.
    support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
        Empty if the kernel is precomputed or a plain callable.
    convergence_ : lt.Convergence
        Objectives, gaps and steps are summed over the problems, and the violation is the worst.
    fit_status_ : int
        0 if the fit converged, else 1.
    shape_fit_ : tuple
        The shape of the training data.
    {MACHINE_ATTRIBUTES}"""


def _csr(matrix: Any) -> Any:
    """In the sparse interface that scikit-learn is set to return."""
    arrays = get_config().get("sparse_interface") == "sparray"
    return (sparse.csr_array if arrays else sparse.csr_matrix)(matrix)


def _small_as_dense(X: Rows) -> Rows:
    """Where the optimum is not unique, equal rounding gives sparse and dense rows the same one."""
    return X.toarray() if is_sparse(X) and X.shape[0] * X.shape[1] <= 2**14 else X


class BaseSVM(BaseMachine):
    tol: float
    cache_size: float
    shrinking: bool
    verbose: bool | int
    convergence_: Convergence
    _stored = (*BaseMachine._stored, "support_", "support_vectors_", "n_support_")
    _stored += ("shape_fit_", "fit_status_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    @property
    def coef_(self) -> Any:
        """For the linear kernel, the weights of each output: (n_outputs, n_features), read-only."""
        if type(vars(self).get("kernel_")) is not Linear:
            raise AttributeError("coef_ is only available after a fit with a linear kernel.")
        coef = self._predictor.expansion.weights.T
        if is_sparse(self.dual_coef_):
            coef = _csr(coef).copy()
        (coef.data if is_sparse(coef) else coef).flags.writeable = False
        return coef

    def _member(self) -> Member:
        centers = self.support_ if isinstance(self.kernel_, Precomputed) else self.support_vectors_
        expansion = Expansion(
            self.kernel_,
            vars(self).get("_function_centers", centers),
            dense(self.dual_coef_),
            self.intercept_,
            self.n_support_ if len(self.n_support_) > 2 else None,
        )
        return Member(expansion, np.asarray(self.support_, np.int64))

    def _check_state(self, n_classes: int = 0) -> None:
        n_rows, width = (integer("shape_fit_", size) for size in self.shape_fit_)
        require(self.n_features_in_ == width, "n_features_in_ and shape_fit_ disagree")
        size = len(self.support_)
        n_outputs = n_classes * (n_classes - 1) // 2 or len(self.intercept_)
        require(n_outputs, "intercept_ is empty")
        require_floats("intercept_", self.intercept_, (n_outputs,))
        height = n_classes - 1 if n_classes else n_outputs
        require_floats("dual_coef_", self.dual_coef_, (height, size))
        require_indices("support_", self.support_, size, 0, n_rows)
        require_indices("n_support_", self.n_support_, n_classes or 1, 0, size + 1)
        require(self.n_support_.sum() == size, "n_support_ does not add up to the support vectors")
        if isinstance(self.kernel_, Precomputed):
            require(n_rows == width, "shape_fit_ of a precomputed kernel is not square")
        else:
            require_rows("support_vectors_", self.support_vectors_, size, width)
        super()._check_state()
        failed = not self.convergence_.converged
        require(self.fit_status_ == failed, "fit_status_ and convergence_ disagree")

    def _control(self) -> Control:
        number("tol", self.tol, above=0)
        if self.kernel not in ("poly", "polynomial"):  # unused, but scikit-learn checks it too
            integer("degree", self.degree, least=0)
        control = self._control_with(cache_size=self.cache_size, verbose=self.verbose, resumes=True)
        return dataclasses.replace(control, shrinking=bool(self.shrinking))

    def _training_data(self, X: Any, sample_weight: Any) -> tuple[Rows, Floats]:
        if is_sparse(X) and self.__sklearn_tags__().input_tags.pairwise:
            raise TypeError("Sparse precomputed kernels are not supported; pass X dense.")
        return super()._training_data(X, sample_weight)

    def _gamma_for(self, X: Rows, weights: Floats, gamma: Any) -> float:
        return super()._gamma_for(_small_as_dense(X), weights, gamma)

    def _training_gram(
        self, X: Rows, client: Any, control: Control
    ) -> AbstractContextManager[Gram]:
        rows = _small_as_dense(X) if isinstance(self.kernel, str) else X
        return spread_gram(self.kernel_._gram, rows, client, control.threads)

    def _defers_objective(self, gram: Gram, n_outputs: int) -> bool:
        """An exact objective takes a float64 pass over the support, and few users read it."""
        return gram.single_pays and gram.shape[0] > max(EXACT_ROWS, 10 * n_outputs)

    def _defer_objective(self, solutions: Sequence[Solution], client: Any) -> None:
        """Replaces the rough ‖f‖² in the objective of a fit that has been kept."""
        # A fit that ran out of time is about to be saved, which must not take a pass.
        if not solutions or any(solution.status == "max_time" for solution in solutions):
            return
        rough = sum(np.sum(solution.coef * solution.values) for solution in solutions)
        rest, threads = float(self.convergence_.objective + rough / 2), thread_count(self.n_jobs)
        expansion = self._member().expansion

        def objective(*, alone: bool) -> float:
            running = client if client and not alone and client.status == "running" else None
            return rest - expansion.squared_norm(threads, running) / 2

        self.convergence_ = self.convergence_._deferring(objective)

    def _for_workers(self) -> Self:
        """A copy that only predicts. Pickling the report could take a pass over the support."""
        twin = copy.copy(self)
        twin.__dict__.pop("convergence_", None)
        return twin

    def _keep_fit(
        self,
        X: Rows,
        support: Indices,
        counts: Sequence[int] | Indices,
        coef: Floats,
        intercepts: Sequence[float] | Floats,
        convergence: Convergence,
    ) -> None:
        self.support_ = support.astype(np.int32)
        self.n_support_: Any = np.array(counts, np.int32)
        self.dual_coef_: Any = np.ascontiguousarray(coef)
        self.support_vectors_: Any = np.empty((0, 0))
        self.__dict__.pop("_function_centers", None)
        if getattr(self.kernel_, "function", None) is self.kernel:
            self._function_centers = X[support]  # scikit-learn leaves support_vectors_ empty
        elif not isinstance(self.kernel_, Precomputed):
            self.support_vectors_ = X[support]
            if is_sparse(X):
                self.support_vectors_, self.dual_coef_ = _csr(self.support_vectors_), _csr(coef)
        self.intercept_ = np.array(intercepts) + 0.0  # the sum turns −0 into 0
        self.shape_fit_ = X.shape
        self.convergence_ = convergence
        self.fit_status_ = int(not convergence.converged)

    def _fit_outputs(
        self,
        X: Rows,
        rows: Indices,
        problems: Sequence[Callable[..., DualProblem]],
        intercept: Callable[[Solution], float],
        client: Any,
        control: Control,
    ) -> None:
        """Solves ``problem(gram, rows=rows, guess=guess)`` for each output, and keeps the fit."""
        guess = self._guess(len(problems), X.shape[0])
        with self._training_gram(X, client, control) as gram:
            duals = [
                problem(gram, rows=rows, guess=None if guess is None else guess[at, rows])
                for at, problem in enumerate(problems)
            ]
            deferred = self._defers_objective(gram, len(duals))
            solutions = solve_duals(duals, control, exact_objective=not deferred)
        self._keep_outputs(X, rows, solutions, list(map(intercept, solutions)), gram)
        self._defer_objective(solutions if deferred else [], client)

    def _keep_outputs(
        self,
        X: Rows,
        rows: Indices,
        solutions: Sequence[Solution],
        intercepts: Sequence[float],
        gram: Gram,
    ) -> None:
        """`_keep_fit` for problems that all have the same rows."""
        coef = np.array([solution.coef for solution in solutions])
        used = np.flatnonzero(coef.any(axis=0))
        convergence = convergence_of(solutions, definite=gram.definite)
        self._keep_fit(X, rows[used], [len(used)], coef[:, used], intercepts, convergence)
        self.n_iter_: Any = convergence.iterations

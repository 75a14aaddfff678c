"""Ridge regression and classification within the span of some centres, for very many rows."""

import dataclasses
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import validate_data

from ..._data import column_names, is_frame, is_lazy, number, unmasked
from ..._data.finite import numbering_from
from ..._data.lazy import empty_like, is_dask_frame
from ..._data.stored import require, require_labels, require_same, require_shape
from ..._predictor import Member
from ..._predictor.readouts import Argmax, Readout, Sign
from ..._solvers.control import Control
from ..._solvers.subspace.centers import choose_centers
from ..._solvers.subspace.fit import fit_tables
from ..._solvers.subspace.rows import Block, Table, block_slices
from ..._solvers.subspace.table import checked_table, class_totals, one_against_rest
from ..._typing import Floats
from ...losses import Hinge, Square
from ...model import Model
from ..base import all_or_nothing, keep_parameters, predicting
from ..gamma import resolve_gamma
from ..inputs import noting_features
from ..labels import Labels, label_vector
from ..machine import KERNEL_PARAMETER, LIMIT_PARAMETERS, MACHINE_ATTRIBUTES, BaseMachine
from ..scoring import MachineClassifier, Regressor
from ..units import Moments

_SECTIONS = f"""n_centers : int, default 1000
        The most centres to draw; not used if they are given.
    centers : "uniform", "cholesky" or array-like of shape (n_centers, n_features)
        Rows of positive weight, drawn uniformly; rows that randomly pivoted Cholesky picks among
        5 × `n_centers` such rows, or at least 4,096; or any points.
    {KERNEL_PARAMETER}
        The default is "rbf". It must be positive semidefinite, and cannot be precomputed.
    gamma : float, "spread", "scale" or "auto", default "spread"
        "spread" follows the units of X; for "rbf" it is one over the sum of the columns' variances.
        The others are as in `lt.SVC`.
    degree : int, default 3
    coef0 : float, default 1
    fit_intercept : bool, default True
        Whether to fit an unpenalised b.
    tol : float, default 1e-3
        The objective exceeds its minimum by a share of about ``tol²``.
    max_iter : int, optional
        The most steps of conjugate gradients; in a classifier, for each class.
    {LIMIT_PARAMETERS}
    random_state : int, Generator or RandomState, optional
        Draws the centres. With a dask array, `n_jobs` defaults to one thread for each task.

    Attributes
    ----------
    model_ : Model
    centers_ : ndarray or sparse matrix of shape (n_kept, n_features)
        Without any centre t of whose K(t, t) the others explain all but 1e-10, such as a duplicate.
    dual_coef_ : ndarray of shape (n_kept,) or (n_kept, n_outputs)
    intercept_ : float or ndarray of shape (n_outputs,)
    convergence_ : Convergence
        Its duality gap bounds the distance from the optimum within the span of the centres.
    n_iter_ : int
        Steps of conjugate gradients.
    {MACHINE_ATTRIBUTES}"""

# Fitted attributes, and the fields of `model_` that they are.
_IN_MODEL = {
    "kernel_": "kernel",
    "convergence_": "convergence",
    "centers_": "centers",
    "dual_coef_": "coef",
    "intercept_": "offset",
    "_row_hashes": "row_hashes",
}


def _moments(block: Block) -> Moments:
    return Moments.of(block.X, block.weights)


class _Subspace(BaseMachine):
    n_centers: int
    centers: Any
    fit_intercept: bool
    random_state: Any
    _stored = (*BaseMachine._stored, "model_", "centers_")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _IN_MODEL and "model_" in vars(self):
            self.__dict__["model_"] = dataclasses.replace(self.model_, **{_IN_MODEL[name]: value})
        super().__setattr__(name, value)

    def _read(self, X: Any, y: Any, sample_weight: Any, *, classify: bool) -> Table:
        """Checks the data without copying X, and sets the kernel."""
        reader = self._resolve_kernel()
        noted = isinstance(self.kernel, str) and not is_lazy(X)
        if noted:
            X = noting_features(self, unmasked("X", X))
        table, _ = checked_table(X, y, sample_weight, reader, self.n_jobs, classify=classify)
        if not noted and (is_frame(X) or column_names(X)):
            validate_data(self, empty_like(X) if is_dask_frame(X) else X, skip_check_array=True)
        elif len(table.shape) == 2:
            self.n_features_in_ = table.shape[1]
        moments, width = partial(table.reduce, _moments, combine=Moments.merged), table.shape[-1]
        gamma = resolve_gamma(
            self.gamma, self.kernel, width, lambda: moments().entry_variance(width), moments
        )
        self.kernel_ = self._resolve_kernel(gamma, getattr(self, "n_features_in_", None))
        self._warn_of_unread_parameters()
        return table

    def _choose_centers(self, table: Table, control: Control) -> Any:
        return choose_centers(
            table, self.kernel_, self.centers, self.n_centers, self.random_state, control
        )

    def _keep(self, model: Model) -> Self:
        if hasattr(self, "feature_names_in_"):
            model = dataclasses.replace(model, feature_names=tuple(self.feature_names_in_))
        self.__dict__.update({name: getattr(model, part) for name, part in _IN_MODEL.items()})
        self.model_, self.n_iter_ = model, model.convergence.iterations
        return self

    def _member(self) -> Member:
        return self.model_._predictor.members[0]

    def _check_state(self) -> None:
        require(isinstance(model := self.model_, Model), "model_ is not a Model")
        require(self.n_features_in_ == model.n_features, "n_features_in_ and model_ disagree")
        for name, part in _IN_MODEL.items():
            require_same(name, getattr(self, name), "model_", getattr(model, part))
        super()._check_state()

    def _answer(self, method: str, X: Any) -> Any:
        """A block at a time, so that an array is never converted whole."""
        if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.size > 0):
            return super()._answer(method, X)
        answers = []
        for rows in block_slices(X):
            with numbering_from(rows.start):
                answers.append(super()._answer(method, X[rows]))
        return np.concatenate(answers)


class SubspaceRidge(MultiOutputMixin, Regressor, _Subspace):
    __doc__ = f"""Kernel ridge regression for very many rows, built from a few centres.

    Minimises ``Σ weight · (y − f(x) − b)² + alpha · ‖f‖²``. That is the model of scikit-learn's
    Nystroem followed by Ridge, but the features are never stored.

    Parameters
    ----------
    alpha : float, default 1
        Positive.
    {_SECTIONS}
    """

    alpha: float

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        n_centers: int = 1000,
        centers: Any = "uniform",
        kernel: Any = "rbf",
        gamma: float | str | None = "spread",
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the centres and fit their coefficients.

        Parameters
        ----------
        X : array-like, sparse matrix, memory map or dask array of shape (n_rows, n_features)
        y : array-like or dask array of shape (n_rows,) or (n_rows, n_targets)
        sample_weight : array-like or dask array of shape (n_rows,), optional

        Returns
        -------
        self
        """
        alpha, control = number("alpha", self.alpha, above=0), self._control()
        table = self._read(X, y, sample_weight, classify=False)
        chosen, offset = self._choose_centers(table, control), self.fit_intercept
        return self._keep(
            fit_tables([table], chosen, self.kernel_, Square(), alpha, control, offset=offset)
        )

    @predicting
    def predict(self, X: Any) -> Floats:
        """Values of shape (n_rows,) or (n_rows, n_targets); lazy for a dask array."""
        return self._answer("predict", X)

    def _readout(self) -> Readout:
        return self.model_._predictor.readout


class SubspaceSVC(MachineClassifier, _Subspace):
    __doc__ = f"""An SVM with the squared hinge for very many rows, built from a few centres.

    Minimises ``½‖f‖² + C · Σ weight · (1 − y · (f(x) + b))₊²``. With three or more classes, each
    is fitted against the rest, on the same centres.

    Parameters
    ----------
    C : float, default 1
        Positive.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each row of a class.
    {_SECTIONS}
    classes_ : ndarray of shape (n_classes,)
        The labels that have weight.
    """

    C: float
    class_weight: dict[Any, float] | str | None
    _stored = (*_Subspace._stored, "classes_")

    def __init__(
        self,
        C: float = 1.0,
        *,
        class_weight: dict[Any, float] | str | None = None,
        n_centers: int = 1000,
        centers: Any = "uniform",
        kernel: Any = "rbf",
        gamma: float | str | None = "spread",
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the centres and fit a machine for each class, or one for two classes.

        Parameters
        ----------
        X : array-like, sparse matrix, memory map or dask array of shape (n_rows, n_features)
        y : array-like or dask array of shape (n_rows,)
        sample_weight : array-like or dask array of shape (n_rows,), optional

        Returns
        -------
        self
        """
        ridge, control = 0.5 / number("C", self.C, above=0), self._control()
        if y is not None and not is_lazy(y):
            y = label_vector(y)
        table = self._read(X, y, sample_weight, classify=True)
        found, totals = class_totals(table)
        if len(found) == 1 and sample_weight is not None:
            raise ValueError("y has one class where sample_weight is positive; it needs two.")
        # Each class stands in for its rows, as one row with their total weight.
        labels = Labels.checked(found, totals, self.class_weight)
        self.classes_ = classes = labels.classes
        binary = len(classes) == 2
        tables = (
            one_against_rest(table, classes, labels.class_weights, positive)
            for positive in range(binary, len(classes))
        )
        chosen = self._choose_centers(
            one_against_rest(table, classes, labels.class_weights, 0), control
        )
        model = fit_tables(
            tables,
            chosen,
            self.kernel_,
            Hinge(q=2),
            ridge,
            control,
            offset=self.fit_intercept,
            classes=classes if binary else None,
            scale=0.5 / ridge,
        )
        return self._keep(model)

    def _readout(self) -> Readout:
        return Sign() if len(self.classes_) == 2 else Argmax()

    def _check_state(self) -> None:
        super()._check_state()
        count, size = require_labels("classes_", self.classes_), len(self.dual_coef_)
        require_shape("dual_coef_", self.dual_coef_, (size,) if count == 2 else (size, count))
        if count == 2:
            require_same("classes_", self.classes_, "model_", self.model_.classes)

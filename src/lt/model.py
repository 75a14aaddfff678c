"""The result of a fit: a function in a kernel's space, and the proof of how good it is."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._data import blockwise, dense, number, require_names
from ._data.hashes import RowHashes
from ._data.numbers import require_precision
from ._predictor import Expansion, Member, Predictor
from ._predictor.readouts import Sign, Values
from ._resources import thread_count
from ._state import Public
from ._typing import Floats, Indices, Rows
from .kernels import Kernel, Linear
from .losses import Loss

__all__ = ["Convergence", "Model"]


@dataclass(frozen=True)
class Convergence(Public):
    """How close a fit is to the optimum.

    Attributes
    ----------
    objective : float
        The value of what was minimised; for `lt.fit`, mean loss + lam · ‖f‖².
    duality_gap : float
        The optimum lies between ``objective − duality_gap`` and ``objective``. NaN if the kernel
        is indefinite.
    violation : float
        What `tol` is compared with: the largest violation of the optimality conditions in units
        of f or, for least squares, the relative residual.
    converged : bool
        Whether the violation is within `tol`, as checked in float64.
    iterations : int
        The solver's own steps: pair updates for an SVM.
    """

    objective: float
    duality_gap: float
    violation: float
    converged: bool
    iterations: int

    def _deferring(self, objective: Callable[..., float]) -> "Convergence":
        """The same report with another objective, which is worked out when it is first read.

        ``objective(alone=True)`` must not use a Dask client, which may be the one that is pickling.
        """
        report = dataclasses.replace(self)
        vars(report)["_pending"] = objective
        del vars(report)["objective"]
        return report

    def __getattr__(self, name: str) -> float:
        if name == "objective":
            self._settle(alone=False)
        return object.__getattribute__(self, name)

    def __getstate__(self) -> Any:
        self._settle(alone=True)
        return super().__getstate__()

    def _settle(self, *, alone: bool) -> None:
        if pending := vars(self).get("_pending"):
            vars(self)["objective"] = pending(alone=alone)
            vars(self).pop("_pending", None)


def unchecked_convergence(iterations: int) -> Convergence:
    """Of a fit that another library made."""
    return Convergence(math.nan, math.nan, math.nan, False, iterations)


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Public):
    """The function ``Σ coef[j] · kernel(centers[j], x) + offset``.

    Attributes
    ----------
    centers : ndarray or sparse matrix of shape (n_centers, n_features)
        For a precomputed kernel, indices of training rows.
    coef : ndarray of shape (n_centers,) or (n_centers, n_targets)
    offset : float or ndarray of shape (n_targets,)
    norm : float
        ‖f‖ in the kernel's space, without the offset and over all targets.
    support : ndarray of shape (n_centers,)
        Which training row each centre is, or −1 for one that is none.
    kernel : Kernel
    loss : Loss or None
    lam : float or None
        The weight of the penalty, as a rule ‖f‖², against the mean loss.
    convergence : Convergence
    n_features : int or None
        The width that new rows must have; None if they are not numbers.
    feature_names : tuple of str or None
        The columns of the frame that it was fitted on, which a new frame must have in this order.
    classes : ndarray of shape (2,) or None
        The labels for negative and for other decision values; None for a regression.
    clip : float or None
        Decision values are clipped to ±clip; see `project`.
    candidates : tuple of Kernel or None
        The family from which `lt.schemes.multi_kernel_fit` made `kernel`.
    kernel_weights : ndarray of shape (n_candidates,) or None
        The share of each candidate in `kernel`; they sum to 1.
    row_hashes : ndarray or None
        Short hashes of a sample of the training rows, by which `lt.certify` recognises them.
    """

    centers: Rows = field(repr=False)
    coef: Floats = field(repr=False)
    offset: float | Floats
    norm: float
    support: Indices = field(repr=False)
    kernel: Kernel
    loss: Loss | None
    lam: float | None
    convergence: Convergence
    n_features: int | None
    classes: NDArray[Any] | None = None
    clip: float | None = None
    candidates: tuple[Kernel, ...] | None = field(default=None, repr=False)
    kernel_weights: Floats | None = field(default=None, repr=False)
    feature_names: tuple[str, ...] | None = field(default=None, repr=False)
    row_hashes: RowHashes | None = field(default=None, repr=False)

    _derived = ("weights", "_predictor")
    _diagonal_weight: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        if not self.centers.shape[0] == len(self.coef) == len(self.support):
            raise ValueError("centers, coef and support must have one entry for each centre.")
        if np.shape(self.offset) not in ((), self.coef.shape[1:]) or self.coef.ndim > 2:
            raise ValueError("coef must have one column, and offset one entry, for each target.")
        if (names := self.feature_names) is not None:
            named = isinstance(names, tuple) and all(isinstance(name, str) for name in names)
            if not named or self.n_features not in (None, len(names)):
                raise ValueError("feature_names must be a tuple with a string for each feature.")

    @cached_property
    def weights(self) -> Floats:
        """The w of ``f(x) = w·x`` for the linear kernel, with a column for each of many targets."""
        if not isinstance(self.kernel, Linear):
            raise AttributeError("Only a model with the linear kernel has weights.")
        return dense(self._predictor.expansion.weights).reshape(-1, *self.coef.shape[1:])

    @cached_property
    def _predictor(self) -> Predictor:
        coef, limit = np.atleast_2d(self.coef.T), self.clip or math.inf
        expansion = Expansion(self.kernel, self.centers, coef, self.offset + np.zeros(len(coef)))
        member = Member(expansion, self.support, diagonal_weight=self._diagonal_weight)
        if self.classes is None:
            return Predictor((member,), Values(self.coef.ndim == 1, -limit, limit))
        return Predictor((member,), Sign(limit=limit), self.classes)

    def _query_rows(self, X: Any) -> Rows:
        require_names(X, self.feature_names)
        X = self.kernel._rows("X", X)
        if self.n_features is not None and X.shape[1:] != (self.n_features,):
            raise ValueError(
                f"X has shape {X.shape}, but the model was fitted on {self.n_features} features."
            )
        return X

    def _answer(self, method: str, X: Any, dtype: DTypeLike, n_jobs: int | None) -> NDArray[Any]:
        require_precision(dtype)
        return self._predictor.answer(method, self._query_rows(X), thread_count(n_jobs), dtype)

    @cached_property  # unlike a property, it lets a subclass have a field of this name
    def margin(self) -> float:
        """``1 / norm``: how far decision values of ±1 lie from the boundary, in the kernel's space.

        After `lt.schemes.hard_margin`, it is the distance to the nearest training row.
        """
        return 1 / self.norm if self.norm else math.inf

    @blockwise
    def decision_function(
        self, X: Any, *, dtype: DTypeLike = np.float64, n_jobs: int | None = None
    ) -> Floats:
        """Compute ``f(x) + offset`` for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        dtype : float64 or float32
            The precision of kernel values. Float32 is about twice as fast. For an ordinary fit it
            errs by less than ``1e-7 · Σ|coef| · max|K|``, where the largest kernel value
            ``max|K|`` can be huge for a polynomial. The notes give the worst case.
        n_jobs : int, optional
            Threads; by default every core that the process may use.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)

        Notes
        -----
        Float32 errs more if a few centres carry all the weight, or if rows lie many kernel widths
        apart. With d features the error stays below ``1e-6 · √d · Σ|coef| · G``. With maxima over
        the rows and the centres, G is:

        - ``max ‖x‖²`` for `Linear`;
        - ``degree · (gamma · max ‖x‖² + |coef0|)^degree`` for `Polynomial`;
        - ``1 + gamma · max ‖x‖² + |coef0|`` for `Sigmoid`;
        - ``1 + max ‖(x − y) / scale‖²`` for `Gaussian`, `Matern` and `RationalQuadratic`;
        - ``1 + gamma · max ‖x − y‖₁`` for `Laplacian`;
        - ``1 + gamma · max ‖x‖₁`` for `ChiSquared`, and ``max ‖x‖₁`` for `AdditiveChiSquared`;
        - 1 for `Cosine` and `Tanimoto`.

        Both limits are tested, but not proved. They assume that rounding errors add up like a
        random walk, and that kernel values and squared norms fit in float32's range.
        """
        return self._answer("decision_function", X, dtype, n_jobs)

    @blockwise
    def predict(
        self, X: Any, *, dtype: DTypeLike = np.float64, n_jobs: int | None = None
    ) -> NDArray[Any]:
        """Labels for a classifier, values for a regression; arguments as in `decision_function`."""
        return self._answer("predict", X, dtype, n_jobs)

    def project(self, bound: float = 1.0) -> "Model":
        """The same model with its decision values clipped to ±`bound`.

        No label changes. The risk cannot rise for a regression whose targets lie within the
        bound, or for a classifying loss that is zero at the bound; it can for the logistic and
        exponential losses. `norm` and `convergence` still describe the unclipped function.
        """
        bound = number("bound", bound, above=0)
        return dataclasses.replace(self, clip=min(bound, self.clip or bound))

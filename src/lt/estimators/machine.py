"""What estimators that hold one expansion share: their kernel, limits and evaluation."""

from dataclasses import replace
from functools import cache, cached_property, partial
from inspect import signature
from numbers import Integral
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data import as_weights, dense, integer
from .._data.hashes import RowHashes, hash_sample
from .._data.stored import require
from .._predictor import Member, Predictor
from .._predictor.readouts import Readout
from .._solvers.control import Control
from .._typing import Floats, Rows
from ..exceptions import warn_caller
from ..kernels import Custom, Kernel, Precomputed, resolve_kernel
from ..model import Convergence
from .base import BaseStored, ConvergenceWarning, require_flags
from .gamma import entry_variance, resolve_gamma
from .inputs import query_rows, training_rows
from .units import Moments

KERNEL_PARAMETER = """kernel : str, kernel object or callable
        "rbf", "linear", "poly", "laplacian", "sigmoid", "cosine", "tanimoto", "chi2",
        "additive_chi2" or "precomputed"; an `lt.kernels` object; or one of scikit-learn's
        Gaussian-process kernels."""

LIMIT_PARAMETERS = """max_time : float, optional
        Seconds after which the solver stops. Either limit gives a usable model and a warning.
    n_jobs : int, optional
        Threads for fitting and predicting; by default every core that the process may use.
    progress : bool, default False
        Whether to show a progress bar."""

MACHINE_ATTRIBUTES = """kernel_ : lt.kernels.Kernel
        The kernel, with its parameters worked out.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names."""


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, Precomputed) or (isinstance(kernel, str) and kernel == "precomputed")


@cache
def _kernel_defaults(kind: type) -> dict[str, Any]:
    taken = signature(kind).parameters
    return {name: taken[name].default for name in ("gamma", "degree", "coef0") if name in taken}


class BaseMachine(BaseStored):
    """A machine with outputs ``Σ coefficient · K(centre, x) + intercept``."""

    kernel: Any
    degree: float
    gamma: float | str | None
    coef0: float
    tol: float | None
    max_iter: int | None
    max_time: float | None
    n_jobs: int | None
    progress: bool
    warm_start: bool
    _stored: ClassVar[tuple[str, ...]] = (
        "kernel_",
        "convergence_",
        "dual_coef_",
        "intercept_",
        "n_iter_",
        "_row_hashes",
    )
    _derived: ClassVar[tuple[str, ...]] = ("_predictor",)
    _takes_spread: ClassVar[bool] = False  # as a value of gamma

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise, tags.input_tags.sparse = is_precomputed(self.kernel), True
        return tags

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # Predictions follow a parameter or a fitted attribute that the user replaces.
        if name not in self._stored and (known := vars(self).get("_predictor")):
            self.__dict__["_predictor"] = replace(known, readout=self._readout())
        elif value is not None:
            self.__dict__.pop("_predictor", None)

    def _member(self) -> Member:
        """The fitted attributes as an expansion, which shares their memory."""
        raise NotImplementedError

    def _readout(self) -> Readout:
        raise NotImplementedError

    @cached_property
    def _predictor(self) -> Predictor:
        if "kernel_" not in vars(self):
            check_is_fitted(self, "kernel_")
        return Predictor((self._member(),), self._readout(), self._classes())

    def _classes(self) -> Any:
        return getattr(self, "classes_", None)

    def _check_state(self) -> None:
        require(isinstance(self.convergence_, Convergence), "convergence_ has the wrong type")
        require(isinstance(self.kernel_, Kernel), "the kernel has the wrong type")
        require(
            np.sum(self.n_iter_) == self.convergence_.iterations,
            "n_iter_ and convergence_ disagree",
        )

    def _control(self) -> Control:
        return self._control_with()

    def _control_with(
        self, *, cache_size: float | None = None, verbose: Any = 0, resumes: bool = False
    ) -> Control:
        """From the settings that every machine has, and those that only some do."""
        require_flags(self, "shrinking", "warm_start", "fit_intercept")
        if not isinstance(verbose, Integral | np.bool_) or verbose < 0:
            raise ValueError(f"verbose must be a bool or a count, got {verbose!r}.")
        # Both None and scikit-learn's -1 leave the limit to the solver.
        unlimited = self.max_iter is None or integer("max_iter", self.max_iter, -1) < 0
        return Control.of(
            tol=self.tol,
            max_iter=None if unlimited else self.max_iter,
            max_time=self.max_time,
            cache_size=cache_size,
            n_jobs=self.n_jobs,
            progress=bool(self.progress or verbose),
            warning=ConvergenceWarning,
            resumes=resumes,
        )

    def _row_params(self) -> dict[str, Any] | None:
        """The keywords of a callable kernel, if that takes single rows."""
        return None

    def _resolve_kernel(self, gamma: float = 1.0, n_features: int | None = None) -> Kernel:
        """With the default gamma, it serves only to check rows."""
        row_params = self._row_params()
        kernel = resolve_kernel(self.kernel, gamma, self.degree, self.coef0, row_params, n_features)
        # As in scikit-learn, a function of two sets of rows gets those of a frame as a frame.
        plain = isinstance(kernel, Custom) and kernel.function is self.kernel
        return Custom(self.kernel, tables=True) if plain else kernel

    def _warn_of_unread_parameters(self) -> None:
        """A kernel's name may leave gamma unread in silence, since grids over names do that."""
        unread = []
        if not isinstance(self.kernel, str):
            defaults = _kernel_defaults(cast(type, type(self)))
            unread = [name for name, usual in defaults.items() if getattr(self, name) != usual]
        # The resolver binds them to a function of two single rows, and to nothing else.
        bound = isinstance(getattr(self.kernel_, "function", None), partial)
        if self._row_params() and (isinstance(self.kernel, Kernel) or not bound):
            unread.append("kernel_params")
        if unread:
            given = ", ".join(f"{name}={getattr(self, name)!r}" for name in unread)
            warn_caller(
                f"kernel={self.kernel!r} does not read {given}, which is ignored. gamma, degree "
                "and coef0 are for a kernel given by name, and kernel_params for a plain function.",
                UserWarning,
            )

    def _gamma_for(self, X: Rows, weights: Floats, gamma: Any) -> float:
        moments = partial(Moments.of, X, weights) if self._takes_spread else None
        variance = partial(entry_variance, X, weights)
        return resolve_gamma(gamma, self.kernel, X.shape[-1], variance, moments)

    def _kernel_for(self, X: Rows, weights: Floats, gamma: Any) -> Kernel:
        n_features = X.shape[1] if X.ndim == 2 else None
        return self._resolve_kernel(self._gamma_for(X, weights, gamma), n_features)

    def _training_data(self, X: Any, sample_weight: Any) -> tuple[Rows, Floats]:
        """Checked rows and weights. Settles the kernel, and notes the features."""
        reader = self._resolve_kernel()
        rows = training_rows(self, dense(X) if is_precomputed(reader) else X, reader)
        weights = as_weights(sample_weight, rows.shape[0])
        self.kernel_ = self._kernel_for(rows, weights, self.gamma)
        self._row_hashes: RowHashes | None = hash_sample(rows, np.flatnonzero(weights))
        self._warn_of_unread_parameters()
        return rows, weights

    def _guess(self, n_outputs: int, n_rows: int) -> Floats | None:
        """For `warm_start`, the last fit's coefficients by row, if it had as many outputs."""
        if not (self.warm_start and hasattr(self, "dual_coef_")):
            return None
        if len((earlier := self._member()).expansion.coef) != n_outputs:
            return None
        # Any guess is valid, so one from other data costs only time.
        known = (earlier.support >= 0) & (earlier.support < n_rows)
        guess = np.zeros((n_outputs, n_rows))
        guess[:, earlier.support[known]] = earlier.expansion.coef[:, known]
        return guess

    def _query_rows(self, X: Any) -> Rows:
        """A user's rows, as the predictor takes them."""
        return query_rows(self, X)

"""What a fitted Gaussian process stores, and what it works out from that."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as gp
from sklearn.utils.validation import check_is_fitted

from ..._data.stored import require, require_floats, require_rows
from ..._predictor import Expansion, Member, Predictor
from ..._predictor.readouts import Values
from ..._typing import Floats, Rows
from ...kernels import Custom, Kernel, from_scikit_learn
from ...model import Convergence
from ..base import BaseStored
from .posterior import Posterior
from .storage import as_data, from_data

LIKELIHOODS = ("exact", "neighbourhoods")


class BaseProcess(BaseStored):
    kernel: Any
    kernel_: Any
    X_train_: Rows
    y_train_: Floats
    alpha_: Floats
    likelihood_: str
    deviations_: str
    convergence_: Convergence
    _y_train_mean: Any
    _y_train_std: Any
    _alphas: Floats
    _stored = (
        *("kernel_", "X_train_", "y_train_", "alpha_", "log_marginal_likelihood_value_"),
        *("likelihood_", "deviations_", "convergence_", "n_iter_"),
        *("_y_train_mean", "_y_train_std", "_alphas", "_row_hashes"),
    )
    _derived = ("_predictor", "_posterior")

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # Predictions follow a fitted attribute that the user replaces.
        if name in self._stored:
            self.__dict__.pop("_predictor", None)
        if name in ("kernel_", "X_train_"):
            self.__dict__.pop("_posterior", None)

    @cached_property
    def _posterior(self) -> Posterior:
        X, exact = self.X_train_, self.deviations_ == "exact"
        return Posterior(self.kernel_, signal_kernel(self.kernel_, X), X, self._alphas, exact)

    @cached_property
    def _predictor(self) -> Predictor:
        check_is_fitted(self, "kernel_")
        X = self.X_train_
        coef = np.ascontiguousarray(np.atleast_2d((self.alpha_ * self._y_train_std).T))
        mean = Expansion(self._posterior.signal, X, coef, np.atleast_1d(self._y_train_mean))
        return Predictor((Member(mean, np.arange(len(X))),), Values(flat=len(coef) == 1))

    def __getstate__(self) -> Any:
        # As plain data, `kernel_` names no private class.
        state = super().__getstate__()
        _convert_kernel(state[0] if isinstance(state, tuple) else state, as_data)
        return state

    def _file_parameters(self) -> dict[str, Any]:
        return super()._file_parameters() | {"kernel": as_data(self.kernel)}

    def _file_state(self) -> dict[str, Any]:
        return _convert_kernel(super()._file_state(), as_data)

    def _restore(self, state: dict[str, Any], version: int, *, check: bool = False) -> None:
        super()._restore(_convert_kernel(dict(state), from_data), version, check=check)

    def _restore_from_file(self, state: dict[str, Any], version: int) -> None:
        self.kernel = from_data(self.kernel)
        super()._restore_from_file(state, version)

    def _check_state(self) -> None:
        size, targets = len(self.X_train_), self.y_train_.shape[1:2]
        require(isinstance(self.kernel_, gp.Kernel), "the kernel has the wrong type")
        require(isinstance(self.convergence_, Convergence), "convergence_ has the wrong type")
        require(self.likelihood_ in LIKELIHOODS, "likelihood_ is unknown")
        require(self.deviations_ in ("exact", "local"), "deviations_ is unknown")
        require_rows("X_train_", self.X_train_, size, self.n_features_in_)
        require_floats("the alphas", self._alphas, (size,))
        for name in "y_train_", "alpha_":
            require_floats(name, getattr(self, name), (size, *targets))
        for name in "_y_train_mean", "_y_train_std":
            require_floats(name, getattr(self, name), targets, targets or (1,))
        require_floats("the kernel's value", self.kernel_(self.X_train_[:1]) + 0.0, (1, 1))


def _convert_kernel(state: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    if "kernel_" in state:
        state["kernel_"] = convert(state["kernel_"])
    return state


def signal_kernel(kernel: Any, X: Rows) -> Kernel:
    """scikit-learn's kernel as lt's, without its white noise."""
    return Custom(kernel) if X.dtype == object else from_scikit_learn(kernel, X.shape[1])

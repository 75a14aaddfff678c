"""What all estimators share: parameters, the fitted state that they store, and safe fits."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import sklearn.metrics  # noqa: F401  (or the first call of `score` would stall to load it)
from sklearn import exceptions

from .._data import blockwise
from .._data.hashes import require_hashes
from .._data.stored import require, require_shape
from .._migration import upgrade_estimator
from .._resources import blas_threads, thread_count
from .._state import Public, flattened, with_records
from ..exceptions import ConvergenceWarning as CoreConvergenceWarning
from .kernel_parameters import KernelParameters

Method = TypeVar("Method", bound=Callable[..., Any])

FEATURE_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


class ConvergenceWarning(CoreConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by a filter on lt's warning, and by one on scikit-learn's."""


class BaseStored(Public, KernelParameters):
    """An estimator that declares its fitted state, which pickles and files both go through."""

    # What every fit sets. No other private attribute reaches a file.
    _stored: ClassVar[tuple[str, ...]] = ()

    def _restore(self, state: dict[str, Any], version: int, *, check: bool = False) -> None:
        state = upgrade_estimator(type(self), state, version)
        self.__dict__.update({k: with_records(v, check=check) for k, v in state.items()})

    def _file_parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def _file_state(self) -> dict[str, Any]:
        """The declared attributes and all public ones, which may be the user's own."""
        parameters = self.get_params(deep=False)
        return {
            name: flattened(value)
            for name, value in vars(self).items()
            if name in self._stored or not (name.startswith("_") or name in parameters)
        }

    def _restore_from_file(self, state: dict[str, Any], version: int) -> None:
        parameters = set(vars(self))
        self._restore(vars(self) | state, version, check=True)
        for name in state.keys() & vars(self).keys():  # less what a migration has replaced
            private = name.startswith("_") and name not in type(self)._stored
            taken = private or hasattr(type(self), name) or name in parameters
            require(not taken, f"{name!r} is no fitted attribute of {type(self).__name__}")
        if any(name in vars(self) for name in self._stored):
            for name in self._stored:
                require(name in vars(self), f"{name} is missing")
            if "feature_names_in_" in state:
                require_shape("feature_names_in_", self.feature_names_in_, (self.n_features_in_,))
            require_hashes(vars(self).get("_row_hashes"))
            self._check_state()
            self._finish_fit()

    def _check_state(self) -> None:
        """Raises ValueError unless the attributes fit together, before any is computed with."""

    def _finish_fit(self) -> None:
        """Works out the predictor now, so that predicting changes nothing."""
        if "_predictor" in self._derived:
            _ = self._predictor

    def _answer(self, method: str, X: Any) -> Any:
        """For an estimator that has a `_predictor`, and `_query_rows` to check X for it."""
        return self._predictor.answer(method, self._query_rows(X), thread_count(self.n_jobs))


def _view(estimator: Any, attributes: dict[str, Any]) -> Any:
    view = object.__new__(type(estimator))
    object.__setattr__(view, "__dict__", attributes)
    return view


def all_or_nothing(fit: Method) -> Method:
    """Fits a draft, whose attributes replace the estimator's in one step if all goes well."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        stale = {*FEATURE_ATTRIBUTES, *self._derived}
        draft = _view(self, {k: v for k, v in vars(self).items() if k not in stale})
        with blas_threads(thread_count(getattr(self, "n_jobs", None))):
            fit(draft, *args, **kwargs)
            draft._finish_fit()
        self.__dict__ = vars(draft)
        return self

    return cast(Method, guarded)


def predicting(method: Method) -> Method:
    """Answers from one fit, even while another thread refits; and lazily for a dask array."""

    @functools.wraps(method)
    def on_snapshot(self: Any, X: Any, **options: Any) -> Any:
        return method(_view(self, vars(self)), X, **options)

    return blockwise(cast(Method, on_snapshot))


def keep_parameters(arguments: dict[str, Any]) -> None:
    """Takes the ``locals()`` of a constructor, and stores them on its `self`."""
    parameters = dict(arguments)
    vars(parameters.pop("self")).update(parameters)


def require_flags(estimator: Any, *names: str) -> None:
    """Of those that the estimator has."""
    for name in names:
        if not isinstance(value := getattr(estimator, name, False), bool | np.bool_):
            raise ValueError(f"{name} must be True or False, got {value!r}.")

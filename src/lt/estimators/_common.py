"""What all estimators share: keeping and checking parameters, and safe fits."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import sklearn.metrics  # noqa: F401  (or the first call of `score` would stall to load it)
from sklearn import exceptions

from .._validation import integer
from ..exceptions import ConvergenceWarning as CoreConvergenceWarning

Method = TypeVar("Method", bound=Callable[..., Any])


class ConvergenceWarning(CoreConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by a filter on lt's warning, and by one on scikit-learn's."""


def all_or_nothing(fit: Method) -> Method:
    """Leaves the estimator as it was if `fit` fails or is interrupted."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


def keep_parameters(arguments: dict[str, Any]) -> None:
    """Takes the ``locals()`` of a constructor, and stores them on its `self`."""
    parameters = dict(arguments)
    vars(parameters.pop("self")).update(parameters)


def require_flags(estimator: Any, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(estimator, name), bool | np.bool_):
            raise ValueError(f"{name} must be True or False, got {value!r}.")


def step_limit(max_iter: Any) -> int | None:
    """Both None and scikit-learn's -1 leave the limit to the solver."""
    if max_iter is None or integer("max_iter", max_iter, least=-1) < 0:
        return None
    return int(max_iter)

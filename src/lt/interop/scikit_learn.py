"""Fitted estimators of scikit-learn as lt's."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError

from .._data.stored import require
from ..estimators.base import FEATURE_ATTRIBUTES, BaseStored
from ..estimators.gaussian_process.regressor import GaussianProcessRegressor
from ..estimators.ridge.least_squares import KernelRidge
from ..model import unchecked_convergence
from .adopting import adopt, class_rule
from .patching import COUNTERPARTS


def from_sklearn(fitted: Any) -> Any:
    """Convert a fitted scikit-learn model into an lt one with the same answers, without a refit.

    lt has not seen the fit, so ``convergence_.converged`` is False and its figures are NaN.

    Parameters
    ----------
    fitted : estimator
        An SVC, NuSVC, SVR, NuSVR, OneClassSVM, KernelRidge or GaussianProcessRegressor; or anything
        of scikit-learn's that holds some, such as a pipeline or a search. It is left as it is.

    Returns
    -------
    estimator
        A copy of `fitted` in which each of those is lt's.

    Raises
    ------
    TypeError
        If it holds none of them. A subclass does not count, since it may predict otherwise.
    sklearn.exceptions.NotFittedError

    Notes
    -----
    Metadata requests, such as those of ``set_fit_request``, carry over. A KernelRidge that was
    fitted on float32 rows agrees only to that precision, because lt computes in float64.
    """
    machines = list(_machines(fitted, set()))
    if not machines:
        raise TypeError(
            f"fitted must be, or hold, one of scikit-learn's "
            f"{', '.join(kind.__name__ for kind in COUNTERPARTS)}, and not a subclass; "
            f"got {type(fitted).__module__}.{type(fitted).__name__}."
        )
    if not any(_is_fitted(each) or isinstance(each, BaseStored) for each in machines):
        raise NotFittedError(f"This {type(fitted).__name__} is not fitted yet.")
    # deepcopy puts what it finds in this table wherever the original occurs.
    twins = {
        id(each): _with_requests(_converted(each), each)
        for each in machines
        if type(each) in COUNTERPARTS
    }
    return copy.deepcopy(fitted, twins)


def _machines(value: Any, seen: set[int]) -> Iterator[Any]:
    """Those that `value` is or holds, and lt's own."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if type(value) in COUNTERPARTS or isinstance(value, BaseStored):
        yield value
    else:
        for part in _parts(value):
            yield from _machines(part, seen)


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray):
        return value.flat if value.dtype == object else ()
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, BaseEstimator) or type(value).__module__.startswith("sklearn."):
        return getattr(value, "__dict__", {}).values()
    return ()


def _is_fitted(source: Any) -> bool:
    return hasattr(source, "dual_coef_") or hasattr(source, "alpha_")


def _adopt_process(twin: Any, source: Any) -> Any:
    twin.X_train_, twin.kernel_ = twin._read(source.X_train_, source.kernel_)
    for name in "y_train_", "alpha_", "_y_train_mean", "_y_train_std":
        setattr(twin, name, np.asarray(getattr(source, name), float)[()])
    names = "log_marginal_likelihood_value_", *FEATURE_ATTRIBUTES
    vars(twin).update({name: getattr(source, name) for name in names if hasattr(source, name)})
    twin._alphas, twin._row_hashes = np.full(len(twin.alpha_), source.alpha, float), None
    twin.likelihood_ = twin.deviations_ = "exact"
    twin.convergence_, twin.n_iter_ = unchecked_convergence(0), 0
    twin._finish_fit()
    return twin


def _converted(source: Any) -> Any:
    parameters = copy.deepcopy(source.get_params(deep=False))
    if parameters.get("probability") == "deprecated":
        parameters["probability"] = False
    twin = COUNTERPARTS[type(source)](**parameters)
    if not _is_fitted(source):
        return twin
    if isinstance(twin, GaussianProcessRegressor):
        return _adopt_process(twin, copy.deepcopy(source))
    if isinstance(twin, KernelRidge):
        twin.__setstate__(copy.deepcopy(vars(source)))  # as a pickle of it does under the patch
        return twin
    names = ["support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "n_iter_"]
    names += ["shape_fit_", "classes_", "class_weight_", *FEATURE_ATTRIBUTES]
    state = {name: copy.deepcopy(getattr(source, name)) for name in names if hasattr(source, name)}
    if is_classifier(source):
        require(
            len(source.n_support_) == len(source.classes_),
            "A class had no weight in this fit, so scikit-learn's own labels are unreliable. "
            "Fit it again without that class, or with lt.",
        )
        state |= class_rule("scikit-learn", np.arange(len(source.classes_)), *_sigmoids(source))
    else:
        state["n_support_"] = np.array([len(source.support_)], np.int32)
    # scikit-learn has no public name for a function's training rows, nor for the gamma it chose.
    if callable(source.kernel):
        kernel = twin._resolve_kernel()
        rows = kernel._rows("X", source._BaseLibSVM__Xfit)
        plain = getattr(kernel, "function", None) is twin.kernel
        state["_function_centers" if plain else "support_vectors_"] = rows[source.support_]
        if not plain and rows.ndim == 2:
            state["n_features_in_"] = rows.shape[1]
    return adopt(twin, source._gamma, **state)


def _with_requests(twin: Any, source: Any) -> Any:
    """What `set_fit_request` and its like have asked for, which scikit-learn's clone keeps too."""
    if hasattr(source, "_metadata_request"):
        twin._metadata_request = copy.deepcopy(source._metadata_request, {id(source): twin})
    return twin


def _sigmoids(source: Any) -> tuple[Any, Any]:
    if not hasattr(source, "predict_proba"):
        return np.empty(0), np.empty(0)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return source.probA_, source.probB_

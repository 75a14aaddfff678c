"""Which attributes of an estimator a file keeps, and what they must satisfy when they come back."""

from typing import Any

import numpy as np

from .._validation import integer, is_sparse
from ..kernels import Kernel, Linear, Precomputed
from ..model import Convergence, Model
from ._shapes import (
    require,
    require_floats,
    require_indices,
    require_labels,
    require_rows,
    require_shape,
)

# Worked out again on loading, so that they cannot disagree with the rest and are free to change.
_DERIVED = ("_coef", "_weights", "_training_rows")
# scikit-learn's note of set_fit_request and the like, which only fitting reads.
_DROPPED = ("_metadata_request",)


def saved_state(estimator: Any) -> dict[str, Any]:
    left_out = {*estimator.get_params(deep=False), *_DERIVED, *_DROPPED}
    return {name: value for name, value in vars(estimator).items() if name not in left_out}


def restore_state(estimator: Any, state: dict[str, Any]) -> None:
    # Imported here, so that loading a Model does not import scikit-learn.
    from ..estimators._expansion import KernelExpansion
    from ..estimators._search import BaseSearch
    from ..estimators._svm_base import BaseSVM

    for name in state:
        taken = hasattr(type(estimator), name) or name in vars(estimator) or name in _DERIVED
        require(not taken, f"{name!r} is no fitted attribute of {type(estimator).__name__}")
    vars(estimator).update(state)
    if not any(name.startswith("_") or name.endswith("_") for name in state):
        return  # not fitted
    if "feature_names_in_" in state:
        require_shape("feature_names_in_", state["feature_names_in_"], (estimator.n_features_in_,))
    if isinstance(estimator, BaseSearch):
        return _check_search(estimator)
    if "estimator_" in state:  # a wrapper, whose content has been checked
        return require(hasattr(state["estimator_"], "predict"), "estimator_ is no estimator")
    require(isinstance(estimator.convergence_, Convergence), "convergence_ has the wrong type")
    require(isinstance(estimator._kernel, Kernel), "the kernel has the wrong type")
    if isinstance(estimator, BaseSVM):
        _restore_svm(estimator)
    elif isinstance(estimator, KernelExpansion):
        _restore_expansion(estimator)
    else:
        _check_subspace(estimator)


def _restore_svm(svm: Any) -> None:
    n_rows, width = (integer("shape_fit_", size, least=1) for size in svm.shape_fit_)
    require(svm.n_features_in_ == width, "n_features_in_ and shape_fit_ disagree")
    size, n_outputs = len(svm.support_), len(svm.intercept_)
    n_groups, n_coef = 1, n_outputs
    if hasattr(svm, "probability"):
        n_groups = require_labels("classes_", svm.classes_)
        n_coef, n_outputs = n_groups - 1, n_groups * (n_groups - 1) // 2
        require_floats("the probability slopes", svm._slopes, (0,), (n_outputs,))
    elif hasattr(svm, "score_samples"):
        n_coef = n_outputs = 1
        require_floats("offset_", svm.offset_, (1,))
    require(n_outputs, "intercept_ is empty")
    require_floats("intercept_", svm.intercept_, (n_outputs,))
    require_floats("dual_coef_", svm.dual_coef_, (n_coef, size))
    require_indices("support_", svm.support_, size, 0, n_rows)
    require_indices("n_support_", svm.n_support_, n_groups, 0, size + 1)
    require(svm.n_support_.sum() == size, "n_support_ does not add up to the support vectors")
    if isinstance(svm._kernel, Precomputed):
        require(n_rows == width, "shape_fit_ of a precomputed kernel is not square")
    else:
        require_rows("support_vectors_", svm.support_vectors_, size, width)
    svm._training_rows = None  # kept only for a function, which cannot be saved
    svm._coef = svm.dual_coef_.toarray() if is_sparse(svm.dual_coef_) else svm.dual_coef_
    svm._weights = svm._linear_weights(svm._coef) if type(svm._kernel) is Linear else None


def _restore_expansion(machine: Any) -> None:
    rows, coef = machine.X_fit_, machine.dual_coef_
    size = rows.shape[0]
    require_rows("X_fit_", rows, size, machine.n_features_in_)
    if isinstance(machine._kernel, Precomputed):
        require_shape("X_fit_", rows, (size, size))
    require(type(coef) is np.ndarray, "dual_coef_ is not an array")
    targets = coef.shape[1:2]
    if hasattr(machine, "predict_proba"):
        count = require_labels("classes_", machine.classes_)
        coef, targets = coef.T, (count if count > 2 else 1,)
    require_floats("dual_coef_", coef, (size, *targets))
    require_floats("intercept_", machine.intercept_, (), targets)
    machine._keep_rows(rows, coef)


def _check_search(search: Any) -> None:
    candidates = search.cv_results_["params"]
    require(candidates[search.best_index_] == search.best_params_, "best_params_ is not the best")
    if hasattr(search, "convergence_") or hasattr(search, "best_estimator_"):
        best = search.best_estimator_
        require(type(best) is search._tuned, "best_estimator_ is of another kind")
        require(best.n_features_in_ == search.n_features_in_, "best_estimator_ has other features")


def _check_subspace(machine: Any) -> None:
    model = machine.model_
    require(isinstance(model, Model), "model_ is not a Model")
    require(machine.n_features_in_ == model.n_features, "n_features_in_ and model_ disagree")
    require(machine._kernel == model.kernel, "the kernel and model_ disagree")
    require_shape("centers_", machine.centers_, model.centers.shape)
    require_shape("dual_coef_", machine.dual_coef_, model.coef.shape)
    require_shape("intercept_", machine.intercept_, np.shape(model.offset))
    if hasattr(machine, "class_weight"):
        count = require_labels("classes_", machine.classes_)
        size = len(model.coef)
        require_shape("dual_coef_", model.coef, (size,) if count == 2 else (size, count))

"""All that is known of earlier releases: where their classes lived, and what they stored."""

import dataclasses
import sys
from inspect import signature
from typing import Any

import numpy as np

from .kernels import resolve_kernel

# Pickles of version 1 name the module that defined a class. These modules are gone.
_MOVED = (
    *("kernel_logistic", "kernel_ridge", "kernel_ridge_cv", "subspace"),
    *("svm_classifiers", "svm_cv", "svm_outliers", "svm_regressors"),
)

# The fields with a default that records had in version 1. Its files hold them all.
_OPTIONAL_IN_VERSION_1 = {
    "Model": ("classes", "clip", "candidates", "kernel_weights"),
    "Polynomial": ("gamma", "coef0"),
    "Sigmoid": ("gamma", "coef0"),
    "Hinge": ("q",),
}


def alias_old_modules() -> None:
    """Lets pickle find each class that has moved, under its public name."""
    sys.modules.update({f"lt.estimators.{name}": sys.modules["lt"] for name in _MOVED})


def stored_fields(kind: Any, version: int) -> list[str]:
    """What a file of this version holds of a dataclass, at least. Later fields take defaults."""
    names = [field.name for field in dataclasses.fields(kind) if field.init]
    if version >= 2:
        return names
    known = [
        name for base in kind.__mro__ for name in _OPTIONAL_IN_VERSION_1.get(base.__name__, ())
    ]
    return [name for name in names if name in known]


def upgrade_estimator(kind: type, state: dict[str, Any], version: int) -> dict[str, Any]:
    """An estimator's attributes as this release has them. New parameters take their defaults."""
    if version < 2:
        _from_version_1(state)
    own = next((base for base in kind.__mro__ if base.__module__ == "lt"), None)
    parameters = signature(own).parameters.values() if own else []
    return {p.name: p.default for p in parameters if p.default is not p.empty} | state


def _from_version_1(state: dict[str, Any]) -> None:
    if "_kernel" in state:
        state["kernel_"] = state.pop("_kernel")
    if "_recipe" in state:
        recipe = dict(state.pop("_recipe"))
        state["kernel_"] = resolve_kernel(
            *(recipe[name] for name in ("kernel", "gamma", "degree", "coef0", "row_params"))
        )
    if "_slopes" in state:
        state.setdefault("_biases", np.zeros_like(state["_slopes"]))
    if (rows := state.pop("_training_rows", None)) is not None:
        state["_function_centers"] = rows[state["support_"]]
    if "X_fit_" in state:
        state.setdefault("n_iter_", state["convergence_"].iterations)
    for cache in ("_coef", "_weights"):
        state.pop(cache, None)

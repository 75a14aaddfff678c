"""All that is known of earlier releases: where their classes lived, and what they stored.

scikit-learn's KernelRidge counts as one, since its pickles arrive here while lt has its name.
"""

import dataclasses
import sys
from inspect import signature
from typing import Any

import numpy as np

from ._data import dense
from ._data.hashes import hash_rows
from ._predictor import Expansion, Member, Predictor
from ._predictor.readouts import Temperature, Values
from ._state import RECORD_KEY, flattened
from .kernels import Custom, Precomputed, resolve_kernel
from .model import unchecked_convergence

# Pickles of version 1 name the module that defined a class. These modules are gone.
_MOVED = {
    "lt.estimators": (
        *("kernel_logistic", "kernel_ridge", "kernel_ridge_cv", "subspace"),
        *("svm_classifiers", "svm_cv", "svm_outliers", "svm_regressors"),
    ),
    "lt.schemes": (
        *("chosen_degree", "confusion", "covariances", "gradient", "nu", "polynomial"),
        "separator",
    ),
}

# The fields with a default that records had in version 1. Its files hold them all.
_OPTIONAL_IN_VERSION_1 = {
    "Model": ("classes", "clip", "candidates", "kernel_weights"),
    "Polynomial": ("gamma", "coef0"),
    "Sigmoid": ("gamma", "coef0"),
    "Hinge": ("q",),
}


def alias_old_modules(package: str) -> None:
    """Lets pickle find each class that has left a module of `package`, under its public name."""
    home = sys.modules["lt" if package == "lt.estimators" else package]
    sys.modules.update({f"{package}.{name}": home for name in _MOVED[package]})


def stored_fields(kind: Any, version: int) -> list[str]:
    """What a file of this version holds of a dataclass, at least. Later fields take defaults."""
    names = [field.name for field in dataclasses.fields(kind) if field.init]
    if version >= 2:
        return [name for name in names if version > 2 or name != "row_hashes"]
    known = [
        name for base in kind.__mro__ for name in _OPTIONAL_IN_VERSION_1.get(base.__name__, ())
    ]
    return [name for name in names if name in known]


def upgrade_parameters(kind: type, parameters: dict[str, Any], version: int) -> dict[str, Any]:
    """Without the constructor's parameters that have since been removed."""
    if version < 3 and kind.__name__ == "KernelLogisticRegression":
        parameters = dict(parameters)
        if parameters.pop("verbose", False):
            parameters["progress"] = True
    return parameters


def upgrade_estimator(kind: Any, state: dict[str, Any], version: int) -> dict[str, Any]:
    """An estimator's attributes as this release has them. New parameters take their defaults."""
    state = upgrade_parameters(kind, state, version)
    if "X_fit_" in state and not state.keys() & {"kernel_", "intercept_", "convergence_"}:
        _from_scikit_learn_ridge(state)
    elif version < 2:
        _from_version_1(state)
    if version < 3:
        _from_version_2(state)
        # What earlier fits did not record.
        for name in {"_problem", "_row_hashes", "_uncertainty"}.intersection(kind._stored):
            if state.keys() & kind._stored:
                state.setdefault(name, None)
    own = next((base for base in kind.__mro__ if base.__module__ == "lt"), None)
    parameters = signature(own).parameters.values() if own else []
    return {p.name: p.default for p in parameters if p.default is not p.empty} | state


def _from_scikit_learn_ridge(state: dict[str, Any]) -> None:
    state.pop("_sklearn_version", None)
    name, rows, coef = state["kernel"], state["X_fit_"], state["dual_coef_"]
    if (gamma := state["gamma"]) is None:
        gamma = 1 if name == "chi2" else 1 / rows.shape[1]
    row_params = state["kernel_params"] or {}
    kernel = resolve_kernel(name, gamma, state["degree"], state["coef0"], row_params)
    state.update(
        kernel_=kernel,
        X_fit_=kernel._rows("X_fit_", dense(rows) if isinstance(kernel, Precomputed) else rows),
        dual_coef_=np.asarray(coef, np.float64),
        intercept_=np.zeros(coef.shape[1]) if coef.ndim > 1 else 0.0,
        convergence_=unchecked_convergence(0),
        n_iter_=0,
    )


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
        state.update(_source=None, _source_order=None)
    if (rows := state.pop("_training_rows", None)) is not None:
        state["_function_centers"] = rows[state["support_"]]
    if "X_fit_" in state:
        state.setdefault("n_iter_", state["convergence_"].iterations)
    for cache in ("_coef", "_weights"):
        state.pop(cache, None)


def _from_version_2(state: dict[str, Any]) -> None:
    if "_witnesses" in state:  # the rows themselves, and their positions
        state["_row_hashes"] = hash_rows(*state.pop("_witnesses"))
    if "_function_centers" in state and not isinstance(state["kernel_"], Custom):
        state["support_vectors_"] = state.pop("_function_centers")  # of a scikit-learn kernel
    if "_models" in state:
        state["_ensemble"] = flattened(_automatic_predictor(state))
        state["choices_"] = [choice | {"loss": "square"} for choice in state["choices_"]]
    if "_shell" in state:  # a compressed machine's original, without its centres
        empty = state.pop("_shell")._predictor
        kernel, centers, coef = map(state.pop, ("kernel_", "centers_", "dual_coef_"))
        expansion = Expansion(kernel, centers, coef, np.array(empty.expansion.offsets))
        state["_compressed"] = flattened(empty.with_expansion(expansion, state.pop("support_")))
    if "_slopes" in state:
        # With probabilities of lt's own, the label was the most probable class.
        follows = len(state["_slopes"]) and state["_source"] is None
        state["_label_weights"] = np.ones(len(state["classes_"])) if follows else None
    if "threshold_" in state and "estimator_" not in state:  # a file held a frozen estimator once
        state["estimator_"] = state["estimator"].estimator
    if isinstance(problem := state.get("_problem"), dict):
        # KernelRidge's deviations were those of a signal with the kernel's own variance.
        shape = np.shape(problem["alphas"])
        state["_problem"] = problem | {"signals": np.ones(shape), "residuals": np.zeros(shape)}
    if state.get("epsilons") is not None and state.get("epsilon") == 0.1:
        state["epsilon"] = None  # 0.1 was SVRCV's default, and only the default goes with epsilons


def _automatic_predictor(state: dict[str, Any]) -> Predictor:
    """From the parallel lists that an automatic estimator kept, which are taken out of `state`.

    Its row maps are flattened already, since their classes lie above this module.
    """
    scales = np.asarray(state.pop("_scales", 1.0))
    units, offsets = state.pop("_unit") * scales.reshape(-1, 1), state.pop("_means") * scales
    members, lists = [], map(state.pop, ("_scalers", "_metrics", "_models"))
    for choice, scaler, metric, model in zip(state["choices_"], *lists, strict=True):
        expansion = Expansion(model.kernel, model.centers, model.coef.T * units, offsets)
        maps: Any = {RECORD_KEY: "Scaler", **scaler}, {RECORD_KEY: "Metric", "factors": metric}
        # Its `support` counted shuffled rows.
        members.append(Member(expansion, np.full(len(model.coef), -1), maps, choice["share"]))
    classes = state.pop("classes_", None)
    readout = Values(scales.ndim == 0) if classes is None else Temperature(state.pop("_sharpness"))
    encoding = _automatic_encoding(state, **state.pop("_encoding"))
    return Predictor(tuple(members), readout, classes, (encoding,))


def _automatic_encoding(state: dict[str, Any], kinds: list[str], **old: Any) -> Any:
    """Version 2 matched a level by its exact spelling, and took any text in a "numeral" for NaN."""
    words = [at for at, kind in enumerate(kinds) if kind == "word"]
    numeric = np.delete(np.arange(len(kinds)), words)
    kept, flagged = numeric[old["kept"]], numeric[old["flagged"]]
    lenient = {RECORD_KEY: "NumberFormat", "decimal": ".", "unit": "", "marks": (), "strict": False}
    formats = tuple(lenient | {"column": at} for at, kind in enumerate(kinds) if kind == "numeral")
    numbers = {"kept": kept, "fills": old["fills"], "flagged": flagged, "formats": formats}
    used = dict.fromkeys([*kept, *flagged], "number")
    parts = [{RECORD_KEY: "Numbers", **numbers, "codes": ()}] if used else []
    for column, levels, features in zip(words, old["levels"], old["features"], strict=True):
        if features.size:
            used[column] = "category"
            fields = {"column": column, "levels": levels, "features": features}
            parts.append({RECORD_KEY: "Category", **fields, "coverage": 1.0, "exact": True})
    return {
        RECORD_KEY: "Encoding",
        "width": state["n_features_in_"],
        "header": list(state.get("feature_names_in_", ())),
        "kinds": [used.get(at, "ignore") for at in range(len(kinds))],
        "parts": tuple(parts),
    }

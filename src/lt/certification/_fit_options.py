"""Names the keywords that bring weights and groups to the last step of an estimator."""

from inspect import signature
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._typing import Floats, Indices


def fit_options(estimator: Any, weights: Floats | None, groups: Indices | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if weights is not None:
        options[_weight_keyword(estimator)] = weights
    if groups is not None:
        prefix, last = _last_step(estimator)
        if get_routing_for_object(getattr(last, "cv", None)).consumes("split", ["groups"]):
            options[f"{prefix}groups"] = groups
    return options


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The step, and what the keywords that are meant for it start with."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return "" if get_config()["enable_metadata_routing"] else prefix, estimator


def _weight_keyword(estimator: Any) -> str:
    prefix, last = _last_step(estimator)
    parameters = signature(last.fit).parameters
    if "sample_weight" in parameters:
        return f"{prefix}sample_weight"
    if not any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        raise ValueError(f"{type(last).__name__} takes no sample_weight.")
    # A search or another wrapper hands its keywords on to what it wraps.
    inner = getattr(last, "estimator", None)
    return prefix + ("sample_weight" if inner is None else _weight_keyword(inner))

"""What an estimator needs beside X and y: the keywords for weights and groups, and its own view
of the rows.
"""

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
        prefix, last = last_step(estimator)
        splitter = get_routing_for_object(getattr(last, "cv", None))
        if _reads_tables(last) or splitter.consumes("split", ["groups"]):
            options[f"{prefix}groups"] = groups
    return options


def comparable_rows(estimator: Any, X: Any, y: Any) -> Any:
    """The rows in which to look for copies: without the columns that the estimator ignores.

    Row numbers would hide copies. They also show only in the whole table, and not in a split of it.
    """
    while estimator is not None and not _reads_tables(estimator):
        estimator = getattr(estimator, "estimator", None)
    return X if estimator is None else estimator._comparable_rows(X, y)


def _reads_tables(estimator: Any) -> bool:
    return hasattr(type(estimator), "_comparable_rows")


def last_step(estimator: Any) -> tuple[str, Any]:
    """The step, and what the keywords that are meant for it start with."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return "" if get_config()["enable_metadata_routing"] else prefix, estimator


def _weight_keyword(estimator: Any) -> str:
    prefix, last = last_step(estimator)
    parameters = signature(last.fit).parameters
    if "sample_weight" in parameters:
        return f"{prefix}sample_weight"
    if not any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        raise ValueError(f"{type(last).__name__} takes no sample_weight.")
    # A search or another wrapper hands its keywords on to what it wraps.
    inner = getattr(last, "estimator", None)
    return prefix + ("sample_weight" if inner is None else _weight_keyword(inner))

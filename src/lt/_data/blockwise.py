"""Lets a prediction method take a dask array, and answer with one, without importing dask."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask_array(X: Any) -> bool:
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and isinstance(X, dask_array.Array)


def blockwise(method: Method) -> Method:
    """Decorates ``method(self, X, **options)``, which must treat each row on its own."""

    @functools.wraps(method)
    def lazy_or_eager(self: Any, X: Any, **options: Any) -> Any:
        if not is_dask_array(X):
            return method(self, X, **options)
        return _map_rows(self, method.__name__, X, options)

    return cast(Method, lazy_or_eager)


def _call(block: Any, model: Any, name: str, options: dict[str, Any], template: Any) -> Any:
    return getattr(model, name)(block, **options) if block.shape[0] else template


def _map_rows(model: Any, name: str, X: Any, options: dict[str, Any]) -> Any:
    import copy

    import dask

    if X.ndim != 2:
        raise ValueError(f"X must be a matrix of rows × features, but its shape is {X.shape}.")
    # A made-up row gives the shape and type of the answer, and shows a wrong width at once.
    template = getattr(model, name)(np.zeros((1, X.shape[1])), **options)[:0]
    X = X.rechunk({1: -1})
    return X.map_blocks(
        _call,
        # One copy in the graph, which a later fit of the same estimator cannot change.
        dask.delayed(copy.copy(model), traverse=False),
        name,
        options,
        template,
        chunks=(X.chunks[0], *((size,) for size in template.shape[1:])),
        drop_axis=1 if template.ndim == 1 else None,
        meta=template,
    )

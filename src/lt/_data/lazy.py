"""Recognises Dask's arrays, frames and series, without importing dask."""

import math
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_dask_array(X: Any) -> bool:
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and isinstance(X, dask_array.Array)


def is_dask_frame(X: Any) -> bool:
    """Whether it is a Dask DataFrame or Series."""
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(X, frames.DataFrame | frames.Series)


def is_lazy(X: Any) -> bool:
    return type(X) is not np.ndarray and (is_dask_array(X) or is_dask_frame(X))


def gathered(values: Any) -> Any:
    """A Dask collection as the array, frame or series that it stands for; anything else as is."""
    return values.compute() if is_lazy(values) else values


def client_for(X: Any) -> Any:
    """The current `distributed.Client`, if there is one and X is a Dask collection."""
    if not is_lazy(X) or (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        return distributed.get_client()
    except ValueError:
        return None


def literal(value: Any) -> Any:
    """One node of a graph, however many tasks use it."""
    import dask

    return dask.delayed(value, traverse=False)


def shared(value: Any, client: Any = None) -> Any:
    """A `literal` that is sent once, and that Dask can restore if its worker dies."""
    with warnings.catch_warnings():
        # Its advice is to scatter, but scattered data die with their worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return literal(value).persist(scheduler=client)


def empty_like(X: Any) -> Any:
    """An array, frame or series with no rows, of the columns and types of a Dask one."""
    if is_dask_array(X):
        return np.empty((0, *X.shape[1:]), X.dtype)
    from dask.dataframe.utils import make_meta

    return make_meta(X)


def chunk_sizes(X: Any) -> Sequence[float]:
    """The rows of each chunk, which are NaN where Dask does not know them."""
    return X.chunks[0] if is_dask_array(X) else [math.nan] * X.npartitions


def with_known_sizes(X: Any) -> tuple[Any, Sequence[float]]:
    """X and the rows of each chunk, which may take a pass over it to count."""
    if is_dask_frame(X):
        return X, X.map_partitions(len).compute().tolist()
    X = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
    return X, X.chunks[0]


def delayed_chunks(X: Any) -> Sequence[Any]:
    """Each holds whole rows."""
    if is_dask_frame(X):
        return X.to_delayed()
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel()


def map_chunks(
    function: Callable[..., Any], X: Any, sizes: Sequence[float], like: NDArray[Any], *args: Any
) -> Any:
    """The dask array of ``function(chunk, its first row, *args)``, over `delayed_chunks`.

    `like` is such a result with no rows, and stands for that of an empty chunk.
    """
    import dask
    import dask.array as da

    # One copy of each argument in the graph, however many tasks use it.
    nodes = [literal(arg) for arg in (function, like, *args)]
    firsts = np.cumsum([0, *sizes[:-1]]).tolist()
    pairs = zip(delayed_chunks(X), firsts, strict=True)
    tasks = (dask.delayed(_on_chunk)(chunk, first, *nodes) for chunk, first in pairs)
    parts = [
        da.from_delayed(task, (size, *like.shape[1:]), meta=like)
        for task, size in zip(tasks, sizes, strict=True)
    ]
    return da.concatenate(parts)


def _on_chunk(chunk: Any, first: float, function: Callable[..., Any], like: Any, *args: Any) -> Any:
    return function(chunk, first, *args) if chunk.shape[0] else like

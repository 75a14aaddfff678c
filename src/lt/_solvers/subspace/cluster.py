"""Training rows that are the chunks of a dask array.

Every task is a pure function of a chunk and of small arguments, and nothing is scattered, so Dask
can recompute whatever a lost worker held.

With m centres, a step moves 8(m + 1) bytes a target to each worker and from each chunk, and a
gradient up to twice that. A preconditioner takes up to two matrices of 8(m + 1)² bytes from each
chunk. Ridge builds one, and a classifier another when the rows inside its margin have changed much.
Results are summed on the workers. No row leaves its worker, except as a candidate for a centre.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._data import client_for, finite_floats, is_dask_array
from ..._data.lazy import literal, shared
from ..._data.rows import warn_of_negative_weights
from ...kernels import Kernel
from .rows import Combine, Labelling, Part, Table, add, fold, streamable

try:
    import dask
    import dask.array as da

    from ..._resources.reservation import Reservation
except ImportError as error:
    raise ImportError(
        "Fitting on a dask array needs the dask extra. In a clone of lt: pip install '.[dask]'"
    ) from error

_FAN_IN = 8
# Seconds after a pass for which the workers stay reserved, at least. A table frees them when it is
# dropped, but the traceback of a failed fit can keep it for as long as a notebook is open.
_LEASE = 600.0


def _part(X: Any, kernel: Kernel, first: int, threads: int) -> Part:
    return Part(streamable(X, kernel), first, threads)


def _labelling(y: Any, weights: Any, real: bool) -> Labelling:
    y = finite_floats("y", y).reshape(len(y), -1) if real else np.asarray(y).ravel()
    return Labelling(y, np.maximum(finite_floats("sample_weight", weights), 0))


def _row_chunks(name: str, values: Any, X: Any) -> Any:
    """`values` as a dask array that is cut where the rows of X are."""
    if values.ndim == 0 or values.shape[0] != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, but {name} has shape {values.shape}.")
    chunks = (X.chunks[0], *values.shape[1:])
    return values.rechunk(chunks) if is_dask_array(values) else da.from_array(values, chunks)


def _weights(sample_weight: Any, X: Any) -> Any:
    if sample_weight is None or np.ndim(sample_weight) == 0:
        weight = finite_floats("sample_weight", 1 if sample_weight is None else sample_weight)
        return da.full(X.shape[0], float(weight), chunks=(X.chunks[0],))
    weights = _row_chunks("sample_weight", sample_weight, X)
    if weights.ndim != 1:
        raise ValueError(f"X has {X.shape[0]} rows, but sample_weight has shape {weights.shape}.")
    warn_of_negative_weights(int((weights < 0).sum().compute()))
    return weights


@dataclass(frozen=True)
class DaskTable(Table):
    parts: tuple[Any, ...]  # delayed, one for each chunk
    labellings: tuple[Any, ...]
    shape: tuple[int, ...]
    target_shape: tuple[int, ...]
    reservation: Reservation | None  # for the time that the client works between passes

    @classmethod
    def checked(
        cls, X: Any, y: Any, sample_weight: Any, kernel: Kernel, threads: int, *, real: bool
    ) -> Self:
        """The sizes of the chunks are known, and each chunk checks its values when it is read."""
        if 0 in X.shape:
            raise ValueError(f"X has no {'features' if X.shape[0] else 'rows'}.")
        X = X.rechunk({0: tuple(size for size in X.chunks[0] if size), 1: -1})
        y, weights = _row_chunks("y", y, X), _weights(sample_weight, X)
        if y.ndim > 2 or y.size == 0 or (not real and y.size != X.shape[0]):
            wanted = "be a vector or a matrix of targets" if real else "hold one label a row"
            raise ValueError(f"y must {wanted}, but its shape is {y.shape}.")

        firsts = np.cumsum((0, *X.chunks[0][:-1])).tolist()
        parts = tuple(
            dask.delayed(_part)(chunk, literal(kernel), first, threads)
            for chunk, first in zip(X.to_delayed().ravel(), firsts, strict=True)
        )
        labellings = tuple(
            dask.delayed(_labelling)(*chunks, real)
            for chunks in zip(y.to_delayed().ravel(), weights.to_delayed(), strict=True)
        )
        # Workers spill to disk. A local scheduler cannot, so it reads X again for each pass.
        if client := client_for(X):
            parts, labellings = dask.persist(parts, labellings)
        else:
            (labellings,) = dask.persist(labellings)
        reservation = Reservation(client, _LEASE) if client else None
        return cls(parts, labellings, X.shape, y.shape[1:], reservation)

    def _each(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        nodes = [arg if dask.is_dask_collection(arg) else literal(arg) for arg in args]
        pairs = zip(self.parts, self.labellings, strict=True)
        return [dask.delayed(method)(part, labelling, *nodes) for part, labelling in pairs]

    def scan(self, function: Callable[..., Any], *args: Any, combine: Combine = add) -> Any:
        results = self._each(Part.scan, function, *args)
        while len(results) > 1:
            groups = (results[first : first + _FAN_IN] for first in range(0, len(results), _FAN_IN))
            results = [dask.delayed(fold)(combine, group) for group in groups]
        total = results[0].compute()
        if self.reservation:
            self.reservation.renew()
        return total

    def relabel(self, function: Callable[..., Any], *args: Any) -> Self:
        labellings = dask.persist(*self._each(Part.relabel, function, *args))
        return dataclasses.replace(self, labellings=labellings)

    def share(self, value: Any) -> Any:
        return shared(value)

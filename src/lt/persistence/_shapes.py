"""Checks that the parts of a loaded object fit together, before any of them is computed with."""

import dataclasses
from numbers import Real
from typing import Any

import numpy as np

from .._validation import integer, is_sparse, number
from ..kernels import Kernel, Precomputed
from ..losses import Loss
from ..model import Convergence, Model


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_shape(name: str, value: Any, *shapes: tuple[int, ...]) -> None:
    found = np.shape(value)
    require(found in shapes, f"{name} has shape {found}, not {' or '.join(map(str, shapes))}")


def require_floats(name: str, value: Any, *shapes: tuple[int, ...]) -> None:
    """A number, an array or a sparse matrix of finite float64 values, in one of these shapes."""
    require_shape(name, value, *shapes)
    entries = value.data if is_sparse(value) else value
    if isinstance(entries, Real):
        entries = np.array(entries, np.float64)
    require(type(entries) is np.ndarray and entries.dtype == np.float64, f"{name} is not float64")
    extremes = entries.min(initial=0), entries.max(initial=0)
    require(np.isfinite(extremes).all(), f"{name} holds NaN or infinity")


def require_indices(name: str, value: Any, size: int, low: int, high: float) -> None:
    """`size` integers in [low, high)."""
    require(type(value) is np.ndarray and value.dtype.kind == "i", f"{name} is not of integers")
    require_shape(name, value, (size,))
    require(np.all((value >= low) & (value < high)), f"{name} has entries out of range")


def require_rows(name: str, rows: Any, n_rows: int, n_features: Any) -> None:
    require_floats(name, rows, (n_rows, integer("the number of features", n_features, least=1)))
    require(not is_sparse(rows) or rows.has_canonical_format, f"{name} has unordered columns")


def require_labels(name: str, labels: Any) -> int:
    """Returns how many there are."""
    listed = type(labels) is np.ndarray and labels.ndim == 1
    require(listed and len(labels) == len(set(labels)) >= 2, f"{name} is not a list of classes")
    return len(labels)


def check_record(record: Any) -> None:
    """Kernels and losses have checked themselves in their constructors."""
    if isinstance(record, Convergence):
        numeric = all(isinstance(value, Real) for value in dataclasses.astuple(record))
        require(numeric, "convergence holds something other than numbers")
    elif isinstance(record, Model):
        _check_model(record)


def _check_model(model: Model) -> None:
    for name, kind in [
        ("kernel", Kernel),
        ("loss", Loss | None),
        ("convergence", Convergence),
        ("coef", np.ndarray),
        ("norm", Real),
        ("lam", Real | None),
    ]:
        require(isinstance(getattr(model, name), kind), f"{name} has the wrong type")
    size, targets = len(model.coef), model.coef.shape[1:]
    require_floats("coef", model.coef, (size, *targets))
    require_floats("offset", model.offset, (), targets)
    require_indices("support", model.support, size, -1, np.inf)
    if isinstance(model.kernel, Precomputed):
        width = integer("n_features", model.n_features, least=1)
        require_indices("centers", model.centers, size, 0, width)
    else:
        require_rows("centers", model.centers, size, model.n_features)
    if model.classes is not None:
        require(require_labels("classes", model.classes) == 2, "a Model has two classes or none")
    if model.clip is not None:
        number("clip", model.clip, above=0)
    # What a subclass adds is numbers, such as a radius.
    for field in dataclasses.fields(model)[len(dataclasses.fields(Model)) :]:
        require(isinstance(getattr(model, field.name), Real), f"{field.name} is not a number")

"""Checks that the fields of a loaded record fit together."""

import dataclasses
from numbers import Real
from typing import Any

import numpy as np

from .._data import integer, number
from .._data.stored import require, require_floats, require_indices, require_labels, require_rows
from ..kernels import Kernel, Precomputed
from ..losses import Loss
from ..model import Convergence, Model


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

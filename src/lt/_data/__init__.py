"""Turns what users pass into checked arrays and numbers, leaving their data untouched."""

from .blockwise import blockwise
from .frames import column_names, is_frame, require_names
from .labels import as_two_classes, encode_labels
from .lazy import client_for, gathered, is_dask_array, is_lazy
from .numbers import failure_probability, instance, integer, nonnegative, number, positive, within
from .rows import (
    are_continuous,
    as_rows,
    as_targets,
    as_weights,
    dense,
    finite_floats,
    is_sparse,
    require_length,
    stacked,
    unmasked,
)
from .seeds import as_generator

__all__ = [
    "are_continuous",
    "as_generator",
    "as_rows",
    "as_targets",
    "as_two_classes",
    "as_weights",
    "blockwise",
    "client_for",
    "column_names",
    "dense",
    "encode_labels",
    "failure_probability",
    "finite_floats",
    "gathered",
    "instance",
    "integer",
    "is_dask_array",
    "is_frame",
    "is_lazy",
    "is_sparse",
    "nonnegative",
    "number",
    "positive",
    "require_length",
    "require_names",
    "stacked",
    "unmasked",
    "within",
]

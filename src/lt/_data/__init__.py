"""Turns what users pass into checked arrays and numbers, leaving their data untouched."""

from .blockwise import blockwise, is_dask_array
from .labels import as_two_classes, encode_labels
from .numbers import failure_probability, instance, integer, nonnegative, number, positive, within
from .rows import as_rows, as_targets, as_weights, dense, finite_floats, is_sparse, require_length
from .seeds import as_generator

__all__ = [
    "as_generator",
    "as_rows",
    "as_targets",
    "as_two_classes",
    "as_weights",
    "blockwise",
    "dense",
    "encode_labels",
    "failure_probability",
    "finite_floats",
    "instance",
    "integer",
    "is_dask_array",
    "is_sparse",
    "nonnegative",
    "number",
    "positive",
    "require_length",
    "within",
]

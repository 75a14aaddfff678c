"""Labels as class numbers, and the order of the pairs of classes."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Indices
from .frames import column_values, columns_of, exact_array, is_frame
from .rows import require_length, unmasked


def as_labels(name: str, values: Any) -> NDArray[Any]:
    """A vector of the labels as they were given, from a vector or a column."""
    values = unmasked(name, values)
    if is_frame(values) and values.shape[1] == 1:
        (values,) = columns_of(values)
    labels = exact_array(values) if isinstance(values, list | tuple) else column_values(values)
    if labels.ndim == 0 or labels.shape[1:] not in [(), (1,)]:
        raise ValueError(f"{name} must hold one label a row, but its shape is {labels.shape}.")
    return labels.ravel()


def encode_labels(
    name: str, values: Any, n_rows: int | None = None
) -> tuple[NDArray[Any], Indices]:
    """The distinct labels in order, and the position among them of each row's."""
    labels = as_labels(name, values)
    if n_rows is not None:
        require_length(name, labels, n_rows)
    try:
        classes = np.unique(labels)
        missing = [c for c in classes.tolist() if c is None or c != c or c in (np.inf, -np.inf)]
    except TypeError as error:
        raise ValueError(f"{name} has missing labels, or labels of mixed types: {error}") from error
    if missing:
        raise ValueError(
            f"{name} has missing labels (None, NaN or infinity): it contains {missing[0]}."
        )
    return classes, np.searchsorted(classes, labels)


def require_several(classes: NDArray[Any]) -> None:
    if len(classes) == 1:
        raise ValueError(f"y has one class, {classes.tolist()[0]!r}; a classifier needs two.")


def as_two_classes(y: Any, n_rows: int) -> tuple[NDArray[Any], Floats]:
    """The two labels in order, and for each row −1 for the first or +1 for the second."""
    classes, codes = encode_labels("y", y, n_rows)
    require_several(classes)
    if len(classes) > 2:
        raise ValueError(
            f"y has {len(classes)} classes, but a classifying loss takes two. "
            "Use an estimator such as lt.SVC for more, or a regressing loss for real values."
        )
    return classes, 2.0 * codes - 1


class Tournament(NamedTuple):
    """The pairs (0, 1), (0, 2), …, (1, 2), …. A class's opponents are the others, in order."""

    first: Indices  # by pair
    second: Indices
    pair: Indices  # by class and opponent
    side: NDArray[np.int8]  # by class and opponent: +1 where the class is its pair's first


@lru_cache(maxsize=8)
def tournament(n_classes: int) -> Tournament:
    first, second = np.triu_indices(n_classes, 1)
    pair = np.empty((n_classes, n_classes - 1), np.int64)
    pair[first, second - 1] = pair[second, first] = np.arange(len(first))
    side = np.ones(pair.shape, np.int8)
    side[second, first] = -1
    return Tournament(first, second, pair, side)

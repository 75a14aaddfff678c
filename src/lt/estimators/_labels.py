"""Turns a classifier's labels and class weights into class numbers and weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._typing import Floats, Indices
from .._validation import finite_floats, require_length


@dataclass(frozen=True)
class Labels:
    """The classes that have weight; the others are as if their rows had never been given."""

    classes: NDArray[Any]
    class_weights: Floats
    codes: Indices  # by row; meaningless where the weight is zero
    sample_weights: Floats
    weights: Floats  # by row: its sample weight times its class weight

    @classmethod
    def checked(cls, y: Any, sample_weights: Floats, class_weight: Any) -> "Labels":
        classes, codes = _encode(y, len(sample_weights))
        if len(classes) == 1:
            raise ValueError(f"y has one class, {classes.tolist()[0]!r}; a classifier needs two.")
        if len(classes) > max(1000, len(codes) / 2):
            raise ValueError(
                f"y has {len(classes):,} classes in {len(codes):,} rows, too many to fit. "
                "If it holds measurements, use a regressor such as lt.SVR."
            )
        totals = np.bincount(codes, sample_weights).astype(float)
        factors = _class_weights(class_weight, classes, totals)
        present = totals * factors > 0
        if present.sum() < 2:
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class. "
                "sample_weight and class_weight must leave more than one class."
            )
        weights = sample_weights if class_weight is None else sample_weights * factors[codes]
        if not present.all():
            codes = (present.cumsum() - 1)[codes]
        return cls(classes[present], factors[present], codes, sample_weights, weights)


def _encode(y: Any, n_rows: int) -> tuple[NDArray[Any], Indices]:
    # These kinds are labels whatever their values, which saves scikit-learn's slower checks.
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"):
        y = column_or_1d(y, warn=True)
        if y.dtype.kind == "f":
            finite_floats("y", y)
        try:
            check_classification_targets(np.unique(y))
        except TypeError as error:
            raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error
    require_length("y", y, n_rows)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def _class_weights(class_weight: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros_like(totals), where=totals > 0)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}.")
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if finite_floats("class_weight", factors).min() < 0:
        raise ValueError(f"class_weight must not be negative, got {class_weight!r}.")
    return factors

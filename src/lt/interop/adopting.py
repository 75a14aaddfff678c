"""Gives an SVM estimator a solution that another library found."""

from typing import Any

import numpy as np

from .._typing import Floats, Indices
from ..kernels import Custom
from ..model import unchecked_convergence


def adopt(svm: Any, gamma: float, **attributes: Any) -> Any:
    """`attributes` are the public ones that describe the solution; the rest follows from them."""
    vars(svm).update(attributes, _row_hashes=None)
    svm.kernel_ = svm._resolve_kernel(gamma, attributes.get("n_features_in_"))
    svm.convergence_, svm.fit_status_ = unchecked_convergence(int(np.sum(svm.n_iter_))), 1
    if "offset_" in svm._stored:
        svm.offset_ = -svm.intercept_
    if not isinstance(svm.kernel_, Custom):  # whose rows may be anything
        svm._check_state()
    svm._finish_fit()
    return svm


def class_rule(source: str, order: Indices, prob_a: Floats, prob_b: Floats) -> dict[str, Any]:
    """The attributes by which a classifier votes and gives probabilities as `source` does."""
    # With two classes, lt's value and its odds are both for the second.
    biases = prob_b.copy() if len(order) == 2 else -prob_b
    sigmoids = {"_slopes": -prob_a, "_biases": biases, "_label_weights": None}
    return sigmoids | {"_source": source, "_source_order": order}

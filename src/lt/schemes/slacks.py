"""The soft-margin support vector machine, stated with slacks and their price C."""

import math
from typing import Any

from .._validation import number
from ..kernels import Kernel, Linear
from ..losses import Hinge
from ..model import Model
from .max_margin import hard_margin
from .regularized import fit

_LINEAR = Linear()


def soft_margin(X: Any, y: Any, *, C: float, kernel: Kernel = _LINEAR, **options: Any) -> Model:
    """Minimise ``‖f‖² + (2C/m) Σ ξ`` subject to ``y·(f(x) + b) ≥ 1 − ξ`` and ``ξ ≥ 0``.

    Parameters
    ----------
    X, y
        As in `lt.fit`; y holds any two labels.
    C : float
        Positive. It weighs the *mean* slack, so scikit-learn's C is this one divided by the
        number of rows m. Infinity gives `hard_margin`.
    kernel : Kernel, default Linear()
    **options
        Those of `lt.fit`, such as `offset`, `sample_weight`, `tol` and `warm_start`.

    Returns
    -------
    Model
        The hinge fit at ``lam = 1 / (2C)``, whose objective is the one above times lam.

    Examples
    --------
    >>> import lt
    >>> lt.schemes.soft_margin([[-1.0], [1.0]], [0, 1], C=0.5).weights
    array([0.5])
    """
    if fixed := sorted({"loss", "lam"} & options.keys()):
        raise TypeError(f"soft_margin takes no {fixed[0]}: it fits the hinge at lam = 1 / (2C).")
    if (C := number("C", C, above=0, inf=True)) == math.inf:
        return hard_margin(X, y, kernel=kernel, **options)
    return fit(X, y, loss=Hinge(), kernel=kernel, lam=0.5 / C, **options)

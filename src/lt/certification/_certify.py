"""The entry point: checks the arguments and picks the method."""

from typing import Any, Literal

from .._data import failure_probability
from ..model import Model
from ._certificate import Certificate
from ._compression import by_compression
from ._data import Data, Shuffle
from ._pac_bayes import by_pac_bayes
from ._parts import hidden_fit_assumption, refuse_earlier_fit
from ._unseen import by_holdout, by_test


def certify(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    method: Literal["holdout", "compression", "pac_bayes", "test"] = "holdout",
    holdout_size: float = 0.25,
    y_range: tuple[float, float] | None = None,
    random_state: Any = None,
) -> Certificate:
    """Fit a clone of `estimator`, and bound its error on new rows.

    With probability at least ``1 − delta`` over independent rows, the risk of the returned
    ``estimator`` is at most ``risk_bound``. The best of n calls needs ``delta / n`` in each.

    Parameters
    ----------
    estimator : scikit-learn estimator, pipeline or Model
        It is left as it is. Only "test" takes a Model, or uses an earlier fit.
    X : array-like, data frame or sparse matrix of n_rows rows
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
    delta : float, default 0.05
        The probability that the guarantee fails.
    method : str, default "holdout"
        - "holdout" fits on some rows and counts errors on the others. It takes any classifier,
          regressor or pipeline, and is usually the tightest.
        - "test" counts the errors of a fitted estimator or Model on rows that it has never seen.
        - "compression" counts the support vectors of a two-class `lt.SVC`. For `lt.SVR` it bounds
          the probability of an error above epsilon.
        - "pac_bayes" uses the margins of a two-class `lt.SVC`, `lt.NuSVC` or
          `lt.KernelLogisticRegression`.

        The last two fit the machine on all rows. They fix a pipeline's earlier steps,
        ``gamma="scale"`` and, for compression, ``class_weight="balanced"`` on rows set aside,
        which the bound then does not count.
    holdout_size : float or int, default 0.25
        The share, or the number, of rows to hold out or set aside.
    y_range : (float, float), optional
        For regression by "holdout" or "test": limits on every possible target, known without
        looking at y. The risk is then the mean squared error of predictions clipped to them.
    random_state : int or NumPy generator, optional
        Draws the split.

    Returns
    -------
    Certificate
        With ``estimator``, ``risk_bound`` and ``assumptions``.

    Raises
    ------
    ValueError
        With the reason, if the method cannot be made valid for this estimator or these data.
    """
    methods = ("holdout", "compression", "pac_bayes", "test")
    if method not in methods:
        raise ValueError(f"method must be one of {', '.join(map(repr, methods))}, got {method!r}.")
    delta = failure_probability(delta)
    usable = isinstance(estimator, Model) or hasattr(estimator, "__sklearn_tags__")
    if isinstance(estimator, type) or not usable:
        raise TypeError(
            f"estimator must be a scikit-learn estimator such as lt.SVC(), or a Model, got "
            f"{estimator!r}."
        )
    data = Data.checked(X, y)
    if method == "test":
        return by_test(estimator, data, delta, y_range)._assuming(*hidden_fit_assumption(estimator))
    refuse_earlier_fit(estimator, "Use method='test', with rows that it has never seen.")
    shuffle = Shuffle.drawn(len(data), holdout_size, random_state)
    if method == "holdout":
        report = by_holdout(estimator, data, shuffle, delta, y_range)
    elif y_range is not None:
        raise ValueError(f"y_range is for methods 'holdout' and 'test', not {method!r}.")
    else:
        by_method = by_compression if method == "compression" else by_pac_bayes
        report = by_method(estimator, data, shuffle, delta)
    return report._assuming(*hidden_fit_assumption(estimator))

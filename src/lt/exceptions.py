"""Warnings and errors of lt's own."""

import inspect
import warnings

__all__ = ["ConvergenceWarning", "NotSeparableError"]


class ConvergenceWarning(UserWarning):
    """A solver stopped before it could prove that its answer is within tolerance."""


class NotSeparableError(ValueError):
    """The fit allows no training error, as with ``C=inf``, but these data make one unavoidable."""


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn at the line that called lt, however deep the cause lies below it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("lt.", "sklearn.", "joblib.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

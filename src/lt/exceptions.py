"""Warnings and errors of lt's own."""

__all__ = ["ConvergenceWarning", "NotSeparableError"]


class ConvergenceWarning(UserWarning):
    """A solver stopped before it could prove that its answer is within tolerance."""


class NotSeparableError(ValueError):
    """A fit that allows no training error was asked of data that force one."""

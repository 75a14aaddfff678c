"""Real data to try things on, and distributions on which the true risk can be measured."""

from ._wisconsin import load_wisconsin

__all__ = ["load_wisconsin"]

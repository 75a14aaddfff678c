"""Turns an estimator and data into a predictor with a guarantee on its error on new rows."""

from ._certificate import Certificate
from ._certify import certify
from ._clipped import ClippedRegressor

__all__ = ["Certificate", "ClippedRegressor", "certify"]

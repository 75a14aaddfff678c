"""Turns an estimator and data into a predictor with a guarantee on its error on new rows."""

from ._alarm import AlarmThreshold
from ._certificate import Certificate
from ._certify import certify
from ._clipped import ClippedRegressor
from ._selective import SelectiveClassifier

__all__ = ["AlarmThreshold", "Certificate", "ClippedRegressor", "SelectiveClassifier", "certify"]

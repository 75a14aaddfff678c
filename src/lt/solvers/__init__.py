"""Optimisation on Gram matrices. Nothing here knows about labels, models or estimators."""

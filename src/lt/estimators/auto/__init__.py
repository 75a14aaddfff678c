"""Estimators that take a table as it is, and choose their own settings."""

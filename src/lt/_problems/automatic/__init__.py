"""Chooses a metric, a kernel and a ridge on held-out rows, and fits what it has chosen."""

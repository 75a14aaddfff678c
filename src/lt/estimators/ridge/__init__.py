"""Machines with a smooth loss: on all rows, or in the span of some centres."""

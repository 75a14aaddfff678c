"""Turns a user's `random_state` into a generator."""

from typing import Any

import numpy as np


# The annotation is quoted, since NumPy would import its random module to evaluate it.
def as_generator(random_state: Any) -> "np.random.Generator":
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "random_state must be None, a non-negative integer, a Generator or a RandomState, "
            f"got {random_state!r}."
        ) from error

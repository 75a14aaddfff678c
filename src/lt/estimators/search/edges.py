"""Tells when a better value may lie outside the grid."""

import numpy as np

from ..._typing import Floats
from .grid import Params


def edge_advice(name: str, candidates: list[Params], scores: Floats, best: Params) -> list[str]:
    """A sentence for each end of this parameter's values that beats all the others.

    `scores` are those of the candidates, with a column for each target that chooses for itself.
    """
    alike = [index for index, c in enumerate(candidates) if c.get("kernel") is best.get("kernel")]
    listed = [candidates[index].get(name) for index in alike]
    # Of two values, the better is always at an end.
    if not all(isinstance(value, float) for value in listed) or len(set(listed)) < 3:
        return []
    values, scores, advice = np.array(listed), scores[alike].reshape(len(alike), -1), []
    ends = (values.min(), "smallest", "smaller"), (values.max(), "largest", "larger")
    for edge, end, way in ends:
        wins = np.fmax.reduce(scores[values == edge]) > np.fmax.reduce(scores[values != edge])
        if wins.any() and edge > 0:
            whose = f" of {wins.sum():,} of the {len(wins):,} targets" if len(wins) > 1 else ""
            advice.append(
                f"The best {name}{whose}, {edge:g}, is the {end} value, on the edge of its grid. "
                f"Widen the grid with {way} {name}s."
            )
    return advice

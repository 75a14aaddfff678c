"""Carries the settings of one fit over to the features of new rows.

The new rows get an encoding of their own, so that new levels and later dates count, and no row's
target shows in its features. A metric then follows its features by what they mean.
"""

from collections.abc import Container, Hashable
from typing import Any, cast

import numpy as np

from ..._predictor import Predictor
from ..._typing import Floats
from .columns.categories import Category
from .columns.dates import Dates
from .columns.encoding import Encoding, Part
from .columns.numbers import Numbers
from .metrics import Metric
from .search import Settings
from .thresholds import THRESHOLDS


def carried_settings(
    last: Predictor,
    choices: list[dict[str, Any]],
    score: float,
    encoding: Encoding,
    scalings: Container[str],
) -> list[Settings]:
    """Those of the `last` fit; none unless it had the same columns and its scalings apply."""
    old = cast(Encoding, last.maps[0])
    same = set(old.names) == set(encoding.names) and bool(old.kinds) == bool(encoding.kinds)
    usable = all(each["scaling"] in scalings or each["scaling"] == THRESHOLDS for each in choices)
    if not (same and usable and old.used and encoding.used):
        return []
    settings, loss = [], float(np.clip(1 - np.nan_to_num(score), 1e-6, 1))
    for member, choice in zip(last.members, choices, strict=True):
        metric = cast(Metric, member.maps[1]).factors
        if encoding.kinds:
            metric = _carried_metric(metric, _meanings(old), _meanings(encoding))
        kernel, alpha = member.expansion.kernel, choice["alpha"]
        names, logistic = (choice["scaling"], choice["metric"]), choice["loss"] == "logistic"
        settings.append(Settings(*names, metric, kernel, alpha, loss, logistic=logistic))
    return settings


def _carried_metric(metric: Floats, old: list[Any], new: list[Any]) -> Floats:
    """A new feature gets the median scale of its column's old ones, or else of all."""
    sizes = metric if metric.ndim == 1 else np.linalg.norm(metric, axis=1)
    places = {meaning: at for at, meaning in enumerate(old)}
    found = np.array([places.get(meaning, -1) for meaning in new])
    carried, added = metric[found], np.flatnonzero(found < 0)
    scales = [
        np.median([sizes[at] for (name, _), at in places.items() if name == new[each][0]] or sizes)
        for each in added
    ]
    if metric.ndim == 1:
        carried[added] = scales
        return carried
    carried[added] = 0
    return np.hstack([carried, np.eye(len(new))[:, added] * scales])


def _meanings(encoding: Encoding) -> list[tuple[Hashable, Hashable]]:
    """For each feature, its column's name, and what sets it apart from that column's others."""
    return [
        (encoding.names[column], (type(part), label))
        for part in encoding.parts
        for column, label in zip(part.sources.tolist(), _labels(part), strict=True)
    ]


def _labels(part: Part) -> list[Hashable]:
    width = len(part.sources)
    if isinstance(part, Numbers):
        coded = [each.column for each in part.codes]
        means = [coded[:at].count(column) for at, column in enumerate(coded)]
        return [*["value"] * len(part.kept), *["missing"] * len(part.flagged), *means]
    if isinstance(part, Dates):
        cycles = [(wave, period) for wave in ("sine", "cosine") for period in part.periods]
        trend, flag = ["trend"] if part.trend else [], ["missing"] if part.flagged else []
        return [*trend, *cycles, *part.weekdays.tolist(), *flag]
    # Features from the targets come last, after a number of others that may change.
    labels: list[Hashable] = list(range(-width, 0))
    if isinstance(part, Category):
        indicators = np.all(part.features[:-1] == np.eye(len(part.levels), width), axis=0)
        labels[: indicators.sum()] = part.levels[: indicators.sum()].tolist()
    return labels

"""Which rows may be used to predict which: never a row's copies, its group or its future."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from ..._data import are_continuous, integer, is_sparse
from ..._data.copies import find_copies
from ..._data.hashes import numeric_rows, row_keys, scrambled
from ..._typing import Floats, Indices, Rows

SAMPLE_ROWS = 2000
_MIN_VALIDATION_ROWS, _MAX_VALIDATION_ROWS, _MIN_VALIDATION_GROUPS = 1000, 3000, 20
_GROUP_FOLDS, _MAX_SPLITS = 5, 100
# `find_copies` needs this many distinct rows to tell copies from chance.
FEW_ROWS = 30

Pair = tuple[Indices, Indices]


class Fold(NamedTuple):
    train: Indices  # a sample of `allowed`
    test: Indices
    allowed: Indices  # all rows that may be used to predict `test`


def find_originals(X: Rows, Y: Floats, groups: Indices | None = None) -> Indices:
    """For each row, the first of which it is a copy, or itself.

    Discrete rows that are equal by chance are no copies, since new rows will repeat them too.
    """
    keys = row_keys(numeric_rows(X)) + scrambled(row_keys(Y))
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) == len(keys):
        return np.arange(len(keys))
    if 1 < len(first) < FEW_ROWS and are_continuous(
        X[first] if is_sparse(X) else np.nan_to_num(X[first])
    ):
        return first[which]
    copies = find_copies(X, Y, groups)
    return np.arange(len(keys)) if copies is None else copies


def shuffled_rows(
    originals: Indices, weights: Floats, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """The rows that are no copies, in random order, each with the weight of its copies too.

    The order owes nothing to the values, so other units or spellings give the same folds.
    """
    rows = rng.permutation(np.unique(originals))
    return rows, np.bincount(originals, weights)[rows].astype(np.float64)


@dataclass(frozen=True)
class Splits:
    """Of rows in random order."""

    size: int
    pairs: tuple[Pair, ...] = ()  # of sorted training and test rows; none if any split will do
    groups: Indices | None = None

    @classmethod
    def of(cls, cv: Any, y: Any, groups: Indices | None, rows: Indices) -> "Splits":
        """`cv` splits the user's rows, to which y and `groups` belong; `rows` are those used."""
        size, own = len(rows), None if groups is None else groups[rows]
        if own is not None and len(np.unique(own)) < 2:
            raise ValueError("groups has one group, but validation needs at least two.")
        if cv is None and own is None:
            return cls(size)
        if cv is None or isinstance(cv, Integral):
            count = _GROUP_FOLDS if cv is None else integer("cv", cv, least=2)
            _require_few(count)
            if own is not None:
                return cls(size, tuple(_group_folds(np.arange(size), own, count)), own)
            return cls(size, tuple(KFold(count).split(rows)))
        places = np.full(len(y), -1)
        places[rows] = np.arange(size)
        pairs = []
        for split in _user_splits(cv, y, groups):
            train, test = (np.setdiff1d(places[part], -1) for part in split)
            # A splitter such as TimeSeriesSplit knows nothing of groups.
            train = train[
                ~(np.isin(train, test) if own is None else np.isin(own[train], own[test]))
            ]
            if len(train) and len(test):
                pairs.append((train, test))
        if not pairs:
            cause = "" if own is None else " of another group. Use a splitter such as GroupKFold"
            raise ValueError(f"cv makes no split in which test rows have training rows{cause}.")
        return cls(size, tuple(pairs), own)

    def folds(self, sample_rows: int = SAMPLE_ROWS) -> list[Fold]:
        """As few as it takes to validate enough rows. Of given splits, the last come first."""
        if not self.pairs:
            return self._random_folds(sample_rows)
        folds: list[Fold] = []
        for train, test in reversed(self.pairs):
            limit = _MAX_VALIDATION_ROWS if self._suffice(test) else _MIN_VALIDATION_ROWS
            folds.append(Fold(train[:sample_rows], test[:limit], train))
            if self._suffice(np.concatenate([fold.test for fold in folds])):
                break
        return folds

    def _suffice(self, rows: Indices) -> bool:
        few = self.groups is not None and len(np.unique(self.groups[rows])) < _MIN_VALIDATION_GROUPS
        return len(rows) >= _MIN_VALIDATION_ROWS and not few

    def _random_folds(self, sample_rows: int) -> list[Fold]:
        size, rows = self.size, np.arange(self.size)
        if size == 1:
            return [Fold(rows, rows, rows)]
        if size >= 2.5 * _MIN_VALIDATION_ROWS:
            end = min(sample_rows, size - _MIN_VALIDATION_ROWS)
            test = rows[end : end + _MAX_VALIDATION_ROWS]
            return [Fold(rows[:end], test, np.delete(rows, test))]
        parts = np.array_split(rows, min(5 if size < _MIN_VALIDATION_ROWS else 4, size))
        tests = parts[: math.ceil(_MIN_VALIDATION_ROWS / len(parts[0]))]
        return [Fold(np.delete(rows, t)[:sample_rows], t, np.delete(rows, t)) for t in tests]

    @cached_property
    def for_cross_fitting(self) -> tuple[Indices, list[Pair]]:
        """Rows that may be split at random among themselves, and pairs that test all the others."""
        rest, pairs = np.arange(self.size), list(self.pairs)
        if pairs:
            rest = np.setdiff1d(rest, np.concatenate([test for _, test in pairs]))
        if self.groups is not None and len(np.unique(self.groups[rest])) > 1:
            pairs += _group_folds(rest, self.groups[rest], _GROUP_FOLDS)
        return rest if self.groups is None else rest[:0], pairs


def by_first_row(groups: Indices) -> Indices:
    """Numbers each group by its first row, so that folds follow the shuffle and not its name."""
    _, first, which = np.unique(groups, return_index=True, return_inverse=True)
    return first[which]


def _group_folds(rows: Indices, groups: Indices, count: int) -> list[Pair]:
    splits = GroupKFold(min(count, len(np.unique(groups)))).split(rows, groups=by_first_row(groups))
    return [(rows[train], rows[test]) for train, test in splits]


def _user_splits(cv: Any, y: Any, groups: Indices | None) -> list[Pair]:
    splitter = check_cv(cv)
    options = {}
    if get_routing_for_object(splitter).consumes("split", ["groups"]):
        options["groups"] = groups
    splits = list(islice(splitter.split(np.zeros((len(y), 1)), y, **options), _MAX_SPLITS + 1))
    _require_few(len(splits))
    return splits


def _require_few(count: int) -> None:
    if count > _MAX_SPLITS:
        raise ValueError(f"cv makes more than {_MAX_SPLITS} splits. Five or ten are enough.")

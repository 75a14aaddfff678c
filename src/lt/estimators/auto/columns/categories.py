"""Columns of categories: indicators of the common levels, and each level's mean target."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from ...._data import integer
from ...._data.stored import require, require_floats
from ...._state import Record
from ...._typing import Floats, Indices
from ....exceptions import warn_caller
from ..splits import Splits
from .cells import distinct, is_mark, numbered, quoted, reading
from .table import Table

# Only the commonest levels get an indicator. A column with many also gets its mean targets.
_MAX_INDICATORS, MANY_LEVELS = 30, 12
# In a table of too many features, a level needs this share of the rows for an indicator, and the
# levels' mean targets must differ by this many standard errors.
_MIN_SHARE, MIN_SIGNAL = 0.02, 4
# A batch of this many rows, of which this share is new, gets a warning.
_MIN_BATCH, _NEARLY_ALL = 5, 0.9
_WHOLE = re.compile(r"(-?\d+)\.0+")
_DECIMAL = re.compile(r"[-+]?\d{0,15}\.?\d{1,15}")
_BOOLEANS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_BOOLEANS_AND_INITIALS = _BOOLEANS | {word[0]: value for word, value in _BOOLEANS.items()}


def word_of(item: Any) -> str:
    """The same for 3 and 3.0, since one missing value turns a column of integers into floats."""
    if isinstance(item, float | np.floating):
        return str(int(item) if item.is_integer() else item)
    return "" if item is None else str(item)


def _canonical(word: str) -> str:
    """The same for spellings that never mean different things."""
    if whole := _WHOLE.fullmatch(word):
        return whole[1]
    word = unicodedata.normalize("NFKC", " ".join(word.split()))
    return word.capitalize() if word.lower() in ("true", "false") else word


def _loose(word: str, booleans: dict[str, str]) -> str:
    """The same for spellings that mean one thing unless the training rows hold both."""
    if is_mark(word):
        return ""
    key = "".join(_canonical(word).casefold().split()).removesuffix(".")
    return word_of(float(key)) if _DECIMAL.fullmatch(key) else booleans.get(key, key)


def _booleans_among(levels: list[str]) -> dict[str, str]:
    """F and N both mean no only in a column of nothing but yes and no."""
    binary = all(_loose(level, _BOOLEANS_AND_INITIALS) in ("", "0", "1") for level in levels)
    return _BOOLEANS_AND_INITIALS if binary else _BOOLEANS


def find_levels(items: list[Any], codes: Indices) -> tuple[list[str], Indices]:
    """The levels, and each row's. A spelling that occurs once joins the commonest one like it."""
    words, codes = _renumbered([_canonical(word_of(item)) for item in items], codes)
    counts, booleans = np.bincount(codes), _booleans_among(words)
    keys = [_loose(word, booleans) for word in words]
    commonest = {keys[at]: words[at] for at in np.argsort(counts, kind="stable")}
    joined = [words[at] if counts[at] > 1 else commonest[key] for at, key in enumerate(keys)]
    return _renumbered(joined, codes)


def _renumbered(words: list[str], codes: Indices) -> tuple[list[str], Indices]:
    kept, new = numbered(words)
    return kept, new[codes]


@dataclass(frozen=True, eq=False)
class Category(Record):
    column: int
    levels: NDArray[Any]  # strings, commonest first, with "" for a missing value
    features: Floats  # a row for each level, and a last for any other
    coverage: float  # the share of the training rows that had one of the levels
    exact: bool = False  # whether only a level's own spelling matches it

    def check(self) -> None:
        integer("a column's position", self.column, least=0)
        require(all(type(level) is str for level in self.levels), "a level is not a string")
        shape = len(self.levels) + 1, self.features.shape[1]
        require_floats("the levels' features", self.features, shape)

    @property
    def sources(self) -> Indices:
        return np.full(self.features.shape[1], self.column)

    @cached_property
    def _booleans(self) -> dict[str, str]:
        return _booleans_among(self.levels.tolist())

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int]]:
        """By a level's own spelling, and by its loose one."""
        own = {level: at for at, level in enumerate(self.levels.tolist())}
        return own, {_loose(level, self._booleans): at for level, at in reversed(own.items())}

    def position(self, word: str) -> int:
        """Among the levels, or −1."""
        own, loose = self._positions
        if word in own or self.exact:
            return own.get(word, -1)
        return own.get(_canonical(word), loose.get(_loose(word, self._booleans), -1))

    def __call__(self, table: Table) -> Floats:
        with reading(name := table.names[self.column]):
            items, codes = distinct(table.column(self.column))
        found = np.array([self.position(word_of(item)) for item in items])[codes]
        if table.size >= _MIN_BATCH and self.coverage > 0.5 and np.mean(found < 0) >= _NEARLY_ALL:
            warn_caller(
                f"Column {name!r} of X holds nearly only levels that fit has not seen, such as "
                f"{quoted(items[codes[found.argmin()]])}. Each counts as an average one.",
                UserWarning,
            )
        return self.features[found]


def planned_width(codes: Indices, n_targets: int) -> int:
    """About how many features `fit_category` makes unless it is told to be `selective`."""
    n_levels = int(np.count_nonzero(np.bincount(codes) > 1))
    return min(n_levels, _MAX_INDICATORS) + (n_targets if n_levels >= MANY_LEVELS else 0)


def fit_category(
    column: int, words: list[str], codes: Indices, Y: Floats, splits: Splits, *, selective: bool
) -> tuple[Category, Floats]:
    """The record, and the features of these rows, in which no row's own target shows."""
    size, counts = len(codes), np.bincount(codes, minlength=len(words))
    # A level that occurs once teaches nothing, so a column of names or of one word has no features.
    order = np.argsort(-counts, kind="stable")
    order = order[(counts[order] > 1) & (counts[order] < size)]
    positions = np.full(len(words), -1)
    positions[order] = np.arange(len(order))
    codes, counts = positions[codes], counts[order]

    shares = counts[: 1 if len(order) == 2 else _MAX_INDICATORS] / size
    shares = shares[shares >= _MIN_SHARE] if selective else shares
    features = np.eye(len(order) + 1, len(shares))
    features[-1] = shares  # a new level is taken for an average one
    own = [features[codes]]
    for target in Y.T if len(order) >= MANY_LEVELS else ():
        if not selective or _signal(codes + 1, target) > MIN_SIGNAL:
            means, held_out = target_means(codes[:, None], len(order), target, splits)
            features = np.hstack([features, means])
            own.append(held_out)
    levels = np.fromiter((words[at] for at in order), object, len(order))
    return Category(column, levels, features, float(counts.sum() / size)), np.hstack(own)


def _signal(codes: Indices, target: Floats) -> float:
    """The standard score of the variance between the levels' means, which is χ² under chance."""
    counts = np.bincount(codes)
    sums = np.bincount(codes, (target - target.mean()) / (target.std() or 1))
    freedom = np.count_nonzero(counts) - 1
    return float((np.sum(sums**2 / counts.clip(1)) - freedom) / np.sqrt(2 * freedom))


def target_means(
    codes: Indices, n_levels: int, target: Floats, splits: Splits
) -> tuple[Floats, Floats]:
    """By level, and by row from only those rows that may be used to predict it."""
    held_out, (rest, pairs) = np.zeros(codes.shape), splits.for_cross_fitting
    encoder = _target_encoder(min(len(rest), 10))
    if len(rest) > 1:
        held_out[rest] = encoder.fit_transform(codes[rest], target[rest])
    # Its own folds know nothing of groups or of time.
    for train, test in pairs:
        held_out[test] = encoder.fit(codes[train], target[train]).transform(codes[test])
    if pairs:
        encoder.fit(codes, target)
    return encoder.transform(np.append(np.arange(n_levels), -1)[:, None]), held_out


def _target_encoder(n_folds: int) -> TargetEncoder:
    """With folds that are not shuffled, which only scikit-learn 1.9 and later take as `cv`."""
    if getattr(TargetEncoder(), "shuffle", None) is True:
        return TargetEncoder(target_type="continuous", cv=max(n_folds, 2), shuffle=False)
    return TargetEncoder(target_type="continuous", cv=KFold(max(n_folds, 2)))

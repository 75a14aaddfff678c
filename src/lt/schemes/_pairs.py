"""One-vs-one classification: a two-class problem for each pair of classes, and their votes.

Pairs are in the order (0, 1), (0, 2), …, (1, 2), …. A pair's value is positive for its first
class, except that with only two classes it is positive for the second. Coefficients are packed as
(classes − 1) × rows: each row has one for each other class, in order. All this is scikit-learn's
layout.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._gram import Gram
from .._resources import require_memory
from .._typing import Floats, Indices
from ..solvers.dual import DualProblem
from ._duals import hinge_problem
from ._nu_duals import fill, proportional_start, require_feasible


class Pair(NamedTuple):
    """Two classes, with the rows of the first followed by those of the second."""

    first: int
    second: int
    rows: Indices
    signs: Floats
    split: int  # how many rows the first class has

    def take(self, packed: Floats) -> Floats:
        """This pair's coefficients, one for each of its rows."""
        ahead, behind = self.rows[: self.split], self.rows[self.split :]
        return np.concatenate([packed[self.second - 1, ahead], packed[self.first, behind]])


def class_members(codes: Indices, n_classes: int, rows: Indices) -> list[Indices]:
    """Those of `rows` that are in each class, where `codes` numbers the class of every row."""
    own = codes[rows].astype(np.min_scalar_type(n_classes))  # small integers sort in linear time
    ends = np.bincount(own, minlength=n_classes).cumsum().tolist()
    ordered = rows[np.argsort(own, kind="stable")]
    return [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def class_pairs(members: Sequence[Indices]) -> list[Pair]:
    n_classes, n_rows = len(members), sum(map(len, members))
    require_memory(
        (n_classes - 1) * (1000 * n_classes + 130 * n_rows),
        f"A problem for each pair of {n_classes:,} classes",
        "Merge rare classes, or use OneVsRestClassifier.",
    )
    # Pairs are slices of joint arrays: with many small classes, a NumPy call a pair would cost
    # more than solving it.
    classes = list(combinations(range(n_classes), 2))
    halves = [members[side] for pair in classes for side in pair]
    sizes = list(map(len, halves))
    rows = np.concatenate(halves)
    signs = np.array([-1.0, 1.0] if n_classes == 2 else [1.0, -1.0] * len(classes)).repeat(sizes)
    edges = [0, *accumulate(sizes)][::2]
    return [
        Pair(i, j, rows[start:end], signs[start:end], split)
        for (i, j), (start, end), split in zip(classes, pairwise(edges), sizes[::2], strict=True)
    ]


def _joined(pairs: Sequence[Pair]) -> tuple[Indices, Floats, list[slice]]:
    """The rows and signs of all pairs in turn, and where each pair is among them."""
    edges = [0, *accumulate(len(pair.rows) for pair in pairs)]
    return (
        np.concatenate([pair.rows for pair in pairs]),
        np.concatenate([pair.signs for pair in pairs]),
        [slice(start, end) for start, end in pairwise(edges)],
    )


def pair_problems(
    gram: Gram, pairs: Sequence[Pair], costs: Floats, guess: Floats | None = None
) -> list[DualProblem]:
    """The hinge problems. `costs` and the packed `guess` cover every row of `gram`."""
    if guess is not None:
        return [
            hinge_problem(gram, p.signs, costs[p.rows], rows=p.rows, guess=p.take(guess))
            for p in pairs
        ]
    rows, signs, parts = _joined(pairs)
    joint = hinge_problem(gram, signs, costs[rows])
    return [
        DualProblem(
            gram=gram, rows=p.rows, linear=p.signs, lower=joint.lower[part], upper=joint.upper[part]
        )
        for p, part in zip(pairs, parts, strict=True)
    ]


def margin_errors(
    members: Sequence[Indices], weights: Floats, class_weights: Floats, nu: float
) -> Floats:
    """How much weight each class may have inside the margin, as pairs × 2; checks `nu`.

    A pair's total is the share `nu` of its sample `weights`. It is divided in inverse proportion
    to the class weights, as far as each class has the rows: so these can make a nu feasible, but
    never infeasible.
    """
    sides = np.column_stack(_tournament(len(members))[:2])
    sizes = np.array([weights[rows].sum() for rows in members])[sides]
    shares = class_weights[sides[:, ::-1]] / class_weights[sides].sum(axis=1, keepdims=True)
    totals = sizes.sum(axis=1)
    smaller = np.maximum(sizes.min(axis=1), (sizes / shares).min(axis=1) / 2)
    tightest = (smaller / totals).argmin()
    require_feasible(nu, smaller[tightest], totals[tightest])
    errors = nu * totals[:, None] * shares
    return np.minimum(errors + np.maximum(errors - sizes, 0)[:, ::-1], sizes)


def margin_problems(
    gram: Gram,
    members: Sequence[Indices],
    pairs: Sequence[Pair],
    weights: Floats,
    errors: Floats,
    nu: float,
    guess: Floats | None = None,
) -> list[DualProblem]:
    """For each pair, of m rows, the dual of ``½‖f‖² − nu·m·r + Σ limit · (r − y·(f + b))₊``.

    Limits follow `weights`, scaled so that a class's allowance of `errors` comes to ``nu·m / 2``.
    """
    rows, signs, parts = _joined(pairs)
    counts = np.array([(pair.split, len(pair.rows) - pair.split) for pair in pairs])
    sizes = counts.sum(axis=1)
    half = (nu / 2 * sizes).repeat(sizes)
    unit = errors.ravel().repeat(counts.ravel()) / half
    limits = weights[rows] / unit
    if guess is None:
        earlier = np.zeros_like(weights)
        for own in members:
            earlier[own[1:]] = weights[own[:-1]].cumsum()
        start = fill(limits, half, earlier[rows] / unit)
    else:
        start = signs * np.concatenate([pair.take(guess) for pair in pairs])
        for pair, part in zip(pairs, parts, strict=True):
            middle = part.start + pair.split
            for side in slice(part.start, middle), slice(middle, part.stop):
                start[side] = proportional_start(limits[side], half[middle], start[side])
    box, start = hinge_problem(gram, signs, limits), signs * start
    zeros, group = np.zeros(sizes.max()), (signs < 0).astype(np.uint8)
    return [
        DualProblem(
            gram=gram,
            rows=pair.rows,
            linear=zeros[: len(pair.rows)],
            lower=box.lower[part],
            upper=box.upper[part],
            sums=2,
            group=group[part],
            start=start[part],
        )
        for pair, part in zip(pairs, parts, strict=True)
    ]


def pack(pairs: Sequence[Pair], coefs: Sequence[Floats], n_rows: int) -> Floats:
    """From one vector a pair to (classes − 1) × rows."""
    opponents = np.array([other for p in pairs for other in (p.second - 1, p.first)])
    sizes = [size for p in pairs for size in (p.split, len(p.rows) - p.split)]
    packed = np.zeros((pairs[-1].second, n_rows))
    packed[opponents.repeat(sizes), np.concatenate([p.rows for p in pairs])] = np.concatenate(coefs)
    return packed


def support_by_class(packed: Floats, members: Sequence[Indices]) -> tuple[Indices, Indices]:
    """The rows that any pair uses, class after class, and how many each class has."""
    used = np.asarray(packed.any(axis=0))
    groups = [rows[used[rows]] for rows in members]
    return np.concatenate(groups), np.array([len(group) for group in groups])


class _Tournament(NamedTuple):
    first: Indices  # by pair
    second: Indices
    pair: Indices  # by class and opponent
    side: NDArray[np.int8]  # by class and opponent: +1 where the class is its pair's first


@lru_cache(maxsize=8)
def _tournament(n_classes: int) -> _Tournament:
    first, second = np.triu_indices(n_classes, 1)
    pair = np.empty((n_classes, n_classes - 1), np.int64)
    pair[first, second - 1] = pair[second, first] = np.arange(len(first))
    side = np.ones(pair.shape, np.int8)
    side[second, first] = -1
    return _Tournament(first, second, pair, side)


def pair_values(
    gram: Gram,
    packed: Floats,
    counts: Indices,
    rows: Indices | None = None,
    columns: Indices | None = None,
    *,
    threads: int,
) -> Floats:
    """Each pair's f, without its offset, as pairs × columns; no kernel value is computed twice.

    The rows of `gram` (or `rows` of them) are the support, with `counts` of each class in turn.
    """
    if len(counts) == 2:
        return gram.apply_segments(packed, [0, packed.shape[1]], rows, columns, threads=threads)[0]
    splits = [0, *counts.cumsum().tolist()]
    sums = gram.apply_segments(packed, splits, rows, columns, threads=threads)
    first, second, _, _ = _tournament(len(counts))
    values = sums[first, second - 1]
    values += sums[second, first]
    return values


def unpack(packed: Floats, counts: Indices) -> Any:
    """The coefficients of the support as pairs × support; sparse unless that is small."""
    from scipy.sparse import csr_array

    opponent, row = np.nonzero(packed)
    pair = _tournament(len(counts)).pair[np.repeat(np.arange(len(counts)), counts)[row], opponent]
    shape = len(counts) * (len(counts) - 1) // 2, packed.shape[1]
    if shape[0] * shape[1] > 2**16:
        return csr_array((packed[opponent, row], (pair, row)), shape=shape)
    by_pair = np.zeros(shape)
    by_pair[pair, row] = packed[opponent, row]
    return by_pair


def margins_by_class(values: Floats, n_classes: int) -> Floats:
    """How far each of three or more classes beats each other: classes × opponents × queries."""
    _, _, pair, side = _tournament(n_classes)
    return values[pair] * side[:, :, None]


def _votes(first_wins: NDArray[np.bool_], n_classes: int) -> NDArray[Any]:
    _, _, pair, side = _tournament(n_classes)
    return (first_wins[pair] == (side[:, :, None] > 0)).sum(axis=1, dtype=np.int32)


def winners(values: Floats, n_classes: int) -> Indices:
    """The class with the most votes, or the first such, from pairs × queries with offsets."""
    if n_classes == 2:
        return (values[0] >= 0).astype(np.intp)
    return _votes(values > 0, n_classes).argmax(axis=0)


def vote_scores(values: Floats, n_classes: int) -> Floats:
    """Votes, plus less than a third either way for the summed margins: classes × queries."""
    total = margins_by_class(values, n_classes).sum(axis=1)
    return _votes(values >= 0, n_classes) + total / (3 * (np.abs(total) + 1))

"""Compresses the members of an automatic model together, by least squares on their summed outputs.

Their kernels are rough, so a projection, which is exact at a few centres, would copy the noise
there. It only picks a shortlist of centres. These are fitted to the original's outputs on real rows
and on made-up ones near them, where one member can make up for another, and the least useful go.
"""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import linalg, sparse
from sklearn.neighbors import NearestNeighbors

from .._data import is_sparse, stacked
from .._predictor import Member, Predictor
from .._predictor.predictor import apply_maps
from .._resources import require_memory, safe_symmetric_products
from .._typing import Floats, Indices, Rows
from ._pool import MAX_HELD_SHARE, Pool

_NEIGHBOURS = 10
_MADE_UP_PER_ROW, _MAX_MADE_UP = 4, 30_000
# The weight of the distance from the projection, which decides only what the rows leave open.
_ALPHA = 1e-4
_JITTER = 1e-10
# Twice the centres that are wanted, or this many, are thinned by this share at a time.
_MAX_SHORTLIST, _DROPPED_SHARE = 3000, 0.04
_BATCH_ENTRIES = 2**22


class EnsemblePool:
    """Smaller versions of a predictor. `rows` have been through the maps that its members share."""

    def __init__(
        self, predictor: Predictor, rows: Rows, most: int, rng: np.random.Generator, threads: int
    ) -> None:
        self.predictor, self.threads, members = predictor, threads, predictor.members
        sizes = [len(member.support) for member in members]
        count = max(int(MAX_HELD_SHARE * min(*sizes, max(rows.shape[0], 2500))), 1)
        self.held, mapped = rows[:count], [apply_maps(member.maps, rows) for member in members]
        # A training row's features need not equal its centre, since its own target was left out of
        # that. So the centre that is nearest to each held row stands for it.
        free = [
            np.delete(np.arange(size), _nearest(member.expansion.centers, own[:count], 1, threads))
            for member, size, own in zip(members, sizes, mapped, strict=True)
        ]
        self.pools = [
            Pool(member.expansion, rng.permutation(places), most, threads)
            for member, places in zip(members, free, strict=True)
        ]
        spare = max(max(sizes) - rows.shape[0], 0)
        common = _common_centers(members, free, spare)
        real = [stacked([own[count:], more]) for own, more in zip(mapped, common, strict=True)]
        mixing = _mixing(real[0], rng, threads)
        self.points = [_mixed(mixing, own) for own in real]
        self.targets = np.zeros((mixing.shape[0], len(members[0].expansion.offsets)))
        for member, points in zip(members, self.points, strict=True):
            if points.shape[0]:
                values = member.expansion.evaluate(points, threads=threads)
                self.targets += member.share * (values - member.expansion.offsets)

    def shrunk(self, count: int, rng: np.random.Generator) -> Predictor:
        """With at most `count` centres."""
        members, drawn = self.predictor.members, max(min(2 * count, _MAX_SHORTLIST), count)
        shares = np.array([0, *(member.share for member in members)]).cumsum()
        counts = np.diff(np.rint(shares * drawn / shares[-1])).astype(int).tolist()
        shortlist = [
            _part(member, *pool.project(size, rng))
            for member, pool, size in zip(members, self.pools, counts, strict=True)
        ]
        sizes = [len(member.support) for member in shortlist]
        if not sum(sizes):
            return replace(self.predictor, members=tuple(shortlist))
        kept, coef = _eliminate(*self._normal_equations(shortlist), count)
        parts = []
        for member, first, size in zip(shortlist, np.cumsum([0, *sizes]), sizes, strict=False):
            own = (kept >= first) & (kept < first + size)
            parts.append(_part(member, kept[own] - first, coef[own].T / member.share))
        return replace(self.predictor, members=tuple(parts))

    def _normal_equations(self, members: list[Member]) -> tuple[Floats, Floats]:
        """For the coefficients of all their centres, with the shares multiplied in."""
        projected = np.vstack([member.share * member.expansion.coef.T for member in members])
        size, threads = len(projected), self.threads
        require_memory(40 * size**2, f"Fitting {size:,} centres", "Ask for fewer.")
        pairs = zip(members, self.points, strict=True)
        used = [(m.expansion.kernel, m.expansion.centers, x) for m, x in pairs if len(m.support)]
        grams = (kernel._gram(centers) for kernel, centers, _ in used)
        normal = _ALPHA * linalg.block_diag(*(gram.block(threads=threads) for gram in grams))
        right, step = normal @ projected, max(_BATCH_ENTRIES // size, 1000)
        for some in (slice(at, at + step) for at in range(0, len(self.targets), step)):
            grams = (kernel._gram(centers, points[some]) for kernel, centers, points in used)
            block = np.vstack([gram.block(threads=threads) for gram in grams])
            with safe_symmetric_products(size, size * block.size):
                normal += block @ block.T
            right += block @ self.targets[some]
        normal[np.diag_indices(size)] *= 1 + _JITTER
        return normal, right


def _part(member: Member, picked: Indices, coef: Floats) -> Member:
    whole = member.expansion
    part = replace(whole, centers=whole.centers[picked], coef=np.ascontiguousarray(coef))
    return replace(member, expansion=part, support=member.support[picked])


def _eliminate(normal: Floats, right: Floats, count: int) -> tuple[Indices, Floats]:
    """Backward elimination: the `count` unknowns that are missed most, and their values."""
    kept: Indices = np.arange(len(normal))
    while True:
        with safe_symmetric_products(len(kept), len(kept) ** 3):
            lower = linalg.cholesky(normal[np.ix_(kept, kept)], lower=True, overwrite_a=True)
            coef = linalg.cho_solve((lower, True), right[kept])
            if len(kept) <= count:
                return kept, coef
            inverse, _ = linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)
        # By how much the squared error would rise without each one alone.
        losses = np.sum(coef**2, axis=1) / np.einsum("ij,ij->j", inverse, inverse)
        n_dropped = min(max(int(_DROPPED_SHARE * len(kept)), 1), len(kept) - count)
        kept = np.delete(kept, np.argsort(losses)[:n_dropped])


def _nearest(rows: Rows, queries: Rows, count: int, threads: int) -> Indices:
    if not rows.shape[0]:  # a constant target needs no centres
        return np.zeros((queries.shape[0], 0), np.intp)
    search = NearestNeighbors(n_neighbors=count, algorithm="brute", n_jobs=threads).fit(rows)
    return search.kneighbors(queries, return_distance=False)


def _common_centers(members: tuple[Member, ...], free: list[Indices], most: int) -> list[Rows]:
    """Each member's own form of training rows that all of them have as `free` centres."""
    supports = [member.support[places] for member, places in zip(members, free, strict=True)]
    common = reduce(np.intersect1d, supports)
    common = common[common >= 0]
    common = common[np.linspace(0, len(common) - 1, min(most, len(common))).astype(int)]
    return [
        member.expansion.centers[places[np.intersect1d(own, common, return_indices=True)[1]]]
        for member, places, own in zip(members, free, supports, strict=True)
    ]


def _mixed(mixing: Rows, rows: Rows) -> Rows:
    return (mixing @ rows).sorted_indices() if is_sparse(rows) else mixing @ rows


def _mixing(rows: Rows, rng: np.random.Generator, threads: int) -> Rows:
    """A matrix that gives the rows, and then copies moved along a difference of two neighbours."""
    if (size := rows.shape[0]) < 2:
        return sparse.eye_array(size, format="csr")
    own = np.arange(min(_MADE_UP_PER_ROW * size, _MAX_MADE_UP)) % size
    near = _nearest(rows, rows, min(_NEIGHBOURS + 1, size), threads)
    first, second = near[own, rng.integers(1, near.shape[1], (2, len(own)))]
    unit, lengths = sparse.eye_array(size, format="csr"), rng.random(len(own))
    moves = sparse.diags_array(lengths) @ (unit[first] - unit[second])
    return sparse.vstack([unit, unit[own] + moves], "csr")

"""The kernel two-sample test: whether two tables come from one distribution."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import maxabs_scale

from .._data import as_generator, column_names, gathered, integer, is_sparse, stacked
from .._data.frames import require_names
from .._resources import blas_threads, thread_count
from .._state import Public
from .._typing import Floats, Indices, Rows
from ..estimators.auto.columns.encoding import fit_encoding
from ..estimators.auto.columns.identifiers import is_named_as_id
from ..estimators.auto.columns.kinds import IGNORE, chosen_kinds, read_columns
from ..estimators.auto.columns.table import Name, Table, query_table, sparse_table, training_table
from ..estimators.auto.splits import Splits
from ..kernels import Gaussian, Kernel, Precomputed, check_kernel

# The permutations share one product for as long as their weights have no more entries than this.
_BATCH_ENTRIES = 2**23
_BANDWIDTH_ROWS = 1000


@dataclass(frozen=True)
class DriftTest(Public):
    """The evidence that two samples come from different distributions.

    Attributes
    ----------
    p_value : float
        Without drift, it is at most any level α with a probability of at most α.
    statistic : float
        The squared maximum mean discrepancy (MMD) between the two samples.
    columns : dict
        From each column that was compared to how far it moved, from 0 to 1, the furthest first.
        That is the Kolmogorov-Smirnov distance for numbers, and the largest change in the share of
        a level for categories. It ranks the columns, and is no test.
    kernel : lt.kernels.Kernel
    """

    p_value: float
    statistic: float
    columns: dict[Any, float]
    kernel: Kernel

    def __str__(self) -> str:
        moved = ", ".join(f"{name!r} ({size:.2f})" for name, size in [*self.columns.items()][:3])
        test = f"MMD^2 = {self.statistic:.3g}, p = {self.p_value:.3g}."
        return f"{test} The columns that moved most: {moved}." if moved else test


def drift_test(
    X_then: Any,
    X_now: Any,
    *,
    kernel: Kernel | None = None,
    column_kinds: Mapping[Any, str] | None = None,
    n_permutations: int = 999,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> DriftTest:
    """Test whether new rows come from the same distribution as earlier ones.

    This is the permutation test of the maximum mean discrepancy. It assumes that all rows are drawn
    independently. Its time grows as the square of the rows, and its memory in proportion to them.

    Parameters
    ----------
    X_then, X_now : table
        Any that `lt.AutoKernelRegressor` takes. The columns of `X_then` are found in `X_now` by
        name, if both have names.
    kernel : lt.kernels.Kernel, optional
        It gets the rows as they are. By default the pooled rows are encoded and each feature is
        replaced by its ranks, and the kernel is a Gaussian as wide as their median distance.
    column_kinds : dict, optional
        As in `lt.AutoKernelRegressor`. Give "ignore" to a column that is bound to move, as the date
        of each row is.
    n_permutations : int, default 999
        The p-value is at least ``1 / (n_permutations + 1)``.
    random_state : int, Generator or RandomState, optional
        Draws the permutations.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Notes
    -----
    The encoding, the ranks and the width all come from the pooled rows, and the p-value counts the
    observed split too, so the test keeps its level. IDs, and distinct whole numbers that nearly
    fill their range, are left out unless `column_kinds` gives them a kind. Only the 30 commonest
    levels of a category are told apart.

    Examples
    --------
    >>> import lt
    >>> import numpy as np
    >>> then, now = np.random.default_rng(0).standard_normal((2, 200, 3))
    >>> found = lt.drift_test(then, now + [0, 1, 0], random_state=0)
    >>> found.p_value, next(iter(found.columns))
    (0.001, 1)
    """
    n_permutations, rng = integer("n_permutations", n_permutations), as_generator(random_state)
    X_then, X_now, threads = gathered(X_then), gathered(X_now), thread_count(n_jobs)
    if kernel is None:
        chosen = chosen_kinds(column_kinds)
        table, n_then = _pooled_table(X_then, X_now, chosen)
        # In random order, no choice below can depend on which sample a row came from.
        order, names = rng.permutation(table.size), table.names
        with blas_threads(threads):
            rows, sources = _features(table[order], chosen)
            kernel = Gaussian(_median_distance(rows[:_BANDWIDTH_ROWS]))
    else:
        if column_kinds is not None:
            raise ValueError("column_kinds has no use with a kernel, which gets rows as they are.")
        rows, n_then = _pooled_rows(X_then, X_now, kernel)
        order, sources = np.arange(rows.shape[0]), np.arange(rows.shape[1] if rows.ndim > 1 else 0)
        names = column_names(X_then) or range(len(sources))
    weights = np.where(order < n_then, 1 / n_then, -1 / (len(order) - n_then))
    statistic, p_value = _permutation_test(kernel, rows, weights, n_permutations, rng, threads)
    return DriftTest(p_value, statistic, _column_shifts(rows, weights, sources, names), kernel)


def _permutation_test(
    kernel: Kernel, rows: Rows, weights: Floats, count: int, rng: np.random.Generator, threads: int
) -> tuple[float, float]:
    """MMD² is ``wᵀKw``, where the weights w take one sample's mean from the other's."""
    gram, statistics = kernel._gram(rows), np.empty(count + 1)
    step = max(_BATCH_ENTRIES // len(weights), 16)
    for first in range(0, count + 1, step):
        splits = np.tile(weights, (min(step, count + 1 - first), 1))
        shuffled = splits[1:] if first == 0 else splits  # the first split is the observed one
        rng.permuted(shuffled, axis=1, out=shuffled)
        statistics[first : first + step] = np.einsum(
            "ij,ji->i", splits, gram.apply(splits.T, threads=threads)
        )
    # With repeated rows many splits tie with the observed one, and rounding must not part them.
    rounding = 1e-13 * np.abs(gram.diagonal()).max()
    return max(float(statistics[0]), 0.0), float(np.mean(statistics >= statistics[0] - rounding))


def _pooled_rows(X_then: Any, X_now: Any, kernel: Kernel) -> tuple[Rows, int]:
    if isinstance(check_kernel(kernel), Precomputed):
        raise ValueError("kernel cannot be precomputed: the test needs it between the two samples.")
    require_names(X_now, column_names(X_then))
    then, now = kernel._rows("X_then", X_then), kernel._rows("X_now", X_now)
    if then.shape[1:] != now.shape[1:]:
        raise ValueError(f"X_then has shape {then.shape} and X_now {now.shape}: they must match.")
    return stacked([then, now]), then.shape[0]


def _pooled_table(X_then: Any, X_now: Any, chosen: Mapping[Any, str]) -> tuple[Table, int]:
    """The rows of both, and how many the first has."""
    then = training_table("drift_test", X_then, [n for n in chosen if chosen[n] == IGNORE])
    names, stays_sparse = then.names, is_sparse(then.cells)
    used = [] if stays_sparse else [at for at, n in enumerate(names) if chosen.get(n) != IGNORE]
    try:
        now = sparse_table(X_now) if stays_sparse else query_table("drift_test", X_now, names, used)
        if len(now.names) != len(names):
            raise ValueError(f"It has {len(now.names)} columns, and X_then has {len(names)}.")
    except ValueError as error:
        raise ValueError(f"X_now cannot be compared with X_then. {error}") from error
    if stays_sparse:
        return sparse_table(stacked([then.cells, now.cells])), then.size
    cells = {at: _concatenated(then.column(at), now.column(at)) for at in used}
    return Table(cells, names, then.size + now.size, then.declared | now.declared), then.size


def _concatenated(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    kinds = {first.dtype.kind, second.dtype.kind}
    if len(kinds) == 1 or kinds <= set("iuf"):
        return np.concatenate([first, second])
    # NumPy would turn numbers beside words into text, and nanosecond dates into integers.
    parts = [
        x.astype(f"{x.dtype.kind}8[us]") if x.dtype.kind in "mM" else x for x in (first, second)
    ]
    return np.concatenate([part.astype(object) for part in parts])


def _features(table: Table, chosen: Mapping[Any, str]) -> tuple[Rows, Indices]:
    """Features free of units, and the column that each comes from."""
    if is_sparse(table.cells):
        if chosen:
            raise ValueError("column_kinds has no use with a matrix that stays sparse.")
        return maxabs_scale(table.cells), np.arange(len(table.names))
    chosen = {**dict.fromkeys(_restarted_ids(table), IGNORE), **chosen}
    columns = read_columns(table, chosen, np.zeros((table.size, 1)), None)
    rows, no_targets = np.arange(table.size), np.zeros((table.size, 0))
    encoding, X = fit_encoding(
        columns, table.names, chosen, rows, no_targets, Splits(table.size), math.inf
    )
    if len(sources := encoding.sources):
        for feature in X.T:
            feature[:] = rankdata(feature) / table.size
        # However many features a column gives, it counts no more than a number, of variance 1/12.
        X /= np.sqrt(np.maximum(12 * np.bincount(sources, X.var(axis=0)), 1))[sources]
    return X, sources


def _restarted_ids(table: Table) -> list[Name]:
    """Row numbers that restart in the second sample, which the reader would take for values."""
    named = [at for at in table.cells if is_named_as_id(table.names[at])]
    counts = {at: np.unique(table.column(at).astype(str), return_counts=True)[1] for at in named}
    return [table.names[at] for at in named if counts[at].max() <= 2 and len(table.names) > 1]


def _median_distance(rows: Rows) -> float:
    """Between rows that differ; 1 if there are none."""
    distances = euclidean_distances(rows)
    apart = distances[distances > 1e-6]
    return float(np.median(apart)) if len(apart) else 1.0


def _column_shifts(
    rows: Rows, weights: Floats, sources: Indices, names: Sequence[Name]
) -> dict[Any, float]:
    """By column, the largest Kolmogorov-Smirnov distance among its features."""
    shifts = np.zeros(len(names))
    if is_sparse(rows):
        columns = sparse.csc_array(rows)
        sources = sources[np.diff(columns.indptr) > 0]
        for at in sources:
            own = slice(*columns.indptr[at : at + 2])
            masses = weights[columns.indices[own]]  # the zeros have the rest, since all sum to 0
            shifts[at] = _ks_distance(
                np.append(columns.data[own], 0), np.append(masses, -masses.sum())
            )
    else:
        for at, source in enumerate(sources):
            shifts[source] = max(shifts[source], _ks_distance(rows[:, at], weights))
    ranked = sorted(set(sources.tolist()), key=lambda at: (-shifts[at], at))
    return {names[at]: float(shifts[at]) for at in ranked}


def _ks_distance(values: Floats, weights: Floats) -> float:
    masses = np.bincount(np.unique(values, return_inverse=True)[1], weights)
    return float(np.abs(masses.cumsum()).max())

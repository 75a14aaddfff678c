"""Online learning: one stochastic gradient step in the kernel's space for each row, in order.

Rows go in blocks. The tile engine gives f at a block's rows and the block's own Gram matrix, and
the native recurrence then needs no further kernel value.
"""

import math
from typing import Any

import numpy as np

from .. import losses
from .._data import integer, number, stacked
from .._data.hashes import merge_hashes
from .._ext.online import Formula, sweep
from .._resources import thread_count
from .._solvers.sample import Sample, check_loss
from .._typing import Floats, Indices, Rows
from ..kernels import Kernel, Linear, Precomputed
from ..losses import ClassifyingLoss, Loss
from ..model import Convergence, Model
from ._online_batch import checked_batch

_BLOCK = 256
# Exact types, because a subclass may have changed the formula.
_FORMULAS: dict[type, Formula] = {
    losses.Square: Formula.SQUARE,
    losses.SquareMargin: Formula.SQUARE,  # for labels ±1, (1 − y·f)² = (y − f)²
    losses.EpsilonInsensitive: Formula.TUBE,
    losses.Hinge: Formula.HINGE,
    losses.Logistic: Formula.LOGISTIC,
    losses.Exponential: Formula.EXPONENTIAL,
}


def online_fit(
    X: Any,
    y: Any,
    *,
    loss: Loss,
    kernel: Kernel,
    lam: float,
    step: float | None = None,
    decay: float = 0.5,
    offset: bool = False,
    budget: int | None = None,
    warm_start: Model | None = None,
    classes: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Model:
    """Learn from each row once, in the order given, towards the optimum of `lt.fit`.

    Row t makes the update ``f ← (1 − 2·lam·η)·f − η·loss′(y, f(x))·K(x, ·)``, where
    ``η = step · t^(−decay)``. Shuffle rows that are sorted. For other arguments, see `lt.fit`.

    Without a budget, batches give the same model as one pass, if `step` is given or K(x, x) is
    constant.

    Parameters
    ----------
    lam : float
        The weight of ‖f‖²; it may be 0.
    step : float, optional
        The first step: at most ``1 / (2·lam)`` and, for a square loss, ``1 / (2·(κ² + lam))``.
        The default is ``1 / (c·κ² + 2·lam)``, with c the loss's curvature near 0 (2 for a square
        loss, 1 for the hinge). κ² is the largest K(x, x) of the batch and the centres so far,
        plus 1 with an offset. For `EpsilonInsensitive`, it assumes targets of size about 1.
    decay : float in [0, 1], default 0.5
        0 holds the step constant, which follows a drifting target but does not converge.
    offset : bool, default False
        Whether an unpenalised b takes the same steps. If not, it stays as in `warm_start`.
    budget : int, optional
        The most centres that the model may have. Whenever there are about twice as many, and at
        the end, f is projected onto the span of the `budget` that matter most. The linear kernel
        needs none: it keeps one centre a target.
    warm_start : Model, optional
        The model to go on from, with t counting on from the rows that it has seen. It may come
        from `lt.fit`, and is left unchanged. Its kernel cannot be precomputed.
    classes : array-like of shape (2,), optional
        Both labels, for a first batch that may hold only one.
    sample_weight : array-like of shape (n_rows,), optional
        Multiplies a row's η, up to the larger of `step` and its default. Keep the mean near 1.

    Returns
    -------
    Model
        ``convergence.iterations`` counts the rows seen in all batches. ``convergence.objective``
        is ``lam·‖f‖²`` plus this batch's mean loss, each row predicted before it was learned.
        One pass proves no optimum, so the gap and violation are NaN and ``converged`` is False.

    Examples
    --------
    >>> import lt
    >>> rule = dict(loss=lt.losses.Square(), kernel=lt.kernels.Linear(), lam=0.5)
    >>> rule.update(step=0.25, decay=0)
    >>> model = lt.schemes.online_fit([[1.0]], [1.0], **rule)
    >>> lt.schemes.online_fit([[-1.0]], [-1.0], warm_start=model, **rule).weights
    array([0.625])
    """
    classify = isinstance(check_loss(loss), ClassifyingLoss)
    lam, decay = number("lam", lam, least=0), number("decay", decay, least=0)
    if decay > 1:
        raise ValueError(f"decay must be at most 1, or learning stops short; got {decay:g}.")
    budget = None if budget is None else integer("budget", budget, least=1)
    threads = thread_count(n_jobs)
    sample = checked_batch(X, y, kernel, sample_weight, classes, warm_start, classify=classify)
    function = (
        _PrimalFunction(sample, warm_start)
        if type(kernel) is Linear
        else _DualFunction(sample, warm_start, budget, threads)
    )

    first, cap = _first_step(step, loss, lam, function.kappa_squared + bool(offset))
    seen, size = _rows_seen(warm_start), len(sample.y)
    times = np.arange(seen + 1.0, seen + size + 1)
    steps = np.minimum(first * times**-decay * sample.weights, cap)
    offsets = np.zeros(sample.columns.shape[1]) + (0 if warm_start is None else warm_start.offset)
    targets = np.ascontiguousarray(sample.columns.T)
    predictions = _run_sgd(function, targets, loss, lam, steps, offsets, bool(offset))

    centers, coef, support = function.finish()
    norm_squared = max(function.norm_squared, 0.0)
    objective = sample.mean(loss(targets, predictions).T) + lam * norm_squared
    return Model(
        centers=centers,
        coef=coef.reshape(len(coef), *sample.y.shape[1:]),
        offset=float(offsets[0]) if sample.y.ndim == 1 else offsets,
        norm=math.sqrt(norm_squared),
        support=support,
        kernel=kernel,
        loss=loss,
        lam=lam,
        convergence=Convergence(objective, math.nan, math.nan, False, seen + size),
        n_features=sample.source.shape[1] if sample.source.ndim == 2 else None,
        classes=sample.classes,
        feature_names=(warm_start and warm_start.feature_names) or sample.feature_names,
        row_hashes=merge_hashes(getattr(warm_start, "row_hashes", None), sample.row_hashes, seen),
    )


def _rows_seen(model: Model | None) -> int:
    if model is None:
        return 0
    if math.isnan(model.convergence.violation):
        return model.convergence.iterations
    # A batch solver's iterations are not rows; its last centre tells about how many there were.
    return max(int(model.support.max(initial=-1)) + 1, len(model.support))


def _first_step(step: Any, loss: Loss, lam: float, kappa_squared: float) -> tuple[float, float]:
    """The first step, and the largest that a weight may make of any step."""
    curvature = float(np.diff(loss.derivative(np.array([-1.0, 0.0, 1.0]))).max()) or 1.0
    default = 1 / (curvature * kappa_squared + 2 * lam or 1.0)
    if step is None:
        return default, default
    step = number("step", step, above=0)
    if _FORMULAS.get(type(loss)) == Formula.SQUARE and step > default * (1 + 1e-12):
        raise ValueError(
            f"step={step:g} is unstable: with a square loss, lam={lam:g} and "
            f"κ²={kappa_squared:g}, it can be at most 1/(2·(κ² + lam)) = {default:g}."
        )
    if 2 * lam * step > 1 + 1e-12:
        raise ValueError(f"step must be at most 1/(2·lam) = {0.5 / lam:g}, got {step:g}.")
    return step, max(step, default)


class _DualFunction:
    """f as coefficients on a pool of rows: the earlier centres, and then the batch."""

    def __init__(self, sample: Sample, start: Model | None, budget: int | None, threads: int):
        self.sample, self.budget, self.threads = sample, budget, threads
        self.earlier = 0 if start is None else len(start.coef)
        self.active: Indices = np.arange(self.earlier)
        self.coef = np.zeros((self.earlier, sample.columns.shape[1]))
        self.norm_squared = 0.0 if start is None else start.norm**2
        if start is None:
            self.pool, self.gram = sample.X, sample.gram
            self.kappa_squared = float(np.abs(self.gram.diagonal()).max())
        else:
            self.coef[:] = start.coef.reshape(self.coef.shape)
            self.pool = stacked([start.centers, sample.X])
            self.gram = sample.kernel._gram(self.pool, self.pool)
            self.kappa_squared = float(np.abs(sample.kernel._diagonal(self.pool)).max())
        if budget and not (self.gram.definite and sample.kernel.positive_semidefinite):
            raise ValueError("budget needs a positive semidefinite kernel, to project with.")

    def evaluate(self, rows: Indices) -> tuple[Floats, Floats]:
        """f at these rows of the batch, as targets × rows, and their Gram matrix."""
        rows = rows + self.earlier
        own = self.gram.block(rows, rows, threads=self.threads)
        if not len(self.active):
            return np.zeros((self.coef.shape[1], len(rows))), own
        return self.gram.apply(self.coef, self.active, rows, threads=self.threads).T, own

    def update(self, shrink: float, rows: Indices, coef: Floats) -> None:
        used = coef.any(axis=1)
        self.active = np.concatenate([self.active, rows[used] + self.earlier])
        self.coef = np.concatenate([shrink * self.coef, coef[used]])
        if self.budget and len(self.active) >= 2 * self.budget:
            self._project()

    def finish(self) -> tuple[Rows, Floats, Indices]:
        """The centres, their coefficients, and which rows of the batch they are."""
        if self.budget and len(self.active) > self.budget:
            self._project()
        support = np.concatenate([np.full(self.earlier, -1), self.sample.kept])[self.active]
        indexed = isinstance(self.sample.kernel, Precomputed)
        return support.copy() if indexed else self.pool[self.active], self.coef, support

    def _project(self) -> None:
        from .._solvers.pivoting import GreedyBasis

        # One thread, so that our pool does not compete with LAPACK's spinning one.
        K = self.gram.block(self.active, self.active, threads=1)
        # By distance alone, outliers would fill the budget; by coefficient times distance, a
        # region that the stream has only just reached would never get a centre.
        sizes = np.linalg.norm(self.coef, axis=1, keepdims=True)
        scales = np.maximum(sizes / (sizes.max() or 1.0), 0.1)
        K *= scales
        K *= scales.T
        basis = GreedyBasis.of(K, tol=1e-12, most=self.budget)
        coordinates = basis.values.T @ (self.coef / scales)
        self.active = self.active[basis.pivots]
        self.coef = basis.coefficients(coordinates) * scales[basis.pivots]
        self.norm_squared = float(np.sum(coordinates**2))


class _PrimalFunction:
    """f(x) = w·x, so that a row costs the same however many came before it."""

    def __init__(self, sample: Sample, start: Model | None):
        self.X, self.gram = sample.X, sample.gram
        self.weights = np.zeros((self.X.shape[1], sample.columns.shape[1]))
        self.kappa_squared = float(self.gram.diagonal().max())
        if start is not None and len(start.coef):
            self.weights += start.weights.reshape(self.weights.shape)
            earlier = float(sample.kernel._diagonal(start.centers).max())
            self.kappa_squared = max(self.kappa_squared, earlier)
        self.norm_squared = float(np.sum(self.weights**2))

    def evaluate(self, rows: Indices) -> tuple[Floats, Floats]:
        return (self.X[rows] @ self.weights).T, self.gram.block(rows, rows, threads=1)

    def update(self, shrink: float, rows: Indices, coef: Floats) -> None:
        self.weights *= shrink
        self.weights += self.X[rows].T @ coef

    def finish(self) -> tuple[Rows, Floats, Indices]:
        # Centres as long as the longest row carry κ, and so the default step, to the next batch.
        sizes = np.linalg.norm(self.weights, axis=0) / (math.sqrt(self.kappa_squared) or 1.0)
        centers = self.weights / np.where(sizes > 0, sizes, 1.0)
        return centers.T.copy(), np.diag(sizes), np.full(len(sizes), -1)


def _run_sgd(
    function: _DualFunction | _PrimalFunction,
    y: Floats,
    loss: Loss,
    lam: float,
    steps: Floats,
    offsets: Floats,
    learn_offset: bool,
) -> Floats:
    """Update `function` and `offsets`; return the predictions made on the way.

    `y` and the result are targets × rows.
    """
    formula = _FORMULAS.get(type(loss), Formula.SUPPLIED)
    parameter = loss.q if type(loss) is losses.Hinge else 0.0
    parameter = loss.epsilon if type(loss) is losses.EpsilonInsensitive else parameter
    rule = learn_offset, formula, parameter, loss.gradient
    predictions = np.empty(y.shape)
    for first in range(0, len(steps), _BLOCK):
        rows = np.arange(first, min(first + _BLOCK, len(steps)))
        block = slice(first, first + _BLOCK)
        shrinks = np.maximum(1 - 2 * lam * steps[block], 0.0)
        remaining = np.append(np.cumprod(shrinks[::-1])[::-1], 1.0)
        predictions[:, block], own = function.evaluate(rows)
        born = np.empty((len(y), len(rows)))
        # The recurrence for ‖f‖² is affine in its start, so the targets' parts add up.
        function.norm_squared *= float(remaining[0]) ** 2
        for k, (targets, values) in enumerate(zip(y[:, block], predictions[:, block], strict=True)):
            offsets[k], gain = sweep(
                own, targets, steps[block], shrinks, values, born[k], offsets[k], 0.0, *rule
            )
            function.norm_squared += gain
        if not (math.isfinite(function.norm_squared) and np.isfinite(born).all()):
            raise ValueError(
                f"The updates diverged within {rows[-1] + 1} rows. Lower step, or scale the data."
            )
        function.update(float(remaining[0]), rows, (born * remaining[1:]).T)
    return predictions

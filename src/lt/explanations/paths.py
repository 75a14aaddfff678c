"""Integrated gradients of a predictor, from the rows of a background."""

from functools import partial

import numpy as np

from .._data import dense
from .._predictor import Predictor
from .._resources import blas_threads, in_shares
from .._typing import Floats, Rows
from .background import representatives
from .columns import MemberPaths
from .readout import readout_slopes

# Unless they are given, the paths and then their steps are as many as fit in this many nanoseconds
# of predicted work for a row, within these limits.
_BUDGET = 5e7
_PATHS, _STEPS = (16, 100), (4, 32)
_BATCH_ENTRIES = 2**19


class IntegratedGradients:
    """`background` and later rows are checked, and have been through the predictor's own maps."""

    def __init__(
        self,
        predictor: Predictor,
        method: str,
        members: list[MemberPaths],
        background: Rows,
        limits: tuple[int | None, int | None],
        threads: int,
    ) -> None:
        self.predictor, self.method, self.members = predictor, method, members
        self.threads, size = threads, background.shape[0]
        self.cost = 1 + sum(member.member_slopes.cost for member in members)
        n_paths, n_steps = limits
        affordable = _BUDGET / self.cost
        n_paths = min(n_paths or int(np.clip(affordable / (_STEPS[0] + 1), *_PATHS)), size)
        self.n_steps = n_steps or int(np.clip(affordable / n_paths - 1, *_STEPS))

        outputs = self._outputs(background)
        answers = self._read(outputs)
        features = [member.features(background) for member in members]
        picked = np.arange(size)
        if n_paths < size:
            slopes = partial(members[0].slopes, n_steps=_STEPS[0])
            picked = representatives(features[0], answers, slopes, n_paths)
        self.base, self.start_outputs = answers.mean(axis=0), outputs[picked]
        self.starts = [dense(rows[picked]) for rows in features]
        # By how much the picked rows miss the whole background: in the features, and the answers.
        self.sampled = n_paths < size
        self.shifts = [_shift(rows, rows[picked]) for rows in features] if self.sampled else []
        self.miss = answers[picked].mean(axis=0) - self.base

    def parts(self, rows: Rows) -> Floats:
        """Rows × columns × answers."""
        size, outputs = rows.shape[0], self._outputs(rows)
        features = [member.features(rows) for member in self.members]
        parts = np.empty((size, self.members[0].width, len(self.base)))
        entries = max(start.size for start in self.starts) * outputs.shape[1]
        step = max(min(_BATCH_ENTRIES // entries, size // self.threads), 1)

        def work(index: int, count: int) -> None:
            for at in range(index * step, size, count * step):
                some = slice(at, at + step)
                parts[some] = self._parts([dense(x[some]) for x in features], outputs[some])

        nanoseconds = self.cost * size * len(self.start_outputs) * self.n_steps
        with blas_threads(self.threads):
            in_shares(work, 10 * nanoseconds)
        return parts

    def _parts(self, features: list[Floats], outputs: Floats) -> Floats:
        size, n_paths = len(outputs), len(self.start_outputs)
        by_path, missed = np.zeros((2, size * n_paths, outputs.shape[1], self.members[0].width))
        for at, member in enumerate(self.members):
            starts, ends = _pairs(self.starts[at], features[at])
            slopes = member.slopes(starts, ends, self.n_steps)
            by_path += member.by_column(slopes * (ends - starts)[:, None])
            if self.sampled:
                missed += member.by_column(slopes * self.shifts[at])
        jacobians = self._jacobians(*_pairs(self.start_outputs, outputs))

        def of_answers(parts: Floats) -> Floats:
            parts = parts if jacobians is None else jacobians @ parts
            return parts.reshape(size, n_paths, *parts.shape[1:])

        own = of_answers(by_path)
        parts = own.mean(axis=1)
        if self.sampled:
            # The slopes account for a miss in the features' means, which is all of it in a linear
            # model. The rest goes to the columns whose parts depend on where a path starts.
            shifted = of_answers(missed).mean(axis=1)
            variances = np.var(own - own[:, :1], axis=1)
            totals = variances.sum(axis=2, keepdims=True)
            variances = np.where(totals > 0, variances, np.abs(parts))
            totals = variances.sum(axis=2, keepdims=True)
            rest = self.miss[:, None] - shifted.sum(axis=2, keepdims=True)
            parts += shifted + rest * variances / np.where(totals > 0, totals, 1)
        return parts.transpose(0, 2, 1)

    def _jacobians(self, starts: Floats, ends: Floats) -> Floats | None:
        """None if the answers are the outputs themselves."""
        if all(np.array_equal(self._read(outputs), outputs) for outputs in (starts, ends)):
            return None
        return readout_slopes(self._read, starts, ends)

    def _outputs(self, rows: Rows) -> Floats:
        return Predictor(self.predictor.members, self.predictor.readout).outputs(rows, self.threads)

    def _read(self, outputs: Floats) -> Floats:
        return np.array(self.predictor.read(self.method, outputs.T)).reshape(len(outputs), -1)


def _pairs(starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Every start with the first end, then with the second, and so on."""
    return np.tile(starts, (len(ends), 1)), ends.repeat(len(starts), axis=0)


def _shift(rows: Rows, picked: Rows) -> Floats:
    """The mean of the `picked` rows less that of all; exactly zero in a constant feature."""
    shift = np.ravel(picked.mean(axis=0) - rows.mean(axis=0))
    return np.where(np.ravel(dense(rows.max(axis=0)) > dense(rows.min(axis=0))), shift, 0)

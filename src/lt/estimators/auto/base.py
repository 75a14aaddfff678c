"""What the automatic estimators share: encoding a table, fitting an ensemble, predicting."""

import math
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from ..._data import as_generator, encode_labels, is_sparse, number
from ..._data.hashes import hash_rows, sample_of
from ..._data.stored import require, require_floats
from ..._predictor import Expansion, Member, Predictor
from ..._predictor.readouts import Values
from ..._solvers.control import Control
from ..._typing import Floats, Indices, Rows
from ...exceptions import warn_caller
from ..base import BaseStored, ConvergenceWarning
from .columns.encoding import Encoding, fit_encoding
from .columns.kinds import IGNORE, KINDS, NUMBER, Columns, chosen_kinds, read_columns
from .columns.table import Name, Table, has_names, query_table, sparse_table, training_table
from .ensemble import Ensemble, fit_ensemble, most_stages, refit_ensemble
from .fitter import Fit, Fitter
from .importances import column_importances
from .metrics import Metric
from .scaling import fit_scalers
from .splits import Splits, find_originals, shuffled_rows
from .trials import Targets
from .warm_start import carried_settings

PARAMETERS = """column_kinds : dict, optional
        From a column's name, or its position if it has none, to "number", "category", "date",
        "text" or "ignore". `fit` decides on the others. For text that is ambiguous, there are also
        "number (decimal point)", "number (decimal comma)", "date (day first)",
        "date (month first)" and "date (year first)".
    cv : int, splitter or iterable of splits, optional
        Which rows may be used to predict which, such as ``TimeSeriesSplit()``; at most 100 splits.
        By default rows, or whole `groups`, are held out at random.
    max_time : float, optional
        Seconds for the whole fit, reading included. With less time, less is tried, and fewer rows
        become centres.
        By default each of the few fits on all rows is planned to take about ten seconds at most.
    random_state : int, Generator or RandomState, optional
        Draws the held-out rows and the centres.
    n_jobs : int, optional
        Threads for fitting and predicting; by default every core that the process may use.
    progress : bool, default False
        Whether to show a progress bar.
    warm_start : bool, default False
        Whether `fit` keeps the last fit's choices and importances, and fits its rows with no
        search. A table with other columns is searched anew."""

ATTRIBUTES = """column_kinds_ : dict
        The kind of every column, by its name or else its position.
    choices_ : list of dict
        The fits that are averaged, largest first. Each has its "share", "scaling", "metric",
        "kernel", "alpha", "loss" and "n_centers", and says whether it is "exact" or on a subspace.
    validation_score_ : float
        What `score` would give on the held-out rows. They also made the choices, so it is a little
        optimistic; `lt.certify` gives a guarantee.
    feature_importances_ : ndarray of shape (n_features_in_,)
        By column of X, how much the held-out error depends on it. They sum to 1.
    importances_ : dict
        The same by the columns' names, or else their positions, most important first.
    cut_short_ : bool
        Whether `max_time` ended anything early, so that another run may give another model, or
        a large fit stopped at its limit of steps.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        If X had column names."""


# The share of `max_time` after which the encoding leaves out its slow features.
_ENCODING_SHARE = 0.25
# A fit that was cut short gets a warning unless it explains this share of the targets' variance.
_USEFUL = 0.02


class Validation(NamedTuple):
    rows: Indices  # among the user's
    weights: Floats
    outputs: Floats  # by fits that had not seen them
    X: Rows  # the features of all rows that were fitted, as the search had them
    positions: Indices  # of those rows, among the user's
    splits: Splits  # of those rows


class BaseAuto(BaseStored):
    column_kinds: Any
    cv: Any
    max_time: float | None
    random_state: Any
    n_jobs: int | None
    progress: bool
    warm_start: bool
    choices_: list[dict[str, Any]]
    validation_score_: float
    _ensemble: Predictor
    _stored: ClassVar[tuple[str, ...]] = (
        *("choices_", "validation_score_", "feature_importances_", "cut_short_"),
        *("_ensemble", "_row_hashes"),
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __str__(self) -> str:
        """Its parameters and, once it is fitted, what it took each column for."""
        if "_ensemble" not in vars(self):
            return repr(self)
        kinds, lines = self.column_kinds_, [repr(self)]
        for kind, count in sorted(Counter(kinds.values()).items(), key=lambda k: KINDS.index(k[0])):
            names = [repr(name) for name in kinds if kinds[name] == kind][:8]
            more = f" and {count - 8:,} more" if count > 8 else ""
            lines.append(f"  {kind}: {', '.join(names)}{more}")
        return "\n".join(lines)

    @property
    def column_kinds_(self) -> dict[Name, str]:
        encoding = self._encoding
        return dict(zip(encoding.names, encoding.kinds or [NUMBER] * encoding.width, strict=True))

    @property
    def importances_(self) -> dict[Name, float]:
        names, shares = self._encoding.names, self.feature_importances_
        return {names[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable")}

    def _control(self) -> Control:
        return Control.of(
            max_time=self.max_time,
            n_jobs=self.n_jobs,
            progress=self.progress,
            warning=ConvergenceWarning,
            resumes=False,
        )

    def _training_table(self, X: Any) -> Table:
        chosen = chosen_kinds(self.column_kinds)
        table = training_table(self, X, [name for name in chosen if chosen[name] == IGNORE])
        if chosen and is_sparse(table.cells):
            raise ValueError("column_kinds is for tables, but X is a large sparse matrix.")
        return table

    def _columns(self, table: Table, Y: Floats, groups: Indices | None) -> Columns:
        if is_sparse(table.cells):
            return Columns([], table.cells, [], find_originals(table.cells, Y, groups))
        return read_columns(table, chosen_kinds(self.column_kinds), Y, groups)

    def _fit(
        self, table: Table, y: Any, Y: Floats, weights: Floats, groups: Any, control: Control
    ) -> tuple[Predictor, Validation]:
        """A predictor of Y, which is rows × targets, or one-hot. Only a splitter reads y."""
        seconds = math.inf if self.max_time is None else float(self.max_time)
        self.n_features_in_ = len(table.names)
        if all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, object)
        groups = None if groups is None else encode_labels("groups", groups, table.size)[1]
        used = np.flatnonzero(weights)
        table = table if len(used) == table.size else table[used]
        columns = self._columns(table, Y[used], None if groups is None else groups[used])
        rng = as_generator(self.random_state)
        rows, weights = shuffled_rows(columns.originals, weights[used], rng)
        positions = used[rows]
        splits = Splits.of(self.cv, y, groups, positions)
        classifies = self.__sklearn_tags__().estimator_type == "classifier"
        targets = Targets.of(Y[positions], weights, probabilities=classifies)

        deadline = control.deadline - (1 - _ENCODING_SHARE) * min(seconds, 1e300)
        chosen = chosen_kinds(self.column_kinds)
        encoding, X = fit_encoding(
            columns, table.names, chosen, rows, targets.values, splits, deadline
        )
        late = time.monotonic() > deadline
        total = most_stages(splits, targets)
        with tqdm(desc="lt", unit=" stages", total=total, disable=not control.progress) as bar:
            fitter = Fitter(X, targets, fit_scalers(X), control, seconds, bar.update)
            found = self._fit_members(fitter, splits, encoding, bar)
            bar.update(bar.total - bar.n)  # the stages that were not needed

        members, self.choices_ = [], []
        for share, fit in zip(found.shares.tolist(), found.members, strict=True):
            model = fit.model
            coef = model.coef.T * targets.units[:, None]
            offsets = targets.means + model.offset * targets.units
            expansion = Expansion(model.kernel, model.centers, coef, offsets)
            maps = fit.scaler, Metric(fit.settings.metric)
            members.append(Member(expansion, positions[model.support], maps, share))
            self.choices_.append(_choice(fit, share))
        sample = sample_of(np.arange(len(rows)), X.size / len(rows))
        self._row_hashes = hash_rows(encoding(table[rows[sample]]), positions[sample])
        self.feature_importances_ = found.importances
        self.cut_short_ = found.cut_short or late
        if self.cut_short_ and self.max_time is not None and not found.members[0].settings.logistic:
            self._warn_if_useless(found, targets)
        validated = found.validation_rows
        outputs = found.predictions * targets.units + targets.means
        predictor = Predictor(tuple(members), Values(flat=False), maps=(encoding,))
        held_out = positions[validated], weights[validated], outputs
        return predictor, Validation(*held_out, X, positions, splits)

    def _fit_members(
        self, fitter: Fitter, splits: Splits, encoding: Encoding, bar: Any
    ) -> Ensemble:
        settings = []
        if self.warm_start and "_ensemble" in vars(self):
            last = self._ensemble, self.choices_, self.validation_score_
            settings = carried_settings(*last, encoding, fitter.scalings)
        if not settings:
            rank = partial(column_importances, sources=encoding.sources, width=encoding.width)
            return fit_ensemble(fitter, splits, rank)
        bar.reset(len(settings) * (len(splits.folds()) + 1))
        shares = np.array([member.share for member in self._ensemble.members])
        importances = np.array(list(map(self.importances_.get, encoding.names)))
        return refit_ensemble(fitter, splits, settings, shares, importances)

    def _warn_if_useless(self, found: Ensemble, targets: Targets) -> None:
        guessing = targets.loss(np.zeros_like(found.predictions), found.validation_rows)
        if targets.loss(found.predictions, found.validation_rows) > (1 - _USEFUL) * guessing:
            warn_caller(
                f"max_time={self.max_time} cut the fit short, and the model predicts held-out rows "
                "hardly better than a constant. Allow more time, or give fewer columns.",
                UserWarning,
            )

    @property
    def _predictor(self) -> Predictor:
        if "_ensemble" not in vars(self):
            check_is_fitted(self, "_ensemble")
        return self._ensemble

    @property
    def _encoding(self) -> Encoding:
        return cast(Encoding, self._predictor.maps[0])

    def _query_rows(self, X: Any) -> Table:
        """A user's rows, as the predictor takes them."""
        encoding = self._encoding
        table = (
            query_table(self, X, encoding.names, encoding.used)
            if encoding.kinds
            else sparse_table(X)
        )
        if len(table.names) != encoding.width or (encoding.header and not has_names(X)):
            # scikit-learn's error about the width, or its warning that the names are missing.
            validate_data(self, np.empty((0, len(table.names))), skip_check_array=True, reset=False)
        return replace(table, names=encoding.names)

    def _comparable_rows(self, X: Any, y: Any) -> Rows:
        """For certification: numbers that agree where rows do in every column that is used."""
        if "_ensemble" in vars(self):
            return self._encoding(self._query_rows(X))
        table = self._training_table(X)
        return self._columns(table, self._targets(y, table.size), None).values

    def _targets(self, y: Any, n_rows: int) -> Floats:
        """Rows × targets, or one-hot."""
        raise NotImplementedError

    def _check_state(self) -> None:
        require_floats("feature_importances_", self.feature_importances_, (self.n_features_in_,))
        number("validation_score_", np.nan_to_num(self.validation_score_))
        require(self._encoding.width == self.n_features_in_, "the encoding has the wrong width")
        width = len(self._encoding.sources) or 1
        for member in cast(Any, self._ensemble).members:
            (scaler, metric), directions = member.maps, member.expansion.centers.shape[1]
            require(len(scaler.factors) == width, "a scaling has the wrong width")
            require_floats("a metric", metric.factors, (width,), (width, directions))


def _choice(fit: Fit, share: float) -> dict[str, Any]:
    return {
        "share": share,
        "scaling": fit.settings.scaling,
        "metric": fit.settings.kind,
        "kernel": fit.settings.kernel,
        "alpha": fit.settings.alpha,
        "loss": "logistic" if fit.settings.logistic else "square",
        "n_centers": len(fit.model.coef),
        "exact": fit.exact,
    }

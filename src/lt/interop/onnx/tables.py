"""The whole graph of an automatic model, from the raw columns, and its check on a sample."""

from typing import Any

import numpy as np
import onnx

from ..._data import dense
from ..._predictor import Predictor
from ...estimators.auto.columns.kinds import DATE
from ...estimators.auto.columns.table import has_names
from .answers import METHODS, Answers
from .columns import column_inputs, write_features
from .graph import Graph, Tensor, finished, require_distinct, run
from .machine import write_machine
from .outputs import spread

_TOLERANCE = 1e-4


def export_automatic(fitted: Any, predictor: Predictor, X: Any, n_checked: int) -> onnx.ModelProto:
    answers = Answers(predictor)
    encoding: Any = predictor.maps[0]
    if isinstance(X, list) and not has_names(X) and np.asarray(X).dtype.kind in "biuf":
        X = np.asarray(X)
    table = fitted._query_rows(X)
    sample = table[np.arange(min(table.size, n_checked))]
    columns = column_inputs(encoding, sample)
    outputs = predictor.outputs(sample, threads=1).T
    if not len(encoding.sources):
        raise ValueError("This model reads none of its columns, so a graph would have no input.")

    is_matrix = not has_names(X) and table.cells.dtype.kind in "biuf" and DATE not in encoding.kinds
    if is_matrix:
        single = getattr(X, "dtype", None) == np.float32
        inputs = {"X": dense(sample.cells).astype(np.float32 if single else np.float64)}
    else:
        names = [str(table.names[at]) if encoding.header else f"x{at}" for at in columns]
        require_distinct(names)
        inputs = dict(zip(names, columns.values(), strict=True))
    graph, given = Graph.reading(inputs)
    if not encoding.kinds:
        features = given[0].cast(np.float64)
    else:
        given = [given[0].take([at]) for at in columns] if is_matrix else given
        features = write_features(encoding, dict(zip(columns, given, strict=True)), table)
    results: dict[str, Tensor] = write_machine(features, answers)
    if (classes := answers.classes) is not None:
        results["label"] = results["label"].look_up(classes)
    model = finished(graph, type(fitted).__name__, inputs, results, answers.shapes())

    name = "variable" if classes is None else "probabilities"
    found = dict(zip(results, run(model, list(inputs.values())), strict=True))[name]
    expected = predictor.read(METHODS[name], outputs).reshape(found.shape)
    size = 1 if classes is not None else max(spread(m.expansion) for m in predictor.members)
    if not (gap := np.abs(found - expected).max()) <= _TOLERANCE * size + 1e-14 * abs(found).max():
        raise ValueError(
            f"The export is not faithful: on X, it differs from {METHODS[name]} by {gap:.2g}."
        )
    return model

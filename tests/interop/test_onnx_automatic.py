"""Graphs of the automatic models, which are fed raw columns as a user would feed them."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from table_support import TASKS, automatic, table

import lt
from lt.estimators.auto.scaling import fit_scalers
from lt.interop.onnx.graph import Graph, as_model
from lt.interop.onnx.graph import run as run_in_order
from lt.interop.onnx.maps import write_map


def raw(column, kind):
    if kind == "tensor(string)":
        return column.astype(object).where(column.notna(), "").to_numpy(object)
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz="UTC" if column.dt.tz else None)
    return (column.dt.total_seconds() if column.dtype.kind == "m" else column).to_numpy(float)


def run(graph, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})
    return session.run(
        None, {i.name: raw(X[i.name], i.type)[:, None] for i in session.get_inputs()}
    )


def assert_same_answers(model, graph, X):
    found, expected = run(graph, X), model.predict(X)
    if hasattr(model, "predict_proba"):
        assert found[0].tolist() == expected.tolist()
        np.testing.assert_allclose(found[1], model.predict_proba(X), atol=1e-6)
    else:
        np.testing.assert_allclose(found[0], expected.reshape(len(X), -1), atol=1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_raw_columns_with_gaps_and_new_levels(task):
    model, new = automatic(task), table(200, seed=1)[0].astype({"zip": float, "town": object})
    graph = lt.to_onnx(model, table()[0][:1])
    onnx.checker.check_model(graph, full_check=True)
    assert [given.name for given in graph.graph.input] == [n for n in new if n != "record"]
    new.loc[:5, "town"] = ["leeds", "YORK", "", "N/A", "são paulo", "york"]
    new.loc[6:9, "zip"] = [np.nan, 7, 100.5, 1e9]
    new.loc[10:12, "price in $"] = [np.nan, -1e90, 1e3]
    new.loc[13:15, "day"] = pd.to_datetime([None, "1960-03-04 05:00", "2090-01-01 00:00"])
    assert_same_answers(model, graph, new)
    with pytest.raises(Exception, match="infinity"):
        run(graph, new.assign(noise=np.inf))


def test_time_zones_durations_and_names_that_the_graph_has_too():
    rng = np.random.default_rng(0)
    hours = pd.to_timedelta(rng.integers(0, 24 * 800, 300), "h")
    when = pd.Series(pd.Timestamp("2020-01-01", tz="UTC") + hours).dt.tz_convert("Europe/Paris")
    X = pd.DataFrame({"variable": when.mask(rng.random(300) < 0.1), "lt_Constant_0_0": hours[::-1]})
    y = np.sin(when.dt.hour / 4) + (when.dt.day_of_week > 4) + hours[::-1].days.to_numpy() / 800
    model = lt.AutoKernelRegressor(random_state=0).fit(X, y)
    assert set(model.column_kinds_.values()) == {"date"}
    graph = lt.to_onnx(model, X)
    change = pd.date_range("2031-03-30 00:59:58", periods=4, freq="s", tz="UTC")
    assert_same_answers(model, graph, X)
    assert_same_answers(model, graph, X[:4].assign(variable=change))


@pytest.mark.parametrize("name", ["standard", "quantile"])
def test_each_scaling(name):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=500), rng.integers(0, 3, 500), np.ones(500)])
    scaler, rows = fit_scalers(X)[name], np.vstack([X, X + 0.3, [[-1e99, 1e99, 0]]])
    graph, (given,) = Graph.reading({"X": rows})
    body = graph.finish(given, {write_map(given, scaler): (3,)})
    (found,) = run_in_order(as_model(body, graph.opsets), [rows])
    np.testing.assert_allclose(found, scaler(rows), atol=1e-12)


@pytest.mark.parametrize("width", [3, 1200])
def test_a_matrix_is_one_input(width):
    X = sparse.random_array((120, width), density=2 / width, format="csr", rng=0)
    model = lt.AutoKernelRegressor(random_state=0).fit(X, X.sum(axis=1))
    for sample in X, X[:2].toarray().tolist():
        assert_same_answers(model, lt.to_onnx(model, sample), X.toarray())


def test_what_a_graph_cannot_read_is_refused_by_name():
    rng = np.random.default_rng(0)
    words, cost = rng.choice(list("abcdefgh"), (100, 5)), rng.integers(5, 900, 100) / 4
    X = pd.DataFrame({"note": list(map(" ".join, words)), "cost": [f"${c:.2f}" for c in cost]})
    model = lt.AutoKernelRegressor(column_kinds={"note": "text"}, random_state=0)
    with pytest.raises(ValueError, match=r"'note' cannot be exported.*'ignore'"):
        lt.to_onnx(model.fit(X, cost), X.assign(cost=cost))
    model.set_params(column_kinds={"note": "ignore"}).fit(X, cost)
    with pytest.raises(ValueError, match=r"'cost' cannot be exported.*as numbers"):
        lt.to_onnx(model, X)
    graph = lt.to_onnx(model, X.assign(cost=cost))
    np.testing.assert_allclose(run(graph, X.assign(cost=cost))[0][:, 0], model.predict(X))
    with pytest.raises(ValueError, match="on its own"):
        lt.to_onnx(make_pipeline(StandardScaler(), model), X)


def test_levels_with_other_spaces_than_the_sample_has():
    levels = ["bus driver", "busdriver", "CNA", "head of the sales team", ""]
    X = pd.DataFrame({"job": levels * 12})
    model = lt.AutoKernelRegressor(random_state=0).fit(X, np.tile(np.arange(5.0), 12))
    graph = lt.to_onnx(model, X)
    onnx.checker.check_model(graph, full_check=True)
    jobs = [" bus  driver ", "busdriver ", "c n a", "Head Of The  Sales Team ", "  ", "a b " * 9]
    new = pd.DataFrame({"job": jobs})
    np.testing.assert_allclose(model.predict(new), [0, 1, 2, 3, 4, 2], atol=0.1)
    for rows in new, new[:1], new[4:5]:
        assert_same_answers(model, graph, rows)
    assert run(graph, new[:0])[0].shape == (0, 1)

"""Tables as people have them."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import lt

TRAIN, NEW = slice(200), slice(200, None)


def houses(size=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(2e5, 9e5, size),
            "age": rng.uniform(0, 1e-3, size),
            "garden": rng.random(size) < 0.5,
            "town": rng.choice(["north", "south", "east"], size),
            "noise": rng.standard_normal(size),
        }
    )
    price = frame.area / 1e5 + np.sin(4e3 * frame.age) + frame.garden + 2 * (frame.town == "east")
    return frame, price.to_numpy() + 0.05 * rng.standard_normal(size)


def predictions(X, y):
    return lt.AutoKernelRegressor(random_state=0).fit(X[TRAIN], y[TRAIN]).predict(X[NEW])


@pytest.fixture(scope="module")
def fitted():
    frame, y = houses()
    return lt.AutoKernelRegressor(random_state=0).fit(frame[TRAIN], y[TRAIN])


def test_unscaled_mixed_columns_are_learned_and_ranked(fitted):
    frame, y = houses()
    assert fitted.score(frame[NEW], y[NEW]) > 0.99
    assert fitted.validation_score_ == pytest.approx(fitted.score(frame[NEW], y[NEW]), abs=0.01)
    assert list(fitted.importances_)[-1] == "noise"
    assert fitted.importances_["area"] == fitted.feature_importances_[0] > 0.2
    assert sum(choice["share"] for choice in fitted.choices_) == pytest.approx(1)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: pl.DataFrame(frame.to_dict("list")).cast({"town": pl.Categorical}),
        lambda frame: frame.astype({"town": "category", "garden": "boolean", "age": "Float64"}),
        lambda frame: pa.table(frame),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.astype(object),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.assign(town=" " + frame.town, area=frame.area.map(repr)),
    ],
)
def test_every_form_of_a_table_gives_the_same_model(fitted, convert):
    frame, y = houses()
    np.testing.assert_allclose(predictions(convert(frame), y), fitted.predict(frame[NEW]))


@pytest.mark.parametrize(
    "extra",
    [
        {"constant": 7.0},
        {"constant": "same"},
        {"empty": np.nan},
        {"row": np.arange(300)},
        {"customer_id": np.random.default_rng(0).permutation(10**6)[:300]},
        {"name": [f"house {number}" for number in range(300)]},
    ],
)
def test_a_useless_column_does_no_harm(extra):
    frame, y = houses()
    frame = frame.assign(**extra)
    # Sorted by their target, the training rows' numbers would tell it.
    order = np.r_[np.argsort(y[TRAIN]), np.arange(200, 300)]
    frame, y = frame.iloc[order].assign(**extra), y[order]
    model = lt.AutoKernelRegressor(random_state=0).fit(frame[TRAIN], y[TRAIN])
    assert model.feature_importances_[-1] == 0
    assert model.score(frame[NEW], y[NEW]) > 0.99


def test_a_new_category_is_taken_for_an_average_one(fitted):
    frame = houses()[0][NEW]
    with pytest.warns(UserWarning, match="'town'.*'west'"):
        west = fitted.predict(frame.assign(town="west"))
    north, east = (fitted.predict(frame.assign(town=town)) for town in ("north", "east"))
    assert north.mean() < west.mean() < east.mean()
    with pytest.warns(UserWarning, match="'town'"):
        np.testing.assert_array_equal(fitted.predict(frame.assign(town=None)), west)


@pytest.mark.parametrize("mark", [np.nan, None, pd.NA, "?"])
def test_that_a_value_is_missing_is_information(mark):
    frame, y = houses()
    missing = np.random.default_rng(1).random(300) < 0.3
    frame["noise"] = frame.noise.astype(object).mask(missing, mark)
    y = y + 3 * missing
    assert np.std(predictions(frame, y) - y[NEW]) < 0.3


def test_a_few_distinct_rows_that_repeat_are_learned():
    rng = np.random.default_rng(0)
    bits = rng.random((400, 2)) < 0.5
    y = bits[:, 0] ^ bits[:, 1] ^ (rng.random(400) < 0.1)
    frame = pd.DataFrame(np.where(bits, "yes", "no"), columns=["a", "b"])
    model = lt.AutoKernelClassifier(random_state=0).fit(frame, y)
    np.testing.assert_allclose(
        model.predict_proba(frame)[:, 1], 0.1 + 0.8 * (bits.sum(1) == 1), 0, 0.07
    )
    assert model.validation_score_ == pytest.approx(0.9, abs=0.04)


def test_copied_measurements_do_not_flatter_the_score():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.standard_normal((100, 3)), (3, 1)), np.tile(rng.standard_normal(100), 3)
    assert lt.AutoKernelRegressor(random_state=0).fit(X, y).validation_score_ < 0.15


def test_integer_categories_survive_becoming_floats():
    frame, y = houses()
    frame["town"] = frame.town.map({"north": 1, "east": 2, "south": 3}).astype("category")
    model = lt.AutoKernelRegressor(random_state=0).fit(frame, y)
    floats = frame.astype({"town": float})
    np.testing.assert_array_equal(model.predict(floats), model.predict(frame))


def test_hundreds_of_levels_are_learned_without_a_leak():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(150, size=(2, 1200)), rng.standard_normal(150)
    frame = pd.DataFrame({"shop": codes[0], "clerk": codes[1]}).astype("category")
    y = effects[codes[0]] + 0.3 * rng.standard_normal(1200)
    model = lt.AutoKernelRegressor(random_state=0).fit(frame[:900], y[:900])
    assert model.score(frame[900:], y[900:]) > 0.8
    assert model.importances_["shop"] > 3 * model.importances_["clerk"]


@pytest.mark.parametrize(
    "column",
    [
        np.arange(300) * 1j,
        [[1, 2]] * 300,
        np.r_[np.inf, np.zeros(299)],
    ],
)
def test_an_unusable_column_is_named(column):
    frame, y = houses()
    with pytest.raises(ValueError, match="Column 'odd' of X"):
        lt.AutoKernelRegressor().fit(frame.assign(odd=column), y)


@pytest.mark.parametrize("kind", [pl.List(pl.Int64), pl.Array(pl.Int64, 2)])
def test_an_unusable_column_of_polars_is_named(kind):
    frame = pl.DataFrame({"x": np.arange(30.0) / 7, "odd": [[1, 2]] * 30}).cast({"odd": kind})
    with pytest.raises(ValueError, match="Column 'odd' of X"):
        lt.AutoKernelRegressor().fit(frame, np.arange(30.0))
    model = lt.AutoKernelRegressor(column_kinds={"odd": "ignore"}).fit(frame, np.arange(30.0))
    assert model.column_kinds_ == {"x": "number", "odd": "ignore"}


def test_a_word_among_numbers_at_prediction_is_named(fitted):
    with pytest.raises(ValueError, match=r"'area'.*now holds 'large'"):
        fitted.predict(houses()[0].assign(area="large"))


def test_a_narrow_sparse_matrix_is_an_ordinary_table():
    X = sparse.random_array((300, 6), density=0.5, random_state=0, format="csr")
    y = X @ np.arange(6.0)
    np.testing.assert_array_equal(predictions(X, y), predictions(X.toarray(), y))


def test_a_wide_sparse_matrix_stays_sparse():
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.5
    words = sparse.random_array((300, 20_000), density=3e-4, random_state=rng)
    X = sparse.hstack([y[:, None] * 1.0, words], format="csr")
    model = lt.AutoKernelClassifier(random_state=0).fit(X[TRAIN], y[TRAIN])
    assert model.score(X[NEW], y[NEW]) == 1
    assert model.feature_importances_.argmax() == 0
    assert len(pickle.dumps(model)) < 8 * 200 * 20_000 / 5
    np.testing.assert_array_equal(model.predict(X[NEW].toarray()), y[NEW])


def test_a_file_holds_the_whole_model(fitted):
    lt.save(fitted, file := io.BytesIO())
    loaded, frame = lt.load(io.BytesIO(file.getvalue())), houses()[0]
    np.testing.assert_array_equal(loaded.predict(frame), fitted.predict(frame))
    assert (loaded.choices_, loaded.importances_) == (fitted.choices_, fitted.importances_)


def test_certify_takes_a_frame_and_knows_the_training_rows():
    frame, y = houses(600)
    labels = np.where(y > np.median(y), "dear", "cheap")
    found = lt.certify(lt.AutoKernelClassifier(random_state=0), frame, labels, random_state=0)
    assert found.risk_bound < 0.15
    with pytest.raises(ValueError, match="rows that the estimator was fitted on"):
        lt.certify(found.estimator, frame, labels, method="test")
    fresh, y_fresh = houses(200)
    fresh["noise"] += 1e-2
    fresh_labels = np.where(y_fresh > np.median(y), "dear", "cheap")
    assert lt.certify(found.estimator, fresh, fresh_labels, method="test").risk_bound < 0.15


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, "records"])
def test_columns_are_matched_by_name(fitted, form):
    frame = houses()[0]
    later = frame[frame.columns[::-1]].rename(columns={"area": " Area"}).assign(extra=[[1]] * 300)
    later = later.to_dict("records") if form == "records" else form(later.to_dict("list"))
    np.testing.assert_array_equal(fitted.predict(later), fitted.predict(frame))


def test_a_column_that_is_absent_or_doubled_is_named(fitted):
    frame = houses()[0]
    for later in frame.drop(columns="age"), frame.drop(columns="age").to_dict("records"):
        with pytest.raises(ValueError, match=r"lacks columns.*'age'"):
            fitted.predict(later)
    with pytest.raises(ValueError, match="several columns named 'age'"):
        fitted.predict(pd.concat([frame, frame.age], axis=1))


def test_a_key_that_some_rows_lack_is_a_missing_value(fitted):
    first, second = houses()[0][:2].to_dict("records")
    expected = fitted.predict([first, second | {"age": None}])
    del second["age"]
    np.testing.assert_array_equal(fitted.predict([first, second]), expected)


def test_an_array_goes_by_position_and_a_new_fit_forgets_the_names():
    frame, y = houses(40)
    model = lt.AutoKernelRegressor(random_state=0).fit(frame, y)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.predict(frame.to_numpy()), model.predict(frame))
    assert not hasattr(model.fit(frame.to_numpy()[:, :2], y), "feature_names_in_")
    assert model.column_kinds_ == {0: "number", 1: "number"}


def test_the_printed_model_shows_the_kinds(fitted):
    assert str(fitted).splitlines()[1:] == [
        "  number: 'area', 'age', 'noise'",
        "  category: 'garden', 'town'",
    ]


@pytest.mark.parametrize("kinds", [{"aera": "number"}, {"area": "numeric"}, ["area"]])
def test_bad_column_kinds_are_named(kinds):
    with pytest.raises(ValueError, match="column_kinds"):
        lt.AutoKernelRegressor(column_kinds=kinds).fit(*houses(40))


def test_every_kind_survives_a_file_and_a_pickle():
    frame, y = houses(120)
    frame = frame.assign(
        area=frame.area.map("${:,.0f}".format),
        sold=pd.date_range("2020", periods=120, freq="100h", tz="Europe/Paris"),
        note=[f"house {at} has {'a' if g else 'no'} garden" for at, g in enumerate(frame.garden)],
        house_id=np.arange(120),
    )
    model = lt.AutoKernelRegressor(random_state=0).fit(frame, np.c_[y, y - y.mean()])
    assert set(model.column_kinds_.values()) == {"number", "category", "date", "text", "ignore"}
    lt.save(model, file := io.BytesIO())
    for twin in lt.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert twin.column_kinds_ == model.column_kinds_
        rows = frame.drop(columns="house_id").to_dict("records")
        np.testing.assert_array_equal(twin.predict(rows), model.predict(frame))


def test_rows_of_weight_zero_leave_no_trace():
    frame, y = houses(60)
    weights = np.arange(60) % 3 * 1.0
    dirty = frame.astype(object)
    dirty.loc[weights == 0] = "secret 1"
    models = [
        lt.AutoKernelRegressor(random_state=0).fit(dirty, y, weights),
        lt.AutoKernelRegressor(random_state=0).fit(*(x[weights > 0] for x in (frame, y, weights))),
    ]
    assert b"secret" not in pickle.dumps(models[0])
    np.testing.assert_array_equal(*(model.predict(frame) for model in models))


@pytest.mark.resources
def test_a_long_string_costs_its_own_length():
    words = ["x" * 100_000, *(f"w{at % 20}" for at in range(99))]
    frame = pl.DataFrame({"plain": words, "declared": words}).cast({"declared": pl.Categorical})
    model = lt.AutoKernelRegressor(max_time=0)
    tracemalloc.start()
    model.fit(frame, np.arange(100) % 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize("separator", ";\t|")
def test_a_file_that_was_not_split_into_columns_is_refused(separator):
    frame, y = houses(40)
    unsplit = pd.read_csv(io.StringIO(frame.to_csv(sep=separator, index=False)))
    with pytest.raises(ValueError, match="separator"):
        lt.AutoKernelRegressor().fit(unsplit, y)


def test_a_balanced_lookup_table_is_not_taken_for_copies():
    X, y = pd.DataFrame({"colour": list("rgbcm") * 12}), np.tile([3.0, 1, 4, 1, 5], 12)
    model = lt.AutoKernelRegressor(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X[:5]), y[:5], atol=0.05)

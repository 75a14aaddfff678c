"""What each kind of column is taken for, and the features that it gives."""

import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

import lt
from lt.estimators.auto.columns.encoding import fit_encoding
from lt.estimators.auto.columns.identifiers import predicts
from lt.estimators.auto.columns.kinds import read_columns
from lt.estimators.auto.columns.table import query_table, training_table
from lt.estimators.auto.columns.text import split_words
from lt.estimators.auto.splits import Splits

pytestmark = pytest.mark.filterwarnings("error")

AMOUNTS = np.random.default_rng(0).uniform(-3000, 30_000, 60).round(2)
DAYS = pd.Timestamp("2019-01-01") + pd.to_timedelta(np.arange(60) * 13, "D")
MOMENTS = DAYS + pd.to_timedelta(np.arange(60) * 317 % 1440, "min")


class Fitted:
    """The encoding of a table with one column, without the cost of a model."""

    def __init__(self, values, kind=None, form=pd.DataFrame):
        table, chosen = training_table(None, form({"c": values})), {"c": kind} if kind else {}
        Y, rows = np.random.default_rng(0).random((table.size, 1)), np.arange(table.size)
        columns = read_columns(table, chosen, Y, None)
        self.encoding, self.features = fit_encoding(
            columns, ["c"], chosen, rows, Y, Splits(table.size), math.inf
        )
        self.kind, self.values = self.encoding.kinds[0], columns.values[:, 0]

    def __call__(self, values):
        return self.encoding(query_table(None, [{"c": value} for value in values], ["c"], [0]))


def continental(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "write",
    [
        "{:,.2f}".format,
        " {:.6e} ".format,
        "${:,.2f}".format,
        "USD {:.2f}".format,
        lambda x: continental(f"{x:,.2f} €"),
        lambda x: continental(f"{x:.2f}"),
        lambda x: continental(f"{x:,.2f}").replace(".", "\u202f"),
        lambda x: f"{x:,.2f}".replace(",", "'").replace("-", "−"),
        lambda x: f"(£{-x:,.2f})" if x < 0 else f"£{x:,.2f}",
        lambda x: f"{-x}-" if x < 0 else x,
    ],
)
def test_numbers_as_text(write):
    texts = list(map(write, AMOUNTS))
    assert_allclose(Fitted(texts).values, AMOUNTS)
    for fitted in Fitted(texts), Fitted(AMOUNTS):
        assert fitted.kind == "number"
        assert_allclose(fitted(texts)[:, 0], AMOUNTS)
        assert_allclose(fitted(AMOUNTS)[:, 0], AMOUNTS)


@pytest.mark.parametrize(("form", "other"), [("{} kg", "5 lb"), ("{}%", "$5"), ("${}", "€5")])
def test_a_column_has_one_unit(form, other):
    texts = list(map(form.format, AMOUNTS))
    assert_allclose(Fitted(texts).values, AMOUNTS)
    with pytest.raises(ValueError, match=r"'c'.*are now in"):
        Fitted(texts)([other])
    with pytest.raises(ValueError, match=r"'c'.*differ in their unit"):
        Fitted([*texts, other])


def test_fractions_are_not_taken_for_percentages():
    fractions = np.linspace(0.01, 0.9, 30)
    percentages = list(map("{:.1%}".format, fractions))
    for first, later in (fractions, percentages), (percentages, fractions):
        with pytest.raises(ValueError, match="'c'"):
            Fitted(first)(later)


@pytest.mark.parametrize("mark", ["?", "", " - ", "N/A", "n.a.", "NULL", "#DIV/0!", "unknown"])
def test_marks_for_a_missing_number(mark):
    assert_array_equal(Fitted(["1", "2", mark, "3"]).features, [[1, 0], [2, 0], [2, 1], [3, 0]])
    assert Fitted([1.0, 2.0, 7.0])([mark]) == 2


def test_any_other_word_is_missing_too_but_not_in_silence():
    assert Fitted([*AMOUNTS, "refused"])(["refused"])[0, 1] == 1
    with pytest.warns(UserWarning, match="'c'.*'twelve'"):
        assert Fitted(AMOUNTS)(["twelve"]) == np.median(AMOUNTS)


@pytest.mark.parametrize("bad", ["12abc", "<5", "1.2.3", "10-20", "about 7", "1.2K", "3,5", "inf"])
def test_a_number_in_no_form_of_the_column_is_an_error(bad):
    texts = list(map("{:,.2f}".format, AMOUNTS))
    with pytest.raises(ValueError, match="Column 'c'"):
        Fitted([*texts, bad])
    with pytest.raises(ValueError, match="Column 'c'"):
        Fitted(texts)([bad])


def test_one_mark_before_three_digits_is_ambiguous():
    texts = [f"{x:,}" for x in range(1234, 9000, 111)]
    with pytest.raises(ValueError, match=r"column_kinds={'c': 'number \(decimal comma\)'}"):
        Fitted(texts)
    assert Fitted(texts, "number (decimal point)").values[0] == 1234
    assert Fitted(texts, "number (decimal comma)").values[0] == 1.234
    assert Fitted([*texts, "567"]).values[0] == Fitted([f"${x}" for x in texts]).values[0] == 1234
    assert Fitted([*texts, "0,125"]).values[0] == 1.234


@pytest.mark.parametrize(
    "levels",
    [
        [f"{x:05}" for x in range(9000, 12_000, 100)],
        ["1", "2", "3", "4+"],
        [f"{row}{seat}" for row in range(9) for seat in "ABCDEF"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["May", "June", "March"],
        ["3D", "2D"],
        ["5 hours", "6 hours", "7 hours", "8 or more hours"],
        [True, False],
    ],
)
def test_what_only_resembles_a_number_or_a_date_is_a_category(levels):
    assert Fitted(levels * 3).kind == "category"


@pytest.mark.parametrize(
    ("levels", "later"),
    [
        (["New York", "Oslo", "Köln"], ["new  york ", "OSLO", "Ko\u0308ln"]),
        (["TRUE", "FALSE", "?"], [True, False, None]),
        ([True, False], ["yes", 0.0]),
        (["yes", "no"], ["Y", "n"]),
        (["2.0", "2.50", "more"], [2, 2.5, "More"]),
        (["02139", "10001", "00501"], [2139, 10001.0, "501"]),
    ],
)
def test_levels_match_across_spellings(levels, later):
    fitted = Fitted(levels * 3)
    assert_array_equal(fitted(later), fitted.features[: len(levels)])
    assert len(np.unique(fitted(later), axis=0)) == len(levels)


@pytest.mark.parametrize(
    ("levels", "other"), [("ABF", "N"), ("MF", "N"), ("MF", "no"), ("XYZ", "T"), ("NSE", "0")]
)
@pytest.mark.parametrize("seen", [0, 1])
def test_a_letter_is_yes_or_no_only_among_such_levels(levels, other, seen):
    fitted = Fitted(list(levels) * 3 + [other] * seen)
    assert_array_equal(fitted([other]), fitted(["unheard of"]))


def test_spellings_stay_apart_if_training_repeats_both():
    fitted = Fitted(["mW", "MW", "kW"] * 3 + ["KW"])
    assert_array_equal(fitted(["kW", "mW", "MW", "KW"]), np.eye(3)[[0, 1, 2, 0]])


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"),
        *("%d.%m.%y %H:%M", "%d %b %Y %H:%M", "%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT"),
    ],
)
def test_dates_as_text(form):
    texts, typed = list(MOMENTS.strftime(form)), Fitted(MOMENTS)
    seconds = [moment.replace(tzinfo=UTC).timestamp() for moment in MOMENTS.to_pydatetime()]
    assert_array_equal(Fitted(texts).values, seconds)
    assert_array_equal(typed(texts), typed.features)
    assert_array_equal(Fitted(texts)(MOMENTS), typed.features)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_typed_dates_times_and_durations(form):
    moments = list(MOMENTS.to_pydatetime())
    spans = [moment - moments[0] for moment in moments]
    for values, texts in [
        ([m.date() for m in moments], DAYS.strftime("%Y%m%d").astype(int)),
        ([m.time() for m in moments], MOMENTS.strftime("%I:%M %p")),
        (spans, list(map(str, spans))),
        (spans, pd.to_timedelta(spans).astype(str)),
        (spans, [pd.Timedelta(span).isoformat() for span in spans]),
        (spans, [f"{span.days}d {span.seconds // 60} min" for span in spans]),
    ]:
        typed, written = Fitted([*values, None], form=form), Fitted([*texts, "n/a"])
        assert typed.kind == written.kind == "date"
        assert_array_equal(typed.features, written.features)
        assert_array_equal(typed([*texts, "?"]), typed.features)


LOCAL = MOMENTS.tz_localize("America/New_York")
INDIAN = LOCAL.tz_convert(timezone(timedelta(hours=5.5)))


def test_a_named_zone_gives_the_local_clock():
    fitted = Fitted(LOCAL)
    for features in Fitted(MOMENTS).features, fitted(INDIAN.astype(str)), fitted(MOMENTS):
        assert_array_equal(features, fitted.features)


def test_offsets_alone_give_utc_unless_all_times_are_midnight():
    fitted = Fitted(INDIAN.astype(str))
    assert_array_equal(fitted.values, [moment.timestamp() for moment in LOCAL])
    for features in Fitted(LOCAL.astype(str)).features, fitted(INDIAN.tz_localize(None)):
        assert_array_equal(features, fitted.features)
    assert_array_equal(
        Fitted(DAYS.tz_localize("Europe/London").astype(str)).values, Fitted(DAYS).values
    )


def test_a_spreadsheets_serial_numbers_are_dates_if_the_column_says_so():
    serials = (DAYS - pd.Timestamp("1899-12-30")).days
    assert_array_equal(Fitted(serials, "date")(serials), Fitted(DAYS).features)
    noise = np.random.default_rng(0).random(60)
    assert [kinds(name, serials, noise)[0] for name in ("Order Date", "pay")] == ["date", "number"]


def test_day_and_month_that_could_be_swapped_are_ambiguous():
    texts = ["03/04/2020", "05/04/2020", "01/12/2020"]
    with pytest.raises(ValueError, match=r"'03/04/2020'.*{'c': 'date \(day first\)'}"):
        Fitted(texts)
    by_day, by_month = (Fitted(texts, f"date ({part} first)") for part in ("day", "month"))
    assert by_day.values[0] == datetime(2020, 4, 3, tzinfo=UTC).timestamp()
    assert by_month.values[0] == datetime(2020, 3, 4, tzinfo=UTC).timestamp()
    with pytest.raises(ValueError, match=r"'c'.*day first.*'04/13/2020'"):
        by_day(["04/13/2020"])
    with pytest.raises(ValueError, match="'c' of X is ambiguous"):
        Fitted(DAYS)(texts)


@pytest.mark.parametrize("bad", ["2020-02-30", "2020-13-01", "43900", 43900])
def test_a_bad_date_is_an_error(bad):
    with pytest.raises(ValueError, match="Column 'c'"):
        Fitted([*DAYS.astype(str), bad])
    with pytest.raises(ValueError, match="Column 'c'"):
        Fitted(DAYS)([bad])


@pytest.mark.parametrize(
    ("step", "count", "width"),
    [("min", 99, 1), ("h", 99, 3), ("D", 99, 8), ("D", 800, 10), ("MS", 99, 3), ("YS", 99, 1)],
)
def test_only_cycles_that_the_rows_cover_are_features(step, count, width):
    assert Fitted(pd.date_range("2020", periods=count, freq=step)).features.shape[1] == width


def test_later_dates_keep_their_weekday_and_the_last_level_of_the_trend():
    rng, days = np.random.default_rng(0), pd.date_range("2020", periods=180)
    X = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "x": rng.standard_normal(180)})
    y = 5 * (days.day_of_week > 4) + X.x + np.minimum(np.arange(180), 100) / 10
    assert (
        lt.AutoKernelRegressor(random_state=0).fit(X[:130], y[:130]).score(X[130:], y[130:]) > 0.9
    )


@pytest.mark.parametrize("seasonal", [False, True])
def test_less_than_a_year_shows_either_a_season_or_a_trend(seasonal):
    days = np.arange(0, 420, 2)
    X = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D")})
    y = np.cos(2 * np.pi * days / 365) if seasonal else np.minimum(days, 330) / 165
    model = lt.AutoKernelRegressor(random_state=0).fit(X[:165], y[:165])
    assert_allclose(model.predict(X[165:]), y[165:], atol=0.15)


def reviews(size):
    rng = np.random.default_rng(0)
    good = rng.random(size) < 0.5
    words = np.c_[rng.integers(200, size=(size, 8)).astype(str), np.where(good, "Fine!", "awful")]
    return [" ".join(rng.permutation(row)) for row in words], good


def test_text_is_vectorised_as_by_scikit_learn():
    texts, _ = reviews(100)
    (part,) = Fitted(texts).encoding.parts
    theirs = TfidfVectorizer(analyzer=split_words, binary=True, min_df=2).fit(texts)
    later = ["fine FINE 7 new", "", *texts]
    assert_allclose(part.vectors(later).toarray(), theirs.transform(later).toarray())


def test_text_is_learned_without_a_leak():
    texts, good = reviews(300)
    X, model = pd.DataFrame({"review": texts}), lt.AutoKernelClassifier(random_state=0)
    assert model.fit(X[:200], good[:200]).score(X[200:], good[200:]) > 0.95
    assert model.column_kinds_ == {"review": "text"}
    assert model.fit(X, good[::-1]).validation_score_ < 0.62


def kinds(name, values, y, **chosen):
    x = np.random.default_rng(1).random(len(y))
    table = training_table(None, pd.DataFrame({name: values, "x": x}))
    return read_columns(table, chosen, np.c_[y] + 0.1 * x[:, None], None).kinds


@pytest.mark.parametrize("name", ["id", "Customer ID", "orderId", "Unnamed: 0", "index", "row_no"])
def test_a_column_named_as_an_id_is_ignored_if_its_values_differ(name):
    y = np.linspace(0, 1, 100)
    assert kinds(name, 7 * np.arange(100), y)[0] == "ignore"
    assert kinds(name, np.arange(100) // 4, y)[0] == "number"


@pytest.mark.parametrize("name", ["price_index", "acid", "record"])
def test_other_whole_numbers_go_by_their_range_and_the_target(name):
    rng = np.random.default_rng(0)
    values = 1000 + rng.permutation(120)[:100]
    assert kinds(name, values**2, values)[0] == "number"
    assert kinds(name, values, rng.random(100))[0] == "ignore"
    for y in values, np.abs(values - 1060), values % 2, values / 1e4:
        with pytest.raises(ValueError, match=f"column_kinds={{'{name}': 'ignore'}}"):
            kinds(name, values, y)
    assert kinds(name, values, values, **{name: "number"})[0] == "number"


def test_row_numbers_seldom_seem_to_predict_noise():
    rng = np.random.default_rng(0)
    draws = (rng.standard_cauchy((200, 3)) for _ in range(1000))
    assert sum(predicts(np.arange(200.0), each[:, :1], each[:, 1:]) for each in draws) <= 3

"""Copies are found in rows of any kind, and chance repeats are not taken for them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

import lt
from lt._data.copies import find_copies
from lt._data.hashes import hash_rows, numeric_rows, row_keys

SIZE = 300
MEASURED = {
    "normal": lambda rng: rng.standard_normal((SIZE, 5)),
    "far from the origin": lambda rng: 1e9 + rng.standard_normal((SIZE, 2)),
    "a flag beside a number": lambda rng: np.c_[rng.random(SIZE), rng.random(SIZE) < 0.5],
    "scores": lambda rng: rng.integers(6, size=(SIZE, 9)),
    "sparse": lambda rng: sparse.random_array((SIZE, 5000), density=0.002, rng=rng).tocsr(),
    "texts": lambda rng: np.array(["".join(t) for t in rng.choice([*"abcd "], (SIZE, 60))]),
}
DISCRETE = {
    "few rows": lambda rng, n: rng.integers(2, size=(n, 4)),
    "bits": lambda rng, n: rng.integers(2, size=(n, 10)),
    "one column": lambda rng, n: rng.integers(1000, size=(n, 1)),
    "a rare flag": lambda rng, n: np.c_[rng.integers(1000, size=n), rng.random(n) < 0.05],
    "one-hot": lambda rng, n: np.hstack([np.eye(k)[rng.integers(k, size=n)] for k in (100, 10)]),
    "counts": lambda rng, n: rng.zipf(2, size=(n, 4)),
    "often zero": lambda rng, n: rng.standard_normal((n, 4)) * (rng.random((n, 1)) < 0.7),
}


def copyings(y, rng):
    every, rare = np.arange(len(y)), np.flatnonzero(y)
    yield np.tile(every, 2)
    yield np.r_[every, np.tile(every[::3], 4)]
    yield np.r_[every, rng.choice(rare, len(y) - 2 * len(rare))]


@pytest.mark.parametrize("kind", MEASURED)
def test_each_copy_leads_to_its_original(kind):
    rng = np.random.default_rng(0)
    X, y = MEASURED[kind](rng), rng.random(SIZE) < 0.2
    assert find_copies(X, y) is None
    for rows in copyings(y, rng):
        np.testing.assert_array_equal(find_copies(X[rows], y[rows]), rows)


@pytest.mark.parametrize("kind", DISCRETE)
@pytest.mark.parametrize("size", [50, 300, 3000])
def test_chance_repeats_are_no_copies(kind, size):
    rng = np.random.default_rng(0)
    for noise in [0, 0.02, 0.3] * 3:
        X = DISCRETE[kind](rng, size)
        y = (X.sum(axis=1) > np.median(X.sum(axis=1))) ^ (rng.random(size) < noise)
        assert find_copies(X, y) is None
        assert find_copies(X) is None


@pytest.mark.parametrize("load", [lt.datasets.load_wisconsin, lambda: load_digits(return_X_y=True)])
def test_real_data_keep_their_chance_repeats_when_they_are_copied(load):
    (X, y), rng = load(), np.random.default_rng(0)
    assert find_copies(X, y) is None
    assert len(np.unique(find_copies(np.tile(X, (3, 1)), np.tile(y, 3)))) == len(y)
    rows = np.r_[np.arange(len(y)), rng.choice(np.flatnonzero(y == y[5]), 250)]
    assert len(np.unique(find_copies(X[rows], y[rows]))) == pytest.approx(len(y), rel=0.02)


def test_repeats_within_groups_are_no_evidence():
    X = np.random.default_rng(0).standard_normal((100, 3)).repeat(3, axis=0)
    assert find_copies(X, groups=np.arange(300) // 3) is None
    assert len(np.unique(find_copies(X, groups=np.arange(300) % 2))) == 100


def test_equal_rows_have_equal_keys_in_every_container():
    X = np.array([[0.0, 1.5, -2], [-0.0, 1.5, -2], [1.5, 0, -2], [0, 1.5, 2]])
    keys = row_keys(numeric_rows(X))
    assert keys[0] == keys[1] and len(set(keys.tolist())) == 3
    forms = X.tolist(), np.asfortranarray(X, "f"), sparse.csc_array(X), pd.DataFrame(X)
    for form in *forms, pl.DataFrame(X):
        np.testing.assert_array_equal(row_keys(numeric_rows(form)), keys)
    table = {"a": [1.0, None, None], "b": ["x", "y", "y"]}
    mixed = row_keys(numeric_rows(pd.DataFrame(table)))
    assert mixed[0] != mixed[1] == mixed[2]
    np.testing.assert_array_equal(row_keys(numeric_rows(pl.DataFrame(table))), mixed)


@pytest.mark.parametrize("precision", [52, 12])
def test_keys_of_a_large_table_are_those_of_its_rows_and_sum_over_its_columns(precision):
    X = sparse.random(5000, 300, density=0.1, format="csr", random_state=0)
    keys, dense = row_keys(X, precision), X.toarray()
    np.testing.assert_array_equal(row_keys(dense, precision), keys)
    np.testing.assert_array_equal(row_keys(dense[-1:], precision), keys[-1:])
    for rows in X, dense:
        parts = row_keys(rows[:, :70], precision) + row_keys(rows[:, 70:], precision, 70)
        np.testing.assert_array_equal(parts, keys)
    assert len(row_keys(dense[:0], precision)) == 0


def test_the_hashes_that_files_hold_never_change():
    def splitmix(n):
        z = n * 0x9E3779B97F4A7C15 % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    # The upper halves of 1.0 and −2.5 as float64; the lower ones are zero.
    expected = (0x3FF00000 * splitmix(2) + 0xC0040000 * splitmix(6)) % 2**64 >> 40
    assert hash_rows([[1.0, 0.0, -2.5]], np.array([7])).tolist() == [[7, expected, expected]]

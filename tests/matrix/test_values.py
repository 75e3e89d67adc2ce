"""Constant, badly scaled, missing and infinite values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import assert_certified, imputed
from problems import planted
from widesift.matrix import Rows, as_table

LAYOUTS = [np.asarray, sparse.csc_array]


@pytest.mark.parametrize("convert", LAYOUTS)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9 + 0.1, 1e-12 / 3, np.nan])
def test_constant_or_empty_column_is_ignored(value, convert):
    X, y = planted()
    padded = convert(np.column_stack([np.full(len(y), value), X]))
    model = ws.SparseLDA(tol=1e-10).fit(padded, y)
    assert not model.get_support()[0]
    assert_allclose(
        model.predict_proba(padded), ws.SparseLDA(tol=1e-10).fit(X, y).predict_proba(X), atol=1e-5
    )
    assert ws.FeatureScreen().fit(padded, y).scores_[0] == 0


@pytest.mark.parametrize("convert", LAYOUTS)
def test_column_constant_within_a_training_fold(convert):
    X, y = planted()
    X[:, 10:30] = 0.1
    X[np.arange(20), np.arange(10, 30)] = 7.0
    training = np.arange(len(y)) >= 20
    model = ws.SparseLDA(alpha=0.01).fit(convert(X), y, sample_weight=training * 1.0)
    assert not model.get_support()[10:30].any()
    tuned = ws.SparseLDACV(alphas=10).fit(convert(X), y)
    assert np.isfinite(tuned.predict_proba(convert(X))).all()
    assert all(np.isfinite(values).all() for name, values in tuned.cv_results_.items() if name != "normalize")


def test_every_column_constant():
    y = np.repeat([0, 1], [6, 14])
    model = ws.SparseLDA().fit(np.ones((20, 4)), y)
    assert not model.get_support().any()
    assert_allclose(model.predict_proba(np.zeros((1, 4))), [[0.3, 0.7]])


@pytest.mark.parametrize("convert", LAYOUTS)
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_units_do_not_change_the_selection(unit, offset, convert):
    X, y = planted()
    moved = X.copy()
    moved[:, ::2] = moved[:, ::2] * unit + offset
    moved = convert(moved)
    expected, model = (ws.SparseLDA(tol=1e-10).fit(data, y) for data in (X, moved))
    assert_array_equal(model.get_support(), expected.get_support())
    assert_allclose(model.predict_proba(moved), expected.predict_proba(X), atol=1e-4)
    assert_allclose(ws.FeatureScreen().fit(moved, y).scores_, ws.FeatureScreen().fit(X, y).scores_)


def test_missing_value_is_the_training_mean():
    X, y = planted()
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    assert_certified(ws.scoring_path(X, y, alphas=8, eps=0.05), X, y)
    model, expected = (ws.SparseLDA(tol=1e-10).fit(data, y) for data in (X, imputed(X)))
    new, _ = planted(seed=1)
    filled = new.copy()
    new[::2, :3], filled[::2, :3] = np.nan, np.nanmean(X[:, :3], axis=0)
    assert_allclose(model.predict_proba(new), expected.predict_proba(filled), atol=1e-5)


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    "fit",
    [
        ws.scoring_path,
        *(lambda X, y, name=n: getattr(ws, name)().fit(X, y) for n in ("FeatureScreen", "SparseLDACV")),
    ],
    ids=["path", "screen", "tuned"],
)
def test_infinity_is_refused_with_its_place(fit, convert):
    X, y = planted()
    X[17, 23], X[41, 150] = -np.inf, np.inf
    with pytest.raises(ValueError, match=r"(?i)inf") as error:
        fit(convert(X), y)
    error.match(r"row 17\b")
    error.match(r"(column|feature) 23\b")


def test_infinity_in_a_frame_names_the_column():
    X, y = planted()
    frame = pd.DataFrame(X).add_prefix("gene")
    model = ws.SparseLDA().fit(frame, y)
    frame.iloc[17, 1] = np.inf
    with pytest.raises(ValueError, match=r"\bgene1\b"):
        ws.SparseLDA().fit(frame, y)
    with pytest.raises(ValueError, match=r"\bgene1\b"):
        model.predict(frame)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("columns", [[], [3], [0, 2, 3, 5, 6], [6, 0, 2, 3, 5], list(range(7))])
@pytest.mark.parametrize("elsewhere", [0.0, 1e300, np.nan])
def test_a_product_ignores_the_other_rows_and_columns(order, columns, elsewhere):
    rng, columns = np.random.default_rng(0), np.array(columns, dtype=int)
    rows, X = Rows(1.0 * (np.arange(40) % 5 > 0)), np.full((40, 7), elsewhere, order=order)
    X[np.ix_(rows.index, columns)] = own = rng.normal(size=(32, len(columns)))
    R = rng.normal(size=(3, 32))
    R -= R.mean(axis=1, keepdims=True)
    matrix = as_table(X).matrix.take(columns)
    found = matrix.products(rows, matrix.moments([rows])[0], R, lambda block, _: block)
    assert_allclose(found, R @ own, atol=1e-12)

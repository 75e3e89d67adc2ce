"""Text, category and boolean columns become indicators, learnt from the training rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from problems import mixed_frame, real


def indicators(frame):
    """Code by hand: one column a level, missing where the feature is."""
    columns = {}
    for name, column in frame.items():
        if column.dtype.kind in "fiub":
            columns[name] = column.astype(float)
        else:
            for level in column.dropna().unique():
                columns[f"{name}={level}"] = (column == level).astype(float).where(column.notna())
    return pd.DataFrame(columns).to_numpy()


def test_frame_equals_its_indicators():
    X, y = mixed_frame()
    model = ws.SparseLDA(alpha=0.03, tol=1e-11).fit(X, y)
    expected = ws.SparseLDA(alpha=0.03, tol=1e-11).fit(indicators(X), y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(indicators(X)), atol=1e-4)


def test_support_speaks_of_features_and_coefficients_of_coded_columns():
    X, y = mixed_frame()
    model = ws.SparseLDA(alpha=0.4).fit(X, y)
    assert list(X.columns[model.get_support()]) == ["dose", "site"]
    assert model.coef_.shape[1] == model.scalings_.shape[0] > X.shape[1]
    assert list(model.selected_.columns) == ["feature", "level", "weight", "marks", "twins"]
    table = model.selected_.set_index("feature")
    assert table.loc["site", "level"] == "nose"
    assert table["marks"].to_dict() == {"dose": "flu", "site": "cold"}


def test_penalty_weight_covers_every_level_of_its_feature():
    X, y = mixed_frame()
    model = ws.SparseLDA(penalty_weights=np.where(X.columns == "site", 1e3, 1.0)).fit(X, y)
    assert "site" not in set(model.selected_["feature"])
    model = ws.SparseLDA(alpha=10.0, penalty_weights=1.0 * (X.columns != "grade")).fit(X, y)
    assert list(X.columns[model.get_support()]) == ["grade"]


def test_unseen_category_is_missing():
    X, y = mixed_frame()
    model = ws.SparseLDA().fit(X, y)
    unseen = model.predict_proba(X.assign(site="elbow"))
    assert_allclose(unseen, model.predict_proba(X.assign(site=None), check=False))
    assert not np.allclose(unseen, model.predict_proba(X.assign(site="arm")))


@pytest.mark.parametrize(
    "dtype", ["string", "category", pd.CategoricalDtype(["nose", "toe", "leg", "ear", "arm"])]
)
def test_levels_are_matched_by_value(dtype):
    X, y = mixed_frame()
    other = X.astype({"site": dtype, "smoker": "boolean", "age": "Int64", "mass": "Float64"})
    model = ws.SparseLDA(alpha=0.03, tol=1e-11).fit(X, y)
    expected = model.predict_proba(X)
    assert_allclose(model.predict_proba(other), expected)
    assert_allclose(model.predict_proba(other.iloc[[5]]), expected[[5]])
    assert_allclose(ws.SparseLDA(alpha=0.03, tol=1e-11).fit(other, y).predict_proba(X), expected, atol=1e-4)


def test_screen_passes_text_through():
    X, y = mixed_frame()
    kept = ws.FeatureScreen(k=2).set_output(transform="pandas").fit_transform(X, y)
    pd.testing.assert_frame_equal(kept, X[["dose", "site"]])


def test_splice_junctions(shared):
    X, y = real(shared, "splice")
    train = np.arange(len(y)) % 3 != 0
    model = ws.SparseLDACV(cv=3, alphas=10).fit(X[train], y[train])
    assert model.score(X[~train], y[~train]) > 0.92
    assert_array_equal(
        model.get_support()[[28, 29, 30, 31]], True
    )  # The two bases on each side of the junction.

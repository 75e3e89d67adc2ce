"""The estimators behave as scikit-learn expects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import widesift as ws
from problems import mixed_frame, planted

ESTIMATORS = [ws.FeatureScreen(), ws.SparseLDA(), ws.SparseLDACV()]
# scikit-learn's toy data is often noise, or has classes of one or two samples.
toy_data = pytest.mark.filterwarnings("ignore:no feature was selected", "ignore:.*only one or two samples")


@toy_data
@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_check_estimator(estimator, check):
    check(estimator)


@toy_data
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names:UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_name_and_output_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_pipeline_in_a_grid_search():
    X, y = planted()
    pipeline = make_pipeline(ws.FeatureScreen(), ws.SparseLDA())
    grid = {"featurescreen__k": [1, 10], "sparselda__alpha": [5.0, 0.2]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"featurescreen__k": 10, "sparselda__alpha": 0.2}
    assert search.best_score_ > 0.9


def test_tuned_model_in_a_grid_search():
    search = GridSearchCV(ws.SparseLDACV(cv=2, alphas=5), {"screen": [1, 10]}, cv=2, error_score="raise")
    assert search.fit(*planted(90)).best_params_ == {"screen": 10}


@pytest.mark.parametrize("last", [ws.SparseLDA(), ws.SparseLDACV(alphas=8)], ids=["fixed", "tuned"])
def test_names_and_index_pass_through_a_pipeline(last):
    X, y = mixed_frame()
    X.index = [f"patient {i}" for i in range(len(y))]
    pipeline = make_pipeline(ws.FeatureScreen(k=2), last).set_output(transform="pandas").fit(X, y)
    assert_array_equal(pipeline[-1].feature_names_in_, ["dose", "site"])
    variates = pipeline.transform(X)
    pd.testing.assert_index_equal(variates.index, X.index)
    assert_array_equal(variates.columns, pipeline.get_feature_names_out())


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model", [ws.SparseLDA(), ws.SparseLDACV(screen=20, alphas=8)], ids=["fixed", "tuned"]
)
def test_attributes_give_the_methods(model, n_classes):
    X, y = planted(n_classes=n_classes)
    X = X * np.geomspace(0.1, 10, X.shape[1]) + 3
    model.fit(X, y)
    scores = model.decision_function(X)
    assert scores.shape == ((60,) if n_classes == 2 else (60, n_classes))
    assert_allclose(scores, np.squeeze(X @ model.coef_.T + model.intercept_), atol=1e-8)
    assert_allclose(model.transform(X), (X - X.mean(axis=0)) @ model.scalings_, atol=1e-8)
    assert_array_equal(model.get_support(), model.scalings_.any(axis=1))
    assert len(model.selected_) == model.get_support().sum()


def test_one_row_equals_its_row_in_a_batch():
    X, y = planted(shift=1.5)
    model = ws.SparseLDACV(alphas=10).fit(X, y)
    new = 3 * planted(seed=1)[0]
    batch = model.predict_proba(new, check=False)
    assert_allclose(np.vstack([model.predict_proba(row[None], check=False) for row in new]), batch)
    assert_allclose(batch.sum(axis=1), 1)
    assert_array_equal(model.classes_[batch.argmax(axis=1)], model.predict(new, check=False))


def test_selected_table_names_twins():
    X, y = planted()
    frame = pd.DataFrame(X).add_prefix("gene").assign(mirror=-X[:, 0])
    table = ws.SparseLDA().fit(frame, y).selected_.set_index("feature")
    assert "mirror" not in table.index
    assert "mirror" in table.loc["gene0", "twins"]

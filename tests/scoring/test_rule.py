"""The classification rule and the canonical variates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from oracles import lda_scores, pooled_covariance
from problems import planted


def unbalanced(n, p, n_classes):
    X, y = planted(n, p, n_classes, shift=1.2)
    keep = (y != 0) | (np.arange(n) % 2 == 0)
    return X[keep], y[keep], planted(2000, p, n_classes, shift=1.2, seed=1)[0]


@pytest.mark.parametrize(("p", "n_classes"), [(8, 2), (8, 4), (2, 5)])
@pytest.mark.parametrize("equal_priors", [False, True])
def test_alpha_zero_is_classical_lda(p, n_classes, equal_priors):
    X, y, new = unbalanced(60, p, n_classes)
    priors = np.full(n_classes, 1 / n_classes) if equal_priors else None
    model = ws.SparseLDA(alpha=0.0, priors=priors).fit(X, y)
    assert_array_equal(model.predict(new), lda_scores(X, y, new, priors).argmax(axis=1))


@pytest.mark.parametrize("alpha", [0.45, 0.2])
def test_rule_is_lda_on_the_projections(alpha):
    X, y, new = unbalanced(80, 100, 4)
    B = ws.scoring_path(X, y, alphas=[alpha], tol=1e-12).coef(0)
    expected = lda_scores(X @ B, y, new @ B)
    scores = ws.SparseLDA(alpha=alpha, tol=1e-12).fit(X, y).decision_function(new)
    assert_allclose(scores - scores[:, :1], expected - expected[:, :1], atol=1e-3)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_marker_that_equals_a_class(n_classes):
    (X, y), (new, truth) = (planted(60, 100, n_classes, markers=0, seed=seed) for seed in (0, 1))
    X[:, 7], new[:, 7] = y == 1, truth == 1
    for model in (ws.SparseLDA(), ws.SparseLDACV(alphas=10)):
        assert model.fit(X, y).get_support()[7]
        assert_array_equal(model.predict(new) == 1, truth == 1)
        assert np.isfinite(model.predict_proba(new)).all()


def test_empty_model_predicts_the_priors():
    X, y, new = unbalanced(60, 20, 3)
    model = ws.SparseLDA(alpha=10.0).fit(X, y)
    assert not model.get_support().any()
    assert len(model.selected_) == 0
    assert_allclose(model.predict_proba(new[:3]), np.tile(np.bincount(y) / len(y), (3, 1)))
    assert model.transform(new).shape == (len(new), len(model.get_feature_names_out()))
    model = ws.SparseLDA(alpha=10.0, priors=[0.6, 0.3, 0.1]).fit(X, y)
    assert_array_equal(model.predict(new), 0)


def test_variates_are_white_within_classes_and_strongest_first():
    X, y = planted(100, 60, 4)
    Z = ws.SparseLDA().fit_transform(X, y)
    means, within = pooled_covariance(Z, y)
    assert_allclose(within, np.eye(3), atol=1e-6)
    between = np.cov(means[y].T)
    assert_allclose(between, np.diag(np.sort(np.diag(between))[::-1]), atol=1e-6)


def test_variates_do_not_depend_on_row_or_column_order():
    X, y = planted(100, 60, 4)
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(100), rng.permutation(60)
    model = ws.SparseLDA(tol=1e-11).fit(X[rows][:, columns], y[rows])
    assert_allclose(model.transform(X[:, columns]), ws.SparseLDA(tol=1e-11).fit_transform(X, y), atol=1e-4)

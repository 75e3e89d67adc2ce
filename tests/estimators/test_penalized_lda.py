import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import widesift as ws
from oracles import lda_scores
from problems import counts, mixed_frame, planted


@pytest.mark.filterwarnings("ignore:.*only one or two samples")
@parametrize_with_checks([ws.PenalizedLDA(), ws.PenalizedLDA(0.5, penalty="smooth")])
def test_check_estimator(estimator, check):
    check(estimator)


def penalties(p):
    second = np.diff(np.eye(p), 2, axis=0)
    root = sparse.random_array((p, p), density=2 / p, random_state=np.random.default_rng(0))
    own = root @ root.T + sparse.eye_array(p)
    return {
        "identity": (None, np.eye(p)),
        "smooth": ("smooth", second.T @ second + 1e-4 * np.eye(p)),
        "own": (own, own.toarray()),
    }


@pytest.mark.parametrize("shape", [(40, 150), (150, 40)])
@pytest.mark.parametrize("kind", ["identity", "smooth", "own"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_equals_the_normal_equations(shape, kind, convert, tmp_path):
    (X, y), (new, _) = counts(*shape), counts(50, shape[1], seed=1)
    (n, p), alpha = shape, 0.7
    penalty, A = penalties(p)[kind]
    Z, Y = (X - X.mean(axis=0)) / X.std(axis=0), ws.optimal_scores(np.bincount(y))[y]
    B = np.linalg.solve(Z.T @ Z + 2 * n * alpha * A, Z.T @ Y) / X.std(axis=0)[:, None]
    expected = lda_scores(X @ B, y, new @ B)
    model = ws.PenalizedLDA(alpha, penalty=penalty).fit(convert(X), y)
    scores = model.decision_function(convert(new))
    assert_allclose(scores - scores[:, :1], expected - expected[:, :1], rtol=1e-6, atol=1e-6)
    assert model.gap_ < 1e-12
    ws.save(model, tmp_path / "m.npz")
    assert_array_equal(ws.load(tmp_path / "m.npz").fit(convert(X), y).predict(new), model.predict(new))


def test_sparsity_costs_when_the_signal_is_spread_and_smoothness_helps():
    def spectra(n, seed):
        rng = np.random.default_rng(seed)
        y = np.arange(n) % 2
        return rng.normal(size=(n, 600)) + 0.22 * y[:, None] * np.sin(np.arange(600) / 30), y

    models = ws.SparseLDA(max_features=20), ws.PenalizedLDA(), ws.PenalizedLDA(penalty="smooth")
    test = spectra(2000, 9)
    few, dense, smooth = np.mean(
        [[m.fit(*spectra(60, seed)).score(*test) for m in models] for seed in range(4)], 0
    )
    assert few + 0.05 < dense < smooth - 0.03


def test_nothing_is_p_by_p():
    X, y = planted(30, 100_000, markers=3000)
    assert ws.PenalizedLDA(10.0).fit(X, y).score(*planted(30, 100_000, markers=3000, seed=1)) == 1


def test_categories():
    assert ws.PenalizedLDA().fit(*mixed_frame()).score(*mixed_frame(seed=1)) > 0.9
    with pytest.raises(ValueError, match="'site' is not"):
        ws.PenalizedLDA(penalty="smooth").fit(*mixed_frame())


@pytest.mark.parametrize("A", [-np.eye(3), np.ones((3, 3)), np.triu(np.ones((3, 3))), 1 - np.eye(3)])
def test_a_penalty_must_be_positive_definite(A):
    with pytest.raises(ValueError, match="positive definite"):
        ws.PenalizedLDA(1.0, penalty=A).fit(*planted(p=3))

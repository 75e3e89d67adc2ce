import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import widesift as ws
from problems import counts, planted


def sequenced(seed=0, n=90, p=120):
    """Counts whose depth varies thirtyfold and hides modest markers."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    rates = np.tile(np.random.default_rng(0).uniform(20, 60, p), (n, 1))
    rates[:, :3] *= 1 + 0.8 * (y[:, None] == np.arange(3))
    return rng.poisson(rates * np.exp(rng.uniform(-1.7, 1.7, (n, 1)))).astype(float), y


def by_hand(X, method, train):
    if method == "log":
        return np.log1p(X)
    size = 10 ** np.round(np.log10(np.median(train.sum(axis=1))))
    return np.log1p(X / X.sum(axis=1, keepdims=True) * size)


@pytest.mark.parametrize("method", ["log", "library"])
def test_equals_normalising_by_hand(store, method):
    (X, y), (new, _) = counts(), counts(seed=1)
    model = ws.SparseLDA(0.1, normalize=method).fit(store(X), y)
    expected = ws.SparseLDA(0.1).fit(by_hand(X, method, X), y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    assert_allclose(
        model.predict_proba(store(new)), expected.predict_proba(by_hand(new, method, X)), atol=1e-5
    )
    assert_allclose(model.predict_proba(store(new[:1])), model.predict_proba(store(new))[:1])


@pytest.mark.parametrize("method", ["log", "library"])
def test_screen_sees_normalised_values(method):
    X, y = sequenced()
    model = ws.SparseLDACV(screen=10, normalize=method).fit(X, y)
    assert_allclose(model.screen_.scores, ws.FeatureScreen().fit(by_hand(X, method, X), y).scores_)


def test_categories_and_covariates_are_left_alone():
    X, y = sequenced()
    frame = pd.DataFrame(X).add_prefix("g").assign(age=np.linspace(-30, 30, len(y)), sex=list("fm") * 45)
    model = ws.SparseLDA(0.1, normalize="library", covariates=["age"]).fit(frame, y)
    normalised = frame.copy()
    normalised.iloc[:, : X.shape[1]] = by_hand(X, "library", X)
    assert_allclose(model.coef_, ws.SparseLDA(0.1, covariates=["age"]).fit(normalised, y).coef_, atol=1e-4)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_auto_finds_the_library_size_and_is_saved(convert, tmp_path):
    (X, y), (new, _) = sequenced(), sequenced(seed=1)
    model = ws.SparseLDACV(normalize="auto").fit(convert(X), y)
    assert model.normalize_ == "library"
    ws.save(model, tmp_path / "m.npz")
    assert_array_equal(ws.load(tmp_path / "m.npz").predict_proba(new), model.predict_proba(new))


def test_auto_keeps_the_depth_when_it_is_the_signal():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = rng.poisson(rng.lognormal(1, 1, 80) * (1 + y[:, None]))
    assert ws.SparseLDACV(normalize="auto").fit(X, y).normalize_ == "log"


def test_auto_leaves_other_data_alone():
    X, y = planted()
    for values in (X, X + 10, np.digitize(X, [-0.5, 1])):  # scaled, logged, genotypes
        assert ws.SparseLDACV(normalize="auto").fit(values, y).normalize_ == "none"


def test_no_logarithm_of_negative_values():
    with pytest.raises(ValueError, match="column 0 has negative values"):
        ws.SparseLDA(normalize="log").fit(*planted())


def test_held_out_rows_do_not_set_the_library_size():
    X, y = sequenced()
    weights = (np.arange(len(y)) < 30).astype(float)
    changed = np.where(weights[:, None] > 0, X, 1000 * X)
    first, second = (ws.SparseLDA(normalize="library").fit(A, y, sample_weight=weights) for A in (X, changed))
    assert_array_equal(first.coef_, second.coef_)


def test_ranks_equal_ranking_by_hand(store):
    (X, y), (new, _) = counts(), counts(seed=1)
    by_rank = [(stats.rankdata(each, axis=1) - 0.5) / X.shape[1] for each in (X, new)]
    model, expected = (
        ws.SparseLDA(0.1, normalize="rank").fit(store(X), y),
        ws.SparseLDA(0.1).fit(by_rank[0], y),
    )
    assert_allclose(model.predict_proba(store(new)), expected.predict_proba(by_rank[1]), atol=1e-5)


@pytest.mark.parametrize("memory", [None, "800KB"])
def test_a_model_of_ranks_takes_any_rising_function_of_a_sample(tmp_path, memory):
    (X, y), (new, truth) = sequenced(p=600), sequenced(seed=1, p=600)
    ws.save(ws.SparseLDACV(normalize="rank", screen=100).fit(X, y), tmp_path / "m.npz")
    model, logged = ws.load(tmp_path / "m.npz"), np.log2(1 + new) - 7
    np.save(tmp_path / "new.npy", logged)
    data = ws.read(tmp_path / "new.npy", model=model, memory=memory)
    assert_allclose(model.predict_proba(data.X), model.predict_proba(new))
    assert_allclose(model.predict_proba(logged[:1]), model.predict_proba(new)[:1])
    assert model.score(new, truth) > 0.85

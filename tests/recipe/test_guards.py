import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from problems import planted

METHODS = ["predict", "predict_proba", "predict_log_proba", "decision_function", "transform"]


def sequenced(seed=0):
    rng, y = np.random.default_rng(seed), np.arange(60) % 2
    rates = np.geomspace(20, 2000, 100) * np.exp(
        rng.normal(0, 0.3, (60, 100)) + np.outer(y, np.arange(100) < 5)
    )
    return rng.poisson(rates).astype(float), y


@pytest.mark.parametrize("method", METHODS)
def test_logarithms_are_refused_by_a_model_of_counts(method):
    model, (new, _) = ws.SparseLDACV().fit(*sequenced()), sequenced(1)
    call = getattr(model, method)
    with pytest.raises(ValueError, match=r"look like logarithms.*check=False"):
        call(np.log2(1 + new))
    assert len(call(np.log2(1 + new), check=False)) == 60
    assert_array_equal(call(new), call(new, check=False))


def test_a_batch_that_is_mostly_far_is_refused_with_both_causes():
    (X, y), (new, _) = planted(shift=1.5), planted(shift=1.5, seed=1)
    model = ws.SparseLDACV().fit(X, y)
    new[:, model.get_support()] += 4
    with pytest.raises(ValueError, match=r"far from every class.*another scale.*of a kind"):
        model.predict(new)
    assert len(model.predict(new[:2])) == 2  # too few to tell


def test_ordinary_batches_go_through():
    for seed in range(10):
        model, (new, truth) = ws.SparseLDACV().fit(*sequenced(seed)), sequenced(seed + 100)
        for size in (1, 5, 50):
            for start in range(0, 60 - size + 1, max(size, 5)):
                assert len(model.predict(new[start : start + size])) == size
        assert model.score(new[truth == 1], truth[truth == 1]) > 0.8


@pytest.mark.parametrize("option", ["skip_scale_check", "impute_missing"])
def test_what_read_was_told_to_accept_is_not_refused_again(tmp_path, option):
    (X, y), (new, _) = sequenced(), sequenced(1)
    model = ws.SparseLDACV(normalize="log").fit(pd.DataFrame(X).add_prefix("g"), y)
    frame = pd.DataFrame(new).add_prefix("g")
    frame = np.log2(1 + frame) if option == "skip_scale_check" else frame.drop(columns="g0")
    frame.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(ValueError, match="--" + option.replace("_", "-")):
        ws.read(tmp_path / "new.csv", model=model)
    data = ws.read(tmp_path / "new.csv", model=model, **{option: True})
    expected = model.predict_proba(frame.reindex(columns=model.feature_names_in_), check=False)
    assert_allclose(model.predict_proba(data.X), expected)
    assert_allclose(model.predict_proba(data.table), expected)


@pytest.mark.parametrize("priors", [[0.01, 0.99], [0.9, 0.09, 0.01]])
@pytest.mark.parametrize("n", [60, 400])
def test_priors_reweigh_the_probabilities_and_leave_the_selection(priors, n):
    rng, y = np.random.default_rng(0), np.arange(n) % len(priors)
    X, new = rng.normal(size=(2, n, 30)) + 1.5 * (y[:, None] == np.arange(30))
    plain, model = (ws.SparseLDACV(priors=each).fit(X, y) for each in (None, priors))
    assert_array_equal(model.coef_, plain.coef_)
    odds = plain.predict_proba(new) * priors / np.bincount(y)
    assert_allclose(model.predict_proba(new), odds / odds.sum(axis=1, keepdims=True))
    assert_array_equal(model.predict(new), odds.argmax(axis=1))
    if len(priors) == 2:
        assert_allclose(model.decision_function(new), new @ model.coef_[0] + model.intercept_)


@pytest.mark.parametrize("estimator", [ws.SparseLDA(0.02), ws.SparseLDACV(select="best")])
def test_tol_can_loosen_a_fit(estimator):
    X, y = planted(shift=1.0)
    tight, loose = (estimator.set_params(tol=tol).fit(X, y).gap_ for tol in (1e-8, 1e-2))
    assert tight <= 1e-8 < loose <= 1e-2

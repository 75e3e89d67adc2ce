"""Input that could give a wrong answer without a word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widesift as ws
from problems import counts, planted
from widesift.matrix import Table
from widesift.matrix.dense import Dense


def test_series_are_read_by_label():
    X, y = planted()
    frame = pd.DataFrame(X).add_prefix("g")
    weights = pd.Series(1.0, frame.columns[::-1])
    weights["g50"] = 0
    priors = pd.Series({2: 0.8, 0: 0.1, 1: 0.1})
    model = ws.SparseLDA(5.0, penalty_weights=weights, priors=priors).fit(frame, y)
    assert model.selected_["feature"].tolist() == ["g50"]
    assert_allclose(model.model_.priors, [0.1, 0.1, 0.8])


def test_numeric_column_labels_must_keep_their_order():
    X, y = planted()
    frame = pd.DataFrame(X, columns=np.arange(1200, 1000, -1))
    model = ws.SparseLDA().fit(frame, y)
    assert model.score(frame, y) == 1
    with pytest.raises(ValueError, match="another order"):
        model.predict(frame.sort_index(axis=1))


def test_other_alleles_are_refused_and_slices_keep_their_own():
    X, y = planted()
    names = [f"s{i}" for i in range(60)]
    first, second = (
        Table(Dense(X), metadata={"counted_allele": [a] * 200, "sample_names": names}) for a in "AG"
    )
    model = ws.SparseLDA().fit(first[:30, :50], y[:30])
    assert model.metadata_ == {"counted_allele": ["A"] * 50, "sample_names": names[:30]}
    for method in (model.predict, model.check_scale):
        with pytest.raises(ValueError, match="other alleles"):
            method(second[:, :50])


@pytest.mark.parametrize("normalize", ["log", "library"])
def test_counts_that_arrive_as_categories(normalize):
    X, y = counts()
    with pytest.raises(ValueError, match="now text or a category"):
        ws.SparseLDA(normalize=normalize).fit(X, y).predict(pd.DataFrame(X).astype("category"))


def test_an_unpenalised_gene_is_still_normalised():
    X, y = counts()
    weights = np.r_[0, np.ones(79)]
    logged, by_hand = (ws.SparseLDA(penalty_weights=weights, normalize=n) for n in ("log", "none"))
    assert_allclose(logged.fit(X, y).coef_, by_hand.fit(np.log1p(X), y).coef_, atol=1e-4)


def test_tied_features_do_not_empty_a_panel():
    X, y = planted()
    tied = ws.SparseLDACV(max_features=2).fit(np.c_[np.eye(3)[y], X], y)
    assert tied.get_support(indices=True).tolist() == [0, 1]
    twins = ws.SparseLDA(max_features=3, ridge=1.0).fit(np.repeat(X, 4, axis=1), y)
    assert len(set(twins.get_support(indices=True) // 4)) == 3


def test_weights_that_are_shares():
    X, y = planted()
    shares = ws.SparseLDACV().fit(X, y, sample_weight=np.full(60, 1 / 60))
    assert_allclose(shares.predict_proba(X), ws.SparseLDACV().fit(X, y).predict_proba(X), atol=1e-3)


def test_a_class_that_is_never_held_out_is_still_predicted():
    X, y = planted(600, 20, shift=1.5)
    held = [np.flatnonzero((y < 2) & (np.arange(600) % 4 == k)) for k in range(4)]
    model = ws.SparseLDACV(cv=[(np.setdiff1d(np.arange(600), test), test) for test in held]).fit(X, y)
    assert (model.predict(X[y == 2]) == 2).mean() > 0.7


def test_a_class_of_one_does_not_set_the_auc():
    X, y = planted(90, shift=5)
    y[0] = 3
    assert ws.assess(ws.SparseLDA(), X, y).auc > 0.98


def test_theory_alpha_holds_with_covariates():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    fits = (
        ws.SparseLDA("theory", covariates=range(10)).fit(rng.normal(size=(40, 200)), y) for _ in range(150)
    )
    assert sum(model.get_support()[10:].any() for model in fits) <= 15


def test_a_trial_on_some_rows_chooses_the_normalisation(shrink):
    shrink("a trial on 60 rows")
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    model = ws.SparseLDACV().fit(rng.poisson(rng.lognormal(1, 1, 80) * (1 + y[:, None])), y)
    assert set(model.cv_results_["normalize"]) == {"log"}
